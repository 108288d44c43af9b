cimport cython
from oni_shared.core.buffer cimport Buffer
from oni_shared.core cimport image

cdef bytes _ENDS_A_VALUE

@cython.final
cdef class Notation:
    cdef bytes _null, _quote, _exponent, _needs_care
    cdef tuple _escapes
    cdef object _binary
    cdef Py_ssize_t add_json(self, Buffer out, bytes text, Py_ssize_t start) except -1
    cpdef int add_value(self, Buffer out, value) except -1
    cdef Py_ssize_t _add_text(self, Buffer out, bytes text, Py_ssize_t at) except -1
