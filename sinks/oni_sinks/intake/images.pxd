cimport cython
from oni_shared.core.image cimport Image
from oni_sinks.planning.changes cimport RowChange
from oni_sinks.reading.merge cimport Entry

cdef long _BEFORE, _AFTER
cdef dict _IMAGES

@cython.final
cdef class Images:
    cdef readonly object text
    cdef bint _reads_sql, _holds_nul, _holds_empty_text
    cpdef change(self, table, Entry entry)
    cdef _storable(self, table, Entry entry, Image image, bint is_new)
