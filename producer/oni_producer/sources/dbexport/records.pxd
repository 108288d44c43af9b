cimport cython

cdef class Records:
    cdef public object path
    cdef public Py_ssize_t offset, line, lines_read, _most_bytes
    cdef public bint has_return
    cdef object _code_set, _by_bytes, _escapable, _delimiter
    @cython.locals(text=str, room=Py_ssize_t, end=Py_ssize_t, line=bytes)
    cdef bytes _record(self, file, codec)
    @cython.locals(field=bytes, has_escapes=bint)
    cdef list _fields(self, bytes text)

cdef bint _escapes_next(bytes text) except -1
