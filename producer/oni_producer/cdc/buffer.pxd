cimport cython

cdef Py_ssize_t _ENTRY_OVERHEAD

cdef class BufferPool:
    cdef readonly long long cap_bytes, bytes_in_memory
    cdef readonly object spill
    cdef readonly set buffers

@cython.final
cdef class RecordBuffer:
    cdef readonly long long bytes_in_memory
    cdef BufferPool _pool
    cdef list _entries, _blocks
    cpdef append(self, tuple entry)
    cpdef close(self)
    cdef _count(self, long long cost)

cpdef Py_ssize_t _cost(tuple entry) except -1
