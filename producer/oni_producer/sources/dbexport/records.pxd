cimport cython

cdef class Records:
    cdef public object path, offset, line, lines_read
    cdef public bint has_return
    cdef object _code_set, _by_bytes, _escapable, _most_bytes
    cdef bytes _delimiter
    @cython.locals(start=Py_ssize_t, at=Py_ssize_t, is_escaped=bint)
    cdef list _fields(self, bytes text)
