cimport cython
from oni_sinks.planning.changes cimport RowChange

@cython.locals(change=RowChange)
cdef _numbered_by_table(list changes, Py_ssize_t place)
