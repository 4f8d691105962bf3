from libc.stdint cimport uint8_t

from rankshard.kernels.structs cimport Code, Fit


cdef class Packing:
    cdef Code code
    cdef readonly object alphabets
    cdef object __weakref__


cdef Fit encode(
    const Code* code, const uint8_t* key, Py_ssize_t width, uint8_t* packed
) noexcept nogil
cdef void decode(
    const Code* code, const uint8_t* packed, uint8_t* key, Py_ssize_t length
) noexcept nogil
