"""The rank rule, and entries with their ranks and positions in columns.

A position is one more than the number of keys before a key. A rank is one more than the number
before its tie. Keys tie if their heads are equal, unless the first to reach a score wins.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rankshard.kernels.numbering import numbered
from rankshard.keys.columns import NO_KEYS, Ints, Keys, side_by_side
from rankshard.keys.formats import KeyFormat


@dataclass(frozen=True, slots=True)
class Rows:
    """Entries of one view, in parallel columns."""

    keys: Keys
    ranks: Ints
    # Empty unless asked for.
    positions: Ints


@dataclass(frozen=True, slots=True)
class Windows:
    """For each of some players, they and their neighbours."""

    # One window after another.
    rows: Rows
    # For each player: how many rows are theirs, or 0 if they are not in the view.
    counts: Ints
    # And how many of those come before their own.
    ahead: Ints

    def own_rows(self) -> Ints:
        """Of the players who are in the view."""
        rows: Ints = self.counts.cumsum() - self.counts + self.ahead
        return rows[self.counts > 0]

    def of_players(self, start: int, stop: int) -> "Windows":
        rows, own = self.rows, slice(self.counts[:start].sum(), self.counts[:stop].sum())
        part = Rows(rows.keys[own], rows.ranks[own], rows.positions[own])
        return Windows(part, self.counts[start:stop], self.ahead[start:stop])


def has_ties(key_format: KeyFormat) -> bool:
    """If not, every rank is a position."""
    return key_format.tie_bytes > 0


def tie_starts(key_format: KeyFormat, keys: Keys) -> Keys:
    """For each key, a bound that comes just before all the keys that share its rank."""
    return keys.astype(f"S{key_format.tie_bytes}") if has_ties(key_format) else keys


def tie_end(key_format: KeyFormat, key: Keys) -> Keys:
    """A bound that comes just after all the keys that share this one's rank, if there are ties."""
    return _after_all_with(tie_starts(key_format, key))


def newcomer_start(key_format: KeyFormat, view: int, score: int) -> Keys:
    """Where the tie of somebody who got this score now would begin."""
    start = key_format.score_starts(view, [score])
    return start if has_ties(key_format) else _after_all_with(start)


def top_percents(ranks: Ints, total: int) -> NDArray[np.float64]:
    return 100 * ranks / total


def _after_all_with(prefix: Keys) -> Keys:
    # No time and no UTF-8 begins with this byte.
    return side_by_side(prefix, np.array([b"\xff"]))


def ranked(key_format: KeyFormat, keys: Keys, first_rank: int = 1, first_position: int = 1) -> Rows:
    """For consecutive entries: each has the rank of the one before it if they tie."""
    return ranked_spans(key_format, keys, np.array([[0, len(keys), first_rank, first_position]]))


def ranked_spans(key_format: KeyFormat, keys: Keys, spans: Ints) -> Rows:
    """As `ranked`, for each span: its start in `keys`, length, first rank and first position."""
    return Rows(*numbered(keys if len(keys) else NO_KEYS, spans, key_format.tie_bytes))
