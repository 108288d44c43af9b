cimport cython

cdef class _Exact:
    cdef object _type, _money, _read
    cdef bint _is_whole, _is_float, _is_money
    cdef str _other_point
    @cython.locals(text=str)
    cpdef read(self, str field)
