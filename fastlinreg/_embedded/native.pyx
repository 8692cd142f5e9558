"""The public kernels that are written in C, with their checks. Python, Numba and `fastlinreg.capi` all call these."""

cimport numpy as cnp
from cpython.exc cimport PyErr_SetInterrupt
from libc.math cimport INFINITY, NAN, fabs
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memcpy

from .._kernels.descent cimport recompute, sweep
from .._kernels.simd cimport (
    FLR_DECLINED, FLR_F64, flr_column, flr_layout_of, flr_many, flr_ranges, flr_rows, flr_table, kernels,
)
from .._kernels.support cimport line_start, row_length
from .._kernels.table cimport dense_gram

from traceback import print_exc

from .._runtime import threads
from .._solvers.least_squares import ridge
from .._solvers.plan import thresholds
from .._solvers.problem import GUARANTEE, ROUNDING, STORED_ERROR

cnp.import_array()

_BY_STATUS = {
    NO_MEMORY: "There is not enough memory for the kernel's work space.",
    NOT_FINITE: "least_squares: X and y must be finite.",
    DECLINED: "least_squares: X or y is too extreme or too ill-conditioned. flr.ridge names the cause.",
    FIT_SHAPES: "least_squares: X must be n x d, where y has length n and coef has length d.",
    FIT_ALPHA: "least_squares: alpha must be finite and at least 0.",
    GRAM_SHAPES: "gram_update: X must be n x d, where shift has length d and out is d x d.",
    DESCENT_SHAPES: "cd_epochs: G must be d x d, where c and w have length d.",
    DESCENT_NUMBERS: "cd_epochs: l1, l2 and n_epochs must be finite and at least 0.",
    DESCENT_NOT_FINITE: "cd_epochs: G, c and w must be finite.",
    NO_MINIMUM: "cd_epochs: there is no minimum: G has a negative diagonal entry, or a zero where |c| > l1.",
}
MESSAGES = tuple([_BY_STATUS[-1 - i] for i in range(len(_BY_STATUS))])  # which Numba can index
NO_MEMORY_STATUS, BAD_VALUES = NO_MEMORY, (NOT_FINITE, DECLINED)

cdef enum:
    COPY_ROWS = 64  # so that a transposing copy stays in cache

cdef Py_ssize_t max_lane_features = thresholds().max_lane_features
cdef flr_many settings
settings.solver.rounding, settings.solver.stored_error = ROUNDING, STORED_ERROR
settings.solver.input_error, settings.solver.goal = 2 * STORED_ERROR, GUARANTEE
settings.solver.max_contraction, settings.solver.min_rss_share = thresholds().max_contraction, -INFINITY


cdef Py_ssize_t least_squares(const view *arrays, double alpha, double _, Py_ssize_t __) noexcept nogil:
    """The three stages of _batched/results.py."""
    cdef const view *X = arrays
    cdef const view *y = arrays + 1
    cdef const view *coef = arrays + 2
    cdef Py_ssize_t n = X.n, d = X.m, rank = DECLINED if n and d else 0, j
    if y.n != n or coef.n != d:
        return FIT_SHAPES
    if not 0 <= alpha < INFINITY:
        return FIT_ALPHA
    cdef double *found = <double *> calloc(d + 1, sizeof(double) + sizeof(flr_column))
    if not found:
        return NO_MEMORY
    cdef flr_column *columns = <flr_column *> (found + d + 1)
    cdef flr_table table = flr_table(columns, NULL, n, d + 1)
    put_columns(X, columns)
    put_columns(y, columns + d)
    if rank == DECLINED and d <= max_lane_features:
        rank = fit_table(&table, d, alpha, False, found, found + d)
        if rank == DECLINED:
            rank = fit_table(&table, d, alpha, True, found, found + d)
    if rank == DECLINED:
        rank = NOT_FINITE if not (copy_finite(X, NULL, 0, 0) and copy_finite(y, NULL, 0, 0)) else DECLINED
    if rank == DECLINED:
        rank = by_general_solver(X, y, alpha, found)
    for j in range(d):
        put(coef, j, 0, found[j] if rank >= 0 else NAN)
    free(found)
    return rank


