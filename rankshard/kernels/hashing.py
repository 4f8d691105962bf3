"""The hash of a key. Stored checksums depend on it, so it is part of the ledger's format."""

import cython
import numpy as np
from cython import Py_ssize_t, p_const_uchar
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.libc.string import memcpy
from cython.cimports.rankshard.kernels.buffers import Buffer, ints_of, strided
from cython.cimports.rankshard.kernels.words import swap_bytes, word_at

# Word n of a key is multiplied by the first two, each to the power of n + 1.
_SCRAMBLE = cython.declare(uint64_t, 0x9E3779B97F4A7C15)
_COMBINE = cython.declare(uint64_t, 0xD1B54A32D192ED03)
_FINISH = cython.declare(uint64_t, 0xBF58476D1CE4E5B9)


def hashes(keys: object, salt: uint64_t = 0) -> object:
    """64 bits for each key. Padding adds nothing, so the column's width does not matter."""
    source: Buffer = strided(keys)
    hashed = np.empty(source.count, np.uint64)
    target = cython.cast(cython.pointer[uint64_t], ints_of(hashed))
    row: Py_ssize_t
    with cython.nogil:
        for row in range(source.count):
            target[row] = _hash(source.data + row * source.stride, source.width, salt << 1)
    return hashed


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _hash(key: p_const_uchar, width: Py_ssize_t, salt: uint64_t) -> uint64_t:
    scramble: uint64_t = 1
    combine: uint64_t = 1
    mixed: uint64_t = 0
    at: Py_ssize_t
    for at in range(0, width, 8):
        word: uint64_t = 0
        if width < 8:
            memcpy(cython.address(word), key, width)
        else:
            word = swap_bytes(word_at(key, width, at))
        scramble *= _SCRAMBLE
        combine *= _COMBINE
        word *= scramble ^ salt
        mixed += (word ^ (word >> 32)) * combine
    mixed = (mixed ^ (mixed >> 31)) * _FINISH
    return mixed ^ (mixed >> 29)
