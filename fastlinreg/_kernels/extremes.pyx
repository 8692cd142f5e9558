"""The largest and smallest singular values of a triangular factor: see triangular.pyx for its form."""

cimport numpy as cnp
from libc.math cimport sqrt
from libc.stdint cimport uint32_t
from scipy.linalg.cython_blas cimport daxpy, ddot, dnrm2, dsyrk, dtrsv
from scipy.linalg.cython_lapack cimport dgesvd, dsytd2

from .support cimport doubles, indices, zeros

cnp.import_array()

cdef enum:
    MAX_LANCZOS_STEPS = 32
    BISECTIONS = 56
# Below this ratio to the largest, an eigenvalue of the Gram matrix has too few correct digits.
cdef double MIN_EIGENVALUE_RATIO = 1e-8


def singular_range(cnp.ndarray lower, order=None, scale=None):
    """Those of the basis of `lower`, with each of its columns divided by its entry of `scale`, if that is given."""
    factors = inverse_scales(lower, order, scale)
    return exact(doubles(lower), doubles(factors), lower.shape[1]) if lower.shape[1] else (1.0, 1.0)


def extreme_by_lanczos(cnp.ndarray lower, order, scale, int n_steps, bint smallest):
    """An estimate of one of them, from within their range, and as rows the basis of the Krylov space."""
    cdef int n = lower.shape[1]
    if not 0 < n_steps <= MAX_LANCZOS_STEPS:
        raise ValueError("too many steps")
    cdef cnp.ndarray factors = inverse_scales(lower, order, scale), vectors = zeros(n_steps + 2, n)
    cdef double *values = doubles(lower)
    cdef double *factor = doubles(factors)
    cdef double *work = doubles(vectors)
    cdef double found
    with nogil:
        found = lanczos(values, factor, n, smallest, &n_steps, work)
    return 1 / sqrt(found) if smallest else sqrt(found), vectors[1 : n_steps + 1]


cdef cnp.ndarray inverse_scales(cnp.ndarray lower, order, scale):
    cdef cnp.ndarray factors = zeros(lower.shape[1])
    cdef double *factor = doubles(factors)
    cdef Py_ssize_t i
    for i in range(lower.shape[1]):
        factor[i] = 1 if scale is None else 1 / doubles(scale)[indices(order)[i]]
    return factors


def tridiagonal_extremes(cnp.ndarray diagonal, cnp.ndarray offdiag):
    """The largest and smallest eigenvalues of a positive semi-definite tridiagonal matrix."""
    if offdiag.shape[0] < diagonal.shape[0] - 1:
        raise ValueError("the off-diagonal is too short")
    return tridiagonal_range(doubles(diagonal), doubles(offdiag), diagonal.shape[0])


cdef tuple exact(const double *lower, const double *factor, int n):
    cdef cnp.ndarray space = zeros(n * (2 * n + 9))
    cdef double *a = doubles(space)
    cdef double *gram = a + n * n
    cdef double *values = gram + n * n
    cdef double *work = values + n
    cdef double one = 1, zero = 0, largest, smallest
    cdef int n_work = 8 * n, step = 1, info, i, j
    with nogil:
        for i in range(n):
            for j in range(i + 1):
                a[i * n + j] = lower[i * n + j] * factor[i]
        # The Gram matrix's eigenvalues take a third of the time, and usually have digits enough.
        dsyrk(b"L", b"T", &n, &n, &one, a, &n, &zero, gram, &n)
        dsytd2(b"L", &n, gram, &n, values, work, work + n, &info)
        largest, smallest = tridiagonal_range(values, work, n)
        if smallest > MIN_EIGENVALUE_RATIO * largest:
            largest, smallest = sqrt(largest), sqrt(smallest)
        else:
            dgesvd(b"N", b"N", &n, &n, a, &n, values, NULL, &step, NULL, &step, work, &n_work, &info)
            largest, smallest = values[0], values[n - 1]
    if info:
        raise ArithmeticError("the singular values did not converge")
    return largest, smallest


cdef double lanczos(
    double *lower, const double *factor, int n, bint inverse, int *n_steps, double *work
) noexcept nogil:
    """The largest eigenvalue of the scaled triangle's Gram matrix or of its inverse, from below.

    Lanczos (1950) is usually within a few per cent. ARPACK's would not be reproducible or bounded in time.
    """
    cdef double[MAX_LANCZOS_STEPS] diagonal, offdiag
    cdef double *vector = work
    cdef double *previous
    cdef double *image = work + n
    cdef double beta
    cdef uint32_t random = 1
    cdef int step = 1, done = 0, i
    for i in range(n):
        random = 1664525 * random + 1013904223
        image[i] = random / 2.0 ** 31 - 1
    beta = dnrm2(&n, image, &step)
    while done < n_steps[0] and (done == 0 or beta > 1e-8 * diagonal[0]):
        previous, vector, image = vector, image, image + n
        for i in range(n):
            vector[i] /= beta
        apply(lower, factor, n, inverse, vector, image)
        diagonal[done] = ddot(&n, image, &step, vector, &step)
        for i in range(n):
            image[i] -= diagonal[done] * vector[i] + beta * previous[i]
        beta = offdiag[done] = dnrm2(&n, image, &step)
        done += 1
    n_steps[0] = done
    return tridiagonal_range(diagonal, offdiag, done)[0]


cdef void apply(double *lower, const double *factor, int n, bint inverse, double *v, double *out) noexcept nogil:
    cdef int step = 1, i, count
    cdef double projection
    for i in range(n):
        out[i] = v[i] / factor[i] if inverse else 0
    if inverse:
        dtrsv(b"U", b"T", b"N", &n, lower, &n, out, &step)
        dtrsv(b"U", b"N", b"N", &n, lower, &n, out, &step)
        for i in range(n):
            out[i] /= factor[i]
        return
    for count in range(1, n + 1):  # each row is used twice while it is in the cache
        projection = ddot(&count, lower, &step, v, &step) * factor[count - 1] * factor[count - 1]
        daxpy(&count, &projection, lower, &step, out, &step)
        lower += n


cdef (double, double) tridiagonal_range(const double *diagonal, const double *offdiag, int n) noexcept nogil:
    """The largest and smallest eigenvalues of a positive semi-definite matrix, by bisection.

    A number is outside the spectrum if all the pivots of the matrix minus it have one sign. Seeking
    both ends in one loop hides the latency of its divisions, and is ten times as quick as finding them all.
    """
    cdef double top = 0, bottom, width, above, below, most, least
    cdef int i
    for i in range(n):
        top = max(top, diagonal[i])
    bottom, width = 0, 3 * top  # no off-diagonal entry exceeds the largest on the diagonal
    for _ in range(BISECTIONS if n > 1 else 0):
        width /= 2
        above = most = diagonal[0] - (top + width)
        below = least = diagonal[0] - (bottom + width)
        for i in range(1, n):
            above = (diagonal[i] - (top + width)) - offdiag[i - 1] * offdiag[i - 1] / above
            below = (diagonal[i] - (bottom + width)) - offdiag[i - 1] * offdiag[i - 1] / below
            most, least = above if above > most else most, below if below < least else least
        top += 0 if most < 0 else width
        bottom += width if least > 0 else 0
    return top, bottom if n > 1 else top
