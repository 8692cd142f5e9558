"""`lstsq` for a stack of small problems: the small solver where NumPy's rule finds full rank, and else LAPACK."""

cimport numpy as cnp
from libc.math cimport NAN
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset
from scipy.linalg.cython_blas cimport ddot
from scipy.linalg.cython_lapack cimport dgelsd, dgesvd

from .._kernels.simd cimport flr_column, flr_stack, flr_table, solve_stack
from .._kernels.support cimport doubles, line_start, row_length, zeros
from .._kernels.table cimport dense_gram
from .native cimport DECLINED, NO_MEMORY, NOT_FINITE, copy_finite, fit_table, put_columns, view

from .._solvers.linalg import MAX_STEPS
from .._solvers.plan import thresholds
from .._solvers.problem import GUARANTEE, ROUNDING, STORED_ERROR

cnp.import_array()

cdef double guarantee = GUARANTEE, max_gram_cond = thresholds().max_cond_for_gram_values
cdef double max_lapack_cond = thresholds().max_cond_for_lapack, max_squares = 2.0 ** 200
cdef double max_unrefined_cond = thresholds().max_unrefined_lstsq_cond
cdef flr_stack settings
settings.n_problems, settings.max_steps, settings.rounding = 1, MAX_STEPS, ROUNDING
settings.stored_error, settings.input_error = STORED_ERROR, 2 * STORED_ERROR
settings.max_contraction, settings.min_rss_share = thresholds().max_contraction, thresholds().min_lstsq_rss_share


# Work space for one problem after another.
ctypedef struct problem:
    view a, b
    flr_table table
    flr_stack stack
    int n, d, k, n_work
    double cutoff
    bint refines  # whether an ill-conditioned problem is solved beyond LAPACK's accuracy
    bint is_stack  # which has a sum of squared residuals whatever the rank
    double *origin  # zeros
    double *gram
    double *products
    double *factor
    double *coef  # k x d
    double *each  # 3 k
    double *copy_of_a  # by columns, as LAPACK has them
    double *copy_of_b
    double *work
    int *integers


def solve(cnp.ndarray a, cnp.ndarray b, double cutoff, double goal, bint refines):
    """Return x, the sums of squared residuals, the rank and s, or None if a value is not finite or LAPACK fails.

    a is n x d and b is n or n x k, or both are stacks of those. They are float64, and not empty.
    """
    cdef int lead = a.ndim - 2
    cdef bint is_vector = b.ndim < a.ndim
    cdef Py_ssize_t m = a.shape[0] if lead else 1, n = a.shape[lead], d = a.shape[lead + 1], i, found = 0
    cdef Py_ssize_t k = 1 if is_vector else b.shape[lead + 1], n_values = min(n, d)
    cdef problem q
    q.a = view(a.data, n, d, a.strides[lead], a.strides[lead + 1])
    q.b = view(b.data, n, k, b.strides[lead], b.strides[b.ndim - 1])
    q.n, q.d, q.k, q.cutoff, q.stack = n, d, k, cutoff, settings
    q.stack.goal, q.refines, q.is_stack = goal, refines, lead

    x = zeros(m, d, -1 if is_vector else k) if lead else zeros(d, -1 if is_vector else k)
    rss = zeros(m, -1 if is_vector else k) if lead else zeros(k)
    s, ranks = zeros(m, n_values) if lead else zeros(n_values), zeros(m)
    cdef double *to_x = doubles(x)
    cdef double *to_rss = doubles(rss)
    cdef double *to_s = doubles(s)
    cdef double *rank = doubles(ranks)
    cdef Py_ssize_t a_step = a.strides[0], b_step = b.strides[0]
    with nogil:
        if not allocate(&q):
            found = NO_MEMORY
        for i in range(0 if found else m):
            found = solve_one(&q, to_x + i * d * k, to_rss + i * k, to_s + i * n_values)
            if found < 0:
                break
            rank[i], q.a.data, q.b.data = found, q.a.data + a_step, q.b.data + b_step
        free(q.origin)
    if found == NO_MEMORY:
        raise MemoryError
    return None if found < 0 else (x, rss, ranks if lead else found, s)


cdef inline bint suits_gram(const problem *q) noexcept nogil:
    return q.d <= q.n and q.k <= max(q.d, 8)  # or most of it would be products among the targets


cdef bint allocate(problem *q) noexcept nogil:
    cdef int rows = max(q.n, q.d), query = -1, n_integers, rank, info
    cdef double best, unused
    dgelsd(
        &q.n, &q.d, &q.k, &unused, &q.n, &unused, &rows, &unused, &q.cutoff, &rank, &best, &query, &n_integers, &info
    )
    q.n_work = max(<int> best, 3 * q.d + q.n)
    cdef Py_ssize_t n = q.n, d = q.d, k = q.k, p = (d + k) * suits_gram(q), ld = row_length(p)
    cdef Py_ssize_t n_doubles = 2 * p + (ld + 1) * ld + 2 * p * p + (d + 3 + rows) * k + n * d + q.n_work
    q.origin = <double *> malloc(n_doubles * sizeof(double) + (d + k) * sizeof(flr_column) + n_integers * sizeof(int))
    if not q.origin:
        return False
    memset(q.origin, 0, 2 * p * sizeof(double))
    q.gram, q.products = line_start(q.origin + 2 * p), q.origin + 2 * p + (ld + 1) * ld
    q.factor = q.products + p * p
    q.coef = q.factor + p * p
    q.each = q.coef + k * d
    q.copy_of_a = q.each + 3 * k
    q.copy_of_b = q.copy_of_a + n * d
    q.work = q.copy_of_b + rows * k
    q.table = flr_table(<flr_column *> (q.work + q.n_work), NULL, n, d + k)
    q.integers = <int *> (q.table.columns + d + k)
    return True


