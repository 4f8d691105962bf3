from libc.stdint cimport int64_t, uint8_t

from rankshard.kernels.structs cimport Run


cdef class Searchable:
    cdef Run run
    cdef object kept


cdef class Runs:
    cdef Run* runs
    cdef Py_ssize_t count
    # Of the widest key, and a word at least.
    cdef Py_ssize_t width
    cdef object kept

    cdef void locate(
        self,
        const uint8_t* needles,
        Py_ssize_t count,
        Py_ssize_t stride,
        Py_ssize_t width,
        int64_t* places,
    ) noexcept nogil
    cdef int64_t total_before(self, const int64_t* places) noexcept nogil
