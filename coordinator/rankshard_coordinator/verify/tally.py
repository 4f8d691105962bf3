"""Works out, from a stream of the ledger's entries, what a published version ought to show."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from rankshard.kernels.ranges import slots_between
from rankshard.keys.columns import CHECKSUM_MODULUS, NO_KEYS, Ints, Keys
from rankshard.keys.delta import Delta
from rankshard.keys.details import PAST_DETAILS
from rankshard.keys.formats import KeyFormat
from rankshard.model.manifest import Manifest
from rankshard.model.ranking import Rows, tie_starts
from rankshard_coordinator import tuning
from rankshard_coordinator.epochs.routing import route, with_pieces


class Tally:
    """Every figure is a sum, so entries come in any order, and later changes can be taken back."""

    def __init__(self, manifest: Manifest, probes: Sequence[Rows]) -> None:
        self._format = manifest.rules.key_format.in_buckets
        empty = [replace(piece, count=0, checksum=0) for piece in manifest.pieces]
        # The same layout, with the ledger's counts and checksums.
        zeros = (0,) * len(manifest.totals)
        self.manifest = replace(with_pieces(manifest, empty), totals=zeros, bucket_surplus=0)
        self.score_sum = 0
        keys = np.concatenate([NO_KEYS, *(rows.keys for rows in probes)])
        starts = tie_starts(self._format, keys), self._format.prefixes_of(keys)
        self._bounds = np.unique(np.concatenate([keys, _just_after(keys), *starts]))
        self._between = np.zeros(len(self._bounds) + 1, np.int64)
        self._ties = _FirstTies(self._format) if self._format.is_dense else None

    def add(self, entries: Delta) -> None:
        routed = route(self.manifest, entries)
        self.manifest, keys = routed.manifest, routed.bucket_keys
        scores = self.manifest.rules.key_format.score_sum(entries.keys, entries.signs)
        self.score_sum = (self.score_sum + scores) % CHECKSUM_MODULUS
        if self._ties:
            self._ties.add(keys)
        slots = slots_between(self._bounds, keys.keys)
        self._between += np.bincount(slots, keys.signs, len(self._between)).astype(np.int64)

    def count_wrong(self, rows: Rows) -> int:
        """How many of these probes are absent, or have another rank or position."""
        view_starts = self._count_before(self._format.prefixes_of(rows.keys))
        before = self._count_before(rows.keys)
        better = self._count_before(tie_starts(self._format, rows.keys))
        ranks = self._ties.ranks_of(rows) if self._ties else better - view_starts + 1
        is_right = (
            (self._count_before(_just_after(rows.keys)) == before + 1)
            & (before - view_starts + 1 == rows.positions)
            & (ranks == rows.ranks)
        )
        return int(np.count_nonzero(~is_right))

    def _count_before(self, bounds: Keys) -> Ints:
        return self._between.cumsum()[self._bounds.searchsorted(bounds)]


class _FirstTies:
    """The sizes of a dense board's first ties. All of them could take as much room as the board."""

    def __init__(self, key_format: KeyFormat) -> None:
        self._format = key_format
        self._ties, self._sizes = tie_starts(key_format, NO_KEYS), np.zeros(0, np.int64)
        # The first tie that is not kept, once there is one.
        self._end: bytes | None = None

    def add(self, keys: Delta) -> None:
        new = Delta(tie_starts(self._format, keys.keys), keys.signs)
        new = new if self._end is None else new[new.keys < self._end]
        ties, which = np.unique(np.concatenate([self._ties, new.keys]), return_inverse=True)
        sizes = np.bincount(which, np.concatenate([self._sizes, new.signs]), len(ties)).astype(
            np.int64
        )
        if len(ties) > tuning.TALLIED_TIES:
            self._end = ties[tuning.TALLIED_TIES]
        self._ties, self._sizes = ties[: tuning.TALLIED_TIES], sizes[: tuning.TALLIED_TIES]

    def ranks_of(self, rows: Rows) -> Ints:
        """Beyond the ties that are kept, a rank is taken as it is."""
        ties, own = self._ties[self._sizes > 0], tie_starts(self._format, rows.keys)
        before_view = ties.searchsorted(self._format.prefixes_of(own))
        ranks = ties.searchsorted(own) - before_view + 1
        return ranks if self._end is None else np.where(own < self._end, ranks, rows.ranks)


def _just_after(keys: Keys) -> Keys:
    return np.strings.add(keys, PAST_DETAILS)
