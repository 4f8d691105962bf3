"""One version of a piece, and every question that can be asked of it. Safe on any thread."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from rankshard.index.run import Run, Shape
from rankshard.kernels import walking
from rankshard.kernels.search import Runs
from rankshard.keys.columns import Ints, Keys, side_by_side, tail
from rankshard.keys.formats import HASH_BYTES
from rankshard.model.ranking import has_ties, tie_starts


class Snapshot:
    """The runs' signs add up to 1 for each key in the set, and to 0 for any other."""

    __slots__ = ("_searched", "checksum", "count", "runs", "shape")

    def __init__(self, shape: Shape, runs: Sequence[Run], count: int, checksum: int) -> None:
        self.shape = shape
        self.runs = runs
        self.count = count
        self.checksum = checksum
        self._searched: Runs | None = None

    def count_before(self, keys: Keys) -> Ints:
        """O(log n) for each key and run."""
        return self._search().count_before(keys)

    def slice(self, start: int, stop: int) -> Keys:
        """The keys from place `start` up to `stop`."""
        return walking.between(self._search(), min(start, self.count), min(stop, self.count))

    def windows(self, centres: Keys, radius: int) -> tuple[Keys, Ints]:
        """In a bucket: each centre, with those keys of its view that are within the radius.

        A window's row has the place of its first key, how many keys come before its centre, how
        many it has, and how many of the bucket's are strictly better than its first.
        """
        key_format = self.shape.format
        keys, spans = walking.windows(self._search(), centres, radius, key_format.view_bytes)
        better = spans[:, 0]
        if has_ties(key_format) and len(keys):
            counts = spans[:, 2]
            firsts = keys.take(counts.cumsum() - counts, mode="clip")
            better = self.count_before(tie_starts(key_format, firsts))
        return keys, np.concatenate((spans, better[:, None]), axis=1)

    def find(self, probes: Keys) -> NDArray[np.uint8]:
        """In a directory: for each hash and id, a row of 1 and the key's head, or of zeros."""
        return self._search().find(probes, HASH_BYTES, self.shape.format.head_bytes)

    def holds_all(self, records: Keys) -> bool:
        """In a directory."""
        id_offset = HASH_BYTES + self.shape.format.head_bytes
        rows = self.find(side_by_side(records.getfield(f"S{HASH_BYTES}"), tail(records, id_offset)))
        heads = records.view(np.uint8).reshape(-1, records.itemsize)[:, HASH_BYTES:id_offset]
        return bool(rows[:, 0].all() and (rows[:, 1:] == heads).all())

    def _search(self) -> Runs:
        if self._searched is None:
            self._searched = Runs(run.searchable() for run in self.runs)
        return self._searched
