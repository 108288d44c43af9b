cimport cython
from oni_sinks.reading.merge cimport Entry

@cython.final
cdef class GroupFilter:
    cdef object _tables, _holds, _states, _ours, _waits, _chooses, _is_wanted
    cdef dict _has_begun, _schemas
    cdef bint admits(self, Entry entry) except -1
    cdef bint _is_ours(self, Entry entry, tuple name) except -1
