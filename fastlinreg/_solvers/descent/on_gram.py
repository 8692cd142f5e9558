"""Descent on the Gram matrix: after one pass, a step's cost does not depend on the number of rows."""

import math

import numpy as np
import scipy.linalg

from ..._types import Floats
from ..jobs import Job
from ..routing import blas_policy
from ..tall import Tall
from .loss import Descent, Loss

# On ill-conditioned data the best step rounds to the largest, at which the iterate oscillates for ever.
_MOST_OF_LIMIT = 0.99
_PRODUCTS_BETWEEN_RETURNS = 2**26


class GramLoss(Loss):
    """`largest` and `smallest` are the eigenvalues that govern descent: without alpha, the positive ones."""

    def __init__(self, route: Tall, alpha: float) -> None:
        super().__init__(route.design, alpha)
        design, d = self.design, self.design.d
        products = route.sums.gram(centred=design.remainder is not None)
        self.gram = np.ascontiguousarray(products[:d, :d] * np.outer(self.units, self.units))
        self.gram[np.diag_indices(d)] += self.alpha
        self.pulls = np.ascontiguousarray(products[d:, :d] * self.units)

        # The factor is of scaled columns, so it tells a small column from a dependent one.
        with blas_policy(design):
            factor = route.precise_factor(Job(0.0, np.empty(0, np.intp)))
            root = factor.root * self.units[factor.features, None]
            values = scipy.linalg.svdvals(root, check_finite=False) ** 2 if factor.rank else np.zeros(1)
        # The factor leaves out a column that is only rounding noise, but descent does not.
        unseen = np.delete(design.squares[:d] * self.units**2, factor.features).sum()
        self.largest = float(values[0] + unseen) + self.alpha
        self.smallest = self.alpha + (0.0 if self.alpha and factor.rank < d else float(values[-1]))

    def evaluate(self, target: int, w: Floats) -> tuple[Floats, float]:
        pull = self.pulls[target - self.design.d]
        downhill = pull - np.einsum("ij,j->i", self.gram, w)
        return downhill, max(self.design.squares[target] - w @ (pull + downhill), 0.0)

    def default_step(self) -> float:
        return 2 / max(self.largest + self.smallest, self.largest / _MOST_OF_LIMIT) if self.largest else 1.0

    def rate(self, step: float, momentum: bool) -> float:
        if momentum:  # that of the best constant momentum, which restarts come near
            return 1 - math.sqrt(min(step * self.smallest, 1))
        return max(abs(1 - step * self.largest), abs(1 - step * self.smallest)) if self.largest else 0.0

    def curvature(self, step: float | None = None) -> float:
        return self.largest

    def descend(self, target: int, state: Descent, step: float, most_momentum: float, enough: float, most: int) -> None:
        pull, squares = self.pulls[target - self.design.d], self.design.squares[target]
        descend_on_gram(self.gram, pull, squares, state, step, most_momentum, enough, most)


def descend_on_gram(
    gram: Floats,
    pull: Floats,
    squares: float,
    state: Descent,
    step: float,
    most_momentum: float,
    enough: float,
    most: int,
) -> None:
    """As `Loss.descend`, on the loss squares - 2 pull'w + w'gram w."""
    from ..._kernels.jit.gradient import gram_steps  # gd_operator needs no Numba

    d = len(pull)
    while state.n_steps < most and state.slope > enough:
        count = min(most - state.n_steps, 1 + _PRODUCTS_BETWEEN_RETURNS // (d * d + 2**10))
        trail = np.empty((0 if state.trail is None else count, d + 1))
        done, state.age = gram_steps(
            gram,
            pull,
            state.w,
            state.downhill,
            state.plain,
            step,
            most_momentum,
            state.age,
            enough,
            count,
            trail,
        )
        state.n_steps += done
        if state.trail is not None:
            trail = trail[:done].copy()
            trail[:, d] = np.maximum(squares - np.einsum("ij,j->i", trail[:, :d], pull) - trail[:, d], 0)
            state.record(trail)
        if done < count:
            break
    state.loss = max(squares - float(state.w @ (pull + state.downhill)), 0.0)
