cimport cython
from oni_shared.core.buffer cimport Buffer
from oni_shared.core.image cimport Image
from oni_shared.core.notation cimport Notation

cdef Py_ssize_t _INSERT, _UPDATE, _DELETE, _WHERE

cdef class _Term:
    cdef Py_ssize_t place
    cdef bytes label, null
    cdef Notation notation
    cdef object writer, qualifier

@cython.final
cdef class _Clause:
    cdef list _terms
    cdef bytes _opening, _closing
    @cython.locals(term=_Term)
    cdef int add(self, Buffer out, Image row) except -1

@cython.final
cdef class StatementWriter:
    cdef dict _types, _clauses
    cdef str _table
    cdef Buffer _out
    cpdef bytes encoded(self, op, Image before, Image after)
    @cython.locals(clauses=tuple, clause=_Clause)
    cdef int _add(self, Image row, Py_ssize_t kind) except -1
