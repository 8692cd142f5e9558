"""The steps of a left-looking Cholesky factorisation, in place on strips of rows of the lower triangle.

A strip ends with its diagonal block. The BLAS sees it transposed, as columns of an upper triangle.
"""

cimport numpy as cnp
from scipy.linalg.cython_blas cimport dgemm, dsyrk, dtrsm
from scipy.linalg.cython_lapack cimport dpotrf

from .support cimport doubles

cnp.import_array()


def factor_corner(cnp.ndarray strip):
    """Finish a strip whose other columns are done. Return whether its diagonal block was positive definite."""
    cdef int n = strip.shape[0], ld = strip.shape[1], done = ld - n, info
    cdef double *rows = doubles(strip)
    cdef double one = 1, minus_one = -1
    with nogil:
        dsyrk(b"U", b"T", &n, &done, &minus_one, rows, &ld, &one, rows + done, &ld)
        dpotrf(b"U", &n, rows + done, &ld, &info)
    return info == 0


def eliminate(cnp.ndarray top, cnp.ndarray strip):
    """Do the columns of a later strip that lie under the diagonal block of `top`, which is finished."""
    cdef int width = top.shape[0], ld_top = top.shape[1], n = strip.shape[0], ld = strip.shape[1]
    cdef int done = ld_top - width
    cdef double *above = doubles(top)
    cdef double *rows = doubles(strip)
    cdef double one = 1, minus_one = -1
    with nogil:
        dgemm(b"T", b"N", &width, &n, &done, &minus_one, above, &ld_top, rows, &ld, &one, rows + done, &ld)
        dtrsm(b"L", b"U", b"T", b"N", &width, &n, &one, above + done, &ld_top, rows + done, &ld)
