cimport cython
from oni_shared.core.buffer cimport Buffer
from oni_shared.core cimport image

@cython.final
cdef class Notation:
    cdef bytes _null, _quote, _exponent, _needs_care
    cdef tuple _escapes
    cdef object _binary
    cdef int add_json(self, Buffer out, bytes text, Py_ssize_t start, Py_ssize_t end) except -1
    cpdef int add_value(self, Buffer out, value) except -1
    cdef int _add_text(self, Buffer out, bytes text, Py_ssize_t start, Py_ssize_t end) except -1

cdef bint _is_bare_fraction(bytes text, Py_ssize_t start, Py_ssize_t end) except -1
