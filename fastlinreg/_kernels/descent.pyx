"""Coordinate descent on w'Gw / 2 - c'w + sum(l1 |w| + l2 w^2 / 2), and its optimality conditions.

These are the covariance updates of Friedman, Hastie and Tibshirani (2010). `gradient` is c - Gw. Only the leading
block of G is read, so it may be larger than the vectors. An infinite l1 holds a coefficient at 0.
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


cdef void recompute(double *matrix, Py_ssize_t ld, Py_ssize_t m, const double *w, double *g) noexcept nogil:
    """Turn c into the gradient."""
    cdef Py_ssize_t j
    for j in range(m):
        if w[j] != 0:
            subtract_multiple(m, w[j], matrix + j * ld, g)


cdef bint sweep(
    double *matrix, Py_ssize_t ld, Py_ssize_t m, double *w, double *g, const double *l1, const double *l2,
    const double *slack, bint positive,
) noexcept nogil:
    """Return whether every violation was within its slack."""
    cdef double diagonal, moved
    cdef bint converged = True
    cdef Py_ssize_t j
    for j in range(m):
        if violation(g[j], w[j], l1[j], l2[j], positive) > slack[j]:
            converged, diagonal = False, matrix[j * ld + j]
            moved = minimiser(g[j] + diagonal * w[j], diagonal + l2[j], l1[j], positive)
            subtract_multiple(m, moved - w[j], matrix + j * ld, g)
            w[j] = moved
    return converged


def refresh(cnp.ndarray gram, correlations, cnp.ndarray coef, gradient):
    """Compute `gradient` afresh, without the rounding that updates have left in it."""
    cdef Py_ssize_t m = coef.shape[0], ld = gram.shape[1]
    cdef double *matrix = doubles(gram)
    cdef double *g = doubles(gradient)
    cdef const double *w = doubles(coef)
    memcpy(g, doubles(correlations), m * sizeof(double))
    with nogil:
        recompute(matrix, ld, m, w, g)


def epochs(cnp.ndarray gram, cnp.ndarray coef, gradient, l1, l2, slack, bint positive, Py_ssize_t max_epochs):
    """Sweep in place until a sweep finds every violation within its slack. Return (sweeps, whether it did)."""
    cdef Py_ssize_t m = coef.shape[0], ld = gram.shape[1], done = 0
    cdef double *matrix = doubles(gram)
    cdef double *w = doubles(coef)
    cdef double *g = doubles(gradient)
    cdef const double *lasso = doubles(l1)
    cdef const double *ridge = doubles(l2)
    cdef const double *allowed = doubles(slack)
    cdef bint converged = False
    with nogil:
        while done < max_epochs and not converged:
            done, converged = done + 1, sweep(matrix, ld, m, w, g, lasso, ridge, allowed, positive)
    return done, converged


def violators(cnp.ndarray coef, gradient, l1, l2, slack, bint positive):
    """The coordinates whose violation is not within its slack."""
    cdef cnp.npy_intp m = coef.shape[0]
    cdef Py_ssize_t n = 0, j
    cdef cnp.ndarray result = cnp.PyArray_EMPTY(1, &m, cnp.NPY_INTP, 0)
    cdef Py_ssize_t *found = indices(result)
    cdef const double *w = doubles(coef)
    cdef const double *g = doubles(gradient)
    cdef const double *lasso = doubles(l1)
    cdef const double *ridge = doubles(l2)
    cdef const double *allowed = doubles(slack)
    with nogil:
        for j in range(m):
            if not violation(g[j], w[j], lasso[j], ridge[j], positive) <= allowed[j]:
                found[n] = j
                n += 1
    return result[:n]


def screen(cnp.ndarray gradient, norms, computed_at, double arc_length, l1, double alpha):
    """The features whose gradient may now exceed `alpha` times l1.

    `arc_length` is the total distance that the residual has moved, and `computed_at` its value when each entry of
    `gradient` was computed. By Cauchy-Schwarz, an entry has changed by at most its column's norm times the difference.
    """
    cdef cnp.npy_intp m = gradient.shape[0]
    cdef Py_ssize_t n = 0, j
    cdef cnp.ndarray result = cnp.PyArray_EMPTY(1, &m, cnp.NPY_INTP, 0)
    cdef Py_ssize_t *found = indices(result)
    cdef const double *g = doubles(gradient)
    cdef const double *norm = doubles(norms)
    cdef const double *then = doubles(computed_at)
    cdef const double *lasso = doubles(l1)
    with nogil:
        for j in range(m):
            found[n] = j
            n += not fabs(g[j]) + norm[j] * (arc_length - then[j]) < alpha * lasso[j]
    return result[:n]
