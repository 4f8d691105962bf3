"""The keys of a replica that is being built."""

from collections import defaultdict

import numpy as np

from rankshard.index import tuning
from rankshard.index.packed import Packed, common_packing, pack
from rankshard.index.replica import Bounds, Refusal
from rankshard.index.run import TIES, Run, Shape
from rankshard.index.snapshot import Snapshot
from rankshard.index.ties import ties_among, union
from rankshard.kernels.sorting import fold
from rankshard.keys.columns import CHECKSUM_MODULUS, Keys, by_width


class Filling:
    """Takes keys in any order, and packs them as they come."""

    def __init__(self, shape: Shape, bounds: Bounds) -> None:
        self.shape = shape
        self.bounds = bounds
        self.count = 0
        # Both by width class.
        self._loose: defaultdict[int, list[Keys]] = defaultdict(list)
        self._packed: defaultdict[int, list[Packed]] = defaultdict(list)

    def add(self, keys: Keys) -> None:
        self.count += len(keys)
        for width_class, group, _ in by_width(keys):
            self._loose[width_class].append(group)
            if sum(map(len, self._loose[width_class])) >= tuning.CHUNK_KEYS:
                self._pack(width_class)

    def finish(self) -> Snapshot:
        for width_class in list(self._loose):
            self._pack(width_class)
        runs, checksum = [self._sort(width_class) for width_class in list(self._packed)], 0
        ties = []
        for run in runs:
            for start in range(0, len(run), tuning.CHUNK_KEYS):
                keys = run.unpacked(start, start + tuning.CHUNK_KEYS)
                self.bounds.check(keys)
                checksum += self.shape.format.checksum(keys, None, self.shape.is_directory)
                ties += [ties_among(self.shape.format, keys)] if self.shape.keeps_ties else []
        if ties:
            runs.append(Run(TIES, pack(union(ties), self.shape.packed_columns), None).with_tables())
        return Snapshot(self.shape, runs, self.count, checksum % CHECKSUM_MODULUS)

    def _pack(self, width_class: int) -> None:
        chunks = self._packed[width_class]
        keys = np.concatenate(self._loose.pop(width_class))
        chunks.append(pack(keys, self.shape.packed_columns, chunks[-1] if chunks else None))

    def _sort(self, width_class: int) -> Run:
        chunks = self._packed.pop(width_class)
        packing, end = common_packing(chunks), sum(len(chunk.keys) for chunk in chunks)
        keys, signs = np.empty(end, packing.dtype), np.ones(end, np.int8)
        while chunks:
            own = chunks.pop().under(packing)
            keys[end - len(own) : end] = own
            end -= len(own)
        if fold(keys, signs) != len(keys):
            raise Refusal("a key is added twice")
        return Run(
            width_class, Packed(packing, keys, self.shape.packed_columns), None
        ).with_tables()
