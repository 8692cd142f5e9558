"""Plain coordinate descent from 0, for the objective of descent.pyx and any number of targets, within a budget.

It sweeps all the features and then cycles over the support (Friedman, Hastie and Tibshirani 2010). On an easy
problem that ends before the exact solvers could have been set up.
"""

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, fabs, log
from libc.string cimport memcpy
from scipy.linalg.cython_blas cimport daxpy, ddot

from .csc cimport SparseColumns
from .descent cimport minimiser, violation
from .support cimport doubles, indices, zeros

import numpy as np

cnp.import_array()

# Work is counted in dense multiplications.
cdef enum:
    PER_CALL = 80
    PER_SPARSE_ENTRY = 7
    MIN_CYCLES = 8
    CYCLES_PER_LEVEL = 3
# Continuation: the penalty falls by this factor with each sweep, so that few features enter only to leave.
cdef double LEVEL_RATIO = 0.4


cdef class Coordinates:
    """The gradient of one target's loss. Each method adds to `work`."""

    cdef Py_ssize_t d
    cdef double work
    cdef readonly double work_per_sweep

    cdef void start(self, Py_ssize_t target, const double *w) noexcept nogil:
        """Go to these coefficients, with none of the rounding that moves have left."""

    cdef double gradient(self, Py_ssize_t j) noexcept nogil:
        """x'r."""

    cdef void move(self, Py_ssize_t j, double step) noexcept nogil:
        """Add to a coefficient."""

    cdef double rss(self, Py_ssize_t target, const double *w) noexcept nogil:
        """That of the residual."""


cdef class GramCoordinates(Coordinates):
    """`gram` has a row for each feature and then each target, and `squares` is its diagonal."""

    cdef object arrays
    cdef double *gram
    cdef double *squares
    cdef double *g
    cdef Py_ssize_t ld

    def __init__(self, cnp.ndarray gram, squares, Py_ssize_t d):
        self.arrays, self.d, self.ld, self.work_per_sweep = (gram, squares, zeros(d)), d, gram.shape[1], d * d
        self.gram, self.squares, self.g = doubles(gram), doubles(squares), doubles(self.arrays[2])

    cdef void start(self, Py_ssize_t target, const double *w) noexcept nogil:
        cdef Py_ssize_t j
        memcpy(self.g, self.gram + (self.d + target) * self.ld, self.d * sizeof(double))
        for j in range(self.d):
            if w[j] != 0:
                self.move(j, w[j])

    cdef double gradient(self, Py_ssize_t j) noexcept nogil:
        self.work += PER_CALL // 8
        return self.g[j]

    cdef void move(self, Py_ssize_t j, double step) noexcept nogil:
        cdef int n = self.d, one = 1
        step, self.work = -step, self.work + n + PER_CALL
        daxpy(&n, &step, self.gram + j * self.ld, &one, self.g, &one)

    cdef double rss(self, Py_ssize_t target, const double *w) noexcept nogil:
        cdef double total = self.squares[self.d + target]
        cdef Py_ssize_t j
        for j in range(self.d):
            total -= w[j] * (self.gram[(self.d + target) * self.ld + j] + self.g[j])
        return total


