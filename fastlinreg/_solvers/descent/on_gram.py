"""Descent on the Gram matrix: after one pass, a step's cost does not depend on the number of rows."""

import math

import numpy as np
import scipy.linalg

from ..._base import Floats
from ..._data.readers import Reader
from ..least_squares import TallSolver
from ..plan import blas_policy
from ..problem import Effort, LinearSystem, RidgeProblem, require_row_count
from .loss import Descent, Loss

# On ill-conditioned data the best step rounds to the largest, at which the iterate oscillates for ever.
_MOST_OF_LIMIT = 0.99
_PRODUCTS_BETWEEN_RETURNS = 2**26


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
        # The factor leaves out a column that is only rounding noise, but descent does not.
        unseen = np.delete(stats.sum_squares[:d] * self.units**2, factor.features).sum()
        self.largest = float(values[0] + unseen) + self.alpha
        self.smallest = self.alpha + (0.0 if self.alpha and factor.rank < d else float(values[-1]))

    def evaluate(self, target: int, w: Floats) -> tuple[Floats, float]:
        correlation = self.correlations[target - self.stats.d]
        neg_gradient = correlation - np.einsum("ij,j->i", self.gram, w)
        return neg_gradient, max(self.stats.sum_squares[target] - w @ (correlation + neg_gradient), 0.0)

    def default_step(self) -> float:
        return 2 / max(self.largest + self.smallest, self.largest / _MOST_OF_LIMIT) if self.largest else 1.0

    def rate(self, step: float, momentum: bool) -> float:
        if momentum:  # that of the best constant momentum, which restarts come near
            return 1 - math.sqrt(min(step * self.smallest, 1))
        return max(abs(1 - step * self.largest), abs(1 - step * self.smallest)) if self.largest else 0.0

    def curvature(self, step: float | None = None) -> float:
        return self.largest

    def descend(self, target: int, state: Descent, step: float, most_momentum: float, enough: float, most: int) -> None:
        correlation, squares = self.correlations[target - self.stats.d], self.stats.sum_squares[target]
        descend_on_gram(self.gram, correlation, squares, state, step, most_momentum, enough, most)


def descend_on_gram(
    gram: Floats,
    correlation: Floats,
    squares: float,
    state: Descent,
    step: float,
    most_momentum: float,
    enough: float,
    most: int,
) -> None:
    """As `Loss.descend`, on the loss squares - 2 pull'w + w'gram w."""
    from ..._kernels.jit.gradient import gram_steps  # gd_operator needs no Numba

    d = len(correlation)
    while state.n_steps < most and state.slope > enough:
        count = min(most - state.n_steps, 1 + _PRODUCTS_BETWEEN_RETURNS // (d * d + 2**10))
        trail = np.empty((0 if state.trail is None else count, d + 1))
        vectors = state.w, state.neg_gradient, state.plain
        done, state.age = gram_steps(gram, correlation, *vectors, step, most_momentum, state.age, enough, count, trail)
        state.n_steps += done
        if state.trail is not None:
            trail = trail[:done].copy()
            trail[:, d] = np.maximum(squares - np.einsum("ij,j->i", trail[:, :d], correlation) - trail[:, d], 0)
            state.record(trail)
        if done < count:
            break
    state.loss = max(squares - float(state.w @ (correlation + state.neg_gradient)), 0.0)
