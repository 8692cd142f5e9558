# cython: boundscheck=False, wraparound=False
"""Loops over the rows of a CSR matrix of float64, whose indices are read as they are stored."""

cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t

from .support cimport doubles, zeros

import numpy as np

cnp.import_array()

ctypedef fused index:
    int32_t
    int64_t

ctypedef fused number:
    float
    double


def survey(const index[::1] columns, const index[::1] starts, Py_ssize_t d):
    """Whether the indices fit d columns, and whether they are canonical: sorted in each row, and without duplicates."""
    cdef Py_ssize_t n = starts.shape[0] - 1, i, at, n_falls = 0
    cdef index least = 0, most = 0
    cdef bint is_valid = starts[0] == 0 and starts[n] <= columns.shape[0]
    with nogil:
        for i in range(n):
            is_valid &= starts[i] <= starts[i + 1]
        if is_valid and starts[n]:
            least = most = columns[0]
            for at in range(1, starts[n]):
                least, most = min(least, columns[at]), max(most, columns[at])
                n_falls += columns[at] <= columns[at - 1]
            for i in range(1, n):  # those where a row begins do not count
                at = starts[i]
                if 0 < at < starts[i + 1]:
                    n_falls -= columns[at] <= columns[at - 1]
            is_valid = 0 <= least and most < d
    return is_valid, n_falls == 0


def beside(
    const number[::1] values, const index[::1] columns, const index[::1] starts, Py_ssize_t d, const double[:, :] dense
):
    """The three arrays of a matrix of d columns with `dense` on its right. The index type must have room."""
    cdef Py_ssize_t n = dense.shape[0], k = dense.shape[1], i, j, at, to = 0
    kind = np.int32 if index is int32_t else np.int64
    arrays = np.empty(starts[n] + n * k), np.empty(starts[n] + n * k, kind), np.zeros(n + 1, kind)
    cdef double[::1] new_values = arrays[0]
    cdef index[::1] new_columns = arrays[1], new_starts = arrays[2]
    with nogil:
        for i in range(n):
            for at in range(starts[i], starts[i + 1]):
                new_values[to], new_columns[to] = values[at], columns[at]
                to += 1
            for j in range(k):
                new_values[to], new_columns[to] = dense[i, j], d + j
                to += 1
            new_starts[i + 1] = to
    return arrays


cdef inline void add_term(double *total, double term) noexcept nogil:
    """A plain sum of many equal terms would drift, so total[1] collects the rounding errors of total[0]."""
    cdef double before = total[0], after = before + term
    total[0], total[1] = after, total[1] + (term - (after - before))


def column_sums(const double[::1] values, const index[::1] columns, const index[::1] starts, weights, Py_ssize_t d):
    """For each of d columns, the weighted sums of 1, x and x^2 over its entries, as three rows."""
    cdef cnp.ndarray result = zeros(d, 5)
    cdef const double *s = doubles(weights)
    cdef double *sums = doubles(result)
    cdef double *own
    cdef double[2] terms, after
    cdef double weight, value
    cdef Py_ssize_t i, at, power
    with nogil:
        for i in range(starts.shape[0] - 1):
            weight = s[i]
            for at in range(starts[i], starts[i + 1]):
                own, value = sums + 5 * <Py_ssize_t> columns[at], values[at]
                terms[0], terms[1] = weight * value, weight * (value * value)
                for power in range(2):  # as add_term, in a layout that vectorises
                    after[power] = own[power] + terms[power]
                for power in range(2):
                    own[2 + power] += terms[power] - (after[power] - own[power])
                own[0], own[1], own[4] = after[0], after[1], own[4] + weight
    return np.array([result[:, 4], result[:, 0] + result[:, 2], result[:, 1] + result[:, 3]])


def transposed_times(
    const double[::1] values, const index[::1] columns, const index[::1] starts, Py_ssize_t d, const double[:, ::1] R
):
    """Z'R, by sums that do not drift."""
    cdef Py_ssize_t k = R.shape[1], i, at, t
    if R.shape[0] != starts.shape[0] - 1:
        raise ValueError("the shapes do not match")
    cdef cnp.ndarray result = zeros(d, k, 2)
    cdef double *sums = doubles(result)
    cdef double first
    with nogil:
        for i in range(R.shape[0]):
            if k == 1:
                first = R[i, 0]
                for at in range(starts[i], starts[i + 1]):
                    add_term(sums + 2 * <Py_ssize_t> columns[at], values[at] * first)
                continue
            for at in range(starts[i], starts[i + 1]):
                for t in range(k):
                    add_term(sums + 2 * (columns[at] * k + t), values[at] * R[i, t])
    return result[:, :, 0] + result[:, :, 1]


def sweep(
    const double[::1] values, const index[::1] columns, const index[::1] starts, weights, cnp.ndarray vector,
    residuals,
):
    """Add Z vector to the residuals, and return Z'(weights * residuals), reading Z from memory once."""
    cdef cnp.ndarray result = zeros(vector.shape[0])
    cdef const double *s = doubles(weights)
    cdef const double *v = doubles(vector)
    cdef double *r = doubles(residuals)
    cdef double *out = doubles(result)
    cdef double product, odd
    cdef Py_ssize_t i, at, first, end
    with nogil:
        for i in range(starts.shape[0] - 1):
            first, end = starts[i], starts[i + 1]
            product, odd = 0, values[end - 1] * v[columns[end - 1]] if (end - first) & 1 else 0
            for at in range(first, end - 1, 2):  # two sums, so that neither waits for the other
                product += values[at] * v[columns[at]]
                odd += values[at + 1] * v[columns[at + 1]]
            r[i] += product + odd
            product = s[i] * r[i]
            for at in range(first, end):
                out[columns[at]] += product * values[at]
    return result
