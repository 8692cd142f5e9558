"""The triangle of a Householder QR factorisation, built a chunk of rows at a time (TSQR: Demmel et al. 2012).

Triangles are stored transposed: LAPACK's upper triangle is NumPy's lower one.
"""

cimport numpy as cnp
from scipy.linalg.cython_lapack cimport dtpmqrt, dtpqrt

from .simd cimport FLR_PACK_ROWS, kernels
from .support cimport doubles, line_start, zeros
from .table cimport Table

cnp.import_array()

cdef enum:
    CHUNK_ROWS = 2 * FLR_PACK_ROWS
    PADDING = 8  # a line between the columns keeps them in different cache sets
    MAX_NARROW = 48  # columns whose chunk fits in L1, where our own loop is quicker than LAPACK's
    MAX_PANEL = 32


cdef void absorb(
    double *triangle, int p, int width, double *rows, int n, int ld, int n_triangular, double *work
) noexcept nogil:
    """Replace the first `width` rows of R by those of R stacked on `rows`. `work` holds 2 MAX_PANEL p numbers."""
    cdef int panel = min(width, max(4, min(p // 8, <int> MAX_PANEL))), rest = p - width, info
    cdef double *more = work + MAX_PANEL * p
    dtpqrt(&n, &width, &n_triangular, &panel, triangle, &width, rows, &ld, work, &panel, more, &info)
    if rest:
        dtpmqrt(
            b"L", b"T", &n, &rest, &width, &n_triangular, &panel, rows, &ld, work, &panel,
            triangle + <Py_ssize_t> width * width, &width, rows + <Py_ssize_t> width * ld, &ld, more, &info,
        )


def triangle(Table table, shift, Py_ssize_t d):
    """Return R' for the rows sqrt(weight) [1, table - shift]: at least as far as the first d columns of the table."""
    cdef Py_ssize_t p = table.n_columns + 1, width = p if p <= MAX_NARROW else d + 1, start = 0, n
    cdef Py_ssize_t chunk = FLR_PACK_ROWS if p <= MAX_NARROW else CHUNK_ROWS, ld = chunk + PADDING
    cdef cnp.ndarray result = zeros(p, width), space = zeros((p + 1) * (ld + 2 * MAX_PANEL))
    cdef const double *by = doubles(shift)
    cdef double *r = doubles(result)
    cdef double *rows = line_start(doubles(space))
    with nogil:
        while start < table.n_rows:
            n = min(chunk, table.n_rows - start)
            table.pack(start, n, by, rows, rows + ld, ld)
            if n == FLR_PACK_ROWS and p <= MAX_NARROW:
                kernels().absorb(r, p, rows, ld, rows + p * ld)
            else:
                absorb(r, p, width, rows, n, ld, 0, rows + p * ld)
            start += n
    return result


def merge(cnp.ndarray a, cnp.ndarray b):
    """Return R' for the rows behind two triangles together."""
    cdef int p = a.shape[0], width = a.shape[1]
    cdef cnp.ndarray result = a.copy(), overwritten = b.copy(), space = zeros(2 * MAX_PANEL * p)
    cdef double *r = doubles(result)
    cdef double *rows = doubles(overwritten)
    cdef double *work = doubles(space)
    with nogil:
        absorb(r, p, width, rows, width, width, width, work)
    return result
