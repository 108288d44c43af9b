from libc.stdint cimport int64_t
cimport cython

cdef Py_ssize_t _PREFIX_BYTES

@cython.locals(number=int64_t)
cdef int64_t unsigned_at(bytes data, Py_ssize_t start, Py_ssize_t width) except -1

@cython.final
cdef class Framer:
    cdef readonly int64_t offset, kind
    cdef bytes _data
    cdef Py_ssize_t _start, _size
    cpdef bytes take(self)
