cimport cython
from oni_sinks.reading.merge cimport Entry

@cython.locals(entry=Entry, changes=list)
cdef list _changes(list entries, dict tables, describe, bint is_ours)
