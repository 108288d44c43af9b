cimport cython
from oni_producer.cdc.buffer cimport RecordBuffer

cdef class OpenTransaction:
    cdef public object begin_lsn, started, uid, last_lsn
    cdef public long long record_count
    cdef public bint begun, in_order
    cdef readonly RecordBuffer records

cdef class OpenTransactions:
    cdef readonly dict by_id
    cdef list _beginnings
    cpdef OpenTransaction add(self, txid, OpenTransaction transaction)
    @cython.locals(transaction=OpenTransaction)
    cpdef drop(self, txid)
