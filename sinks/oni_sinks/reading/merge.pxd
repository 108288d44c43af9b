cimport cython
from oni_shared.core.avro cimport Record
from oni_shared.core.envelope cimport Decoder

cdef Py_ssize_t _ENTRY_OVERHEAD

cdef class Entry(Record):
    cdef public long long partition, offset, mark

cdef class _Stretch:
    cdef readonly list entries, described
    cdef readonly object mark, fault, next_offset
    cdef readonly Py_ssize_t size
    cdef readonly bint has_details, is_whole

cdef class _Lane:
    cdef public object place, last_mark_seen, stretches
    cdef public Py_ssize_t waiting_bytes
    cdef readonly _Stretch unmarked

@cython.final
cdef class Merger:
    cdef object _topic, _partitions
    cdef dict _lanes
    cdef frozenset _ignored
    cdef Decoder _decoder
    cdef readonly bint is_outgrown
    @cython.locals(lane=_Lane, stretch=_Stretch, entry=Entry)
    cpdef add(self, partition, offset, key, value)
    @cython.locals(entry=Entry, number=cython.longlong)
    cdef list _checked(self, partition, _Stretch stretch)
