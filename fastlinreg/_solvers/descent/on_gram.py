"""Descent on the Gram matrix: after one pass, a step's cost does not depend on the number of rows."""

import math

import numpy as np
import scipy.linalg

from ..._base import Floats
from ..._data.readers import Reader
from ..least_squares import TallSolver
from ..plan import blas_policy
from ..problem import Effort, LinearSystem, RidgeProblem, require_row_count
from .loss import Descent, Loss, Schedule

# On ill-conditioned data the best step rounds to the largest, at which the iterate oscillates for ever.
_MAX_STEP_OVER_LIMIT = 0.99
_PRODUCTS_PER_CALL = 2**26  # the kernel returns this often, so that Ctrl-C is heard


class GramLoss(Loss):
    """`largest` and `smallest` are the eigenvalues that govern descent: without alpha, the positive ones."""

    def __init__(self, reader: Reader, problem: RidgeProblem, effort: Effort) -> None:
        solver = TallSolver(require_row_count(reader) if problem.alpha else reader, problem, effort)
        super().__init__(solver.stats, problem.alpha)
        stats, d = self.stats, self.stats.d
        products = solver.sums.gram(centred=stats.has_intercept)
        self.gram = np.ascontiguousarray(products[:d, :d] * np.outer(self.units, self.units))
        self.gram[np.diag_indices(d)] += self.alpha
        self.correlations = np.ascontiguousarray(products[d:, :d] * self.units)

        # The factor is of scaled columns, so it tells a small column from a dependent one.
        with blas_policy(d):
            factor = solver.precise_factor(LinearSystem(0.0, np.empty(0, np.intp)))
            lower = factor.lower * self.units[factor.features, None]
            values = scipy.linalg.svdvals(lower, check_finite=False) ** 2 if factor.rank else np.zeros(1)
        # The factor leaves out a column that is below its rounding floor, but descent does not.
        omitted = np.delete(stats.sum_squares[:d] * self.units**2, factor.features).sum()
        self.largest = float(values[0] + omitted) + self.alpha
        self.smallest = self.alpha + (0.0 if self.alpha and factor.rank < d else float(values[-1]))

    def evaluate(self, target: int, w: Floats) -> tuple[Floats, float]:
        correlations = self.correlations[target - self.stats.d]
        neg_gradient = correlations - np.einsum("ij,j->i", self.gram, w)
        return neg_gradient, max(self.stats.sum_squares[target] - w @ (correlations + neg_gradient), 0.0)

    def default_step(self) -> float:
        return 2 / max(self.largest + self.smallest, self.largest / _MAX_STEP_OVER_LIMIT) if self.largest else 1.0

    def rate(self, step: float, momentum: bool) -> float:
        if momentum:  # that of the best constant momentum, which restarts come near
            return 1 - math.sqrt(min(step * self.smallest, 1))
        return max(abs(1 - step * self.largest), abs(1 - step * self.smallest)) if self.largest else 0.0

    def curvature(self, step: float | None = None) -> float:
        return self.largest

    def descend(self, target: int, state: Descent, schedule: Schedule) -> None:
        y_squares = self.stats.sum_squares[target]
        descend_on_gram(self.gram, self.correlations[target - self.stats.d], y_squares, state, schedule)


def descend_on_gram(gram: Floats, correlations: Floats, y_squares: float, state: Descent, schedule: Schedule) -> None:
    """As `Loss.descend`, on the loss y_squares - 2 correlations'w + w'gram w."""
    from ..._kernels.jit.gradient import gram_steps  # gd_operator needs no Numba

    d, (step, max_momentum, gradient_tol, max_steps) = len(correlations), schedule
    arrays = gram, correlations, state.w, state.neg_gradient, state.previous
    while state.n_steps < max_steps and state.gradient_norm > gradient_tol:
        count = min(max_steps - state.n_steps, 1 + _PRODUCTS_PER_CALL // (d * d + 2**10))
        rows = np.empty((0 if state.history is None else count, d + 1))
        done, state.k = gram_steps(*arrays, step, max_momentum, state.k, gradient_tol, count, rows)
        state.n_steps += done
        if state.history is not None:
            rows = rows[:done].copy()
            rows[:, d] = np.maximum(y_squares - np.einsum("ij,j->i", rows[:, :d], correlations) - rows[:, d], 0)
            state.record(rows)
        if done < count:
            break
    state.loss = max(y_squares - float(state.w @ (correlations + state.neg_gradient)), 0.0)
