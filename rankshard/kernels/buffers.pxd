from libc.stdint cimport int64_t, uint8_t


cdef class Buffer:
    cdef Py_buffer view
    cdef uint8_t* data
    cdef Py_ssize_t count
    cdef Py_ssize_t width
    cdef Py_ssize_t stride


cdef Buffer strided(object column)
cdef Buffer dense(object column, Py_ssize_t width, Py_ssize_t count)
cdef Buffer wide(object column)
cdef uint8_t* bytes_of(object column) except? NULL
cdef int64_t* ints_of(object column) except? NULL
