cimport cython
from oni_shared.core.buffer cimport Buffer
from oni_shared.core.image cimport Image
from oni_shared.core.notation cimport Notation

@cython.final
cdef class _Column:
    cdef bytes name
    cdef bint is_comparable
    cdef Notation _notation
    cdef object _writer, _qualifier
    cdef int add_value(self, Buffer out, Image image, Py_ssize_t place) except -1

@cython.final
cdef class StatementWriter:
    cdef bytes _table
    cdef dict _columns
    cdef Buffer _out
    cpdef bytes encoded(self, op, Image before, Image after)
    cdef _Column _column(self, Image image, Py_ssize_t place)
    cdef int _add_insert(self, Buffer out, Image row) except -1
    cdef int _add_assignments(self, Buffer out, Image row) except -1
    cdef int _add_conditions(self, Buffer out, Image row) except -1
