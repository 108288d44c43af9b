cimport cython
from oni_shared.core.buffer cimport Buffer
from oni_shared.core.image cimport Image, Shape
from oni_shared.core.notation cimport Notation

@cython.final
cdef class Cells:
    cdef list _rows, _columns, _places
    cdef Shape _shape
    @cython.locals(out=Buffer, outs=list)
    cpdef list lists(self, Notation notation)
    cdef Py_ssize_t _add_lines(
        self, Buffer out, Notation notation, bytes comma, bytes between, Py_ssize_t room,
        Py_ssize_t first) except -1
    @cython.locals(image=Image)
    cdef int _add(self, Buffer out, Notation notation, Py_ssize_t n, Py_ssize_t column) except -1
    cdef _find_columns(self, Shape shape)
