cimport cython
from oni_shared.core cimport packed
from oni_shared.core.buffer cimport Buffer

cdef str _SEPARATORS

cdef class Number:
    cdef long _bits, _scale, _whole
    cdef bint _floats
    cdef object _most
    cdef Buffer _out
    @cython.locals(point=long, first=long, last=long, end=long, shift=long, whole=long, places=long)
    @cython.locals(start=long, at=long, place=long)
    cpdef read(self, str text)

@cython.final
cdef class Temporal:
    cdef bint _is_interval
    cdef long _written_first, _written_end, _first, _end, _scale
    cdef object _types
    @cython.locals(out=Buffer)
    cpdef str read(self, str text)
    @cython.locals(is_sound=bint, at=long, start=long, number=long)
    cdef str _parse(self, str text, list fields)
    @cython.locals(year=long, month=long, day=long, hour=long, minute=long, second=long)
    cdef _check_moment(self, str text, list fields)
