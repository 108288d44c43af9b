cdef Py_ssize_t _MOST_BYTES, _CHANGE_OVERHEAD

cdef Py_ssize_t _size(row) except -1
