"""The rank rule, and entries with their ranks and positions in columns.

A position is one more than the number of keys before a key. A rank is one more than the number
before its tie, or if ranks are dense, than the number of ties before it. Keys tie if their heads
are equal, unless the first to reach a score wins.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rankshard.kernels.numbering import numbered
from rankshard.keys.columns import NO_KEYS, Ints, Keys, from_texts, side_by_side, spread
from rankshard.keys.details import ShownDetails
from rankshard.keys.formats import KeyFormat
from rankshard.model.season import Tier


@dataclass(frozen=True, slots=True)
class Rows:
    """Ranked entries, in parallel columns."""

    # Bare ones.
    keys: Keys
    ranks: Ints
    # Empty unless asked for.
    positions: Ints
    details: ShownDetails | None = None
    # If they are of several groups: the size of each one's.
    totals: Ints | None = None
    # In a season with groupings: the groups of those who were asked about.
    groups: Keys | None = None

    @staticmethod
    def chain(parts: Sequence["Rows"]) -> "Rows":
        """Without totals and groups."""
        columns = zip(*((part.keys, part.ranks, part.positions) for part in parts), strict=True)
        keys, ranks, positions = map(np.concatenate, columns)
        details = [part.details for part in parts if part.details]
        return Rows(keys, ranks, positions, ShownDetails.chain(details) if details else None)

    def __getitem__(self, rows: Ints | slice) -> "Rows":
        positions = self.positions[rows] if len(self.positions) else self.positions
        return Rows(
            self.keys[rows],
            self.ranks[rows],
            positions,
            self.details and self.details[rows],
            _part(self.totals, rows),
            _part(self.groups, rows),
        )


@dataclass(frozen=True, slots=True)
class Extents:
    """Where each of some groups lies among the bucket keys of one version."""

    # What all its keys begin with.
    prefixes: Keys
    # How many keys of all views come before it, and how many it has.
    starts: Ints
    totals: Ints

    def __getitem__(self, rows: Ints | slice) -> "Extents":
        return Extents(self.prefixes[rows], self.starts[rows], self.totals[rows])

    def spread(self, rows: Ints, count: int) -> "Extents":
        columns = self.prefixes, self.starts, self.totals
        return Extents(*(spread(column, rows, count) for column in columns))


@dataclass(frozen=True, slots=True)
class Windows:
    """For each of some players, they and their neighbours."""

    # One window after another.
    rows: Rows
    # For each player: how many rows are theirs, or 0 if they are not in the view.
    counts: Ints
    # The rest are for each player too. In a season with groupings: their groups.
    groups: Keys | None = None
    # How many of their rows come before their own.
    centres: Ints | None = None
    # If each is read in their own group: that one.
    own: Extents | None = None

    def of_players(self, start: int, stop: int) -> "Windows":
        own, asked = slice(self.counts[:start].sum(), self.counts[:stop].sum()), slice(start, stop)
        return Windows(
            self.rows[own],
            self.counts[asked],
            _part(self.groups, asked),
            _part(self.centres, asked),
            self.own and self.own[asked],
        )

    def with_groups(self) -> Rows:
        """The rows, in which each player's own has their groups."""
        if self.groups is None or self.centres is None:
            return self.rows
        groups, is_there = np.zeros(len(self.rows.keys), self.groups.dtype), self.counts > 0
        own_rows = self.counts.cumsum() - self.counts + self.centres
        groups[own_rows[is_there]] = self.groups[is_there]
        return replace(self.rows, groups=groups)


def _part(column: NDArray[Any] | None, rows: Ints | slice) -> NDArray[Any] | None:
    return None if column is None else column[rows]


def has_ties(key_format: KeyFormat) -> bool:
    """If not, every rank is a position."""
    return key_format.tie_bytes > 0


def tie_starts(key_format: KeyFormat, keys: Keys) -> Keys:
    """For each key, a bound that comes just before all the keys that share its rank."""
    return keys.astype(f"S{key_format.tie_bytes}") if has_ties(key_format) else keys


def tie_ends(key_format: KeyFormat, keys: Keys) -> Keys:
    """For each key, a bound just after all the keys that share its rank, if there are ties."""
    return _after_all_with(tie_starts(key_format, keys))


def newcomer_start(
    key_format: KeyFormat, prefix: Keys, score: int, tiebreaks: Sequence[int]
) -> Keys:
    """Where the tie of somebody who got this score now would begin."""
    start = key_format.score_starts(prefix, score, tiebreaks)
    return start if has_ties(key_format) else _after_all_with(start)


def top_percents(ranks: Ints, total: int | Ints) -> NDArray[np.float64]:
    return 100 * ranks / total


def tier_names(
    tiers: Sequence[Tier], descending: bool, total: int | Ints, scores: Ints, ranks: Ints
) -> Keys:
    """For each entry, the first that it meets, or else an empty name."""
    numbers = np.full(len(ranks), len(tiers))
    for number, tier in reversed(list(enumerate(tiers))):
        if tier.score is not None:
            numbers[scores >= tier.score if descending else scores <= tier.score] = number
        else:
            numbers[ranks <= (tier.rank or _last_rank_within(tier.percent, total))] = number
    return from_texts([*(tier.name for tier in tiers), ""]).take(numbers)


def _last_rank_within(percent: float | None, total: int | Ints) -> int | Ints:
    if not isinstance(total, int):
        sizes = np.unique(total)
        lasts = np.array([_last_rank_within(percent, size) for size in sizes.tolist()], np.int64)
        return lasts.take(sizes.searchsorted(total))
    # By its decimals, since the double nearest to 0.07 is a little more.
    return math.ceil(total * Decimal(str(percent)) / 100)


def _after_all_with(prefixes: Keys) -> Keys:
    # No time and no UTF-8 begins with this byte.
    return side_by_side(prefixes, np.full(len(prefixes), b"\xff"))


def ranked(
    key_format: KeyFormat,
    keys: Keys,
    details: ShownDetails | None = None,
    first_rank: int = 1,
    first_position: int = 1,
) -> Rows:
    """For consecutive entries: each has the rank of the one before it if they tie."""
    spans = np.array([[0, 0, len(keys), first_rank, first_position]])
    columns = numbered([keys if len(keys) else NO_KEYS], spans, *_rule(key_format))
    return Rows(*columns, details)


def ranked_spans(
    key_format: KeyFormat, parts: list[Keys], details: ShownDetails | None, spans: Ints
) -> Rows:
    """As `ranked`, for each span: its part, start, length, first rank and first position.

    The details are those of all the parts, one after another.
    """
    columns = numbered(parts, spans, *_rule(key_format))
    if details:
        part, starts, lengths = spans.T[:3]
        shifts = np.cumsum([0, *map(len, parts)])[part] + starts - (lengths.cumsum() - lengths)
        details = details[np.arange(lengths.sum()) + shifts.repeat(lengths)]
    return Rows(*columns, details)


def _rule(key_format: KeyFormat) -> tuple[int, bool]:
    return key_format.tie_bytes, key_format.is_dense
