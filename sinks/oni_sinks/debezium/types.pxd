cpdef str _unscaled(Py_ssize_t scale, str digits)
cpdef _since_epoch(str day, str lacking, unit, str text)
