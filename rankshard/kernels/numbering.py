"""Gives the keys of windows their positions and ranks."""

import cython
import numpy as np
from cython import Py_ssize_t, p_const_uchar, p_uchar
from cython.cimports.libc.stdint import int64_t
from cython.cimports.libc.string import memcpy
from cython.cimports.rankshard.kernels.buffers import Buffer, bytes_of, dense, ints_of, wide
from cython.cimports.rankshard.kernels.words import compare


def numbered(keys: object, spans: object, tie_bytes: Py_ssize_t, is_dense: cython.bint) -> object:
    """Lays windows end to end, and returns their keys, ranks and positions.

    `spans` has a row for each: where in `keys` it begins, its length, and the rank and position
    of its first key. Keys with the same first `tie_bytes` share a rank. With 0, none do.
    """
    source: Buffer = wide(keys)
    width: Py_ssize_t = source.width
    if tie_bytes and not 8 <= tie_bytes <= width:
        raise ValueError("a tie is decided by a word or more of the key")
    window_count: Py_ssize_t = len(spans)
    rows: Buffer = dense(spans.ravel(), 8, 4 * window_count)
    span = cython.cast(cython.pointer[int64_t], rows.data)
    count: Py_ssize_t = 0
    window: Py_ssize_t
    for window in range(window_count):
        start: int64_t = span[4 * window]
        if not (0 <= start <= source.count and 0 <= span[4 * window + 1] <= source.count - start):
            raise ValueError("a window is outside the keys")
        count += span[4 * window + 1]

    listed = np.empty(count, keys.dtype)
    ranks, positions = np.empty(count, np.int64), np.empty(count, np.int64)
    target: p_uchar = bytes_of(listed)
    next_rank = ints_of(ranks)
    next_position = ints_of(positions)
    row: Py_ssize_t
    with cython.nogil:
        for window in range(window_count):
            key: p_const_uchar = source.data + span[4 * window] * width
            length: int64_t = span[4 * window + 1]
            rank: int64_t = span[4 * window + 2]
            memcpy(target, key, length * width)
            for row in range(length):
                position: int64_t = span[4 * window + 3] + row
                if row and (not tie_bytes or compare(key - width, key, tie_bytes)):
                    rank = rank + 1 if is_dense else position
                next_rank[row], next_position[row] = rank, position
                key += width
            target += length * width
            next_rank += length
            next_position += length
    return listed, ranks, positions
