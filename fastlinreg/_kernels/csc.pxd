from libc.stdint cimport int32_t


cdef class SparseColumns:
    cdef object arrays  # owns the memory that the pointers lead to
    cdef const double *values
    cdef const int32_t *rows
    cdef const Py_ssize_t *starts
    cdef Py_ssize_t n_rows, n_columns
