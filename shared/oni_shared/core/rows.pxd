cimport cython
from oni_shared.core.buffer cimport Buffer
from oni_shared.core cimport framing
from oni_shared.core.image cimport Image, Shape
from oni_shared.core.values cimport ValueReader

@cython.final
cdef class _Slot:
    cdef readonly ValueReader reader
    cdef public bytes label, data
    cdef Py_ssize_t start, end

cdef class _Decoder:
    cdef readonly object table, names
    cdef Shape _shape
    cdef list _wanted
    cdef str _encoding
    cdef Buffer _out
    @cython.locals(slot=_Slot, image=Image)
    cdef Image _image(self, lsn)
    @cython.locals(slot=_Slot)
    cdef dict _key(self)

cdef class RowDecoder(_Decoder):
    cdef list _variable, _fixed
    cdef Py_ssize_t _header_size
    @cython.locals(slot=_Slot, at=Py_ssize_t)
    cpdef Image decode(self, bytes record, lsn)

cdef class FieldDecoder(_Decoder):
    @cython.locals(slot=_Slot)
    cpdef Image decode(self, fields)
