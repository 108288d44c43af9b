cimport cython
from oni_shared.core.rows cimport RowDecoder

cdef class ChangeDecoder:
    cdef object _catalog, _selected, _encoding, _errors
    cdef list _decoders
    cdef dict _numbers, _current
    cpdef layout(self, table_id, kind)
    cdef RowDecoder _decoder(self, Py_ssize_t number)
