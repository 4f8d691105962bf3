"""The standings that a series' row holds for its player: that of one season in each period."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rankshard.kernels.encoding import Table
from rankshard.kernels.records.messages import read_fields
from rankshard.keys.blobs import Blobs
from rankshard.keys.columns import Ints
from rankshard.limits import MAX_PERIODS

_KINDS = b"-" + b"is" * MAX_PERIODS


@dataclass(frozen=True, slots=True)
class Held:
    """Each table is by period, and then by row. A uid of 0 holds nothing."""

    uids: Ints
    _data: Blobs
    _starts: Ints
    _lengths: Ints

    @staticmethod
    def decode(stored: Blobs) -> "Held":
        values, lengths, _ = read_fields(stored, _KINDS)
        return Held(values[1::2], stored, values[2::2], lengths[2::2])

    def standings(self, periods: Ints | int, rows: Ints, uids: Ints | int) -> Blobs:
        """Empty where another season's is held, or none."""
        lengths = self._lengths[periods, rows] * (self.uids[periods, rows] == uids)
        return Blobs(self._data.data, self._starts[periods, rows], lengths)

    def holding(self, periods: Ints, rows: Ints, uids: Ints | int, standings: Blobs) -> "Held":
        """With these in place of what was held there."""
        data = Blobs.chain([self._data[:0], standings])
        new = Held(self.uids.copy(), data, self._starts.copy(), self._lengths.copy())
        new.uids[periods, rows] = uids
        new._starts[periods, rows], new._lengths[periods, rows] = data.starts, data.lengths
        return new

    def encode(self, rows: Ints) -> Blobs:
        fields: list[Any] = []
        for period in np.flatnonzero(self.uids.any(axis=1)).tolist() or [0]:
            uids = self.uids[period, rows]
            standings = self.standings(period, rows, uids)
            fields += [(2 * period + 1, "", uids, uids != 0), (2 * period + 2, "", standings, None)]
        return Blobs.adjacent(*Table(fields).each(0))
