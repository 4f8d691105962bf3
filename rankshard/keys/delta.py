"""Keys with signs: the one form in which changes are stored, sent and added up."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec import msgpack
from numpy.typing import NDArray

from rankshard.kernels.sorting import fold
from rankshard.keys.columns import NO_KEYS, Keys, Signs, by_width, from_buffer

_PACKED = msgpack.Decoder(list[tuple[int, bytes, bytes]])


@dataclass(frozen=True, slots=True)
class Delta:
    """A sign of 1 adds its key and -1 removes it. Order does not matter, and keys may repeat."""

    keys: Keys
    signs: Signs

    @staticmethod
    def adding(keys: Keys) -> "Delta":
        return Delta(keys, np.ones(len(keys), np.int8))

    @staticmethod
    def join(deltas: Sequence["Delta"]) -> "Delta":
        filled = [delta for delta in deltas if len(delta)]
        if len(filled) < 2:
            return filled[0] if filled else NO_DELTA
        return Delta(
            np.concatenate([delta.keys for delta in filled]),
            np.concatenate([delta.signs for delta in filled]),
        )

    @staticmethod
    def unpack(packed: bytes) -> "Delta":
        return Delta.join(
            [
                Delta(from_buffer(width, keys), np.frombuffer(signs, np.int8))
                for width, keys, signs in _PACKED.decode(packed)
            ]
        )

    def pack(self) -> bytes:
        """The ledger's format for outbox records and revisions."""
        return msgpack.encode(
            [
                (keys.itemsize, keys.tobytes(), self.signs[chosen].tobytes())
                for _, keys, chosen in by_width(self.keys)
            ]
        )

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, chosen: slice | NDArray[Any]) -> "Delta":
        return Delta(self.keys[chosen], self.signs[chosen])

    def __neg__(self) -> "Delta":
        return Delta(self.keys, -self.signs)

    @property
    def count(self) -> int:
        """How many keys it adds, less those that it removes."""
        return int(self.signs.sum())

    def folded(self) -> "Delta":
        """The same change, sorted, with each key once and those that cancel left out."""
        keys, signs = self.keys.astype(f"S{max(self.keys.itemsize, 8)}"), self.signs.copy()
        count = fold(keys, signs)
        return Delta(keys[:count], signs[:count])


NO_DELTA = Delta.adding(NO_KEYS)
