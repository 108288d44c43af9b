cimport cython
from oni_sinks.planning.changes cimport RowChange

cdef _updated(row, after, Py_ssize_t width)

cdef class KeyedFold:
    cdef readonly object table, has_moves
    cdef object _of_first, _placed, _queued, _deleted, _vacated, _guesses, _passed_through, _began
    cdef long long _seq, _width
    @cython.locals(change=RowChange, row=tuple, n=object)
    cpdef add(self, list changes)
