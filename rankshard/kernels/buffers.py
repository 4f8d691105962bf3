"""How a kernel gets at a NumPy column, and checks its size."""

import cython
from cython.cimports.cpython.buffer import PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from cython.cimports.libc.stdint import int64_t


@cython.cclass
class Buffer:
    """Keeps the column alive, and in place."""

    def __cinit__(self, column: object):
        PyObject_GetBuffer(column, cython.address(self.view), PyBUF_STRIDES)
        if self.view.ndim != 1:
            raise ValueError("a column has one dimension")
        self.data = cython.cast(cython.p_uchar, self.view.buf)
        self.count, self.width = self.view.shape[0], self.view.itemsize
        self.stride = self.view.strides[0] if self.count > 1 else self.width

    def __dealloc__(self):
        PyBuffer_Release(cython.address(self.view))


@cython.cfunc
def strided(column: object) -> Buffer:
    """Items of any width, which need not be adjacent."""
    return Buffer.__new__(Buffer, column)


@cython.cfunc
def dense(column: object, width: cython.Py_ssize_t, count: cython.Py_ssize_t) -> Buffer:
    """Adjacent items, of this width and count. -1 admits any."""
    buffer: Buffer = strided(column)
    if buffer.stride != buffer.width:
        raise ValueError("the column's items are not adjacent")
    if width not in (-1, buffer.width):
        raise ValueError(f"the column is {buffer.width} bytes wide, not {width}")
    if count not in (-1, buffer.count):
        raise ValueError(f"the column has {buffer.count} items, not {count}")
    return buffer


@cython.cfunc
def wide(column: object) -> Buffer:
    """Adjacent byte strings of a word or more."""
    buffer: Buffer = dense(column, -1, -1)
    if buffer.width < 8:
        raise ValueError(f"the column is {buffer.width} bytes wide, not 8 or more")
    return buffer


@cython.cfunc
def bytes_of(column: object) -> cython.p_uchar:
    """For a column that the kernel has made itself, and keeps."""
    buffer: Buffer = dense(column, -1, -1)
    return buffer.data


@cython.cfunc
def ints_of(column: object) -> cython.pointer[int64_t]:
    buffer: Buffer = dense(column, 8, -1)
    return cython.cast(cython.pointer[int64_t], buffer.data)