@cython.final
cdef class ColumnCoordinates(Coordinates):
    """Of columns less their `means`. `features` is SparseColumns, or has the columns as its rows, as `Y` does.

    Centring would fill the residual in at each move, so it is kept as of the stored columns, beside its sum.
    """

    cdef object arrays
    cdef SparseColumns sparse
    cdef double *dense
    cdef double *Y
    cdef double *means
    cdef double *weights
    cdef double *r  # weighted
    cdef double weight, total
    cdef bint is_weighted, is_centred
    cdef int n

    def __init__(self, features, cnp.ndarray Y, cnp.ndarray means, weights, bint is_centred):
        self.n, self.d, self.is_centred = Y.shape[1], means.shape[0], is_centred
        self.arrays = features, Y, means, weights, zeros(self.n)
        self.weight, self.is_weighted = weights.sum(), (weights != 1).any()
        self.Y, self.means, self.weights, self.r = doubles(Y), doubles(means), doubles(weights), doubles(self.arrays[4])
        if isinstance(features, SparseColumns):
            self.sparse = features
            self.work_per_sweep = PER_SPARSE_ENTRY * self.sparse.starts[self.d] + PER_CALL * self.d
        else:
            self.dense, self.work_per_sweep = doubles(features), (self.n + PER_CALL) * <double> self.d

    cdef void start(self, Py_ssize_t target, const double *w) noexcept nogil:
        cdef Py_ssize_t i, j
        self.total, self.work = 0, self.work + 4 * self.n
        for i in range(self.n):
            self.r[i] = self.weights[i] * self.Y[target * self.n + i]
            self.total += self.r[i]
        for j in range(self.d):
            if w[j] != 0:
                self.move(j, w[j])

    cdef double gradient(self, Py_ssize_t j) noexcept nogil:
        cdef double product = 0
        cdef Py_ssize_t at
        cdef int one = 1
        if self.dense:
            product = ddot(&self.n, self.dense + j * self.n, &one, self.r, &one)
        else:
            for at in range(self.sparse.starts[j], self.sparse.starts[j + 1]):
                product += self.sparse.values[at] * self.r[self.sparse.rows[at]]
        self.work += self.work_of(j)
        return product - self.means[j] * self.total

    cdef void move(self, Py_ssize_t j, double step) noexcept nogil:
        cdef double *r = self.r
        cdef double *weights = self.weights
        cdef double *column = self.dense + j * self.n if self.dense else NULL
        cdef Py_ssize_t at
        cdef int one = 1
        step = -step
        self.total += step * self.means[j] * self.weight
        if column and self.is_weighted:
            for at in range(self.n):
                r[at] += step * weights[at] * column[at]
        elif column:
            daxpy(&self.n, &step, column, &one, r, &one)
        else:
            for at in range(self.sparse.starts[j], self.sparse.starts[j + 1]):
                r[self.sparse.rows[at]] += step * weights[self.sparse.rows[at]] * self.sparse.values[at]
        self.work += self.work_of(j)

    cdef inline Py_ssize_t work_of(self, Py_ssize_t j) noexcept nogil:
        if self.dense:
            return PER_CALL + self.n
        return PER_CALL + PER_SPARSE_ENTRY * (self.sparse.starts[j + 1] - self.sparse.starts[j])

    cdef double rss(self, Py_ssize_t target, const double *w) noexcept nogil:
        cdef double total = 0, mean = self.total / self.weight if self.is_centred else 0, centred
        cdef Py_ssize_t i
        for i in range(self.n):
            if self.weights[i] > 0:
                centred = self.r[i] - mean * self.weights[i]
                total += centred * centred / self.weights[i]
        return total


cdef struct Objective:
    const double *squares
    const double *l1
    const double *l2
    const double *slack
    bint positive


cdef double update(Coordinates x, const Objective *f, double level, Py_ssize_t j, double *w, double *g) noexcept nogil:
    """Minimise along one coordinate, unless it is within its slack. Return its violation in slacks, or else 0."""
    g[j] = x.gradient(j)
    cdef double l1 = level * f.l1[j], l2 = level * f.l2[j]
    cdef double excess = violation(g[j], w[j], l1, l2, f.positive)
    if excess <= f.slack[j]:
        return 0
    cdef double moved = minimiser(g[j] + f.squares[j] * w[j], f.squares[j] + l2, l1, f.positive)
    x.move(j, moved - w[j])
    w[j] = moved
    return excess / f.slack[j] if excess > 0 else INFINITY  # NaN is never solved


cdef inline bint is_too_slow(double earlier, double worst, double work, double work_left) noexcept nogil:
    """Whether that work, if it goes on shrinking the worst violation by this ratio, will run over what is left."""
    return not log(worst) * work < 2 * work_left * log(earlier / worst)


