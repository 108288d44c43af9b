cimport cython
from oni_shared.core.buffer cimport Buffer
from oni_shared.core.values cimport ValueReader

cdef long _LEAP_YEAR

cdef class _Packed(ValueReader):
    cdef bytearray _digits
    cdef bint _is_negative
    cdef long _point, _first, _last
    @cython.final
    @cython.locals(head=long, pair=cython.ulong, first=long, last=long)
    cdef bint _unpack(self, bytes data, Py_ssize_t start) except -1
    @cython.final
    cdef int _check_within(self, long first, long last) except -1
    @cython.final
    cdef inline int _digit(self, long place) except -1
    @cython.final
    cdef int _add_digits(self, Buffer out, long first, long end) except -1
    @cython.final
    cdef int _open(self, Buffer out) except -1
    @cython.final
    cdef int _close(self, Buffer out, long scale) except -1

cdef class Decimal(_Packed):
    cdef bint _floats
    cdef long _scale, _whole
    cpdef bint write(self, Buffer out, bytes data, Py_ssize_t start, Py_ssize_t end) except -1

cdef class _Field:
    cdef readonly long separator, unit, digits, shown_digits, least, most

cdef class Temporal(_Packed):
    cdef list _fields
    cdef long _scale, _start, _end
    cdef bint _is_moment
    @cython.locals(field=_Field)
    cpdef bint write(self, Buffer out, bytes data, Py_ssize_t start, Py_ssize_t end) except -1

cdef int days_in(long year, long month) except -1
