"""Coordinate descent on w'Gw / 2 - c'w + sum(l1 |w| + l2 w^2 / 2), and its optimality conditions.

`gradient` is c - Gw. The matrix may be larger than the vectors: only its leading block is read.
An infinite l1 holds a coefficient at 0.
"""

cimport numpy as cnp
from libc.math cimport fabs
from libc.string cimport memcpy
from scipy.linalg.cython_blas cimport daxpy

from .support cimport doubles, indices

cnp.import_array()


cdef inline void subtract_multiple(int n, double factor, double *row, double *gradient) noexcept nogil:
    cdef int step = 1
    factor = -factor
    daxpy(&n, &factor, row, &step, gradient, &step)


def refresh(cnp.ndarray gram, correlations, cnp.ndarray coef, gradient):
    """Compute `gradient` afresh, without the rounding that updates have left in it."""
    cdef Py_ssize_t m = coef.shape[0], ld = gram.shape[1], j
    cdef double *matrix = doubles(gram)
    cdef double *g = doubles(gradient)
    cdef const double *w = doubles(coef)
    memcpy(g, doubles(correlations), m * sizeof(double))
    with nogil:
        for j in range(m):
            if w[j] != 0:
                subtract_multiple(m, w[j], matrix + j * ld, g)


def epochs(cnp.ndarray gram, cnp.ndarray coef, gradient, l1, l2, slack, bint positive, Py_ssize_t most):
    """Sweep in place until a sweep finds every violation within its slack. Return (sweeps, whether it did)."""
    cdef Py_ssize_t m = coef.shape[0], ld = gram.shape[1], done = 0, j
    cdef double *matrix = doubles(gram)
    cdef double *w = doubles(coef)
    cdef double *g = doubles(gradient)
    cdef const double *linear = doubles(l1)
    cdef const double *square = doubles(l2)
    cdef const double *allowed = doubles(slack)
    cdef double diagonal, moved
    cdef bint settled = False
    with nogil:
        while done < most and not settled:
            done, settled = done + 1, True
            for j in range(m):
                if violation(g[j], w[j], linear[j], square[j], positive) > allowed[j]:
                    settled, diagonal = False, matrix[j * ld + j]
                    moved = minimiser(g[j] + diagonal * w[j], diagonal + square[j], linear[j], positive)
                    subtract_multiple(m, moved - w[j], matrix + j * ld, g)
                    w[j] = moved
    return done, settled


def violators(cnp.ndarray coef, gradient, l1, l2, slack, bint positive):
    """The coordinates whose violation is not within its slack."""
    cdef cnp.npy_intp m = coef.shape[0]
    cdef Py_ssize_t n = 0, j
    cdef cnp.ndarray result = cnp.PyArray_EMPTY(1, &m, cnp.NPY_INTP, 0)
    cdef Py_ssize_t *found = indices(result)
    cdef const double *w = doubles(coef)
    cdef const double *g = doubles(gradient)
    cdef const double *linear = doubles(l1)
    cdef const double *square = doubles(l2)
    cdef const double *allowed = doubles(slack)
    with nogil:
        for j in range(m):
            if not violation(g[j], w[j], linear[j], square[j], positive) <= allowed[j]:
                found[n] = j
                n += 1
    return result[:n]


def suspects(cnp.ndarray gradient, lengths, readings, double travelled, l1, double share):
    """The features whose gradient may now exceed `share` times l1.

    Each entry of `gradient` dates from when the residual had travelled as far as `readings` says.
    It cannot since have moved by more than its column's length times the residual's way.
    """
    cdef cnp.npy_intp m = gradient.shape[0]
    cdef Py_ssize_t n = 0, j
    cdef cnp.ndarray result = cnp.PyArray_EMPTY(1, &m, cnp.NPY_INTP, 0)
    cdef Py_ssize_t *found = indices(result)
    cdef const double *g = doubles(gradient)
    cdef const double *length = doubles(lengths)
    cdef const double *reading = doubles(readings)
    cdef const double *linear = doubles(l1)
    with nogil:
        for j in range(m):
            found[n] = j
            n += not fabs(g[j]) + length[j] * (travelled - reading[j]) < share * linear[j]
    return result[:n]
