"""Rank-revealing Cholesky, and solves with its factor.

A `root` of rank r has one row for each column named in `order`, and r columns. Its first r rows,
the basis, are a lower triangle L with L L' the basis columns' Gram matrix. Each later row holds
the coordinates of another column's projection on the basis. LAPACK sees the transpose, [R C].
"""

cimport numpy as cnp
from libc.math cimport sqrt
from scipy.linalg.cython_blas cimport dsyrk, dtrsm, dtrsv
from scipy.linalg.cython_lapack cimport dgesvd, dpstrf, dsterf, dsytd2

from .support cimport doubles, indices, zeros

cnp.import_array()

cdef double RESOLVED = 1e-8


cdef void substitute(char *transposed, double *root, int rank, double *rows, int m, int ld) noexcept nogil:
    """Multiply m rows, each taken as a vector, by the inverse of R or of its transpose."""
    cdef double one = 1
    cdef int step = 1
    if m == 1 and rank:
        dtrsv(b"U", transposed, b"N", &rank, root, &rank, rows, &step)
    elif m and rank:
        dtrsm(b"L", b"U", transposed, b"N", &rank, &m, &one, root, &rank, rows, &ld)


def pivoted_cholesky(cnp.ndarray gram, penalty, cnp.ndarray tolerance, cnp.ndarray targets):
    """Factor the features' block of `gram`, plus a diagonal penalty. Return (root, order).

    A feature joins the basis while its distance from the basis exceeds its tolerance. One whose
    own length does not is left out of `order`, which ends with `targets`.
    """
    cdef Py_ssize_t p = gram.shape[0], d = tolerance.shape[0], k = targets.shape[0], i, j
    cdef const double *g = doubles(gram)
    cdef const double *ridge = doubles(penalty)
    cdef const double *unit = doubles(tolerance)
    cdef cnp.ndarray space = zeros(d * (d + 4))
    cdef double *a = doubles(space)
    cdef double *work = a + d * d
    cdef Py_ssize_t *live = <Py_ssize_t *> (work + 2 * d)
    cdef int *pivots = <int *> (work + 3 * d)
    cdef int n = 0, rank = 0, info
    cdef double one = 1

    with nogil:
        for j in range(d):
            if g[j * p + j] + (ridge[j] if ridge else 0) > unit[j] * unit[j]:
                live[n] = j
                n += 1
        for i in range(n):
            for j in range(i + 1):
                a[i * n + j] = g[live[i] * p + live[j]] / (unit[live[i]] * unit[live[j]])
            if ridge:
                a[i * n + i] += ridge[live[i]] / (unit[live[i]] * unit[live[i]])
        if n:
            dpstrf(b"U", &n, a, &n, pivots, &rank, &one, work, &info)

    cdef cnp.npy_intp length = n + k
    cdef cnp.ndarray order = cnp.PyArray_EMPTY(1, &length, cnp.NPY_INTP, 0), root = zeros(n + k, rank)
    cdef Py_ssize_t *column = indices(order)
    cdef double *r = doubles(root)
    for i in range(n):
        column[i] = live[pivots[i] - 1]
        for j in range(min(i + 1, <Py_ssize_t> rank)):
            r[i * rank + j] = a[i * n + j] * unit[column[i]]
    for i in range(n, n + k):
        column[i] = indices(targets)[i - n]
        for j in range(rank):
            r[i * rank + j] = g[column[i] * p + column[j]]
    substitute(b"T", r, rank, r + <Py_ssize_t> n * rank, k, rank)
    return root, order


cdef tuple back_substitute(cnp.ndarray root, order, cnp.ndarray rows, Py_ssize_t d):
    """Return R^-1 of each row, which it overwrites, spread over d features; and each row's length."""
    cdef Py_ssize_t m = rows.shape[0], rank = root.shape[1], i, j
    cdef cnp.ndarray result = zeros(m, d), lengths = zeros(m)
    cdef const Py_ssize_t *column = indices(order)
    cdef double *r = doubles(root)
    cdef double *v = doubles(rows)
    cdef double *w = doubles(result)
    cdef double *length = doubles(lengths)
    with nogil:
        for i in range(m):
            for j in range(rank):
                length[i] += v[i * rank + j] * v[i * rank + j]
            length[i] = sqrt(length[i])
        substitute(b"N", r, rank, v, m, rank)
        for i in range(m):
            for j in range(rank):
                w[i * d + column[j]] = v[i * rank + j]
    return result, lengths


def regress(cnp.ndarray root, order, Py_ssize_t d):
    """Regress each column outside the basis on the basis. Return the coefficients w and |R w|."""
    return back_substitute(root, order, root[root.shape[1]:].copy(), d)


def solve(cnp.ndarray root, order, cnp.ndarray gradients):
    """Solve R'R e = g on the basis, for each row g. Return the steps e and |R e|."""
    cdef Py_ssize_t m = gradients.shape[0], d = gradients.shape[1], rank = root.shape[1], i, j
    cdef cnp.ndarray rows = zeros(m, rank)
    cdef const Py_ssize_t *column = indices(order)
    cdef const double *g = doubles(gradients)
    cdef double *v = doubles(rows)
    for i in range(m):
        for j in range(rank):
            v[i * rank + j] = g[i * d + column[j]]
    substitute(b"T", doubles(root), rank, v, m, rank)
    return back_substitute(root, order, rows, d)


def scaled_lengths(cnp.ndarray coef, cnp.ndarray scale):
    """|scale * w| for each row w of `coef`, whose entries may be double-doubles."""
    cdef Py_ssize_t m = coef.shape[0], i, j, parts = coef.ndim - 1
    cdef cnp.ndarray lengths = zeros(m)
    cdef const double *w = doubles(coef)
    cdef const double *by = doubles(scale)
    cdef double total, term
    for i in range(m):
        total = 0
        for j in range(scale.shape[0]):
            term = w[(i * coef.shape[1] + j) * parts] * by[j]
            total += term * term
        doubles(lengths)[i] = sqrt(total)
    return lengths


def singular_range(cnp.ndarray root, order, scale):
    """The largest and smallest singular values of the basis, its columns divided by `scale`."""
    cdef int rank = root.shape[1], n_work = 8 * rank, one = 1, info
    cdef Py_ssize_t i, j
    cdef cnp.ndarray space = zeros(rank * (2 * rank + 9))
    cdef const Py_ssize_t *column = indices(order)
    cdef const double *r = doubles(root)
    cdef const double *by = doubles(scale)
    cdef double *a = doubles(space)
    cdef double *gram = a + rank * rank
    cdef double *values = gram + rank * rank
    cdef double *work = values + rank
    cdef double unit = 1, nothing = 0, largest, smallest
    with nogil:
        for i in range(rank):
            for j in range(i + 1):
                a[i * rank + j] = r[i * rank + j] / by[column[i]]
        # The Gram matrix's eigenvalues take half the time, and usually have digits enough.
        dsyrk(b"L", b"T", &rank, &rank, &unit, a, &rank, &nothing, gram, &rank)
        dsytd2(b"L", &rank, gram, &rank, values, work, work + rank, &info)
        dsterf(&rank, values, work, &info)
        if info == 0 and values[0] > RESOLVED * values[rank - 1]:
            largest, smallest = sqrt(values[rank - 1]), sqrt(values[0])
        else:
            dgesvd(b"N", b"N", &rank, &rank, a, &rank, values, NULL, &one, NULL, &one, work, &n_work, &info)
            largest, smallest = values[0], values[rank - 1]
    if info:
        raise ArithmeticError("the singular values did not converge")
    return largest, smallest
