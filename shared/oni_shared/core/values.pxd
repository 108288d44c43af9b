cimport cython
from libc.stdint cimport int64_t
from oni_shared.core.buffer cimport Buffer
from oni_shared.core cimport framing

cdef int64_t _SIGN, _DAY_ZERO, _FIRST_DAY, _LAST_DAY
cdef bytes _NEEDS_ESCAPE

cdef class ValueReader:
    cdef readonly Py_ssize_t width
    cpdef bint write(self, Buffer out, bytes data, Py_ssize_t start, Py_ssize_t end) except -1

cdef class Integer(ValueReader):
    @cython.locals(number=int64_t)
    cpdef bint write(self, Buffer out, bytes data, Py_ssize_t start, Py_ssize_t end) except -1

cdef class Int8(ValueReader):
    cpdef bint write(self, Buffer out, bytes data, Py_ssize_t start, Py_ssize_t end) except -1

cdef int _add_integer(Buffer out, int64_t number, bint is_long) except -1

cdef class Float(ValueReader):
    cdef object _unpack
    cpdef bint write(self, Buffer out, bytes data, Py_ssize_t start, Py_ssize_t end) except -1

cdef class Boolean(ValueReader):
    cpdef bint write(self, Buffer out, bytes data, Py_ssize_t start, Py_ssize_t end) except -1

cdef class Date(ValueReader):
    cpdef bint write(self, Buffer out, bytes data, Py_ssize_t start, Py_ssize_t end) except -1

cdef class Text(ValueReader):
    cdef Py_ssize_t _length
    cdef bint _keeps_ascii
    cdef str _encoding, _errors
    cpdef bint write(self, Buffer out, bytes data, Py_ssize_t start, Py_ssize_t end) except -1
    cdef bint _add_text(self, Buffer out, bytes data, Py_ssize_t start, Py_ssize_t end) except -1

cdef bint _is_ascii(bytes data, Py_ssize_t start, Py_ssize_t end) except -1

cdef class Char(Text):
    cpdef bint write(self, Buffer out, bytes data, Py_ssize_t start, Py_ssize_t end) except -1

cdef class Varchar(Text):
    cpdef bint write(self, Buffer out, bytes data, Py_ssize_t start, Py_ssize_t end) except -1

cdef class Lvarchar(Text):
    cpdef bint write(self, Buffer out, bytes data, Py_ssize_t start, Py_ssize_t end) except -1
