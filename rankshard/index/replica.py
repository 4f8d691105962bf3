"""One replica of a piece: its committed version, one prepared on top, and those before it.

Slow steps are functions of immutable values, so that a driver can run them on another thread:
`prepare_change` between `begin` and `stage`, and `merge` between `compactions` and `replace`.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from rankshard.index import tuning
from rankshard.index.history import History, Step
from rankshard.index.packed import pack
from rankshard.index.run import TIES, Run, by_class
from rankshard.index.snapshot import Snapshot
from rankshard.index.ties import change_of_ties
from rankshard.keys.columns import CHECKSUM_MODULUS, Keys, by_width
from rankshard.keys.delta import Delta


class Refusal(Exception):
    """The replica will not take this change, and is as it was."""


@dataclass(frozen=True, slots=True)
class Bounds:
    """The keys from `low` up to `high`. An empty `high` is no bound."""

    low: bytes = b""
    high: bytes = b""

    def check(self, ordered: Keys) -> None:
        if len(ordered) and (ordered[0] < self.low or (self.high and ordered[-1] >= self.high)):
            raise Refusal("a key is outside the piece's range")


@dataclass(frozen=True, slots=True)
class Prepared:
    change: list[Run]
    count: int
    checksum: int


def prepare_change(base: Snapshot, bounds: Bounds, delta: Delta) -> Prepared:
    """Works out the version that a change makes, or refuses the change."""
    change = delta.folded()
    bounds.check(change.keys)
    if (np.abs(change.signs) != 1).any():
        raise Refusal("a key is added or removed twice")
    shape, removed = base.shape, change.keys[change.signs < 0]
    # The directory speaks for the whole epoch. A bucket finds its own damage when it is merged.
    if shape.is_directory and len(removed) and not base.holds_all(removed):
        raise Refusal("a key to remove is not there")
    checksum = shape.format.checksum(change.keys, change.signs, shape.is_directory)
    newest = {run.width_class: run.packed for run in base.runs}
    parts = [(own, keys, change.signs[chosen]) for own, keys, chosen in by_width(change.keys)]
    if shape.keeps_ties and len(ties := change_of_ties(base, change)):
        parts.append((TIES, ties.keys, ties.signs))
    runs = [
        Run(own, pack(keys, shape.packed_columns, newest.get(own)), signs).with_tables()
        for own, keys, signs in parts
    ]
    return Prepared(runs, base.count + change.count, (base.checksum + checksum) % CHECKSUM_MODULUS)


class Replica:
    def __init__(self, bounds: Bounds, version: int, content: Snapshot) -> None:
        self.bounds = bounds
        self.version = version
        self.history = History()
        self._committed = content
        self._pending: tuple[int, Prepared] | None = None
        # The highest version ever begun. A late copy of an earlier prepare must not undo it.
        self._newest = version
        # Until when each old version is kept for a long read.
        self._holds: dict[int, float] = {}

    @property
    def nbytes(self) -> int:
        return sum(run.nbytes for run in self._committed.runs)

    def at(self, version: int) -> Snapshot | None:
        """Exactly this version, which may be the prepared one: a gateway may hear of it first."""
        committed = self._committed
        if version == self.version:
            return committed
        if self._pending and self._pending[0] == version:
            return self._with(self._pending[1])
        if step := self.history.step_from(version):
            runs = [*committed.runs, *self.history.undo_since(version)]
            return Snapshot(committed.shape, runs, step.count, step.checksum)
        return None

    def hold(self, version: int, until: float) -> None:
        self._holds[version] = until

    def is_held(self, now: float) -> bool:
        return any(until > now for until in self._holds.values())

    def commit(self, version: int, now: float) -> bool:
        """Takes note that a version is published. False unless it is the prepared one."""
        if not self._pending or self._pending[0] != version:
            return False
        old, prepared = self._committed, self._pending[1]
        change = [run.without_tables() for run in prepared.change]
        self.history.append(Step(self.version, old.count, old.checksum, now, change))
        self._committed, self.version, self._pending = self._with(prepared), version, None
        return True

    def begin(self, base_version: int, version: int) -> Snapshot:
        if version <= self._newest:
            raise Refusal(f"version {version} is not above {self._newest}")
        if base_version != self.version:
            raise Refusal(f"it is at version {self.version}, not {base_version}")
        self._newest, self._pending = version, None
        return self._committed

    def stage(self, version: int, prepared: Prepared) -> None:
        if version != self._newest:
            raise Refusal(f"version {self._newest} has begun since")
        self._pending = (version, prepared)

    def forget(self, replaced_before: float, now: float, may_hold: bool = True) -> None:
        """Drops old versions, except from the oldest that is held at `now`."""
        self._holds = {version: until for version, until in self._holds.items() if until > now}
        oldest_held = min(self._holds) if self._holds and may_hold else math.inf
        self.history.forget(replaced_before, oldest_held)

    def compactions(self, is_idle: bool) -> Iterator[tuple[list[Run], bool]]:
        """The groups of runs that are due to be merged, and whether each begins with a base."""
        for base, *newer in by_class(self._committed.runs).values():
            # Or else a board's pieces, which fill at one rate, would all be rewritten at once.
            stagger = 0.5 + len(base) % 101 / 100
            is_full = sum(map(len, newer)) >= stagger * tuning.BASE_REWRITE_SHARE * len(base)
            if newer and (is_idle or is_full):
                yield [base, *newer], True
                continue
            group = newer[-1:]
            for run in reversed(newer[:-1]):
                if len(run) > tuning.TIER_RATIO * sum(map(len, group)):
                    break
                group.insert(0, run)
            if len(group) > 1:
                yield group, False

    def replace(self, group: Sequence[Run], merged: Sequence[Run]) -> None:
        runs: list[Run] = []
        for run in self._committed.runs:
            if run is group[0]:
                runs += merged
            elif run not in group:
                runs.append(run)
        old = self._committed
        self._committed = Snapshot(old.shape, runs, old.count, old.checksum)

    def _with(self, prepared: Prepared) -> Snapshot:
        runs = [*self._committed.runs, *prepared.change]
        return Snapshot(self._committed.shape, runs, prepared.count, prepared.checksum)
