cimport cython
from libc.stdint cimport int64_t
from oni_shared.core.buffer cimport Buffer
from oni_shared.core.image cimport Image, Shape

cdef unsigned char _PRESENT
cdef bytes _HEADER

cdef class Record:
    cdef public object header
    cdef public long long seq, index
    cdef public str op, owner, table, lsn, schema, detail
    cdef public Image before, after
    cdef public bytes sql
    cdef readonly bint overlap
    cdef _set_header(self, header)
    cdef bint precedes(self, Record other) except -1
    cdef Py_ssize_t text_size(self) except -1

cpdef str lsn_text(unsigned long long lsn)

@cython.final
cdef class AvroWriter:
    cdef bytes _prefix
    cdef Buffer _out
    cdef object _header
    cdef Py_ssize_t _body_start
    cpdef bytes write(self, Record record)
    @cython.locals(place=Py_ssize_t)
    cdef int _add_header(self, header) except -1
    @cython.locals(rest=cython.longlong, byte=cython.longlong)
    cdef int _add_long(self, long long number) except -1
    cdef int _add_field(self, value, bint is_optional) except -1

@cython.final
cdef class _Names:
    cdef str op, owner, table
    cdef bytes spelled
    cdef bint has_rows
    cdef Shape before, after

@cython.final
cdef class AvroReader:
    cdef bytes _prefix, _opening, _value
    cdef bint _with_sql
    cdef _Names _last_names
    cdef dict _names, _headers
    cdef object _header
    cdef Py_ssize_t _at
    cpdef read(self, bytes value, Record record)
    cdef _take_header(self)
    cdef _header_field(self, unsigned char code)
    @cython.locals(names=_Names)
    cdef _Names _read_names(self)
    @cython.locals(image=Image)
    cdef Image _optional_image(self, Shape likely, bint scans)
    cdef inline int _byte(self) except -1
    cdef bint _flag(self, int true) except -1
    @cython.locals(number=cython.longlong, bits=cython.longlong, shift=int)
    cdef int64_t _long(self) except? -1
    cdef Py_ssize_t _pass_bytes(self) except -1
    cdef str _text(self)
    cdef str _optional_text(self)
