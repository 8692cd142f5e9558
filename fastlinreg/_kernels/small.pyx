"""The small solver, c/small.h, on arrays."""

cimport numpy as cnp
from libc.math cimport NAN

from .simd cimport flr_stack, solve_stack
from .support cimport doubles, indices, zeros
from .table cimport DenseTable

cnp.import_array()


cdef class SmallSolver:
    """It holds the tolerances, which flr_stack describes."""

    cdef flr_stack settings

    def __init__(self, double rounding, double stored_error, double min_rss_share, int max_steps):
        self.settings.rounding, self.settings.stored_error = rounding, stored_error
        self.settings.min_rss_share, self.settings.max_steps = min_rss_share, max_steps

    cdef flr_stack stack_of(
        self, cnp.ndarray means, cnp.ndarray products, Py_ssize_t d, DenseTable rows, bint has_intercept, tolerances
    ) except *:
        cdef flr_stack stack = self.settings
        cdef Py_ssize_t p = means.shape[means.ndim - 2]
        if 2 * cnp.PyArray_SIZE(products) != cnp.PyArray_SIZE(means) * p or not 0 < d < p:
            raise ValueError("the means and products do not match")
        if rows is not None and rows.n_columns != p:
            raise ValueError("the rows do not match their sums")
        stack.n_features, stack.n_targets, stack.has_intercept = d, p - d, has_intercept
        stack.goal, stack.max_contraction, stack.input_error = tolerances
        stack.means, stack.products = doubles(means), doubles(products)
        stack.rows = NULL if rows is None else &rows.view
        return stack

    def solve(
        self, cnp.ndarray weights, cnp.ndarray means, products, Py_ssize_t d, alphas, DenseTable rows, bounds,
        bint has_intercept, tolerances, bint want_cond,
    ):
        """Return coef, intercept, mse, r2, error, rank, n_steps and cond, each with the problems on its first axis."""
        cdef flr_stack stack = self.stack_of(means, products, d, rows, has_intercept, tolerances)
        cdef Py_ssize_t m = weights.shape[0], k = stack.n_targets
        cdef int status
        if len(means) != m or (alphas is not None and len(alphas) != m):
            raise ValueError("the stack's arrays differ in length")
        if rows is not None:
            if bounds.shape != (m, 2) or (m and not 0 <= bounds.min() <= bounds.max() <= rows.n_rows):
                raise ValueError("the bounds do not fit the rows")
            stack.bounds = indices(bounds)
        coef, intercept, mse, r2 = zeros(m, k, d), zeros(m, k), zeros(m, k), zeros(m, k)
        error, rank, n_steps, cond = zeros(m), zeros(m), zeros(m), zeros(m) if want_cond else None
        stack.n_problems, stack.weight, stack.alpha = m, doubles(weights), doubles(alphas)
        stack.coef, stack.intercept, stack.mse, stack.r2 = doubles(coef), doubles(intercept), doubles(mse), doubles(r2)
        stack.error, stack.rank, stack.n_steps = doubles(error), doubles(rank), doubles(n_steps)
        stack.cond = doubles(cond)
        with nogil:
            status = solve_stack(&stack)
        if status:
            raise MemoryError
        return coef, intercept, mse, r2, error, rank, n_steps, cond

    def solve_one(
        self, double weight, means, products, Py_ssize_t d, double alpha, DenseTable rows, bint y_is_vector,
        bint has_intercept, tolerances, bint want_cond, bint want_factor,
    ):
        """A stack of one: the results lose that axis, and the targets' if y is a vector. The factor comes last."""
        cdef flr_stack stack = self.stack_of(means, products, d, rows, has_intercept, tolerances)
        cdef Py_ssize_t k = stack.n_targets
        cdef Py_ssize_t[2] bounds = [0, 0 if rows is None else rows.n_rows]
        cdef double[3] each
        cdef double error, rank, n_steps, cond = NAN
        cdef int status
        coef, factor = zeros(d) if y_is_vector else zeros(k, d), zeros(d, d) if want_factor else None
        if y_is_vector:
            if k != 1:
                raise ValueError("a vector is one target")
            stack.intercept, stack.mse, stack.r2 = each, each + 1, each + 2
        else:
            intercept, mse, r2 = zeros(k), zeros(k), zeros(k)
            stack.intercept, stack.mse, stack.r2 = doubles(intercept), doubles(mse), doubles(r2)
        stack.n_problems, stack.weight, stack.alpha, stack.bounds = 1, &weight, &alpha if alpha else NULL, bounds
        stack.coef, stack.factor, stack.cond = doubles(coef), doubles(factor), &cond if want_cond else NULL
        stack.error, stack.rank, stack.n_steps = &error, &rank, &n_steps
        with nogil:
            status = solve_stack(&stack)
        if status:
            raise MemoryError
        if y_is_vector:
            intercept, mse, r2 = each[0], each[1], each[2]
        return coef, intercept, mse, r2, error, <int> rank, <int> n_steps, cond if want_cond else None, factor