cdef (double, Py_ssize_t) descend_one(
    Coordinates x, const Objective *f, Py_ssize_t target, double *w, double *g, Py_ssize_t *support, double budget,
    Py_ssize_t max_epochs, Py_ssize_t max_support,
) noexcept nogil:
    """Return the multiple of the penalty that was reached, or 0 for the solution, and the epochs."""
    cdef Py_ssize_t n_epochs = 0, size, kept, cycles, i, j
    cdef double level = 0, sweep_ends, worst, earlier = 0, work_then = 0
    cdef bint moved = False, is_due
    x.work = 0
    x.start(target, w)
    for j in range(x.d):
        g[j] = x.gradient(j) if f.l1[j] < INFINITY else 0
        moved |= violation(g[j], 0, f.l1[j], 0, f.positive) > f.slack[j]
        if 0 < f.l1[j] < INFINITY:
            level = max(level, (g[j] if f.positive else fabs(g[j])) / f.l1[j])
    if not moved:
        return 0, 0
    while x.work < budget and n_epochs < max_epochs:
        level, size, moved = max(1.0, level * LEVEL_RATIO), 0, False
        for j in range(x.d):
            if f.l1[j] < INFINITY:
                moved |= update(x, f, level, j, w, g) > 0
                support[size] = j
                size += w[j] != 0
        if level == 1 and not moved:
            return 0, n_epochs
        n_epochs, cycles, sweep_ends = n_epochs + 1, 0, x.work + 3 * x.work_per_sweep
        while moved and x.work < budget and n_epochs < max_epochs:
            if cycles >= CYCLES_PER_LEVEL if level > 1 else cycles >= MIN_CYCLES and x.work > sweep_ends:
                break
            worst, kept = 0, 0
            for i in range(size):
                worst = max(worst, update(x, f, level, support[i], w, g))
                support[kept] = support[i]
                kept += w[support[i]] != 0
            moved, size, cycles, n_epochs = worst > 0, kept, cycles + 1, n_epochs + 1
            if moved and level == 1 and cycles % (MIN_CYCLES - 1) == 1:
                is_due = cycles > 1 and x.work > budget / 8
                if is_due and is_too_slow(earlier, worst, x.work - work_then, budget - x.work):
                    return level, n_epochs
                earlier, work_then = worst, x.work
        if size > max_support:
            break
        x.start(target, w)
    return max(1.0, level), n_epochs


def descend(
    Coordinates x, Py_ssize_t first, Py_ssize_t stop, squares, l1, l2, slack, bint positive, double budget,
    Py_ssize_t max_epochs, Py_ssize_t max_support,
):
    """For some targets: the coefficients, gradients, residual sums of squares, epochs, and levels.

    A level of 0 marks a solution. Any other is the multiple of the penalty at which the descent was given up.
    While most targets fail, the next gets little of the budget.
    """
    cdef Py_ssize_t k = stop - first, d = x.d, n_failed = 0, i
    if not len(squares) >= len(l1) == len(l2) == len(slack) == d:
        raise ValueError("the terms do not match the features")
    coef, gradients, rss, levels = zeros(k, d), zeros(k, d), zeros(k), zeros(k)
    epochs, space = np.empty(k, np.intp), np.empty(d + 1, np.intp)
    cdef Objective f = Objective(doubles(squares), doubles(l1), doubles(l2), doubles(slack), positive)
    cdef double *w = doubles(coef)
    cdef double *g = doubles(gradients)
    cdef double *total = doubles(rss)
    cdef double *level = doubles(levels)
    cdef Py_ssize_t *count = indices(epochs)
    cdef Py_ssize_t *support = indices(space)
    with nogil:
        for i in range(k):
            level[i], count[i] = descend_one(
                x, &f, first + i, w + i * d, g + i * d, support, budget / (8 if 2 * n_failed > i else 1), max_epochs,
                max_support,
            )
            n_failed += level[i] > 0
            total[i] = max(x.rss(first + i, w + i * d), 0) if level[i] == 0 else 0
    return coef, gradients, rss, epochs, levels
