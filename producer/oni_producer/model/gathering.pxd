cdef Py_ssize_t _MOST_BYTES, _CHANGE_OVERHEAD

cdef Py_ssize_t _size(change) except -1
cdef Py_ssize_t _held_size(changes) except -1
