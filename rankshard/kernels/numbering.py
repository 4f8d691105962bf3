"""Gives the keys of windows their positions and ranks."""

import cython
import numpy as np
from cython import Py_ssize_t, p_const_uchar, p_uchar
from cython.cimports.libc.stdint import int64_t
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.rankshard.kernels.buffers import Buffer, bytes_of, dense, ints_of, wide
from cython.cimports.rankshard.kernels.words import compare

Source = cython.struct(keys=p_const_uchar, count=Py_ssize_t, width=Py_ssize_t)
Span = cython.struct(part=int64_t, start=int64_t, length=int64_t, rank=int64_t, position=int64_t)


def numbered(parts: list, spans: object, tie_bytes: Py_ssize_t, is_dense: cython.bint) -> object:
    """Lays windows end to end, and returns their keys, ranks and positions.

    `spans` has a row for each: which of the columns in `parts` has it and where, its length, and
    the rank and position of its first key. Keys with the same first `tie_bytes` share a rank.
    With 0, none do.
    """
    held = [wide(part) for part in parts]
    sources = np.empty(len(parts), f"V{cython.sizeof(Source)}")
    source = cython.cast(cython.pointer[Source], bytes_of(sources))
    width: Py_ssize_t = 8
    part_count: Py_ssize_t = 0
    own: Buffer
    for own in held:
        if tie_bytes and own.count and not 8 <= tie_bytes <= own.width:
            raise ValueError("a tie is decided by a word or more of the key")
        source[part_count] = Source(own.data, own.count, own.width)
        width, part_count = max(width, own.width), part_count + 1
    window_count: Py_ssize_t = len(spans)
    rows: Buffer = dense(spans.ravel(), 8, 5 * window_count)
    first = cython.cast(cython.pointer[Span], rows.data)
    count: Py_ssize_t = 0
    window: Py_ssize_t
    for window in range(window_count):
        span: Span = first[window]
        room: Py_ssize_t = source[span.part].count if 0 <= span.part < part_count else -1
        if not (0 <= span.start <= room and 0 <= span.length <= room - span.start):
            raise ValueError("a window is outside the keys")
        count += span.length

    listed = np.empty(count, f"S{width}")
    ranks, positions = np.empty(count, np.int64), np.empty(count, np.int64)
    target: p_uchar = bytes_of(listed)
    next_rank = ints_of(ranks)
    next_position = ints_of(positions)
    row: Py_ssize_t
    with cython.nogil:
        for window in range(window_count):
            span = first[window]
            size: Py_ssize_t = source[span.part].width
            key: p_const_uchar = source[span.part].keys + span.start * size
            _copy(target, width, key, size, span.length)
            for row in range(span.length):
                if row and (not tie_bytes or compare(key - size, key, tie_bytes)):
                    span.rank = span.rank + 1 if is_dense else span.position + row
                next_rank[row], next_position[row] = span.rank, span.position + row
                key += size
            target += span.length * width
            next_rank += span.length
            next_position += span.length
    return listed, ranks, positions


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _copy(
    target: p_uchar, width: Py_ssize_t, keys: p_const_uchar, size: Py_ssize_t, count: Py_ssize_t
) -> cython.void:
    if size == width:
        memcpy(target, keys, count * width)
        return
    memset(target, 0, count * width)
    row: Py_ssize_t
    for row in range(count):
        memcpy(target + row * width, keys + row * size, size)
