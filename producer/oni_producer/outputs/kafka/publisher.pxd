cimport cython
from oni_producer.model.events cimport Transaction
from oni_producer.outputs.kafka.records cimport Messages, RecordEncoder

cdef class Publisher:
    cdef object _kafka, _writer, _tables, _stop, _has_stopped, _notes, _sealed, _seq, _loaded
    cdef object _batch_began, _mark_due, _thread, _sent, _in_flight
    cdef RecordEncoder _records
    cdef Messages _messages
    cdef dict _reached
    @cython.locals(most=Py_ssize_t)
    cdef _take(self, Transaction transaction)
    cdef _append(self, Messages chunk, Transaction transaction, seq, index)
