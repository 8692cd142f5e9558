"""A weighted block of rows [X y], dense or sparse, as the loops see it."""

cimport numpy as cnp
from libc.math cimport sqrt
from libc.stdint cimport INT32_MAX, int32_t, uint64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy, memmove
from scipy.linalg.cython_blas cimport dsyrk

from .simd cimport (
    FLR_F32, FLR_F64, FLR_I8, FLR_I16, FLR_I32, FLR_I64, FLR_PACK_ROWS, FLR_U8, flr_column, flr_csr, flr_kernels,
    flr_models, flr_table, kernels,
)
from .support cimport FE_UNDERFLOW, contents, doubles, feraiseexcept, indices, line_start

import numpy as np

cnp.import_array()

cdef extern from "sparse_gram.h" nogil:
    int flr_sparse_gram(const flr_csr *rows, const double *shift, double *out, Py_ssize_t ld)
    int flr_sparse_cross(
        const flr_csr *, const double *, const flr_table *, const double *, double *, Py_ssize_t, double *,
        const flr_kernels *,
    )

cdef enum:
    HASH_ROWS = 128
    BLAS_ROWS = 3 * FLR_PACK_ROWS

cdef dict TYPE_CODES = {
    np.dtype(name): code
    for name, code in [
        ("f8", FLR_F64), ("f4", FLR_F32), ("i8", FLR_I64), ("i4", FLR_I32),
        ("i2", FLR_I16), ("i1", FLR_I8), ("u1", FLR_U8), ("?", FLR_U8),
    ]
}
NATIVE_TYPES = frozenset(TYPE_CODES)


cdef class Table:
    """The operations that depend on how rows are stored. Those that return -1 ran out of memory."""

    cdef void guess_centre(self, double *shift) noexcept nogil:
        """Set `shift`, which starts at 0, near the mean of each column that needs it."""

    cdef void choose_shift(self, const double *means, double *shift) noexcept nogil:
        """The same, given the means as double-doubles."""
        cdef Py_ssize_t j
        for j in range(self.n_columns):
            shift[j] = means[2 * j]

    cdef int gram(self, const double *shift, double *out, Py_ssize_t ld) noexcept nogil:
        """As flr_kernels.gram."""

    cdef int cross(
        self, const double *shift, const flr_table *y, const double *y_shift, double *out, Py_ssize_t ld,
        double *squares,
    ) noexcept nogil:
        """As flr_kernels.cross."""

    cdef int residuals(self, const flr_models *models) noexcept nogil:
        """Fill in models.sums."""

    cdef void pack(
        self, Py_ssize_t start, Py_ssize_t n, const double *shift, double *sqrt_weights, double *out, Py_ssize_t ld
    ) noexcept nogil:
        """As flr_kernels.pack."""

    cdef void copy_weights(self, Py_ssize_t start, Py_ssize_t n, double *out) noexcept nogil:
        """Write n weights, if there are any."""

    cdef void hash_rows(self, Py_ssize_t start, Py_ssize_t n, uint64_t *hashes) noexcept nogil:
        """Add hash_value of each entry to its row's hash."""

    def checksums(self, uint64_t offset):
        """Two sums of row hashes modulo 2**64. The first ignores the rows' order, and the second does not.

        `offset` is the first row's number, so neither depends on the batching.
        """
        cdef uint64_t[HASH_ROWS] hashes
        cdef double[HASH_ROWS] weights
        cdef uint64_t of_rows = 0, of_order = 0, h
        cdef Py_ssize_t start = 0, n, i
        with nogil:
            for i in range(HASH_ROWS):
                weights[i] = 1
            while start < self.n_rows:
                n = min(<Py_ssize_t> HASH_ROWS, self.n_rows - start)
                self.copy_weights(start, n, weights)
                for i in range(n):
                    hashes[i] = hash_value(weights[i], self.n_columns)
                self.hash_rows(start, n, hashes)
                for i in range(n):
                    h = (hashes[i] ^ hashes[i] >> 29) * 0xBF58476D1CE4E5B9ULL
                    h ^= h >> 32
                    of_rows += h
                    of_order += h * (2 * (offset + <uint64_t> (start + i)) + 1)
                start += n
        return of_rows, of_order


cdef inline uint64_t hash_value(double value, uint64_t column) noexcept nogil:
    """0 for a zero, so that a sparse row need not visit its zeros."""
    cdef uint64_t bits
    memcpy(&bits, &value, sizeof(bits))
    bits = (bits ^ bits >> 32) * ((2 * column + 1) * 0x9E3779B97F4A7C15ULL)
    return bits ^ bits >> 29


cdef inline double median(double a, double b, double c) noexcept nogil:
    return max(min(a, b), min(max(a, b), c))


