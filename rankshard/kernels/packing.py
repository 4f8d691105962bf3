"""Packs keys into fewer bytes, in a way that keeps their order.

A column is one byte offset of the keys, and its alphabet is the bytes that occur there. A packed
key holds each byte's number in its alphabet, in as few bits as that takes: none for the dashes of
a UUID or the high bytes of a small score, and four for a digit. Columns that are given no alphabet
follow as they are, which is far quicker to read.
"""

import cython
import numpy as np
from cython import Py_ssize_t, p_const_uchar, p_uchar
from cython.cimports.libc.stdint import uint8_t, uint16_t, uint64_t
from cython.cimports.libc.stdlib import calloc, free
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.rankshard.kernels.buffers import Buffer, bytes_of, dense, strided
from cython.cimports.rankshard.kernels.structs import (
    EXACT,
    JUST_AFTER,
    JUST_BEFORE,
    MAX_COLUMNS,
    MAX_WIDTH,
    Code,
    Fit,
    KeyWords,
)
from cython.cimports.rankshard.kernels.words import swap_bytes, word_at

# Flags on a byte's number.
_ABSENT = cython.declare(uint16_t, 0x100)
_ABOVE_ALL = cython.declare(uint16_t, 0x200)


def alphabets_of(keys: object, most: Py_ssize_t) -> object:
    """For each of the first columns, which of the 256 bytes occur in it."""
    source: Buffer = strided(keys)
    width: Py_ssize_t = min(source.width, most)
    seen = np.zeros(256 * width, np.bool_)
    flags: p_uchar = bytes_of(seen)
    row: Py_ssize_t
    column: Py_ssize_t
    with cython.nogil:
        for row in range(source.count):
            key: p_const_uchar = source.data + row * source.stride
            for column in range(width):
                flags[256 * column + key[column]] = 1
    return seen.reshape(width, 256)


