"""Centring dense columns in place: see c/centre.h."""

cimport numpy as cnp
from libc.string cimport memcpy

from .simd cimport FLR_MAX_LANES, FLR_PACK_ROWS, flr_centring, kernels
from .support cimport doubles, line_start, zeros
from .table cimport Table

cnp.import_array()


cdef flr_centring view_of(cnp.ndarray matrix, cnp.ndarray weights) except *:
    cdef flr_centring c
    c.n_rows, c.n_columns = matrix.shape[0], matrix.shape[1]
    c.is_by_rows = c.n_rows > 1 and matrix.strides[0] != sizeof(double)
    if cnp.PyArray_TYPE(matrix) != cnp.NPY_DOUBLE or weights.shape[0] != c.n_rows:
        raise ValueError("the matrix must be float64, with a weight for each row")
    if c.is_by_rows and c.n_columns > 1 and matrix.strides[1] != sizeof(double):
        raise ValueError("the rows or the columns must be contiguous")
    c.values, c.ld = <double *> matrix.data, matrix.strides[not c.is_by_rows] // <Py_ssize_t> sizeof(double)
    c.weights = doubles(weights)
    return c


def centre(cnp.ndarray matrix, weights, double weight, Py_ssize_t origin):
    """Return the columns' shifts, their means after it, and their sums of squares, as three rows."""
    cdef flr_centring c = view_of(matrix, weights)
    cdef cnp.ndarray summary = zeros(3, c.n_columns)
    c.weight, c.origin, c.shift = weight, min(origin, c.n_rows - 1), doubles(summary)
    c.remainder, c.squares = c.shift + c.n_columns, c.shift + 2 * c.n_columns
    with nogil:
        kernels().centre(&c)
    return summary


def shift_and_scale(cnp.ndarray matrix, cnp.ndarray shift, scales):
    """Subtract a shift from each row, and multiply it by its scale."""
    cdef flr_centring c = view_of(matrix, scales)
    if shift.shape[0] != c.n_columns:
        raise ValueError("the shapes do not match")
    c.shift = doubles(shift)
    with nogil:
        kernels().shift_and_scale(&c)


def copy_by_columns(Table table, cnp.ndarray out):
    """Copy a table into the rows of `out`, which NumPy would do a value at a time."""
    cdef Py_ssize_t p = table.n_columns, n = table.n_rows, ld = FLR_PACK_ROWS + FLR_MAX_LANES, start = 0, count, j
    if out.shape[0] != p or out.shape[1] != n:
        raise ValueError("the shapes do not match")
    cdef cnp.ndarray work = zeros((p + 2) * ld), origin = zeros(p)
    cdef double *chunk = line_start(doubles(work))
    cdef double *columns = doubles(out)
    cdef const double *shift = doubles(origin)
    with nogil:
        while start < n:
            count = min(<Py_ssize_t> FLR_PACK_ROWS, n - start)
            table.pack(start, count, shift, chunk + p * ld, chunk, ld)
            for j in range(p):
                memcpy(columns + j * n + start, chunk + j * ld, count * sizeof(double))
            start += count
