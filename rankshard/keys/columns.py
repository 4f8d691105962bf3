"""Columns of byte strings, and the arithmetic on them that every process must do alike."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rankshard.kernels.ranges import grouped, slots_between
from rankshard.kernels.sorting import fold

# NumPy pads these with NULs and drops trailing ones. No key ends in one, since no id holds one.
Keys = NDArray[np.bytes_]
Ints = NDArray[np.int64]
Words = NDArray[np.uint64]
Signs = NDArray[np.int8]
Flags = NDArray[np.bool_]
Records = NDArray[np.void]

# Wider than any fixed field, so that fields can be read from it.
NO_KEYS: Keys = np.empty(0, "S24")
# Checksums are sums modulo this, which fits a signed database column.
CHECKSUM_MODULUS = 2**63

_WIDTH_CLASSES = np.array([16, 24, 32, 48, 64, 96, 160, 256, 448, 768])


def from_texts(texts: Sequence[str]) -> Keys:
    return np.array([text.encode() for text in texts], "S")


def to_texts(keys: Keys) -> list[str]:
    return list(map(bytes.decode, keys.tolist()))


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


def stable_order(keys: Keys) -> Ints:
    """As NumPy's stable argsort gives it, but sooner."""
    marked = side_by_side(keys, np.arange(len(keys), dtype=">u8"))
    fold(marked, np.ones(len(keys), np.int8))
    order: Ints = marked.getfield(">u8", keys.itemsize).astype(np.int64)
    return order


def by_range(bounds: Keys, keys: Keys) -> tuple[Ints, Ints]:
    """The order that groups keys by the range between sorted bounds in which each lies.

    Also where each range's keys begin in that order, and where the last one's end.
    """
    return grouped(slots_between(bounds, keys), len(bounds) + 1)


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


def has_texts(column: Keys) -> bool:
    """Whether any is not empty. It is far quicker than comparing each."""
    return bool(np.ascontiguousarray(column).view(np.uint8).any())


def spread(values: NDArray[Any], rows: Ints, count: int) -> NDArray[Any]:
    """In these rows of a longer column, which is otherwise blank."""
    whole = np.zeros((count, *values.shape[1:]), values.dtype)
    whole[rows] = values
    return whole
