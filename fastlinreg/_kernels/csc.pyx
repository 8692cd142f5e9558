"""Loops over chosen columns of a matrix that is stored by column."""

cimport numpy as cnp
from libc.stdint cimport INT32_MAX, int32_t
from scipy.linalg.cython_blas cimport ddot

from .descent cimport minimiser
from .support cimport contents, doubles, indices, prefetch, zeros

import numpy as np

cnp.import_array()

cdef enum:
    AHEAD = 6  # the hardware cannot predict which columns and rows come next, so fetch this many ahead
    CACHE_LINE = 64


cdef inline void prefetch_bytes(const void *start, size_t count) noexcept nogil:
    cdef size_t line
    for line in range((<size_t> start % CACHE_LINE + count + CACHE_LINE - 1) // CACHE_LINE):
        prefetch(<const char *> start + line * CACHE_LINE)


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
    """A matrix in canonical CSC format. Its loops wait on memory, so row numbers take 32 bits."""

    def __cinit__(self, matrix):
        if matrix.shape[0] > INT32_MAX:
            raise ValueError(f"With this many columns, the Lasso takes at most {INT32_MAX:,} rows.")
        self.arrays = values, rows, starts = (
            np.require(matrix.data, np.float64, "CA"),
            np.require(matrix.indices, np.int32, "CA"),
            np.require(matrix.indptr, np.intp, "CA"),
        )
        self.values, self.starts = doubles(values), indices(starts)
        self.rows = <int32_t *> contents(rows, cnp.NPY_INT32)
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
                if i + AHEAD < n:
                    at = self.starts[column[i + AHEAD]]
                    prefetch(self.values + at)
                    prefetch(<const char *> (self.values + at) + CACHE_LINE)
                    prefetch(self.rows + at)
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

    def epoch(self, coef, residual, weights, means, sum_squares, l1, l2, bint positive):
        """One epoch of coordinate descent in place, on the columns minus their `means`.

        `residual` is y - Xw for the columns as stored. Centring them would fill it in at each
        update, so its weighted sum is tracked instead.
        """
        cdef double *w = doubles(coef)
        cdef double *r = doubles(residual)
        cdef const double *s = doubles(weights)
        cdef const double *mean = doubles(means)
        cdef const double *diagonal = doubles(sum_squares)
        cdef const double *lasso = doubles(l1)
        cdef const double *ridge = doubles(l2)
        cdef double weight = 0, total = 0, correlation, moved
        cdef Py_ssize_t i, j, at
        with nogil:
            for i in range(self.n_rows):
                weight += s[i]
                total += s[i] * r[i]
            for j in range(self.n_columns):
                correlation = diagonal[j] * w[j] - mean[j] * total
                for at in range(self.starts[j], self.starts[j + 1]):
                    correlation += self.values[at] * s[self.rows[at]] * r[self.rows[at]]
                moved = minimiser(correlation, diagonal[j] + ridge[j], lasso[j], positive)
                if moved != w[j]:
                    for at in range(self.starts[j], self.starts[j + 1]):
                        r[self.rows[at]] -= (moved - w[j]) * self.values[at]
                    total -= (moved - w[j]) * mean[j] * weight
                    w[j] = moved


cdef packed struct Entry:
    double value
    int32_t slot


cdef class RowLists:
    """A growing set of columns, stored by row, so that a new one meets only those that share a row with it."""

    cdef SparseColumns matrix
    cdef cnp.ndarray starts, ends, entries

    def __cinit__(self, SparseColumns matrix):
        cdef cnp.ndarray counts = np.zeros(matrix.n_rows, np.intp)
        cdef Py_ssize_t *count = indices(counts)
        cdef Py_ssize_t n_entries = matrix.starts[matrix.n_columns], at
        for at in range(n_entries):  # np.bincount would first copy the rows to 64 bits
            count[matrix.rows[at]] += 1
        self.matrix, self.starts = matrix, np.cumsum(counts) - counts
        self.ends, self.entries = self.starts.copy(), np.empty(n_entries * sizeof(Entry), np.uint8)

    def append(self, cnp.ndarray columns, Py_ssize_t n_before, weights):
        """Add columns not yet in the set. Return each one's weighted products with those up to itself."""
        cdef Py_ssize_t n = columns.shape[0], i, at, stop, row, other
        cdef cnp.ndarray result = zeros(n, n_before + n)
        cdef const Py_ssize_t *column = indices(columns)
        cdef const Py_ssize_t *start = indices(self.starts)
        cdef const double *s = doubles(weights)
        cdef Py_ssize_t *end = indices(self.ends)
        cdef Entry *entry = <Entry *> contents(self.entries, cnp.NPY_UINT8)
        cdef double *line = doubles(result)
        cdef double factor
        with nogil:
            for i in range(n):
                stop = self.matrix.starts[column[i] + 1]
                for at in range(self.matrix.starts[column[i]], stop):
                    if at + AHEAD < stop:
                        row = self.matrix.rows[at + AHEAD]
                        prefetch_bytes(entry + start[row], (end[row] + 1 - start[row]) * sizeof(Entry))
                    row = self.matrix.rows[at]
                    entry[end[row]] = Entry(self.matrix.values[at], n_before + i)
                    end[row] += 1
                    factor = s[row] * self.matrix.values[at]
                    for other in range(start[row], end[row]):
                        line[entry[other].slot] += factor * entry[other].value
                line += n_before + n
        return result
