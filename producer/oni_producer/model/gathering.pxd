cimport cython
from oni_shared.core cimport image

cdef Py_ssize_t _MOST_BYTES, _CHANGE_OVERHEAD

@cython.locals(held=list, size=Py_ssize_t)
cpdef gathered(changes, spill)
cdef Py_ssize_t _size(row) except -1