cdef Py_ssize_t fit_table(
    const flr_table *table, Py_ssize_t d, double alpha, bint precise, double *coef, double *mse
) noexcept nogil:
    """The table as one group, without an intercept. Return the rank."""
    cdef Py_ssize_t k = table.n_columns - d, start = 0, n_rows, rank
    cdef double *unused = <double *> malloc(2 * k * sizeof(double))
    if not unused:
        return NO_MEMORY
    cdef flr_many many = settings
    cdef flr_rows rows = flr_rows(table, NULL, 0)
    cdef flr_ranges whole = flr_ranges(1, &start, &table.n_rows, &start)
    cdef unsigned char outcome
    many.layout, many.precise, many.n_rows, many.rank = flr_layout_of(d, k), precise, &n_rows, &rank
    many.solver.n_features, many.solver.n_targets, many.solver.alpha = d, k, &alpha if alpha else NULL
    many.solver.coef, many.solver.mse, many.solver.intercept, many.solver.r2 = coef, mse, unused, unused + k
    cdef int status = kernels().fit_groups(&many, &rows, &whole, &outcome)
    free(unused)
    return NO_MEMORY if status else NOT_FINITE if rows.flaws else DECLINED if outcome == FLR_DECLINED else rank


cdef Py_ssize_t by_general_solver(const view *X, const view *y, double alpha, double *coef) noexcept with gil:
    cdef Py_ssize_t j
    try:
        with threads(1):
            fit = ridge(as_array(X), as_array(y)[:, 0], alpha=alpha, fit_intercept=False)
        for j in range(X.m):
            coef[j] = fit.coef[j]
        return fit.rank
    except MemoryError:
        return NO_MEMORY
    except KeyboardInterrupt:
        PyErr_SetInterrupt()  # for the caller's own Python to see
    except (ValueError, Warning):
        pass
    except Exception:
        print_exc()  # it cannot pass through the caller's C
    return DECLINED


cdef Py_ssize_t gram_update(const view *arrays, double _, double __, Py_ssize_t ___) noexcept nogil:
    cdef const view *X = arrays
    cdef const view *out = arrays + 2
    cdef Py_ssize_t d = X.m, ld = row_length(d), i, j
    if arrays[1].n != d or out.n != d or out.m != d:
        return GRAM_SHAPES
    if not (X.n and d):
        return 0
    cdef double *shift = <double *> calloc((ld + 2) * ld * sizeof(double) + d * sizeof(flr_column), 1)
    if not shift:
        return NO_MEMORY
    cdef double *sums = line_start(shift + ld)
    cdef flr_column *columns = <flr_column *> (shift + (ld + 2) * ld)
    cdef flr_table table = flr_table(columns, NULL, X.n, d)
    put_columns(X, columns)
    copy_finite(arrays + 1, shift, 1, 0)
    cdef int status = dense_gram(&table, shift, sums, ld)
    for i in range(0 if status else d):
        for j in range(d):
            put(out, i, j, get(out, i, j) + sums[max(i, j) * ld + min(i, j)])
    free(shift)
    return NO_MEMORY if status else 0


