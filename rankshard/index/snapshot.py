"""One version of a piece, and every question that can be asked of it. Safe on any thread."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from rankshard.index.run import TIES, Run, Shape
from rankshard.kernels import walking
from rankshard.kernels.search import Runs
from rankshard.keys.blobs import Blobs
from rankshard.keys.columns import NO_KEYS, Ints, Keys, side_by_side, tail
from rankshard.keys.formats import HASH_BYTES
from rankshard.keys.groups import MARK, cut_groups
from rankshard.model.ranking import has_ties, tie_starts


class Snapshot:
    """The runs' signs add up to 1 for each key in the set, and to 0 for any other."""

    __slots__ = ("_searched", "checksum", "count", "runs", "shape")

    def __init__(self, shape: Shape, runs: Sequence[Run], count: int, checksum: int) -> None:
        self.shape = shape
        self.runs = runs
        self.count = count
        self.checksum = checksum
        # The keys and the ties, each once it is needed.
        self._searched: dict[bool, Runs] = {}

    def count_before(self, keys: Keys, of_ties: bool = False) -> Ints:
        """O(log n) for each key and run."""
        return self._search(of_ties).count_before(keys)

    def slice(self, start: int, stop: int, of_ties: bool = False) -> Keys:
        """The keys from place `start` up to `stop`."""
        return walking.between(self._search(of_ties), min(start, self.count), min(stop, self.count))

    def outline(self) -> tuple[Ints, Keys]:
        """In a dense bucket that is not empty: how many ties it has, and the first and the last."""
        last = tie_starts(self.shape.format, self.slice(self.count - 1, self.count))
        ends = np.concatenate([self.slice(0, 1, of_ties=True), last])
        return self.count_before(last, of_ties=True) + 1, ends

    def windows(self, centres: Keys, radius: int) -> tuple[Keys | Blobs, Ints]:
        """In a bucket: each centre, with those keys of its view that are within the radius.

        A window's row has the place of its first key, how many keys come before its centre, how
        many it has, and how many of the bucket's keys, or dense ties, are better than its first.
        A centre that is only a view's prefix gives its first keys.
        Keys with details are not padded to one width, which a few long ones would set.
        """
        key_format = self.shape.format
        # An empty bucket may have no run as wide as a view.
        asked = self._search(), centres, radius, key_format.view_bytes if self.count else 0
        keys: Keys | Blobs
        if key_format.has_details:
            (data, lengths), spans = walking.windows(*asked, True)
            keys = Blobs.adjacent(data.data, lengths)
        else:
            keys, spans = walking.windows(*asked)
        better = spans[:, 0]
        if has_ties(key_format) and len(keys):
            counts = spans[:, 2]
            firsts = (
                keys[np.minimum(counts.cumsum() - counts, len(keys) - 1)] if radius else centres
            )
            if isinstance(firsts, Blobs):
                firsts = firsts.beginnings(key_format.tie_bytes)
            better = self.count_before(tie_starts(key_format, firsts), key_format.is_dense)
        return keys, np.concatenate((spans, better[:, None]), axis=1)

    def find(self, probes: Keys) -> tuple[NDArray[np.uint8], Keys]:
        """In a directory: for each hash and id, a row of 1 and the record's gap, or of zeros.

        Also each player's groups, if there are groupings.
        """
        key_format = self.shape.format
        mark = ord(MARK) if key_format.group_views else 0
        rows = self._search().find(probes, HASH_BYTES, key_format.gap_bytes, mark)
        if not key_format.group_views:
            return rows, NO_KEYS
        end = 1 + key_format.gap_bytes
        groups = tail(rows.reshape(-1).view(f"S{rows.shape[1]}"), end)
        return rows[:, :end], Blobs.of_texts(groups).padded()

    def holds_all(self, records: Keys) -> bool:
        """In a directory."""
        key_format = self.shape.format
        tails = tail(records, id_offset := HASH_BYTES + key_format.gap_bytes)
        probes = side_by_side(records.getfield(f"S{HASH_BYTES}"), key_format.ids_in(tails))
        rows, groups = self.find(probes)
        if key_format.group_views and (groups != cut_groups(tails, 0)[1].padded()).any():
            return False
        gaps = records.view(np.uint8).reshape(-1, records.itemsize)[:, HASH_BYTES:id_offset]
        return bool(rows[:, 0].all() and (rows[:, 1:] == gaps).all())

    def _search(self, of_ties: bool = False) -> Runs:
        if of_ties not in self._searched:
            own = (run for run in self.runs if (run.width_class == TIES) == of_ties)
            self._searched[of_ties] = Runs(run.searchable() for run in own)
        return self._searched[of_ties]
