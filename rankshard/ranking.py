"""Entries with their ranks and positions, in columns. No I/O."""

from dataclasses import dataclass

import numpy as np

from rankshard.columns import NO_KEYS, Ints, Keys
from rankshard.kernels.numbering import numbered
from rankshard.keys import KeyFormat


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


def ranked(key_format: KeyFormat, keys: Keys, first_rank: int = 1, first_position: int = 1) -> Rows:
    """For consecutive entries: each has the rank of the one before it if they tie."""
    return ranked_spans(key_format, keys, np.array([[0, len(keys), first_rank, first_position]]))


def ranked_spans(key_format: KeyFormat, keys: Keys, spans: Ints) -> Rows:
    """As `ranked`, for each span: its start in `keys`, length, first rank and first position."""
    return Rows(*numbered(keys if len(keys) else NO_KEYS, spans, key_format.tie_bytes))
