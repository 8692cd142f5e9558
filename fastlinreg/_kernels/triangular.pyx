"""Rank-revealing Cholesky by diagonal pivoting (Higham 1990), and solves with its factor.

A factor `lower` of rank r has one row for each column named in `order`, and r columns. Its first r rows,
the basis, are a lower triangle L with L L' the basis columns' Gram matrix. Each later row holds
the coordinates of another column's projection on the basis. LAPACK sees the transpose, [R C].
"""

cimport numpy as cnp
from libc.math cimport sqrt
from scipy.linalg.cython_blas cimport dgemm, dtrsm, dtrsv, ssyrk
from scipy.linalg.cython_lapack cimport dpstrf

from .support cimport contents, doubles, indices, zeros

cnp.import_array()


# The BLAS's triangular solve runs at half the rate of its product, so larger triangles are split.
cdef enum:
    MAX_WHOLE_TRIANGLE = 32
    MIN_SPLIT_ROWS = 8


cdef void substitute(bint forward, double *lower, int rank, int ld_lower, double *rows, int m, int ld) noexcept nogil:
    """Multiply m rows, each taken as a vector, by the inverse of L if `forward`, or else of its transpose."""
    cdef char *transposed = <char *> (b"T" if forward else b"N")
    cdef double one = 1, minus_one = -1
    cdef int step = 1, top = rank // 32 * 16, bottom = rank - top
    cdef double *below = lower + <Py_ssize_t> top * ld_lower
    if m == 1 and rank:
        dtrsv(b"U", transposed, b"N", &rank, lower, &ld_lower, rows, &step)
    elif m < MIN_SPLIT_ROWS or rank <= MAX_WHOLE_TRIANGLE:
        if m and rank:
            dtrsm(b"L", b"U", transposed, b"N", &rank, &m, &one, lower, &ld_lower, rows, &ld)
    elif forward:
        substitute(True, lower, top, ld_lower, rows, m, ld)
        dgemm(b"T", b"N", &bottom, &m, &top, &minus_one, below, &ld_lower, rows, &ld, &one, rows + top, &ld)
        substitute(True, below + top, bottom, ld_lower, rows + top, m, ld)
    else:
        substitute(False, below + top, bottom, ld_lower, rows + top, m, ld)
        dgemm(b"N", b"N", &top, &m, &bottom, &minus_one, below, &ld_lower, rows + top, &ld, &one, rows, &ld)
        substitute(False, lower, top, ld_lower, rows, m, ld)


def pivoted_cholesky(
    cnp.ndarray gram, penalty, cnp.ndarray rounding_floor, double rounding, cnp.ndarray targets, allowed=None
):
    """Factor the features' block of `gram`, plus a diagonal penalty. Return (lower, order).

    A feature joins the basis while its squared distance from it exceeds its rounding floor and the rounding
    in its sum of squares. One whose own norm does not, or that the mask `allowed` excludes, is left out of
    `order`, which ends with `targets`.
    """
    cdef Py_ssize_t p = gram.shape[1], d = rounding_floor.shape[0], k = targets.shape[0], i, j
    cdef const char *mask = NULL if allowed is None else <char *> contents(allowed, cnp.NPY_BOOL)
    cdef cnp.npy_intp size = d + k
    cdef cnp.ndarray order = cnp.PyArray_EMPTY(1, &size, cnp.NPY_INTP, 0), lower = zeros(size * d), space = zeros(5 * d)
    cdef const double *g = doubles(gram)
    cdef const double *ridge = doubles(penalty)
    cdef const double *floor = doubles(rounding_floor)
    cdef const Py_ssize_t *target = indices(targets)
    cdef Py_ssize_t *column = indices(order)
    cdef double *r = doubles(lower)
    cdef double *inverse = doubles(space)  # of each live feature's tolerance
    cdef double *work = inverse + d
    cdef Py_ssize_t *live = <Py_ssize_t *> (work + 2 * d)
    cdef int *pivots = <int *> (work + 3 * d)
    cdef int n = 0, rank = 0, info
    cdef double one = 1, diagonal, tolerance

    with nogil:
        for j in range(d):
            diagonal = g[j * p + j] + (ridge[j] if ridge else 0)
            tolerance = floor[j] + rounding * d * diagonal
            if diagonal > tolerance and (not mask or mask[j]):
                live[n], inverse[n] = j, 1 / sqrt(tolerance)
                n += 1
        for i in range(n):
            for j in range(i + 1):
                r[i * n + j] = g[live[i] * p + live[j]] * inverse[i] * inverse[j]
            if ridge:
                r[i * n + i] += ridge[live[i]] * inverse[i] * inverse[i]
        if n:
            dpstrf(b"U", &n, r, &n, pivots, &rank, &one, work, &info)

        for i in range(n):  # in place: new pages would take longer than this loop
            column[i], tolerance = live[pivots[i] - 1], 1 / inverse[pivots[i] - 1]
            for j in range(rank):
                r[i * rank + j] = r[i * n + j] * tolerance if j <= i else 0
        for i in range(n, n + k):
            column[i] = target[i - n]
            for j in range(rank):
                r[i * rank + j] = g[column[i] * p + column[j]]
        substitute(True, r, rank, rank, r + <Py_ssize_t> n * rank, k, rank)
    return lower[: (n + k) * rank].reshape(n + k, rank), order[: n + k]


