"""Columns of byte strings that lie in one buffer, each with a start and a length."""

import cython
import numpy as np
from cython import Py_ssize_t, p_char, p_const_char, p_const_uchar, p_uchar
from cython.cimports.cpython.bytearray import PyByteArray_FromStringAndSize
from cython.cimports.cpython.bytes import PyBytes_FromStringAndSize
from cython.cimports.libc.stdint import int64_t
from cython.cimports.libc.string import memchr, memcmp, memcpy
from cython.cimports.rankshard.kernels.buffers import Buffer, bytes_of, dense, ints_of, strided


@cython.cclass
class Spans:
    """Keeps a `Blobs` alive, once every string is seen to lie in its buffer."""

    def __cinit__(self, blobs: object):
        data: Buffer = dense(blobs.data, 1, -1)
        starts: Buffer = dense(blobs.starts, 8, -1)
        lengths: Buffer = dense(blobs.lengths, 8, starts.count)
        self.kept, self.data, self.count = (data, starts, lengths), data.data, starts.count
        self.starts = cython.cast(cython.pointer[int64_t], starts.data)
        self.lengths = cython.cast(cython.pointer[int64_t], lengths.data)
        size: Py_ssize_t = data.count
        row: Py_ssize_t
        for row in range(self.count):
            if self.starts[row] < 0 or not 0 <= self.lengths[row] <= size - self.starts[row]:
                raise ValueError("a string lies outside the buffer")
            self.longest = max(self.longest, self.lengths[row])


def to_list(blobs: object) -> list:
    spans: Spans = Spans(blobs)
    data = cython.cast(p_const_char, spans.data)
    strings: list = []
    row: Py_ssize_t
    for row in range(spans.count):
        strings.append(PyBytes_FromStringAndSize(data + spans.starts[row], spans.lengths[row]))
    return strings


def to_bytearrays(blobs: object) -> list:
    spans: Spans = Spans(blobs)
    data = cython.cast(p_char, spans.data)
    strings: list = []
    row: Py_ssize_t
    for row in range(spans.count):
        strings.append(PyByteArray_FromStringAndSize(data + spans.starts[row], spans.lengths[row]))
    return strings


def joined(left: object, right: object) -> bytes:
    """Each row's left string and then its right one, all run together."""
    one: Spans = Spans(left)
    other: Spans = Spans(right)
    if one.count != other.count:
        raise ValueError("the columns differ in length")
    whole: bytes = PyBytes_FromStringAndSize(cython.NULL, left.lengths.sum() + right.lengths.sum())
    end: p_uchar = whole
    row: Py_ssize_t
    with cython.nogil:
        for row in range(one.count):
            memcpy(end, one.data + one.starts[row], one.lengths[row])
            memcpy(end + one.lengths[row], other.data + other.starts[row], other.lengths[row])
            end += one.lengths[row] + other.lengths[row]
    return whole


def padded(blobs: object) -> object:
    spans: Spans = Spans(blobs)
    width: Py_ssize_t = max(spans.longest, 1)
    column = np.zeros(spans.count, f"S{width}")
    target: p_uchar = bytes_of(column)
    row: Py_ssize_t
    with cython.nogil:
        for row in range(spans.count):
            memcpy(target + row * width, spans.data + spans.starts[row], spans.lengths[row])
    return column


def text_lengths(texts: object) -> object:
    """Of a column of padded texts."""
    source: Buffer = strided(texts)
    lengths = np.empty(source.count, np.int64)
    target: cython.pointer[int64_t] = ints_of(lengths)
    row: Py_ssize_t
    with cython.nogil:
        for row in range(source.count):
            text: p_const_uchar = source.data + row * source.stride
            target[row] = source.width
            if source.width and not text[source.width - 1]:
                target[row] = cython.cast(p_const_uchar, memchr(text, 0, source.width)) - text
    return lengths


def have_controls(blobs: object) -> object:
    """Whether each UTF-8 text has any of U+0000 to U+001F, or U+007F to U+009F."""
    spans: Spans = Spans(blobs)
    flags = np.zeros(spans.count, np.bool_)
    target: p_uchar = bytes_of(flags)
    row: Py_ssize_t
    at: Py_ssize_t
    with cython.nogil:
        for row in range(spans.count):
            text: p_const_uchar = spans.data + spans.starts[row]
            found: cython.int = 0
            length: Py_ssize_t = spans.lengths[row]
            for at in range(length):
                found |= (text[at] < 0x20) | (text[at] == 0x7F)
            for at in range(1, length):
                found |= (text[at - 1] == 0xC2) & (text[at] < 0xA0)
            target[row] = found
    return flags


def have_nuls(blobs: object) -> object:
    spans: Spans = Spans(blobs)
    flags = np.zeros(spans.count, np.bool_)
    target: p_uchar = bytes_of(flags)
    row: Py_ssize_t
    with cython.nogil:
        for row in range(spans.count):
            target[row] = (
                memchr(spans.data + spans.starts[row], 0, spans.lengths[row]) != cython.NULL
            )
    return flags


def hold_words(blobs: object, words: object, step: Py_ssize_t) -> object:
    """Whether each string has its own word of four bytes, at any multiple of the step."""
    spans: Spans = Spans(blobs)
    wanted: Buffer = dense(words, 4, spans.count)
    if step < 1:
        raise ValueError("the step is not positive")
    flags = np.zeros(spans.count, np.bool_)
    target: p_uchar = bytes_of(flags)
    row: Py_ssize_t
    with cython.nogil:
        for row in range(spans.count):
            own: p_const_uchar = spans.data + spans.starts[row]
            at: Py_ssize_t = 0
            while at <= spans.lengths[row] - 4 and memcmp(own + at, wanted.data + 4 * row, 4):
                at += step
            target[row] = at <= spans.lengths[row] - 4
    return flags


def split_copied(copied: bytes, columns: Py_ssize_t) -> tuple:
    """Takes rows of PostgreSQL's binary COPY, with no NULL, of which the last may be cut short.

    Returns the start and the length of each value of the whole rows, and where those end.
    """
    data: p_const_uchar = copied
    size: Py_ssize_t = len(copied)
    if not 0 < columns < 256:
        raise ValueError("the number of columns is out of range")
    starts, lengths = np.empty((2, size // 4 + 1), np.int64)
    own_starts: cython.pointer[int64_t] = ints_of(starts)
    own_lengths: cython.pointer[int64_t] = ints_of(lengths)
    count: Py_ssize_t = 0
    end: Py_ssize_t = 0
    with cython.nogil:
        # What follows the last row begins with -1, in place of the number of columns.
        while end + 2 <= size and data[end] == 0 and data[end + 1] == columns:
            at: Py_ssize_t = end + 2
            value: Py_ssize_t = count
            while value < count + columns and at + 4 <= size:
                length: int64_t = data[at]
                length = length << 24 | data[at + 1] << 16 | data[at + 2] << 8 | data[at + 3]
                own_starts[value], own_lengths[value] = at + 4, length
                value, at = value + 1, at + 4 + length
            if value < count + columns or at > size:
                break
            count, end = value, at
    return starts[:count], lengths[:count], end