@cython.cclass
class Packing:
    def __cinit__(self, alphabets: object, width: Py_ssize_t):
        columns: Py_ssize_t = len(alphabets)
        if not max(columns, 1) <= width <= MAX_WIDTH:
            raise ValueError(f"a key has 1 to {MAX_WIDTH} bytes, and no more alphabets than that")
        if columns > MAX_COLUMNS or not alphabets.any(axis=1).all():
            raise ValueError(f"there are up to {MAX_COLUMNS} alphabets, and none is empty")
        seen: Buffer = dense(alphabets.reshape(-1), 1, 256 * columns)
        code: cython.pointer[Code] = cython.address(self.code)
        code.numbers = cython.cast(cython.pointer[uint16_t], calloc(256 * columns + 1, 2))
        code.symbols = cython.cast(p_uchar, calloc(256 * columns + 1, 1))
        if not code.numbers or not code.symbols:
            raise MemoryError
        self.alphabets = alphabets
        word: Py_ssize_t = 0
        free_bits: cython.int = 64
        column: Py_ssize_t
        for column in range(columns):
            bits: cython.int = _number_symbols(code, column, seen.data + 256 * column)
            if bits > free_bits:
                word, free_bits = word + 1, 64
            free_bits -= bits
            code.shifts[column] = free_bits if bits else 0
            code.masks[column] = (1 << bits) - 1
            code.ends[word] = column + 1
        code.width, code.columns = width, columns
        if columns:
            code.word_count = word + 1
            code.raw_at = max(8, 8 * code.word_count - free_bits // 8)
        code.packed_width = max(8, code.raw_at + width - columns)

    def __dealloc__(self):
        free(self.code.numbers)
        free(self.code.symbols)

    @property
    def width(self) -> int:
        return self.code.width

    @property
    def dtype(self) -> str:
        return f"S{self.code.packed_width}"

    def pack(self, keys: object) -> object:
        """None if a key has a byte that is not in its column's alphabet."""
        source: Buffer = strided(keys)
        packed = np.empty(source.count, self.dtype)
        target: Buffer = dense(packed, -1, -1)
        code: cython.pointer[Code] = cython.address(self.code)
        fit: Fit = EXACT
        row: Py_ssize_t = 0
        with cython.nogil:
            while row < source.count and fit == EXACT:
                key: p_const_uchar = source.data + row * source.stride
                fit = encode(code, key, source.width, target.data + row * target.width)
                row += 1
        return packed if fit == EXACT else None

    def unpack(self, packed: object) -> object:
        source: Buffer = dense(packed, self.code.packed_width, -1)
        keys = np.empty(source.count, f"S{self.code.width}")
        target: Buffer = dense(keys, -1, -1)
        code: cython.pointer[Code] = cython.address(self.code)
        row: Py_ssize_t
        with cython.nogil:
            for row in range(source.count):
                key: p_uchar = target.data + row * code.width
                decode(code, source.data + row * source.width, key, code.width)
        return keys


@cython.cfunc
def _number_symbols(code: cython.pointer[Code], column: Py_ssize_t, seen: p_uchar) -> cython.int:
    """Fills in one column's tables. Returns the bits that it needs."""
    count: cython.int = 0
    byte: cython.int
    for byte in range(256):
        code.numbers[256 * column + byte] = count if seen[byte] else count | _ABSENT
        if seen[byte]:
            code.symbols[256 * column + count] = byte
            count += 1
    for byte in range(code.symbols[256 * column + count - 1] + 1, 256):
        code.numbers[256 * column + byte] = _ABSENT | _ABOVE_ALL
    return int(count - 1).bit_length()


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def encode(
    code: cython.pointer[cython.const[Code]], key: p_const_uchar, width: Py_ssize_t, packed: p_uchar
) -> Fit:
    """Any byte string has a place among packed keys, even one that cannot be packed itself."""
    words = cython.declare(KeyWords)
    numbers: cython.pointer[uint16_t] = code.numbers
    fit: Fit = EXACT
    column: Py_ssize_t = 0
    at: Py_ssize_t
    for at in range(code.word_count):
        word: uint64_t = 0
        end: Py_ssize_t = code.ends[at]
        if fit != EXACT:
            word -= fit == JUST_AFTER
            column = end
        while column < end:
            number: uint64_t = numbers[256 * column + (key[column] if column < width else 0)]
            if number & _ABSENT:
                fit = JUST_AFTER if number & _ABOVE_ALL else JUST_BEFORE
                word |= _rest_of_word(code, column, end, number)
                column = end
                break
            word |= number << code.shifts[column]
            column += 1
        words[at] = swap_bytes(word)
    if code.raw_at:
        for at in range(code.raw_at >> 3):
            memcpy(packed + 8 * at, words + at, 8)
        at = code.raw_at - 8
        memcpy(packed + at, cython.cast(p_uchar, words) + at, 8)
    if code.raw_at < code.packed_width:
        raw: Py_ssize_t = max(min(width, code.width) - column, 0) if fit == EXACT else 0
        memcpy(packed + code.raw_at, key + min(column, width), raw)
        at, column = code.raw_at + raw, code.width
        memset(packed + at, 0xFF if fit == JUST_AFTER else 0, code.packed_width - at)
    while fit == EXACT and column < width:
        fit = JUST_AFTER if key[column] else EXACT
        column += 1
    return fit


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _rest_of_word(
    code: cython.pointer[cython.const[Code]], column: Py_ssize_t, end: Py_ssize_t, number: uint64_t
) -> uint64_t:
    """From an absent byte on: the next symbol and the least that can follow, or else the most."""
    if not number & _ABOVE_ALL:
        return (number & 0xFF) << code.shifts[column]
    most: uint64_t = 0
    later: Py_ssize_t
    for later in range(column, end):
        most |= cython.cast(uint64_t, code.masks[later]) << code.shifts[later]
    return most


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def decode(
    code: cython.pointer[cython.const[Code]],
    packed: p_const_uchar,
    key: p_uchar,
    length: Py_ssize_t,
) -> cython.void:
    """Writes the key's first `length` bytes, which must not be more than it has."""
    symbols: p_const_uchar = code.symbols
    column: Py_ssize_t = 0
    at: Py_ssize_t = 0
    if length > code.columns:
        memcpy(key + code.columns, packed + code.raw_at, length - code.columns)
        length = code.columns
    while column < length:
        word: uint64_t = word_at(packed, code.packed_width, 8 * at)
        end: Py_ssize_t = min(code.ends[at], length)
        while column < end:
            number: uint8_t = (word >> code.shifts[column]) & code.masks[column]
            key[column] = symbols[256 * column + number]
            column += 1
        at += 1
