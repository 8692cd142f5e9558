from libc.stdint cimport uint64_t

from .simd cimport flr_column, flr_csr, flr_models, flr_table


cdef class Table:
    cdef readonly Py_ssize_t n_rows, n_columns
    cdef object arrays  # owns the memory that the pointers lead to

    cdef void guess_centre(self, double *shift) noexcept nogil
    cdef void choose_shift(self, const double *means, double *shift) noexcept nogil
    cdef int gram(self, const double *shift, double *out, Py_ssize_t ld) noexcept nogil
    cdef int cross(
        self, const double *shift, const flr_table *y, const double *y_shift, double *out, Py_ssize_t ld,
        double *squares,
    ) noexcept nogil
    cdef int residuals(self, const flr_models *models) noexcept nogil
    cdef void pack(
        self, Py_ssize_t start, Py_ssize_t n, const double *shift, double *sqrt_weights, double *out, Py_ssize_t ld
    ) noexcept nogil
    cdef void copy_weights(self, Py_ssize_t start, Py_ssize_t n, double *out) noexcept nogil
    cdef void hash_rows(self, Py_ssize_t start, Py_ssize_t n, uint64_t *hashes) noexcept nogil


cdef class DenseTable(Table):
    cdef flr_table view
    cdef flr_column *columns

    cdef double value(self, Py_ssize_t row, Py_ssize_t column) noexcept nogil


cdef int dense_gram(const flr_table *table, const double *shift, double *out, Py_ssize_t ld) noexcept nogil


cdef class SparseTable(Table):
    cdef flr_csr view
