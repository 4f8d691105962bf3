"""Chooses how keys are packed.

A piece's runs mostly share one packing, so that they merge without being unpacked. A key with a new
byte widens the packing of its own run, and that of the others when they are next merged with it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from rankshard.index import tuning
from rankshard.kernels.packing import Packing, alphabets_of
from rankshard.keys.columns import Keys

_by_alphabets: WeakValueDictionary[tuple[bytes, int], Packing] = WeakValueDictionary()


@dataclass(frozen=True, slots=True)
class Packed:
    packing: Packing
    keys: Keys
    # How many of a key's first bytes are worth packing.
    columns: int

    @property
    def is_fitted(self) -> bool:
        return len(self.packing.alphabets) > 0

    def alphabets(self) -> NDArray[np.bool_]:
        if self.is_fitted:
            return self.packing.alphabets
        return alphabets_of(self.packing.unpack(self.keys), self.columns)

    def under(self, packing: Packing) -> Keys:
        """The same keys, in a packing that has room for them."""
        if packing is self.packing:
            return self.keys
        keys: Keys = np.empty(len(self.keys), packing.dtype)
        for start in range(0, len(keys), tuning.CHUNK_KEYS):
            chunk = slice(start, start + tuning.CHUNK_KEYS)
            keys[chunk] = _pack_all(packing, self.packing.unpack(self.keys[chunk]))
        return keys


def pack(keys: Keys, columns: int, like: Packed | None = None) -> Packed:
    """In the packing of `like`, which is widened if it must be."""
    if like and like.is_fitted:
        if (packed := like.packing.pack(keys)) is not None:
            return Packed(like.packing, packed, columns)
        packing = _fitted(
            [like.packing.alphabets, alphabets_of(keys, columns)],
            max(like.packing.width, keys.itemsize),
        )
    else:
        packing = (
            _plain(keys.itemsize)
            if len(keys) < tuning.FITTED_KEYS
            else _fitted([alphabets_of(keys, columns)], keys.itemsize)
        )
    return Packed(packing, _pack_all(packing, keys), columns)


def common_packing(parts: Sequence[Packed]) -> Packing:
    width = max(part.packing.width for part in parts)
    if not any(part.is_fitted for part in parts):
        if sum(len(part.keys) for part in parts) < tuning.FITTED_KEYS:
            return _plain(width)
    elif all(part.packing is parts[0].packing for part in parts):
        return parts[0].packing
    return _fitted([part.alphabets() for part in parts], width)


def _pack_all(packing: Packing, keys: Keys) -> Keys:
    if (packed := packing.pack(keys)) is None:
        raise ValueError("the packing was not made for these keys")
    return packed


@cache
def _plain(width: int) -> Packing:
    """Takes any byte, and saves nothing."""
    return Packing(np.ones((0, 256), np.bool_), width)


def _fitted(parts: Sequence[NDArray[np.bool_]], width: int) -> Packing:
    alphabets = np.zeros((max(map(len, parts)), 256), np.bool_)
    for part in parts:
        alphabets[: len(part)] |= part
        # Shorter keys are padded.
        alphabets[len(part) :, 0] = True
    name = np.packbits(alphabets).tobytes(), width
    return _by_alphabets.get(name) or _by_alphabets.setdefault(name, Packing(alphabets, width))
