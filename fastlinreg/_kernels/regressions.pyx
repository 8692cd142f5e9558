"""Solutions from a triangular factor, their error estimates, and the steps that refine them.

Residuals are in extended precision, as in Björck (1967). This is compiled because it would dominate a small fit.
"""

cimport numpy as cnp
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, isnan, rint, sqrt

from .support cimport accumulate, doubles, indices, subtract_product, zeros

from .residuals import advance, gradient, widen
from .triangular import solve

cnp.import_array()

# The relative error of the refinement pass's sums.
cdef double SUM_ERROR = 16 * DBL_EPSILON * DBL_EPSILON
# Errors in a dependency are magnified where its columns differ in size, so it is found more exactly.
cdef double DEPENDENCY_GOAL = 1e-14


cpdef double contraction(double rounding, double largest, double smallest, bint is_qr):
    """A bound on the factor by which a step of refinement multiplies the error."""
    return rounding * (largest / smallest) * (1 if is_qr else largest / smallest)


cdef class Regressions:
    """Each column outside the basis of `lower`, regressed on it: the dependent features, then the targets.

    The arguments are the fields of a ColumnStats and a Factor, and the results of `regress`. `errors` and `sizes`
    are in the scaled norm, with an entry for each regression. The first `n_open` are those that `step` refines.
    """

    cdef readonly cnp.ndarray columns, start, rss, errors, sizes
    cdef readonly Py_ssize_t n_steps, n_open
    cdef cnp.ndarray widened, lower, order, scale, norms, step_norms
    cdef object penalty, remainder
    cdef bint has_intercept
    cdef Py_ssize_t d, n_dependent
    cdef double weight, smallest, contraction
    cdef double basis_norm  # the Frobenius norm of the basis, scaled, without the penalty's rows

    def __init__(
        self, double weight, sum_squares, remainder, bint has_intercept, cnp.ndarray lower, cnp.ndarray order,
        Py_ssize_t n_dependent, penalty, cnp.ndarray scale, double largest, double smallest, double rounding,
        bint is_qr, start, fitted_norms,
    ):
        cdef Py_ssize_t d = scale.shape[0], rank = lower.shape[1], m = order.shape[0] - rank, i, j
        self.weight, self.remainder, self.lower, self.order, self.d = weight, remainder, lower, order, d
        self.n_dependent, self.n_open, self.penalty, self.scale = n_dependent, m, penalty, scale
        self.has_intercept = has_intercept
        self.smallest, self.contraction = smallest, contraction(rounding, largest, smallest, is_qr)
        self.rss, self.errors, self.sizes = zeros(m), zeros(m), zeros(m)
        self.columns, self.norms, self.step_norms = order[rank:], zeros(m), zeros(m)
        self.start = start

        cdef const Py_ssize_t *column = indices(order)
        cdef const double *square = doubles(sum_squares)
        cdef const double *by = doubles(scale)
        cdef const double *ridge = doubles(penalty)
        cdef const double *w = doubles(start)
        cdef double total = 0, fitted, unexplained
        for j in range(rank):
            total += square[column[j]] / (by[column[j]] * by[column[j]])
        self.basis_norm = sqrt(total)

        # A change E in the Gram matrix G and e in X'y moves w by G^-1 (e - E w). QR errs in X and y
        # instead, and then only the residual meets the square of the condition number.
        cdef double sensitivity = rounding * (self.basis_norm / smallest + is_qr) / smallest
        for i in range(m):
            total, fitted = square[column[rank + i]], doubles(fitted_norms)[i]
            unexplained = total - fitted * fitted
            for j in range(d if ridge else 0):
                unexplained -= ridge[j] * w[i * d + j] * w[i * d + j]
            doubles(self.rss)[i], doubles(self.step_norms)[i] = unexplained, INFINITY
            doubles(self.norms)[i] = fitted if isnan(total) else sqrt(total)  # NaN: not given
            doubles(self.errors)[i] = self.contraction * self.measure_size(i) + sensitivity * doubles(self.norms)[i]

    @property
    def coef(self):
        """In double-double, as residuals.pyx has them. They begin as `start`."""
        if self.widened is None:
            self.widened = widen(self.start, self.columns, self.remainder)
        return self.widened

    cpdef double worst_error(self):
        """The largest relative error among the targets. 0 out of 0 is exact, and NaN is as bad as can be."""
        cdef double worst = 0, error, size
        cdef Py_ssize_t i
        for i in range(self.n_dependent, self.errors.shape[0]):
            error, size = doubles(self.errors)[i], doubles(self.sizes)[i]
            if error != 0:
                worst = max(worst, error / size if size > 0 and error > 0 else INFINITY)
        return worst

    def needs_rows(self, double goal, double min_rss_ratio):
        """Whether the factor alone falls short: in accuracy, for the mse, or in certainty of the rank.

        If only the last, the targets are closed to refinement.
        """
        cdef const double *norm = doubles(self.norms)
        cdef Py_ssize_t i
        # The minimum-norm solution may have a smaller norm than this one, but no smaller an error.
        if self.worst_error() * (4 * sqrt(self.d) if self.n_dependent else 1) > goal:
            return True
        for i in range(self.n_dependent, self.errors.shape[0]):
            if doubles(self.rss)[i] < min_rss_ratio * norm[i] * norm[i]:
                return True
        self.n_open = self.n_dependent
        return self.n_dependent > 0

    def round_dependencies(self, shift):
        """Give a dependency integer coefficients, if its error is small and all are within that error of integers.

        Dummies and totals then start at their exact relation, which the refinement pass is quickest to confirm.
        """
        cdef const double *by = doubles(shift)
        cdef const double *scale = doubles(self.scale)
        cdef double *w
        cdef double[2] constant
        cdef double size, gap
        cdef Py_ssize_t d = self.d, i, j
        for i in range(self.n_dependent):
            w, size, gap = doubles(self.coef) + 2 * i * (d + 1), doubles(self.sizes)[i], 0
            for j in range(d):
                gap = max(gap, fabs(w[2 * j] - rint(w[2 * j])) * scale[j])
            if not gap <= doubles(self.errors)[i] < 1e-8 * size:
                continue
            constant[0], constant[1] = by[indices(self.columns)[i]], 0
            accumulate(constant, w[2 * d], 0)
            for j in range(d):
                w[2 * j] = rint(w[2 * j])
                subtract_product(constant, w + 2 * j, by[j])
            # A step assumes that the offset puts the model through the means, to within their rounding.
            gap = rint(constant[0]) - constant[0]
            if self.has_intercept and fabs(gap) * sqrt(self.weight) <= 16 * DBL_EPSILON * size:
                accumulate(w + 2 * d, gap, -constant[1])

    def step(self, sums, double goal):
        """Correct the open regressions from a pass's sums. Return whether another step would be useful."""
        coef = self.coef[: self.n_open]
        gradients = gradient(sums, coef, self.penalty, self.remainder)
        steps, new_step_norms = solve(self.lower, self.order, gradients)
        new_rss = advance(coef, steps, gradients, sums, self.penalty, self.remainder, self.weight, self.has_intercept)
        self.n_steps += 1

        # The error shrinks steadily only as measured by |X e|, so that is what bounds it.
        cdef double step_norm, rss, removable, floor, tolerance
        cdef bint stalled, useful = False
        cdef Py_ssize_t i
        for i in range(self.n_open):
            step_norm, rss = doubles(new_step_norms)[i], doubles(new_rss)[i]
            stalled = step_norm > doubles(self.step_norms)[i] / 2
            removable = (1 if stalled else min(1.0, 2 * self.contraction)) * step_norm / self.smallest
            floor = SUM_ERROR * self.basis_norm * sqrt(rss) / (self.smallest * self.smallest)
            tolerance = (min(goal, DEPENDENCY_GOAL) if i < self.n_dependent else goal) * self.measure_size(i)
            useful |= not stalled and removable > max(floor, tolerance)
            doubles(self.errors)[i] = removable + floor
            doubles(self.step_norms)[i], doubles(self.rss)[i] = step_norm, rss
        return useful

    cdef double measure_size(self, Py_ssize_t i):
        """Coefficients below the targets' rounding count as that large: 0 has no relative error."""
        cdef Py_ssize_t step = 1 if self.widened is None else 2
        cdef const double *w = doubles(self.start) + i * self.d
        if step == 2:
            w = doubles(self.widened) + 2 * i * (self.d + 1)
        cdef const double *scale = doubles(self.scale)
        cdef double total = 0
        cdef Py_ssize_t j
        for j in range(self.d):
            total += (w[step * j] * scale[j]) * (w[step * j] * scale[j])
        doubles(self.sizes)[i] = max(sqrt(total), DBL_EPSILON * self.basis_norm * doubles(self.norms)[i])
        return doubles(self.sizes)[i]