cdef Py_ssize_t cd_epochs(const view *arrays, double l1, double l2, Py_ssize_t n_epochs) noexcept nogil:
    cdef const view *G = arrays
    cdef Py_ssize_t d = arrays[2].n, status = 0, j
    if G.n != d or G.m != d or arrays[1].n != d:
        return DESCENT_SHAPES
    if not (0 <= l1 < INFINITY and 0 <= l2 < INFINITY and n_epochs >= 0):
        return DESCENT_NUMBERS
    cdef bint in_place = G.row_step == 8 * d and G.column_step == 8 and <size_t> G.data % 8 == 0
    cdef double *w = <double *> calloc((5 + (0 if in_place else d)) * d + 1, sizeof(double))
    if not w:
        return NO_MEMORY
    cdef double *gradient = w + d
    cdef double *l1_each = w + 2 * d
    cdef double *l2_each = w + 3 * d
    cdef double *slack = w + 4 * d
    cdef double *matrix = <double *> G.data if in_place else w + 5 * d
    if not (
        copy_finite(G, NULL if in_place else matrix, d, 1)
        and copy_finite(arrays + 1, gradient, 1, 0)
        and copy_finite(arrays + 2, w, 1, 0)
    ):
        status = DESCENT_NOT_FINITE
    for j in range(0 if status else d):
        l1_each[j], l2_each[j] = l1, l2
        if matrix[j * d + j] < 0 or (matrix[j * d + j] + l2 == 0 and fabs(gradient[j]) > l1):
            status = NO_MINIMUM
    if not status:
        recompute(matrix, d, d, w, gradient)
        for _ in range(n_epochs):
            if sweep(matrix, d, d, w, gradient, l1_each, l2_each, slack, False):
                break
        for j in range(d):
            put(arrays + 2, j, 0, w[j])
    free(w)
    return status


cdef inline double get(const view *array, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    cdef double value
    memcpy(&value, array.data + i * array.row_step + j * array.column_step, sizeof(double))  # it may be misaligned
    return value


cdef inline void put(const view *array, Py_ssize_t i, Py_ssize_t j, double value) noexcept nogil:
    memcpy(array.data + i * array.row_step + j * array.column_step, &value, sizeof(double))


cdef bint copy_finite(const view *array, double *to, Py_ssize_t row_step, Py_ssize_t column_step) noexcept nogil:
    """Copy, unless `to` is NULL, and return whether every value is finite."""
    cdef view source = array[0]
    cdef Py_ssize_t i, j, start, block
    cdef double value
    cdef bint is_finite = True
    if source.n < source.m:  # the longer side goes in the inner loop
        source = view(source.data, source.m, source.n, source.column_step, source.row_step)
        row_step, column_step = column_step, row_step
    for block in range((source.n + COPY_ROWS - 1) // COPY_ROWS):
        start = block * COPY_ROWS
        for j in range(source.m):
            for i in range(start, min(start + COPY_ROWS, source.n)):
                value = get(&source, i, j)
                is_finite &= value - value == 0
                if to:
                    to[i * row_step + j * column_step] = value
    return is_finite


cdef void put_columns(const view *array, flr_column *columns) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(array.m):
        columns[j] = flr_column(array.data + j * array.column_step, array.row_step, FLR_F64)


cdef object as_array(const view *array):
    """A matrix on the same memory, which it does not own."""
    cdef cnp.npy_intp[2] shape = [array.n, array.m], steps = [array.row_step, array.column_step]
    return cnp.PyArray_New(cnp.ndarray, 2, shape, cnp.NPY_DOUBLE, steps, array.data, 0, cnp.NPY_ARRAY_WRITEABLE, None)


cdef int raise_for(Py_ssize_t status) except -1 nogil:
    with gil:
        raise (MemoryError if status == NO_MEMORY else ValueError)(MESSAGES[-1 - status])


ADDRESSES = {
    "least_squares": <size_t> least_squares, "gram_update": <size_t> gram_update, "cd_epochs": <size_t> cd_epochs,
}


def call(name, tuple arrays, double first=0, double second=0, Py_ssize_t count=0):
    """On three vectors and matrices of float64."""
    cdef routine function = <routine> <size_t> ADDRESSES[name]
    cdef view[3] views
    cdef cnp.ndarray array
    cdef Py_ssize_t i, result
    for i in range(3):
        array = arrays[i]
        views[i] = view(array.data, array.shape[0], 1, array.strides[0], 0)
        if array.ndim == 2:
            views[i].m, views[i].column_step = array.shape[1], array.strides[1]
    with nogil:
        result = function(views, first, second, count)
    if result in (FIT_SHAPES, GRAM_SHAPES, DESCENT_SHAPES):
        raise ValueError(f"{_BY_STATUS[result]} Their shapes are {', '.join([str(own.shape) for own in arrays])}.")
    if result < 0:
        raise_for(result)
    return result
