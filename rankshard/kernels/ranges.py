"""Shares keys out among the ranges between a few sorted bounds."""

import cython
import numpy as np
from cython import Py_ssize_t, p_const_uchar
from cython.cimports.libc.stdint import int64_t, uint64_t
from cython.cimports.rankshard.kernels.buffers import Buffer, dense, ints_of, wide
from cython.cimports.rankshard.kernels.words import compare, load_word


def slots_between(bounds: object, keys: object) -> object:
    """For each key, how many of the bounds are not above it. O(log bounds) for each."""
    dtype = f"S{max(8, bounds.itemsize, keys.itemsize)}"
    edges: Buffer = wide(np.ascontiguousarray(bounds, dtype))
    source: Buffer = wide(np.ascontiguousarray(keys, dtype))
    slots = np.zeros(source.count, np.int64)
    target = ints_of(slots)
    row: Py_ssize_t
    with cython.nogil:
        for row in range(source.count if edges.count else 0):
            key: p_const_uchar = source.data + row * source.width
            target[row] = _slot(edges.data, edges.count, edges.width, key)
    return slots


def grouped(slots: object, slot_count: Py_ssize_t) -> object:
    """The order that groups rows by slot, and where each group begins and the last one ends."""
    source: Buffer = dense(slots, 8, -1)
    order, starts = np.empty(source.count, np.int64), np.zeros(max(slot_count, 0) + 2, np.int64)
    own = cython.cast(cython.pointer[int64_t], source.data)
    rows = ints_of(order)
    # Two ahead while counting, and one ahead while placing, which leaves each at its start.
    next_place = ints_of(starts)
    row: Py_ssize_t
    with cython.nogil:
        for row in range(source.count):
            if not 0 <= own[row] < slot_count:
                raise ValueError("a slot is out of range")
            next_place[own[row] + 2] += 1
        for row in range(slot_count):
            next_place[row + 2] += next_place[row + 1]
        for row in range(source.count):
            rows[next_place[own[row] + 1]] = row
            next_place[own[row] + 1] += 1
    return order, starts[:-1]


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _slot(
    bounds: p_const_uchar, count: Py_ssize_t, width: Py_ssize_t, key: p_const_uchar
) -> Py_ssize_t:
    """Its steps do not depend on the key, so the processor has little to guess."""
    word: uint64_t = load_word(key)
    low: Py_ssize_t = 0
    while True:
        half: Py_ssize_t = count >> 1
        bound: p_const_uchar = bounds + (low + half) * width
        is_passed: Py_ssize_t = load_word(bound) < word
        if load_word(bound) == word:
            is_passed = compare(bound, key, width) <= 0
        if not half:
            return low + is_passed
        low += half * is_passed
        count -= half
