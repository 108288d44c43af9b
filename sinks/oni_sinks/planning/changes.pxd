cimport cython

cdef class RowChange:
    cdef readonly object table, before, after, entry
    cdef readonly long long seq
    cdef public Py_ssize_t place
