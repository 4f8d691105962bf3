"""Works out, from a stream of the ledger's entries, what a published version ought to show."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from rankshard.kernels.ranges import slots_between
from rankshard.keys.columns import CHECKSUM_MODULUS, NO_KEYS, Ints, Keys
from rankshard.keys.delta import Delta
from rankshard.model.manifest import Manifest
from rankshard.model.ranking import Rows, tie_starts
from rankshard_coordinator.epochs.routing import route, with_pieces


class Tally:
    """Every figure is a sum, so entries come in any order, and later changes can be taken back."""

    def __init__(self, manifest: Manifest, probes: Sequence[Rows]) -> None:
        self._format = manifest.rules.key_format
        empty = [replace(piece, count=0, checksum=0) for piece in manifest.pieces]
        # The same layout, with the ledger's counts and checksums.
        self.manifest = replace(with_pieces(manifest, empty), totals=(0,) * len(manifest.totals))
        self.score_sum = 0
        keys = np.concatenate([NO_KEYS, *(rows.keys for rows in probes)])
        self._bounds = np.unique(
            np.concatenate([keys, _just_after(keys), tie_starts(self._format, keys)])
        )
        self._between = np.zeros(len(self._bounds) + 1, np.int64)

    def add(self, entries: Delta) -> None:
        self.manifest = route(self.manifest, entries).manifest
        scores = self._format.score_sum(entries.keys, entries.signs)
        self.score_sum = (self.score_sum + scores) % CHECKSUM_MODULUS
        keys = self._format.for_buckets(entries)
        slots = slots_between(self._bounds, keys.keys)
        self._between += np.bincount(slots, keys.signs, len(self._between)).astype(np.int64)

    def count_wrong(self, rows: Rows) -> int:
        """How many of these probes are absent, or have another rank or position."""
        view_starts = np.cumsum([0, *self.manifest.totals])[self._format.views(rows.keys)]
        before = self._count_before(rows.keys)
        better = self._count_before(tie_starts(self._format, rows.keys))
        is_right = (
            (self._count_before(_just_after(rows.keys)) == before + 1)
            & (before - view_starts + 1 == rows.positions)
            # Ties do not add up over a stream. The shards' audits compare them with their keys.
            & ((better - view_starts + 1 == rows.ranks) | self._format.is_dense)
        )
        return int(np.count_nonzero(~is_right))

    def _count_before(self, bounds: Keys) -> Ints:
        return self._between.cumsum()[self._bounds.searchsorted(bounds)]


def _just_after(keys: Keys) -> Keys:
    return np.strings.add(keys, b"\1")
