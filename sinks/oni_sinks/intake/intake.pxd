cimport cython
from oni_sinks.intake.group_filter cimport GroupFilter
from oni_sinks.intake.images cimport Images
from oni_sinks.reading.merge cimport Entry

cdef set _APART

@cython.final
cdef class Intake:
    cdef object _tables, _transaction, _on_meeting, _alterations, _usual
    cdef readonly object holds
    cdef bint _is_catching_up
    cdef GroupFilter _filter
    cdef Images _images
    @cython.locals(entry=Entry, takes_all=bint)
    cdef tuple _ours(self, entries)
    @cython.locals(entry=Entry, run=list)
    cdef list _runs(self, entries, long long converge_until)
    @cython.locals(entry=Entry, first=Entry)
    cdef list _changes(self, entries)
