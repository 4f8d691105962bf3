from libc.stdint cimport int64_t, uint8_t


cdef class Spans:
    cdef object kept
    cdef const uint8_t* data
    cdef const int64_t* starts
    cdef const int64_t* lengths
    cdef Py_ssize_t count
    cdef Py_ssize_t longest
    cdef Py_ssize_t total

    cdef void _place(self, list buffers) except *
