"""Makes columns out of texts, and columns of texts."""

import cython
import numpy as np
from cython import Py_ssize_t, p_const_uchar, p_uchar
from cython.cimports.cpython.sequence import PySequence_GetItem
from cython.cimports.cpython.unicode import PyUnicode_AsUTF8AndSize
from cython.cimports.libc.stdint import int64_t, uint64_t
from cython.cimports.libc.string import memchr, memcpy
from cython.cimports.rankshard.kernels.buffers import Buffer, bytes_of, ints_of, strided

# Of a number as it is written: a sign, 20 digits, two colons and a point.
_NUMBER_BYTES = cython.declare(Py_ssize_t, 24)


def printable_column(texts: object, shortest: Py_ssize_t, longest: Py_ssize_t) -> object:
    """Their UTF-8, or None if one has a control character, or too few or too many bytes.

    It holds one text at a time, which matters where each is made as it is asked for.
    """
    count: Py_ssize_t = len(texts)
    if not count:
        return np.empty(0, "S1")
    room = np.empty(len(texts) * (int(longest) + 1), np.uint8)
    lines: p_uchar = bytes_of(room)
    size: Py_ssize_t = 0
    length: Py_ssize_t = 0
    row: Py_ssize_t
    for row in range(count):
        text = PySequence_GetItem(texts, row)
        data = cython.cast(p_const_uchar, PyUnicode_AsUTF8AndSize(text, cython.address(length)))
        if not shortest <= length <= longest or _has_control(data, length):
            return None
        memcpy(lines + size, data, length)
        lines[size + length] = ord("\n")
        size += length + 1
    return _split_lines(lines, size - 1)


def split_lines(lines: bytes) -> object:
    """What lies between the newlines."""
    return _split_lines(lines, len(lines))


@cython.cfunc
def _split_lines(data: p_const_uchar, size: Py_ssize_t) -> object:
    count: Py_ssize_t = 0
    width: Py_ssize_t = 1
    at: Py_ssize_t = 0
    with cython.nogil:
        while at <= size:
            length: Py_ssize_t = _line_length(data + at, size - at)
            count, width, at = count + 1, max(width, length), at + length + 1
    column = np.zeros(count, f"S{width}")
    target: p_uchar = bytes_of(column)
    with cython.nogil:
        at = 0
        while at <= size:
            length = _line_length(data + at, size - at)
            memcpy(target, data + at, length)
            target += width
            at += length + 1
    return column


def written_numbers(values: object, decimals: Py_ssize_t, is_time: cython.bint) -> object:
    """Counts of the last decimal's unit, as 7.587, or as 1:29.179 and 2:15:39."""
    source: Buffer = strided(values)
    if source.width != 8 or not 0 <= decimals <= 9:
        raise ValueError("the numbers are not of 64 bits, or the decimals are not 0 to 9")
    column = np.zeros(source.count, f"S{_NUMBER_BYTES}")
    target: p_uchar = bytes_of(column)
    text = cython.declare(cython.uchar[32])
    value: int64_t = 0
    row: Py_ssize_t
    with cython.nogil:
        for row in range(source.count):
            memcpy(cython.address(value), source.data + row * source.stride, 8)
            start: Py_ssize_t = _write_backwards(text, value, decimals, is_time)
            memcpy(target + row * _NUMBER_BYTES, text + start, _NUMBER_BYTES - start)
    return column


def split_integers(text: bytes) -> object:
    """Decimal int64 values between commas, as a database writes them."""
    data: p_const_uchar = text
    size: Py_ssize_t = len(text)
    values = np.empty(text.count(b",") + 1, np.int64)
    target: cython.pointer[int64_t] = ints_of(values)
    value: uint64_t = 0
    is_negative: cython.bint = False
    at: Py_ssize_t
    with cython.nogil:
        for at in range(size + 1):
            if at == size or data[at] == ord(","):
                target[0] = 0 - value if is_negative else value
                target, value, is_negative = target + 1, 0, False
            elif ord("0") <= data[at] <= ord("9"):
                value = 10 * value + (data[at] - ord("0"))
            elif data[at] == ord("-"):
                is_negative = True
            else:
                raise ValueError("a value is not an integer")
    return values


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _line_length(data: p_const_uchar, size: Py_ssize_t) -> Py_ssize_t:
    newline = cython.cast(p_const_uchar, memchr(data, ord("\n"), size))
    return newline - data if newline else size


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _has_control(text: p_const_uchar, length: Py_ssize_t) -> cython.bint:
    """U+0000 to U+001F, or U+007F to U+009F. A NUL follows the text's last byte."""
    found: cython.int = 0
    at: Py_ssize_t
    for at in range(length):
        found |= (text[at] < 0x20) | (text[at] == 0x7F) | (text[at] == 0xC2) & (text[at + 1] < 0xA0)
    return found


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _write_backwards(
    text: p_uchar, value: int64_t, decimals: Py_ssize_t, is_time: cython.bint
) -> Py_ssize_t:
    """So that it ends at _NUMBER_BYTES. Returns where it begins."""
    rest: uint64_t = value
    rest = 0 - rest if value < 0 else rest
    at: Py_ssize_t = _NUMBER_BYTES
    while at > _NUMBER_BYTES - decimals:
        at -= 1
        text[at], rest = ord("0") + rest % 10, rest // 10
    if decimals:
        at -= 1
        text[at] = ord(".")
    colons: cython.int = (2 if rest >= 3600 else 1) if is_time else 0
    while colons:
        at, colons = at - 3, colons - 1
        text[at], text[at + 1] = ord(":"), ord("0") + rest % 60 // 10
        text[at + 2], rest = ord("0") + rest % 10, rest // 60
    while True:
        at -= 1
        text[at], rest = ord("0") + rest % 10, rest // 10
        if not rest:
            break
    if value < 0:
        at -= 1
        text[at] = ord("-")
    return at
