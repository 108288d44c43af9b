cdef class Transaction:
    cdef public object txid, uid, started, committed, begin_lsn, commit_lsn, changes, before, after
    cdef public object load, is_logged, status
