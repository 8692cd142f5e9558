"""Loops over chosen columns of a matrix that is stored by column."""

cimport numpy as cnp
from scipy.linalg.cython_blas cimport ddot

from .descent cimport minimiser
from .support cimport doubles, indices, zeros

import numpy as np

cnp.import_array()


def correlate_dense(transposed, cnp.ndarray columns, cnp.ndarray vector):
    """The products of some columns, which are the rows of `transposed`, with `vector`."""
    cdef Py_ssize_t count = columns.shape[0], i
    cdef cnp.ndarray result = zeros(count)
    cdef const Py_ssize_t *column = indices(columns)
    cdef double *matrix = doubles(transposed)
    cdef double *v = doubles(vector)
    cdef double *products = doubles(result)
    cdef int n = vector.shape[0], step = 1
    with nogil:
        for i in range(count):
            products[i] = ddot(&n, matrix + column[i] * n, &step, v, &step)
    return result


cdef class SparseColumns:
    """A matrix in canonical CSC format."""

    cdef object arrays  # owns the memory that the pointers lead to
    cdef const double *values
    cdef const Py_ssize_t *rows
    cdef const Py_ssize_t *starts
    cdef Py_ssize_t n_rows, n_columns

    def __cinit__(self, matrix):
        self.arrays = values, rows, starts = (
            np.require(matrix.data, np.float64, "CA"),
            np.require(matrix.indices, np.intp, "CA"),
            np.require(matrix.indptr, np.intp, "CA"),
        )
        self.values, self.rows, self.starts = doubles(values), indices(rows), indices(starts)
        self.n_rows, self.n_columns = matrix.shape

    def correlate(self, cnp.ndarray columns, vector):
        """The products of some columns with `vector`."""
        cdef Py_ssize_t n = columns.shape[0], i, at
        cdef cnp.ndarray result = zeros(n)
        cdef const Py_ssize_t *column = indices(columns)
        cdef const double *v = doubles(vector)
        cdef double *products = doubles(result)
        cdef double even, odd
        with nogil:
            for i in range(n):
                even, odd, at = 0, 0, self.starts[column[i]]
                while at + 1 < self.starts[column[i] + 1]:  # two sums, so that neither waits for the other
                    even += self.values[at] * v[self.rows[at]]
                    odd += self.values[at + 1] * v[self.rows[at + 1]]
                    at += 2
                if at < self.starts[column[i] + 1]:
                    even += self.values[at] * v[self.rows[at]]
                products[i] = even + odd
        return result

    def combine(self, cnp.ndarray columns, coef):
        """The sum of some columns, each times its coefficient."""
        cdef cnp.ndarray result = zeros(self.n_rows)
        cdef const Py_ssize_t *column = indices(columns)
        cdef const double *w = doubles(coef)
        cdef double *total = doubles(result)
        cdef double factor
        cdef Py_ssize_t n = columns.shape[0], i, at
        with nogil:
            for i in range(n):
                factor = w[i]
                if factor != 0:
                    for at in range(self.starts[column[i]], self.starts[column[i] + 1]):
                        total[self.rows[at]] += factor * self.values[at]
        return result

    def epoch(self, coef, residual, weights, means, squares, l1, l2, bint positive):
        """One sweep of coordinate descent in place, on the columns minus their `means`.

        `residual` is y - Xw for the columns as stored. Centring them would fill it in at each
        update, so its weighted sum is tracked instead.
        """
        cdef double *w = doubles(coef)
        cdef double *r = doubles(residual)
        cdef const double *s = doubles(weights)
        cdef const double *mean = doubles(means)
        cdef const double *diagonal = doubles(squares)
        cdef const double *linear = doubles(l1)
        cdef const double *square = doubles(l2)
        cdef double weight = 0, total = 0, pull, moved
        cdef Py_ssize_t i, j, at
        with nogil:
            for i in range(self.n_rows):
                weight += s[i]
                total += s[i] * r[i]
            for j in range(self.n_columns):
                pull = diagonal[j] * w[j] - mean[j] * total
                for at in range(self.starts[j], self.starts[j + 1]):
                    pull += self.values[at] * s[self.rows[at]] * r[self.rows[at]]
                moved = minimiser(pull, diagonal[j] + square[j], linear[j], positive)
                if moved != w[j]:
                    for at in range(self.starts[j], self.starts[j + 1]):
                        r[self.rows[at]] -= (moved - w[j]) * self.values[at]
                    total -= (moved - w[j]) * mean[j] * weight
                    w[j] = moved


cdef class RowLists:
    """A growing set of columns, stored by row, so that a new one meets only those that share a row with it."""

    cdef SparseColumns matrix
    cdef cnp.ndarray starts, ends, slots, values

    def __cinit__(self, SparseColumns matrix):
        counts = np.bincount(matrix.arrays[1], minlength=matrix.n_rows)
        self.matrix, self.starts = matrix, np.cumsum(counts) - counts
        self.ends = self.starts.copy()
        self.slots, self.values = np.empty(counts.sum(), np.intp), np.empty(counts.sum())

    def append(self, cnp.ndarray columns, Py_ssize_t n_before, weights):
        """Add columns not yet in the set. Return each one's weighted products with those up to itself."""
        cdef Py_ssize_t n = columns.shape[0], i, at, row, other
        cdef cnp.ndarray result = zeros(n, n_before + n)
        cdef const Py_ssize_t *column = indices(columns)
        cdef const Py_ssize_t *start = indices(self.starts)
        cdef const double *s = doubles(weights)
        cdef Py_ssize_t *end = indices(self.ends)
        cdef Py_ssize_t *slot = indices(self.slots)
        cdef double *value = doubles(self.values)
        cdef double *line = doubles(result)
        cdef double factor
        with nogil:
            for i in range(n):
                for at in range(self.matrix.starts[column[i]], self.matrix.starts[column[i] + 1]):
                    row = self.matrix.rows[at]
                    slot[end[row]], value[end[row]] = n_before + i, self.matrix.values[at]
                    end[row] += 1
                    factor = s[row] * self.matrix.values[at]
                    for other in range(start[row], end[row]):
                        line[slot[other]] += factor * value[other]
                line += n_before + n
        return result
