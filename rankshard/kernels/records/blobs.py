"""Columns of byte strings that lie in a buffer or a few, each with a start and a length."""

import cython
import numpy as np
from cython import Py_ssize_t, p_char, p_const_char, p_const_uchar, p_uchar
from cython.cimports.cpython.bytearray import PyByteArray_FromStringAndSize
from cython.cimports.cpython.bytes import PyBytes_FromStringAndSize
from cython.cimports.libc.stdint import int64_t, intptr_t, uint64_t
from cython.cimports.libc.string import memchr, memcmp, memcpy
from cython.cimports.rankshard.kernels.buffers import Buffer, bytes_of, dense, ints_of, strided
from cython.cimports.rankshard.kernels.words import prefetch

# One of several buffers: its range, and what takes a start in that to its place.
Part = cython.struct(start=int64_t, stop=int64_t, shift=int64_t)


@cython.cclass
class Spans:
    """Keeps a `Blobs` alive, once every string is seen to lie in its buffer."""

    def __cinit__(self, blobs: object):
        given = blobs.data if isinstance(blobs.data, tuple) else (blobs.data,)
        buffers = [dense(each, 1, -1) for each in given or (b"",)]
        starts: Buffer = dense(blobs.starts, 8, -1)
        lengths: Buffer = dense(blobs.lengths, 8, starts.count)
        self.kept, self.count = [buffers, starts, lengths], starts.count
        self.starts = cython.cast(cython.pointer[int64_t], starts.data)
        self.lengths = cython.cast(cython.pointer[int64_t], lengths.data)
        first: Buffer = buffers[0]
        self.data = first.data
        # A negative number passes for one that is too large, and the loop needs no branch.
        own = cython.cast(cython.pointer[uint64_t], lengths.data)
        longest: uint64_t = 0
        total: uint64_t = 0
        row: Py_ssize_t
        for row in range(starts.count):
            longest, total = max(longest, own[row]), total + own[row]
        self.longest, self.total = longest, total
        if len(buffers) > 1:
            self._place(buffers)
            return
        at = cython.cast(cython.pointer[uint64_t], starts.data)
        furthest: uint64_t = longest
        for row in range(starts.count):
            furthest = max(furthest, at[row], at[row] + own[row])
        if furthest > cython.cast(uint64_t, first.count):
            raise ValueError("a string lies outside the buffer")

    @cython.cfunc
    def _place(self, buffers: list) -> cython.void:
        """Turns starts in the buffers, as if they lay end to end, into distances from the first."""
        table = np.zeros((len(buffers), 3), np.int64)
        parts = cython.cast(cython.pointer[Part], ints_of(table.reshape(-1)))
        last: Py_ssize_t = -1
        own: Buffer
        for own in buffers:
            begins: int64_t = parts[last].stop if last >= 0 else 0
            distance: int64_t = cython.cast(intptr_t, own.data) - cython.cast(intptr_t, self.data)
            last += 1
            parts[last] = Part(begins, begins + own.count, distance - begins)
        self.kept.append(np.empty(self.count, np.int64))
        placed: cython.pointer[int64_t] = ints_of(self.kept[-1])
        starts: cython.pointer[cython.const[int64_t]] = self.starts
        lengths: cython.pointer[cython.const[int64_t]] = self.lengths
        part: Part = parts[0]
        at: Py_ssize_t
        row: Py_ssize_t
        for row in range(self.count):
            start: int64_t = starts[row]
            if not part.start <= start < part.stop:
                at = 0
                while at < last and start >= parts[at].stop:
                    at += 1
                part = parts[at]
            if start < 0 or not 0 <= lengths[row] <= part.stop - start:
                raise ValueError("a string lies outside the buffers")
            placed[row] = start + part.shift
        self.starts = placed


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
            prefetch(spans.data + spans.starts[min(row + 16, spans.count - 1)])
            memcpy(target + row * width, spans.data + spans.starts[row], spans.lengths[row])
    return column


def part_lengths(blobs: object, mark: cython.uchar, fixed: tuple) -> object:
    """Cuts each string at its marks. What follows the last part, up to any padding, is one more.

    `fixed` says how many bytes begin each part, which may be any. Returns a row for each part.
    """
    spans: Spans = Spans(blobs)
    if min(fixed) < 0:
        raise ValueError("a fixed length is negative")
    sizes = np.array([*fixed, 0], np.int64)
    found = np.empty((len(sizes), spans.count), np.int64)
    skipped: cython.pointer[int64_t] = ints_of(sizes)
    lengths: cython.pointer[int64_t] = ints_of(found.reshape(-1))
    last: Py_ssize_t = len(fixed)
    row: Py_ssize_t
    part: Py_ssize_t
    with cython.nogil:
        for row in range(spans.count):
            own: p_const_uchar = spans.data + spans.starts[row]
            left: Py_ssize_t = spans.lengths[row]
            prefetch(spans.data + spans.starts[min(row + 16, spans.count - 1)])
            for part in range(last + 1):
                length: Py_ssize_t = _part_length(own, left, skipped[part], mark * (part < last))
                lengths[part * spans.count + row] = length
                length = min(length + 1, left)
                own, left = own + length, left - length
    return found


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


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _part_length(
    part: p_const_uchar, size: Py_ssize_t, skipped: Py_ssize_t, mark: cython.uchar
) -> Py_ssize_t:
    """Up to the mark, or else up to the padding."""
    if size <= skipped or (not mark and part[size - 1]):
        return size
    end = cython.cast(p_const_uchar, memchr(part + skipped, mark, size - skipped))
    if mark and not end:
        end = cython.cast(p_const_uchar, memchr(part + skipped, 0, size - skipped))
    return end - part if end else size
