"""Solutions from a triangular factor, their error estimates, and the steps that refine them.

It is compiled because a small fit would otherwise spend most of its time here.
"""

cimport numpy as cnp
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, isnan, rint, sqrt

from .support cimport accumulate, doubles, indices, subtract_product, zeros

from .residuals import advance, gradient, widen
from .triangular import regress, solve

cnp.import_array()

# The relative error of the refinement pass's sums.
cdef double SUM_ERROR = 16 * DBL_EPSILON * DBL_EPSILON
# Errors in a dependency are magnified where its columns differ in size, so it is found more exactly.
cdef double DEPENDENCY_GOAL = 1e-14


cpdef double contraction(double rounding, double largest, double smallest, bint is_qr):
    """A bound on the share of the error that a step of refinement leaves."""
    return rounding * (largest / smallest) * (1 if is_qr else largest / smallest)


cdef class Regressions:
    """Each column outside a root's basis, regressed on it: the dependent features, then the targets.

    The arguments are the fields of a ColumnStats and a Factor. `errors` and `sizes` are in the scaled norm,
    with an entry for each regression. The first `n_open` regressions are those that `step` refines.
    """

    cdef readonly cnp.ndarray columns, coef, rss, errors, sizes
    cdef readonly Py_ssize_t n_steps, n_open
    cdef cnp.ndarray root, order, scale, lengths, movements
    cdef object penalty, remainder
    cdef bint has_intercept
    cdef Py_ssize_t d, n_dependent
    cdef double weight, smallest, contraction
    cdef double reach  # the Frobenius norm of the basis, scaled, without the penalty's rows

    def __init__(
        self, double weight, squares, remainder, bint has_intercept, cnp.ndarray root, cnp.ndarray order,
        Py_ssize_t n_dependent, penalty, cnp.ndarray scale, double largest, double smallest, double rounding,
        bint is_qr,
    ):
        cdef Py_ssize_t d = scale.shape[0], rank = root.shape[1], m = order.shape[0] - rank, i, j
        self.weight, self.remainder, self.root, self.order, self.d = weight, remainder, root, order, d
        self.n_dependent, self.n_open, self.penalty, self.scale = n_dependent, m, penalty, scale
        self.has_intercept = has_intercept
        self.smallest, self.contraction = smallest, contraction(rounding, largest, smallest, is_qr)
        self.rss, self.errors, self.sizes = zeros(m), zeros(m), zeros(m)
        self.columns, self.lengths, self.movements = order[rank:], zeros(m), zeros(m)
        plain, fitted_norms = regress(root, order, d)
        self.coef = widen(plain, self.columns, remainder)

        cdef const Py_ssize_t *column = indices(order)
        cdef const double *square = doubles(squares)
        cdef const double *by = doubles(scale)
        cdef const double *ridge = doubles(penalty)
        cdef const double *w = doubles(plain)
        cdef double total = 0, fitted, left
        for j in range(rank):
            total += square[column[j]] / (by[column[j]] * by[column[j]])
        self.reach = sqrt(total)

        # A change E in the Gram matrix G and e in X'y moves w by G^-1 (e - E w). QR errs in X and y
        # instead, and then only the residual meets the square of the condition number.
        cdef double of_length = rounding * (self.reach / smallest + is_qr) / smallest
        for i in range(m):
            total, fitted = square[column[rank + i]], doubles(fitted_norms)[i]
            left = total - fitted * fitted
            for j in range(d if ridge else 0):
                left -= ridge[j] * w[i * d + j] * w[i * d + j]
            doubles(self.rss)[i], doubles(self.movements)[i] = left, INFINITY
            doubles(self.lengths)[i] = fitted if isnan(total) else sqrt(total)  # NaN: not given
            doubles(self.errors)[i] = self.contraction * self.measure_size(i) + of_length * doubles(self.lengths)[i]

    cpdef double worst_error(self):
        """The largest relative error among the targets. 0 out of 0 is exact, and NaN is as bad as can be."""
        cdef double worst = 0, error, size
        cdef Py_ssize_t i
        for i in range(self.n_dependent, self.errors.shape[0]):
            error, size = doubles(self.errors)[i], doubles(self.sizes)[i]
            if error != 0:
                worst = max(worst, error / size if size > 0 and error > 0 else INFINITY)
        return worst

    def needs_rows(self, double goal, double least_share):
        """Whether the factor alone falls short: in accuracy, for the mse, or in certainty of the rank.

        If only the last, the targets are closed to refinement.
        """
        cdef const double *length = doubles(self.lengths)
        cdef Py_ssize_t i
        # Sharing out among dependent features may shorten the coefficients, and not their error.
        if self.worst_error() * (4 * sqrt(self.d) if self.n_dependent else 1) > goal:
            return True
        for i in range(self.n_dependent, self.errors.shape[0]):
            if doubles(self.rss)[i] < least_share * length[i] * length[i]:
                return True
        self.n_open = self.n_dependent
        return self.n_dependent > 0

    def round_dependencies(self, shift):
        """Give a dependency whole coefficients, if it is known closely and all of them may be.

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
        steps, lengths = solve(self.root, self.order, gradients)
        new_squares = advance(coef, steps, gradients, sums, self.penalty, self.remainder, self.weight, self.has_intercept)
        self.n_steps += 1

        # The error shrinks steadily only as measured by |X e|, so that is what bounds it.
        cdef double movement, squares, removable, floor, wanted
        cdef bint stalled, useful = False
        cdef Py_ssize_t i
        for i in range(self.n_open):
            movement, squares = doubles(lengths)[i], doubles(new_squares)[i]
            stalled = movement > doubles(self.movements)[i] / 2
            removable = (1 if stalled else min(1.0, 2 * self.contraction)) * movement / self.smallest
            floor = SUM_ERROR * self.reach * sqrt(squares) / (self.smallest * self.smallest)
            wanted = (min(goal, DEPENDENCY_GOAL) if i < self.n_dependent else goal) * self.measure_size(i)
            useful |= not stalled and removable > max(floor, wanted)
            doubles(self.errors)[i] = removable + floor
            doubles(self.movements)[i], doubles(self.rss)[i] = movement, squares
        return useful

    cdef double measure_size(self, Py_ssize_t i):
        """Coefficients below the labels' rounding count as that large: 0 has no relative error."""
        cdef const double *w = doubles(self.coef) + 2 * i * (self.d + 1)
        cdef const double *scale = doubles(self.scale)
        cdef double total = 0
        cdef Py_ssize_t j
        for j in range(self.d):
            total += (w[2 * j] * scale[j]) * (w[2 * j] * scale[j])
        doubles(self.sizes)[i] = max(sqrt(total), DBL_EPSILON * self.reach * doubles(self.lengths)[i])
        return doubles(self.sizes)[i]
