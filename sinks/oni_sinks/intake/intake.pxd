cimport cython
from oni_sinks.intake.images cimport Images
from oni_sinks.reading.merge cimport Entry

@cython.final
cdef class Intake:
    cdef object _tables, _transaction, _on_meeting, _filter, _alterations, _usual
    cdef Images _images
    @cython.locals(entry=Entry, takes_all=bint)
    cdef list _ours(self, entries)
    @cython.locals(entry=Entry, run=list)
    cdef list _runs(self, entries, long long converge_until)
    @cython.locals(entry=Entry)
    cdef list _changes(self, entries)
