"""One immutable sorted run, with the tables that make it quick to search."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from rankshard.columns import Ints, Keys, Signs, Words, by_width
from rankshard.delta import Delta
from rankshard.keys import GLOBAL_VIEW, Hashes, KeyFormat, record_hashes

# Below this, a run's tables may be as large as they like.
LARGE_RUN_KEYS = 2**16
# A large run has a score table only if this many keys share a score on average.
KEYS_PER_TABLE_ROW = 4


@dataclass(frozen=True)
class Shape:
    """What a piece's keys are."""

    format: KeyFormat
    is_directory: bool


class Run:
    """Distinct keys of one width class, in order. Without `signs`, each key is added."""

    def __init__(self, shape: Shape, width_class: int, keys: Keys, signs: Signs | None) -> None:
        self.shape = shape
        self.width_class = width_class
        self.keys = keys
        self.signs = signs

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def nbytes(self) -> int:
        return self.keys.nbytes + (0 if self.signs is None else self.signs.nbytes)

    def part(self, start: int = 0, stop: int | None = None) -> Delta:
        keys = self.keys[start:stop]
        return Delta.adding(keys) if self.signs is None else Delta(keys, self.signs[start:stop])

    def negated(self) -> "Run":
        return Run(self.shape, self.width_class, self.keys, -self.part().signs)

    def with_tables(self) -> "Run":
        """Builds the tables now, so that no read has to."""
        if not self.shape.is_directory:
            _ = self._score_table
        elif len(self) >= LARGE_RUN_KEYS:
            _ = self._hash_slots
        return self

    def places(self, needles: Keys) -> Ints:
        """How many of the run's keys, whatever their signs, come before each needle."""
        # Left to itself, NumPy would widen a copy of the whole run to fit a long needle.
        fitted = needles.astype(self.keys.dtype, copy=False)
        places = self.keys.searchsorted(fitted)
        if needles.itemsize > self.keys.itemsize:
            places += (self.keys[np.minimum(places, len(self) - 1)] == fitted) & (needles != fitted)
        return places

    def net_before(self, places: Ints) -> Ints:
        return places if self.signs is None else self._running_totals[places]

    def signs_of(self, needles: Keys) -> Signs:
        """The sign of each needle here, or 0."""
        places = self.keys.searchsorted(needles.astype(self.keys.dtype, copy=False))
        np.minimum(places, len(self) - 1, out=places)
        found: Signs = (self.keys[places] == needles).view(np.int8)
        return found if self.signs is None else found * self.signs[places]

    def count_before_scores(self, view: int, folded: Words) -> Ints:
        if view == GLOBAL_VIEW and self._score_table:
            scores, counts = self._score_table
            return counts[scores.searchsorted(folded)]
        return self.net_before(self.places(self.shape.format.score_starts(view, folded)))

    def hash_places(self, hashes: Hashes) -> Ints:
        """In a directory run: where the records with each hash begin."""
        if len(self) < LARGE_RUN_KEYS:
            return self._hash_column.searchsorted(hashes)
        lowest, shift, slots = self._hash_slots
        column = record_hashes(self.keys)
        slot = (hashes.astype(np.int64) - lowest) >> shift
        places = slots.take(slot, mode="clip").astype(np.int64)
        behind = np.flatnonzero(column[places] < hashes)
        while len(behind):
            places[behind] += 1
            behind = behind[places[behind] < len(column)]
            behind = behind[column[places[behind]] < hashes[behind]]
        return places

    @cached_property
    def _running_totals(self) -> Ints:
        totals = np.zeros(len(self) + 1, np.int32)
        np.cumsum(self.part().signs, dtype=np.int32, out=totals[1:])
        return totals  # type: ignore[return-value]

    @cached_property
    def _score_table(self) -> tuple[Words, Ints] | None:
        """The global view's distinct scores, and the count before each and after the last."""
        key_format = self.shape.format
        end = int(self.keys.searchsorted(b"\0\1")) if key_format.has_regions else len(self)
        scores = key_format.folded_scores(self.keys[:end])
        is_first = np.ones(end + 1, np.bool_)
        np.not_equal(scores[1:], scores[:-1], out=is_first[1:end])
        if np.count_nonzero(is_first) > max(LARGE_RUN_KEYS, end // KEYS_PER_TABLE_ROW):
            return None
        firsts = np.flatnonzero(is_first)
        return scores[firsts[:-1]], self.net_before(firsts).astype(np.int32)

    @cached_property
    def _hash_column(self) -> Hashes:
        return record_hashes(self.keys).astype(np.uint32)

    @cached_property
    def _hash_slots(self) -> tuple[int, int, NDArray[np.uint32]]:
        """Cuts the hashes into even slots of two to four records, and says where each begins."""
        column = record_hashes(self.keys).astype(np.int64)
        lowest = int(column[0])
        shift = (2 * (int(column[-1]) - lowest) // len(column)).bit_length()
        column -= lowest
        column >>= shift
        sizes = np.bincount(column)
        return lowest, shift, (np.cumsum(sizes) - sizes).astype(np.uint32)


def make_runs(shape: Shape, folded: Delta) -> list[Run]:
    return [
        Run(shape, width_class, keys, folded.signs[chosen])
        for width_class, keys, chosen in by_width(folded.keys)
    ]


def merge(runs: Sequence[Run], into_base: bool) -> list[Run]:
    """Adds up consecutive runs of one width class: into one run, or none if all cancels.

    `into_base` says that the first is the oldest of its class, so that no removal is left over.
    """
    first = runs[0]
    merged = Delta.join([run.part() for run in runs[into_base:]]).folded()
    keys, signs = (_rewritten(first, merged), None) if into_base else (merged.keys, merged.signs)
    return [Run(first.shape, first.width_class, keys, signs).with_tables()] if len(keys) else []


def _rewritten(base: Run, change: Delta) -> Keys:
    """Copies a base once, with a change applied. Far quicker than sorting the two together."""
    if not len(change):
        return base.keys
    places = base.places(change.keys)
    added = change.signs > 0
    kept = np.ones(len(base), np.bool_)
    kept[places[~added]] = False
    new_places = (places + np.cumsum(change.signs) - 1)[added]
    width = max(base.keys.itemsize, change.keys.itemsize)
    keys = np.empty(len(base) + change.count, f"S{width}")
    is_old = np.ones(len(keys), np.bool_)
    is_old[new_places] = False
    keys[new_places] = change.keys[added]
    keys[is_old] = base.keys[kept]
    return keys
