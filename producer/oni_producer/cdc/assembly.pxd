cimport cython
from oni_producer.cdc.open_transactions cimport OpenTransaction, OpenTransactions

cdef class Assembler:
    cdef public object framer, position, highest_lsn, on_discard
    cdef object _decoder, _pool, _expected, _salvage, _boundary, _source_time, _resumed_at
    cdef OpenTransactions _open
    cdef bint _live, _may_lack_rows
    @cython.locals(pending=OpenTransaction)
    cdef _buffer(self, kind, bytes record)
    cdef _note(self, lsn)
