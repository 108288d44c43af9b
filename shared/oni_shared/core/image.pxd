cimport cython

cdef Py_ssize_t _LONGEST_INTEGER

@cython.final
cdef class Shape:
    cdef readonly tuple names, labels
    cdef readonly dict places

@cython.final
cdef class Image:
    cdef readonly bytes text
    cdef readonly Shape shape
    cdef readonly bint has_nul
    cdef bint _is_scanned
    cdef Py_ssize_t _place, _at
    cdef int fill(self, bytes text, Shape shape, bint is_sound) except -1
    cpdef int scan(self) except -1
    @cython.locals(label=bytes)
    cdef Py_ssize_t seek(self, Py_ssize_t place) except -1
    cdef void passed(self, Py_ssize_t end) noexcept
    @cython.locals(number=cython.longlong, at=Py_ssize_t)
    cdef value(self, Py_ssize_t place)
    cpdef dict row(self)
    @cython.locals(label=bytes, at=Py_ssize_t)
    cdef bint _has_shape(self) except -1
    @cython.locals(at=Py_ssize_t, is_whole=bint)
    cdef Py_ssize_t _value_end(self, Py_ssize_t start) except -1
    @cython.locals(at=Py_ssize_t, is_ascii=bint)
    cdef Py_ssize_t _text_end(self, Py_ssize_t start) except -1

cdef int unescaped(bytes text, Py_ssize_t at) except -2
cpdef Image image_of(row)