cdef Py_ssize_t solve_one(problem *q, double *x, double *rss, double *s) noexcept nogil:
    """Return the rank, or a negative status."""
    cdef Py_ssize_t j, t
    put_columns(&q.a, <flr_column *> q.table.columns)
    put_columns(&q.b, <flr_column *> q.table.columns + q.d)
    cdef Py_ssize_t rank = q.d if suits_gram(q) and by_cholesky(q, s) else by_lapack(q, s)
    for t in range(q.k if rank >= 0 else 0):
        rss[t] = q.each[t] * q.n
        for j in range(q.d):
            x[j * q.k + t] = q.coef[t * q.d + j]
    return rank


cdef bint by_cholesky(problem *q, double *s) noexcept nogil:
    """Whether it found an answer of full rank. The mean squared residuals go to `each`."""
    cdef Py_ssize_t p = q.d + q.k, ld = row_length(p), i
    cdef Py_ssize_t[2] bounds = [0, q.n]
    cdef double weight = q.n, error, rank, n_steps, cond = NAN, unused
    cdef int one = 1, height = q.d, info
    memset(q.gram, 0, ld * ld * sizeof(double))
    if dense_gram(&q.table, q.origin, q.gram, ld):
        return False
    for i in range(p):
        if not 1 / max_squares < q.gram[i * ld + i] < max_squares:
            return False
        memcpy(q.products + i * p, q.gram + i * ld, (i + 1) * sizeof(double))

    cdef flr_stack stack = q.stack
    stack.n_features, stack.n_targets, stack.rows, stack.bounds = q.d, q.k, &q.table, bounds
    stack.weight, stack.means, stack.products = &weight, q.origin, q.products
    stack.coef, stack.mse, stack.intercept, stack.r2 = q.coef, q.each, q.each + q.k, q.each + 2 * q.k
    stack.error, stack.rank, stack.n_steps, stack.cond, stack.factor = &error, &rank, &n_steps, &cond, q.factor
    stack.max_steps *= q.refines
    if solve_stack(&stack) or not error <= guarantee:
        return False
    if not q.refines:
        if cond > max_unrefined_cond:
            return False
        measure_residuals(q)

    cdef double *matrix = q.factor
    if cond > max_gram_cond:
        matrix, height = q.copy_of_a, q.n
        copy_finite(&q.a, matrix, 1, height)
    dgesvd(b"N", b"N", &height, &q.d, matrix, &height, s, &unused, &one, &unused, &one, q.work, &q.n_work, &info)
    return info == 0 and s[q.d - 1] > q.cutoff * s[0]


cdef Py_ssize_t by_lapack(problem *q, double *s) noexcept nogil:
    cdef int rows = max(q.n, q.d), rank, info
    cdef Py_ssize_t t, precise_rank
    memset(q.copy_of_b, 0, <size_t> rows * q.k * sizeof(double))
    if not (copy_finite(&q.a, q.copy_of_a, 1, q.n) and copy_finite(&q.b, q.copy_of_b, 1, rows)):
        return NOT_FINITE
    dgelsd(
        &q.n, &q.d, &q.k, q.copy_of_a, &q.n, q.copy_of_b, &rows, s, &q.cutoff, &rank, q.work, &q.n_work, q.integers,
        &info,
    )
    if info:
        return DECLINED
    if q.refines and rank == q.d and s[0] > max_lapack_cond * s[rank - 1]:
        precise_rank = fit_table(&q.table, q.d, 0, True, q.coef, q.each)
        if precise_rank == rank or precise_rank == NO_MEMORY:
            return precise_rank
    for t in range(q.k):
        memcpy(q.coef + t * q.d, q.copy_of_b + t * rows, q.d * sizeof(double))
        q.each[t] = mean_square(q.copy_of_b + t * rows + q.d, q.n - q.d, q.n)  # Q'b, past the triangle
    if q.is_stack and rank < min(q.n, q.d):
        measure_residuals(q)
    return rank


cdef void measure_residuals(problem *q) noexcept nogil:
    cdef Py_ssize_t n = q.n, i, j, t
    cdef double *residuals
    cdef double coef
    copy_finite(&q.a, q.copy_of_a, 1, n)
    copy_finite(&q.b, q.copy_of_b, 1, n)
    for t in range(q.k):
        residuals = q.copy_of_b + t * n
        for j in range(q.d):
            coef = q.coef[t * q.d + j]
            for i in range(n):
                residuals[i] -= coef * q.copy_of_a[j * n + i]
        q.each[t] = mean_square(residuals, n, n)


cdef inline double mean_square(double *values, int count, int n_rows) noexcept nogil:
    cdef int one = 1
    return ddot(&count, values, &one, values, &one) / n_rows if count > 0 else 0