cdef tuple back_substitute(cnp.ndarray lower, order, cnp.ndarray rows, Py_ssize_t d):
    """Return R^-1 of each row, which it overwrites, spread over d features; and each row's norm."""
    cdef Py_ssize_t m = rows.shape[0], rank = lower.shape[1], i, j
    cdef cnp.ndarray result = zeros(m, d), norms = zeros(m)
    cdef const Py_ssize_t *column = indices(order)
    cdef double *r = doubles(lower)
    cdef double *v = doubles(rows)
    cdef double *w = doubles(result)
    cdef double *norm = doubles(norms)
    with nogil:
        for i in range(m):
            for j in range(rank):
                norm[i] += v[i * rank + j] * v[i * rank + j]
            norm[i] = sqrt(norm[i])
        substitute(False, r, rank, rank, v, m, rank)
        for i in range(m):
            for j in range(rank):
                w[i * d + column[j]] = v[i * rank + j]
    return result, norms


def regress(cnp.ndarray lower, order, Py_ssize_t d, columns=slice(None)):
    """Regress the columns outside the basis, or a slice of them, on it. Return the coefficients w and |R w|."""
    return back_substitute(lower, order, lower[lower.shape[1]:][columns].copy(), d)


def solve(cnp.ndarray lower, order, cnp.ndarray gradients):
    """Solve R'R e = g on the basis, for each row g. Return the steps e and |R e|."""
    cdef Py_ssize_t m = gradients.shape[0], d = gradients.shape[1], rank = lower.shape[1], i, j
    cdef cnp.ndarray rows = zeros(m, rank)
    cdef const Py_ssize_t *column = indices(order)
    cdef const double *g = doubles(gradients)
    cdef double *r = doubles(lower)
    cdef double *v = doubles(rows)
    with nogil:
        for i in range(m):
            for j in range(rank):
                v[i * rank + j] = g[i * d + column[j]]
        substitute(True, r, rank, rank, v, m, rank)
    return back_substitute(lower, order, rows, d)


def single_products(cnp.ndarray rows):
    """The lower triangle of the products of some rows of float32 with each other."""
    cdef int n = rows.shape[0], length = rows.shape[1]
    cdef cnp.npy_intp[2] shape = [n, n]
    cdef cnp.ndarray result = cnp.PyArray_ZEROS(2, shape, cnp.NPY_FLOAT, 0)
    cdef float *values = <float *> contents(rows, cnp.NPY_FLOAT)
    cdef float one = 1
    with nogil:
        ssyrk(b"U", b"T", &n, &length, &one, values, &length, &one, <float *> result.data, &n)
    return result
