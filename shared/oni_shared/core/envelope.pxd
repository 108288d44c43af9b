cimport cython
from oni_shared.core.avro cimport AvroReader, Record

cdef bytes _AVRO_PREFIX

@cython.final
cdef class Decoder:
    cdef AvroReader _avro
    cpdef fill(self, Record record, bytes value)
