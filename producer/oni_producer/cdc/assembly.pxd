cimport cython
from oni_producer.model.events cimport Transaction
from oni_shared.core.framing cimport Framer
from oni_producer.cdc.changes cimport ChangeDecoder
from oni_producer.cdc.open_transactions cimport OpenTransaction, OpenTransactions

cdef class Assembler:
    cdef public object position, highest_lsn, on_discard
    cdef readonly Framer framer
    cdef ChangeDecoder _decoder
    cdef object _pool, _expected, _salvage, _boundary, _timeouts, _source_time, _resumed_at
    cdef OpenTransactions _open
    cdef bint _live, _may_lack_rows
    @cython.locals(pending=OpenTransaction)
    cdef _buffer(self, kind, bytes record)
    @cython.locals(pending=OpenTransaction)
    cpdef _commit(self, lsn, txid, committed)
    cdef _note(self, lsn)
    cdef _advance(self, boundary, commit_lsn, commit=*, bint delivers=*)
