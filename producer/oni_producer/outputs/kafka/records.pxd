cimport cython
from oni_producer.model.events cimport Transaction
from oni_shared.core cimport avro, image
from oni_shared.core.avro cimport Record
from oni_shared.core.image cimport Image
from oni_shared.core.sqltext cimport StatementWriter

cdef dict _OPS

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
    cpdef header(self, Transaction transaction, seq, state)
    @cython.locals(most=Py_ssize_t, form=TableForm)
    cpdef Messages chunk(self, header, changes, long long first, Messages after)
    @cython.locals(form=TableForm)
    cdef TableForm _form(self, table)
    cdef _add(self, Messages chunk, TableForm form, Record record, detail)
    cdef list _in_parts(self, Record record, room, detail)
