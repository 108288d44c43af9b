cimport cython
from oni_shared.core.buffer cimport Buffer
from oni_shared.core.text_values cimport TextReader
from oni_shared.core.values cimport Text

cdef class _Exact(TextReader):
    cdef object _type, _money, _other_point
    cdef TextReader _reader
    cdef bytes _is_own
    @cython.locals(is_own=bint, byte=cython.uchar)
    cpdef spell(self, Buffer out, bytes text)

cdef class _Text(TextReader):
    cdef object _type
    cdef bint _is_padded
    cdef Py_ssize_t _length
    cdef Text _json
    cpdef spell(self, Buffer out, bytes text)
