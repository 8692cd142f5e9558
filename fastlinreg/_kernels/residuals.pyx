"""The double-double steps of iterative refinement.

`coef` is m x (d + 1) x 2: for each of m models, d coefficients and an offset, as (high, low).
`sums` is m x (d + 2) x 2, as flr_models in kernels.h describes it. `remainder` holds the column
means minus the shift, and zeros when there is no intercept. `penalty` is a diagonal, or None.
"""

cimport numpy as cnp
from libc.math cimport fabs, fma

from .simd cimport flr_models
from .support cimport accumulate, doubles, indices, subtract_product, zeros
from .table cimport SparseTable, Table

cnp.import_array()

# Leaving a shift of this many times its spread in a column costs 3 of its 106 bits.
cdef double MAX_SHIFT_RATIO = 8


def measure(Table table, shift, targets, cnp.ndarray coef, spreads=None):
    """Return the `sums` over a table's rows, for models of the columns `targets`.

    An exact shift costs as much as the rest. So a column is read as it is if it is sparse, or if its
    shift is within a few of its `spreads`: that shift goes into the offset, and then comes out of the sums.
    """
    cdef Py_ssize_t m = coef.shape[0], d = coef.shape[1] - 1, p = table.n_columns, i, j
    cdef cnp.ndarray sums = zeros(m, d + 2, 2), moved = coef.copy(), parts = zeros(2, p)
    cdef const double *whole = doubles(shift)
    cdef const double *spread = doubles(spreads)
    cdef const Py_ssize_t *target = indices(targets)
    cdef double *taken = doubles(parts)
    cdef double *left = taken + p
    cdef double *w = doubles(moved)
    cdef double *s = doubles(sums)
    cdef flr_models models = flr_models(m, d, target, taken, w, s)
    cdef bint is_sparse = isinstance(table, SparseTable)
    cdef int status
    with nogil:
        for j in range(p):
            (left if is_sparse or (spread and fabs(whole[j]) <= MAX_SHIFT_RATIO * spread[j]) else taken)[j] = whole[j]
        for i in range(m):
            accumulate(w + 2 * d, left[target[i]], 0)
            for j in range(d):
                subtract_product(w + 2 * d, w + 2 * j, left[j])
            w += 2 * (d + 1)
        status = table.residuals(&models)
        for _ in range(m):
            for j in range(d):
                subtract_product(s + 2 * j, s + 2 * d, left[j])
            s += 2 * (d + 2)
    if status:
        raise MemoryError
    return sums


def add(cnp.ndarray a, cnp.ndarray b):
    """The sum of two arrays of double-doubles."""
    cdef cnp.ndarray result = a.copy()
    cdef double *total = doubles(result)
    cdef const double *term = doubles(b)
    cdef Py_ssize_t i
    for i in range(cnp.PyArray_SIZE(result) // 2):
        accumulate(total + 2 * i, term[2 * i], term[2 * i + 1])
    return result


def gradient(sums, cnp.ndarray coef, penalty, remainder):
    """Return X'r - penalty w (m x d), with X centred if there is an intercept."""
    cdef Py_ssize_t m = coef.shape[0], d = coef.shape[1] - 1, i, j
    cdef cnp.ndarray result = zeros(m, d)
    cdef const double *s = doubles(sums)
    cdef const double *w = doubles(coef)
    cdef const double *ridge = doubles(penalty)
    cdef const double *gap = doubles(remainder)
    cdef double *g = doubles(result)
    cdef double[2] total
    for i in range(m):
        for j in range(d):
            total[0], total[1] = s[2 * j], s[2 * j + 1]
            subtract_product(total, s + 2 * d, gap[j])
            if ridge:
                subtract_product(total, w + 2 * j, ridge[j])
            g[i * d + j] = total[0]
        s, w = s + 2 * (d + 2), w + 2 * (d + 1)
    return result


def advance(cnp.ndarray coef, steps, gradients, sums, penalty, remainder, double weight, bint has_intercept):
    """Take Newton steps in place, offset included. Return the new residual sums of squares.

    A step e solves (X'X + P)e = g, so it lowers the sum of squares by e'(g + P(2w + e)).
    """
    cdef Py_ssize_t m = coef.shape[0], d = coef.shape[1] - 1, i, j
    cdef cnp.ndarray result = zeros(m)
    cdef double *w = doubles(coef)
    cdef const double *e = doubles(steps)
    cdef const double *g = doubles(gradients)
    cdef const double *s = doubles(sums)
    cdef const double *ridge = doubles(penalty)
    cdef const double *gap = doubles(remainder)
    cdef double rss, offset
    for i in range(m):
        offset = s[2 * d] / weight if has_intercept else 0
        rss = s[2 * d + 2] - offset * s[2 * d]
        for j in range(d):
            rss -= e[j] * (g[j] + (ridge[j] * (2 * w[2 * j] + e[j]) if ridge else 0))
            accumulate(w + 2 * j, e[j], 0)
            offset -= gap[j] * e[j]
        accumulate(w + 2 * d, offset, 0)
        doubles(result)[i] = max(rss, 0)
        s, w, e, g = s + 2 * (d + 2), w + 2 * (d + 1), e + d, g + d
    return result


def widen(cnp.ndarray coefficients, targets, remainder):
    """Return `coef` for plain coefficients (m x d), with offsets that put the models through the means."""
    cdef Py_ssize_t m = coefficients.shape[0], d = coefficients.shape[1], i, j
    cdef cnp.ndarray coef = zeros(m, d + 1, 2)
    cdef double *w = doubles(coef)
    cdef const double *plain = doubles(coefficients)
    cdef const double *gap = doubles(remainder)
    cdef const Py_ssize_t *target = indices(targets)
    for i in range(m):
        w[2 * d] = gap[target[i]]
        for j in range(d):
            w[2 * j] = plain[i * d + j]
            w[2 * d] -= gap[j] * w[2 * j]
        w += 2 * (d + 1)
    return coef


def narrow(cnp.ndarray coef, targets, shift):
    """Return the coefficients (m x d) and intercepts (m) of `coef`, each rounded once."""
    cdef Py_ssize_t m = coef.shape[0], d = coef.shape[1] - 1, i, j
    cdef cnp.ndarray coefficients = zeros(m, d), intercepts = zeros(m)
    cdef const double *w = doubles(coef)
    cdef const double *by = doubles(shift)
    cdef const Py_ssize_t *target = indices(targets)
    cdef double *plain = doubles(coefficients)
    cdef double[2] total
    cdef double product, before, part, lost
    for i in range(m):
        total[0], total[1] = by[target[i]], 0
        accumulate(total, w[2 * d], w[2 * d + 1])
        for j in range(d):
            plain[i * d + j] = w[2 * j]
            # Only the high parts wait for each other (Ogita, Rump and Oishi 2005).
            product, before = -w[2 * j] * by[j], total[0]
            total[0] = before + product
            part = total[0] - before
            lost = fma(-w[2 * j], by[j], -product) - w[2 * j + 1] * by[j]
            total[1] += ((before - (total[0] - part)) + (product - part)) + lost
        doubles(intercepts)[i] = total[0] + total[1]
        w += 2 * (d + 1)
    return coefficients, intercepts
