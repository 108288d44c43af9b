cimport cython
from oni_shared.core.buffer cimport Buffer
from oni_shared.core.image cimport Image, Shape
from oni_shared.core.text_values cimport TextReader

cdef class _Field:
    cdef object column
    cdef Py_ssize_t place
    cdef TextReader reader
    cdef bytes label

cdef class _ImageMaker:
    cdef list _plan
    cdef Buffer _out
    cdef Shape _shape
    @cython.locals(image=Image, field=_Field, text=bytes)
    cpdef Image image(self, list fields, records)
