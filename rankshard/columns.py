"""Columns of byte strings, and the arithmetic on them that every process must do alike."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

# NumPy pads these with NULs and drops trailing ones. No key ends in one, since no id holds one.
Keys = NDArray[np.bytes_]
Ints = NDArray[np.int64]
Words = NDArray[np.uint64]
Signs = NDArray[np.int8]

# Wider than any fixed field, so that fields can be read from it.
NO_KEYS: Keys = np.empty(0, "S24")
# Checksums are sums modulo this, which fits a signed database column.
CHECKSUM_MODULUS = 2**63

_WIDTH_CLASSES = np.array([16, 24, 32, 48, 64, 96, 160])
_MASK = 2**64 - 1
# Stored checksums depend on these: they are part of the ledger's format.
_SCRAMBLE = np.array([pow(0x9E3779B97F4A7C15, n + 1, 2**64) for n in range(20)], np.uint64)
_COMBINE = np.array([pow(0xD1B54A32D192ED03, n + 1, 2**64) for n in range(20)], np.uint64)
_FINISH = np.uint64(0xBF58476D1CE4E5B9)


def from_texts(texts: Sequence[str]) -> Keys:
    return np.array([text.encode() for text in texts], "S")


def to_texts(keys: Keys) -> list[str]:
    return [key.decode() for key in keys.tolist()]


def from_buffer(width: int, data: bytes) -> Keys:
    return np.frombuffer(data, f"S{width}") if data else NO_KEYS


def side_by_side(*columns: NDArray[Any]) -> Keys:
    """One key for each row, made of the columns' bytes. Only the last may vary in length."""
    keys = np.empty(len(columns[-1]), f"S{sum(column.itemsize for column in columns)}")
    offset = 0
    for column in columns:
        keys.setfield(column, column.dtype, offset)
        offset += column.itemsize
    return keys


def tail(keys: Keys, offset: int) -> Keys:
    """A view of each key from `offset` on."""
    return keys.getfield(f"S{keys.itemsize - offset}", offset)


def leading_words(keys: Keys) -> Words:
    """The first eight bytes as a number. Numbers sort and search ten times faster than keys."""
    wide = keys if keys.itemsize >= 8 else keys.astype("S8")
    return wide.getfield(">u8").astype(np.uint64)


def slots_between(bounds: Keys, keys: Keys) -> Ints:
    """For each key, how many of a few sorted bounds are not above it."""
    words = leading_words(keys)
    bound_words = np.append(leading_words(bounds), np.uint64(_MASK))
    slots = bound_words.searchsorted(words)
    close = np.flatnonzero(bound_words[slots] == words)
    slots[close] = bounds.searchsorted(keys[close], "right")
    return slots


def hashes(keys: Keys, salt: int = 0) -> Words:
    """A 64-bit hash of each key. Padding adds nothing, so the column's width does not matter."""
    count = -(-keys.itemsize // 8)
    words = keys.astype(f"S{8 * count}").view("<u8").reshape(-1, count)
    words *= _SCRAMBLE[:count] ^ np.uint64((salt << 1) & _MASK)
    words ^= words >> 32
    mixed: Words = words @ _COMBINE[:count]
    mixed ^= mixed >> 31
    mixed *= _FINISH
    mixed ^= mixed >> 29
    return mixed


def signed_sum(values: Words, signs: Signs | None) -> int:
    """The sum of the values times their signs, modulo CHECKSUM_MODULUS."""
    total = values.sum() if signs is None else values @ signs.astype(np.uint64)
    return int(total) % CHECKSUM_MODULUS


def by_width(keys: Keys) -> Iterator[tuple[int, Keys, slice | NDArray[np.bool_]]]:
    """Groups keys of like length, so that one long id widens no others.

    Yields each group's class, its keys at their own width, and where they came from.
    """
    if not len(keys):
        return
    lengths = np.strings.str_len(keys)
    longest = int(lengths.max())
    first, last = _WIDTH_CLASSES.searchsorted((lengths.min(), longest)).tolist()
    if first == last:
        yield first, keys.astype(f"S{longest}", copy=False), slice(None)
        return
    classes = _WIDTH_CLASSES.searchsorted(lengths)
    for width_class in range(first, last + 1):
        chosen = classes == width_class
        if chosen.any():
            yield width_class, keys[chosen].astype(f"S{lengths[chosen].max()}"), chosen
