cimport cython
from oni_shared.core cimport packed
from oni_shared.core.buffer cimport Buffer
from oni_shared.core.values cimport ValueReader

cdef bytes _SEPARATORS

cdef class TextReader(ValueReader):
    cpdef bint write(self, Buffer out, bytes data, Py_ssize_t start, Py_ssize_t end) except -1
    cpdef spell(self, Buffer out, bytes text)

cdef class Converted(TextReader):
    cdef object _json
    cpdef spell(self, Buffer out, bytes text)

cdef class Number(TextReader):
    cdef long _bits, _scale, _whole
    cdef bint _floats
    cdef unsigned long long _most
    @cython.locals(point=long, first=long, last=long, end=long, shift=long, whole=long, places=long)
    @cython.locals(at=long, place=long, digit=cython.uchar, number=cython.ulonglong)
    cpdef spell(self, Buffer out, bytes text)

cdef long _sign_length(bytes text) except -1
cdef long _digits_end(bytes text, long at) except -1

cdef class Temporal(TextReader):
    cdef bint _is_interval
    cdef long _written_first, _written_end, _first, _end, _scale
    cdef object _types
    @cython.locals(fraction=long, at=long)
    cpdef spell(self, Buffer out, bytes text)
    @cython.locals(is_sound=bint, at=long, end=long, place=long, number=long)
    cdef long _parse(self, bytes text, list fields) except -1
    @cython.locals(year=long, month=long, day=long, hour=long, minute=long, second=long)
    cdef _check_moment(self, bytes text, list fields)
