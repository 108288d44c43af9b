cimport cython
from oni_shared.core.avro cimport Record
from oni_shared.core.image cimport Image
from oni_shared.core.sqltext cimport StatementWriter

@cython.final
cdef class TableForm:
    cdef readonly object table, partition, entry
    cdef str owner, name, schema
    cdef bytes key
    cdef StatementWriter statements
    cdef Py_ssize_t overhead, room

@cython.final
cdef class Messages:
    cdef public list items
    cdef readonly Py_ssize_t changes, size
    cdef readonly dict described
    cdef add(self, TableForm form, bytes value)
    cpdef extend(self, Messages other)

@cython.final
cdef class RecordEncoder:
    cdef object _kafka, _database, _placement, _max_message_bytes, _encode
    cdef bint _includes_sql
    cdef dict _forms
    @cython.locals(most=Py_ssize_t)
    cpdef Messages chunk(self, header, changes, long long first, Messages after)
    @cython.locals(form=TableForm, lsn=cython.ulonglong)
    cdef _add(self, Messages chunk, Record record, change, Messages after)
    cdef list _in_parts(self, Record record, room, detail)
