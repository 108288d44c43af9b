cimport cython

cdef Py_ssize_t _LONG

@cython.final
cdef class Buffer:
    cdef bytearray data
    cdef object _view
    cdef Py_ssize_t _room
    cdef public Py_ssize_t size
    cdef int _grow(self, Py_ssize_t size) except -1
    cdef inline Py_ssize_t claim(self, Py_ssize_t count) except -1
    cdef int put(self, unsigned char byte) except -1
    @cython.locals(byte=cython.uchar, last=Py_ssize_t)
    cdef Py_ssize_t add_until(
        self, bytes text, Py_ssize_t start, Py_ssize_t end, bytes stops) except -1
    @cython.locals(byte=cython.uchar)
    cpdef int add(self, bytes text) except -1
    @cython.locals(count=Py_ssize_t, rest=cython.ulonglong)
    cdef int add_digits(self, unsigned long long number, Py_ssize_t width) except -1
    cpdef bytes take(self)
