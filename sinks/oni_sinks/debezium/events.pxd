cimport cython

@cython.final
cdef class TableEvents:
    cdef readonly object table
    cdef readonly str topic, collection
    cdef readonly int partition
    cdef list _converters
    cdef dict _unavailable
    cdef object _write, _write_key
    cdef tuple _key
    cdef bytes _source
    @cython.locals(row=dict)
    cpdef dict row(self, image, bint is_new)
    cpdef key(self, dict row)
    cpdef value(self, bytes op, before, after, lsn, bytes moment, bytes block)