cdef class DenseTable(Table):
    """Read in place: `parts` are 1-D and 2-D arrays of NATIVE_TYPES and equal length, side by side, in any layout."""

    def __cinit__(self, parts, weight):
        cdef cnp.ndarray array
        cdef Py_ssize_t j, width = 0
        cdef int code
        self.arrays = parts if weight is None else (*parts, weight)
        for array in self.arrays:
            width += 1 if array.ndim == 1 else array.shape[1]
        self.columns = <flr_column *> calloc(width, sizeof(flr_column))
        if not self.columns:
            raise MemoryError

        cdef flr_column *column = self.columns
        self.n_rows = len(self.arrays[0])
        for array in self.arrays:
            if array.shape[0] != self.n_rows:
                raise ValueError("the parts of a table differ in length")
            code = TYPE_CODES[array.dtype]
            for j in range(1 if array.ndim == 1 else array.shape[1]):
                column[0] = flr_column(array.data + j * array.strides[array.ndim - 1], array.strides[0], code)
                column += 1
        self.n_columns = width - (weight is not None)
        self.view.columns, self.view.weight = self.columns, NULL if weight is None else column - 1
        self.view.n_rows, self.view.n_columns = self.n_rows, self.n_columns

    def __dealloc__(self):
        free(self.columns)

    cdef double value(self, Py_ssize_t row, Py_ssize_t column) noexcept nogil:
        cdef double scratch
        return kernels().read(&self.columns[column], row, 1, &scratch)[0]

    cdef void guess_centre(self, double *shift) noexcept nogil:
        # A median of medians of nine rows ignores outliers, and is one of the column's own
        # values: a constant column shifts to exactly 0, and whole numbers stay whole.
        cdef double[9] scratch
        cdef const double *v
        cdef Py_ssize_t first = self.n_rows // 18, step = self.n_rows // 9, i, j
        cdef flr_column sample
        for j in range(self.n_columns):
            sample = self.columns[j]
            if step:
                sample.data, sample.stride = sample.data + first * sample.stride, step * sample.stride
                v = kernels().read(&sample, 0, 9, scratch)
            else:
                for i in range(9):
                    scratch[i] = self.value(self.n_rows * (2 * i + 1) // 18, j)
                v = scratch
            shift[j] = median(median(v[0], v[3], v[6]), median(v[1], v[4], v[7]), median(v[2], v[5], v[8]))

    cdef int gram(self, const double *shift, double *out, Py_ssize_t ld) noexcept nogil:
        return dense_gram(&self.view, shift, out, ld)

    cdef int cross(
        self, const double *shift, const flr_table *y, const double *y_shift, double *out, Py_ssize_t ld,
        double *squares,
    ) noexcept nogil:
        return kernels().cross(&self.view, shift, y, y_shift, out, ld, squares)

    cdef int residuals(self, const flr_models *models) noexcept nogil:
        return kernels().dense_residuals(&self.view, models)

    cdef void pack(
        self, Py_ssize_t start, Py_ssize_t n, const double *shift, double *sqrt_weights, double *out, Py_ssize_t ld
    ) noexcept nogil:
        kernels().pack(&self.view, start, n, shift, sqrt_weights, out, ld)

    cdef void copy_weights(self, Py_ssize_t start, Py_ssize_t n, double *out) noexcept nogil:
        if self.view.weight:
            memmove(out, kernels().read(self.view.weight, start, n, out), n * sizeof(double))

    cdef void hash_rows(self, Py_ssize_t start, Py_ssize_t n, uint64_t *hashes) noexcept nogil:
        cdef double[HASH_ROWS] scratch
        cdef const double *values
        cdef Py_ssize_t i, j
        for j in range(self.n_columns):
            values = kernels().read(&self.columns[j], start, n, scratch)
            for i in range(n):
                hashes[i] += hash_value(values[i], j)


cdef int dense_gram(const flr_table *table, const double *shift, double *out, Py_ssize_t ld) noexcept nogil:
    if table.n_columns >= kernels().blas_columns:
        return gram_by_blas(table, shift, out, ld)
    return kernels().gram(table, shift, out, ld)


cdef int gram_by_blas(const flr_table *table, const double *shift, double *out, int ld) noexcept nogil:
    cdef int p = table.n_columns + 1, stride = BLAS_ROWS + 8, n
    cdef Py_ssize_t start = 0, i, j
    cdef double one = 1
    cdef double *space = <double *> calloc(p + 1, stride * sizeof(double))
    cdef double *packed = line_start(space)
    if not space:
        return -1
    while start < table.n_rows:
        n = min(<Py_ssize_t> BLAS_ROWS, table.n_rows - start)
        kernels().pack(table, start, n, shift, packed + table.n_columns * stride, packed, stride)
        dsyrk(b"U", b"T", &p, &n, &one, packed, &stride, &one, out, &ld)
        # The BLAS's own threads keep their floating-point flags to themselves.
        for j in range(table.n_columns):
            if out[j * ld + j] == 0:
                for i in range(n):
                    if packed[j * stride + i] != 0:
                        feraiseexcept(FE_UNDERFLOW)
        start += n
    free(space)
    return 0


cdef class SparseTable(Table):
    """`matrix` is in canonical CSR format: sorted, and without duplicate entries."""

    def __cinit__(self, matrix, weight):
        if matrix.shape[1] >= INT32_MAX:
            raise ValueError(f"A sparse X must have fewer than {INT32_MAX:,} columns.")
        self.arrays = values, weights, columns, starts = [
            array if array is None else np.require(array, dtype, "CA")
            for array, dtype in [
                (matrix.data, np.float64), (weight, np.float64), (matrix.indices, np.int32), (matrix.indptr, np.intp)
            ]
        ]
        self.n_rows, self.n_columns = matrix.shape
        self.view.values, self.view.weight = doubles(values), doubles(weights)
        self.view.indices, self.view.row_starts = <int32_t *> contents(columns, cnp.NPY_INT32), indices(starts)
        self.view.n_rows, self.view.n_columns = self.n_rows, self.n_columns

    cdef void guess_centre(self, double *shift) noexcept nogil:
        # Shifting fills a column in. One that is half zeros needs none: its mean is within its spread.
        cdef Py_ssize_t i, j, at
        cdef Py_ssize_t *counts = <Py_ssize_t *> calloc(self.n_columns, sizeof(Py_ssize_t))
        if not counts:
            return
        for i in range(self.n_rows):
            for at in range(self.view.row_starts[i], self.view.row_starts[i + 1]):
                counts[self.view.indices[at]] += 1
                shift[self.view.indices[at]] += self.view.values[at]
        for j in range(self.n_columns):
            shift[j] = shift[j] / self.n_rows if 2 * counts[j] > self.n_rows else 0
        free(counts)

    cdef void choose_shift(self, const double *means, double *shift) noexcept nogil:
        cdef Py_ssize_t i, j, at
        for i in range(self.n_rows):  # the weight of each column's entries
            for at in range(self.view.row_starts[i], self.view.row_starts[i + 1]):
                shift[self.view.indices[at]] += self.view.weight[i] if self.view.weight else 1
        cdef double weight = 0
        for i in range(self.n_rows):
            weight += self.view.weight[i] if self.view.weight else 1
        for j in range(self.n_columns):
            shift[j] = means[2 * j] if 2 * shift[j] > weight else 0

    cdef int gram(self, const double *shift, double *out, Py_ssize_t ld) noexcept nogil:
        return flr_sparse_gram(&self.view, shift, out, ld)

    cdef int cross(
        self, const double *shift, const flr_table *y, const double *y_shift, double *out, Py_ssize_t ld,
        double *squares,
    ) noexcept nogil:
        return flr_sparse_cross(&self.view, shift, y, y_shift, out, ld, squares, kernels())

    def times(self, cnp.ndarray dense, cnp.ndarray offset):
        """The rows times a matrix, minus an offset. Weights play no part."""
        cdef Py_ssize_t width = dense.shape[1]
        if dense.shape[0] != self.n_columns or offset.shape[0] != width:
            raise ValueError("the shapes do not match")
        result = np.empty((self.n_rows, width))
        cdef const double *matrix = doubles(dense)
        cdef const double *by = doubles(offset)
        cdef double *out = doubles(result)
        with nogil:
            kernels().sparse_times(&self.view, matrix, width, by, out)
        return result

    cdef int residuals(self, const flr_models *models) noexcept nogil:
        return kernels().sparse_residuals(&self.view, models)

    cdef void pack(
        self, Py_ssize_t start, Py_ssize_t n, const double *shift, double *sqrt_weights, double *out, Py_ssize_t ld
    ) noexcept nogil:
        cdef Py_ssize_t i, j, at
        for i in range(n):
            sqrt_weights[i] = sqrt(self.view.weight[start + i]) if self.view.weight else 1
        for j in range(self.n_columns):
            for i in range(n):
                out[j * ld + i] = -shift[j] * sqrt_weights[i]
        for i in range(n):
            for at in range(self.view.row_starts[start + i], self.view.row_starts[start + i + 1]):
                j = self.view.indices[at]
                out[j * ld + i] = (self.view.values[at] - shift[j]) * sqrt_weights[i]

    cdef void copy_weights(self, Py_ssize_t start, Py_ssize_t n, double *out) noexcept nogil:
        if self.view.weight:
            memcpy(out, self.view.weight + start, n * sizeof(double))

    cdef void hash_rows(self, Py_ssize_t start, Py_ssize_t n, uint64_t *hashes) noexcept nogil:
        cdef Py_ssize_t i, at
        for i in range(n):
            for at in range(self.view.row_starts[start + i], self.view.row_starts[start + i + 1]):
                hashes[i] += hash_value(self.view.values[at], self.view.indices[at])
