"""The steps of a left-looking Cholesky factorisation, in place on strips of rows of the lower triangle.

A strip may be a view of a wider matrix. The BLAS sees it transposed, as columns of an upper triangle.
"""

cimport numpy as cnp
from libc.string cimport memcpy
from scipy.linalg.cython_blas cimport dgemm, dsyrk
from scipy.linalg.cython_lapack cimport dpotrf

from .support cimport doubles, indices
from .triangular cimport substitute

cnp.import_array()


cdef int stride_of(cnp.ndarray strip) except -1:
    if cnp.PyArray_TYPE(strip) != cnp.NPY_DOUBLE or (strip.shape[1] > 1 and strip.strides[1] != sizeof(double)):
        raise TypeError("a strip's rows must be contiguous float64")
    return strip.strides[0] // sizeof(double) if strip.shape[0] > 1 else strip.shape[1]


def copy_rows(cnp.ndarray gram, penalty, cnp.ndarray order, cnp.ndarray lower, Py_ssize_t start, Py_ssize_t stop):
    """Fill some rows of `lower`, as far as the diagonal, with those of `gram` in this order, plus a penalty."""
    cdef Py_ssize_t ld = gram.shape[1], rank = lower.shape[1], count, i, j
    cdef const double *g = doubles(gram)
    cdef const double *ridge = doubles(penalty)
    cdef const Py_ssize_t *column = indices(order)
    cdef double *r = doubles(lower)
    with nogil:
        for i in range(start, stop):
            count = min(i + 1, rank)
            if column[count - 1] == count - 1:  # as it ascends, none is left out
                memcpy(r + i * rank, g + column[i] * ld, count * sizeof(double))
            else:
                for j in range(count):
                    r[i * rank + j] = g[column[i] * ld + column[j]]
            if ridge and i < rank:
                r[i * rank + i] += ridge[column[i]]


def factor_corner(cnp.ndarray strip):
    """Finish a strip that ends with its diagonal block. Return whether that was positive definite."""
    cdef int n = strip.shape[0], ld = stride_of(strip), done = strip.shape[1] - n, info
    cdef double *rows = <double *> strip.data
    cdef double one = 1, minus_one = -1
    with nogil:
        dsyrk(b"U", b"T", &n, &done, &minus_one, rows, &ld, &one, rows + done, &ld)
        dpotrf(b"U", &n, rows + done, &ld, &info)
    return info == 0


def eliminate(cnp.ndarray top, cnp.ndarray strip):
    """Do the columns of a later strip that lie under the diagonal block of `top`, which is finished."""
    cdef int width = top.shape[0], ld_top = stride_of(top), n = strip.shape[0], ld = stride_of(strip)
    cdef int done = top.shape[1] - width
    cdef double *above = <double *> top.data
    cdef double *rows = <double *> strip.data
    cdef double one = 1, minus_one = -1
    with nogil:
        dgemm(b"T", b"N", &width, &n, &done, &minus_one, above, &ld_top, rows, &ld, &one, rows + done, &ld)
        substitute(True, above + done, width, ld_top, rows + done, n, ld)


def substitute_strip(cnp.ndarray top, cnp.ndarray strip):
    """One step in multiplying rows by the inverse of the factor's transpose. The last of its strips goes first."""
    cdef int width = top.shape[0], ld_top = stride_of(top), n = strip.shape[0], ld = stride_of(strip)
    cdef int before = top.shape[1] - width
    cdef double *above = <double *> top.data
    cdef double *rows = <double *> strip.data
    cdef double one = 1, minus_one = -1
    with nogil:
        substitute(False, above + before, width, ld_top, rows + before, n, ld)
        dgemm(b"N", b"N", &before, &n, &width, &minus_one, above, &ld_top, rows + before, &ld, &one, rows, &ld)
