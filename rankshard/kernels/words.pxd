# Byte strings, eight bytes at a time. These are here so that every kernel can inline them.
# A string is at least eight bytes wide, so its last word can overlap the one before.

from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memcpy

cdef extern from *:
    """
    #if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
    #error "rankshard needs a little-endian processor"
    #endif
    """
    uint64_t swap_bytes "__builtin_bswap64"(uint64_t) noexcept nogil
    int leading_zeros "__builtin_clzll"(uint64_t) noexcept nogil
    void prefetch "__builtin_prefetch"(const void*) noexcept nogil


cdef inline uint64_t load_word(const uint8_t* source) noexcept nogil:
    cdef uint64_t word
    memcpy(&word, source, 8)
    return swap_bytes(word)


cdef inline uint64_t word_at(const uint8_t* key, Py_ssize_t width, Py_ssize_t at) noexcept nogil:
    """The word that begins at an offset, with zeros for what lies past the end."""
    if at + 8 <= width:
        return load_word(key + at)
    return load_word(key + width - 8) << (8 * (at + 8 - width))


cdef inline int compare(const uint8_t* left, const uint8_t* right, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t at = 0
    cdef uint64_t one = load_word(left), other = load_word(right)
    while one == other and at + 8 < width:
        at = min(at + 8, width - 8)
        one, other = load_word(left + at), load_word(right + at)
    return (one > other) - (one < other)


cdef inline void copy_key(uint8_t* target, const uint8_t* source, Py_ssize_t width) noexcept nogil:
    """Quicker than a call of memcpy. The two must not overlap in part."""
    cdef Py_ssize_t at = 0
    cdef uint64_t word
    while True:
        memcpy(&word, source + at, 8)
        memcpy(target + at, &word, 8)
        if at + 8 >= width:
            return
        at = min(at + 8, width - 8)
