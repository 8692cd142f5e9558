"""Sparse ridge by preconditioned conjugate gradients (Hestenes and Stiefel, 1952), where the penalty bounds the error.

The system's matrix is at least the penalty P, so a gradient g leaves an error e with |sqrt(P) e| <= |g / sqrt(P)|.
"""

import math

import numpy as np

from ..._base import Floats
from ..._data.readers import Reader
from ..._models import Fit
from ..._runtime import blas_threads
from ..plan import Shape, cg_budget, thresholds
from ..problem import (
    EPS,
    GUARANTEE,
    Effort,
    RidgeProblem,
    Solution,
    alpha_per_target,
    as_fit,
    in_user_units,
    worst_ratio,
)
from ..problem.centring import Centred, centre
from ..problem.gradient import RowGradient

# Below this share of the target's norm, a scaled gradient is all rounding.
_MIN_RELATIVE_GRADIENT = 1e-15
# In wide data, only a column with this many times the rows' mean squared norm makes an outlying eigenvalue.
_OUTLIER_RATIO = 4


class ConjugateGradients:
    def __init__(self, centred: Centred) -> None:
        self._stats, self._rows = centred.stats, RowGradient(centred)
        self._varies = self._stats.varies
        self._sum_squares = np.where(self._varies, self._stats.sum_squares[: self._stats.d], 0)

    def solve(self, alpha: float, target: int, max_iter: int, tolerance: float) -> Solution | None:
        """None if the penalty is weak, or `max_iter` iterations do not bound the relative error within `tolerance`."""
        stats, rows, sum_squares = self._stats, self._rows, self._sum_squares
        penalty, excess = stats.penalty(alpha)
        if penalty is None or not (penalty > thresholds().min_cg_penalty * sum_squares).all() or not self._varies.any():
            return None
        gain, y_norm = math.sqrt((sum_squares / penalty).max()), stats.norms.item(target)
        inverse_penalty, inverse_diagonal = 1 / penalty, 1 / (sum_squares + penalty)
        preconditioner = self._preconditioner(penalty)

        with blas_threads(1):
            w, direction, previous_rho = np.zeros(stats.d), np.zeros(stats.d), math.inf
            neg_gradient = rows.neg_gradient(w, target) * self._varies
            for n_iter in range(max_iter):  # noqa: B007
                squared_gradient, size = neg_gradient * neg_gradient, math.sqrt(sum_squares @ (w * w))
                if gain * math.sqrt(squared_gradient @ inverse_penalty) <= GUARANTEE / 4 * size:
                    break
                if math.sqrt(squared_gradient @ inverse_diagonal) <= _MIN_RELATIVE_GRADIENT * y_norm:
                    break
                rho = float(squared_gradient @ preconditioner)
                direction, previous_rho = preconditioner * neg_gradient + rho / previous_rho * direction, rho
                image = (penalty * direction - rows.neg_gradient(direction, None)) * self._varies
                step = rho / float(direction @ image)
                w += step * direction
                neg_gradient -= step * image
            else:
                return None

            # The recurrence drifts from the true gradient. That in turn is off by the rounding in the
            # residuals, which the solve amplifies by `gain`, and in their products, by its square.
            neg_gradient = (rows.neg_gradient(w, target) - penalty * w) * self._varies
            rss = rows.rss()
            rounding = 8 * EPS * (y_norm + size + math.sqrt(rss * (sum_squares @ inverse_penalty)))
            error = worst_ratio([gain * (math.sqrt(neg_gradient**2 @ inverse_penalty) + rounding)], [size])
        if error > tolerance:
            return None
        intercept = stats.intercepts(w[None], np.array([target]))
        return Solution(w[None], intercept, np.array([rss]), error, "cg", excess, n_iter)

    def _preconditioner(self, penalty: Floats) -> Floats:
        """The inverse diagonal. Small columns of wide data are scaled alike, so that w stays in the row space."""
        n, ratios = len(self._rows.weights), self._sum_squares / penalty
        floor = _OUTLIER_RATIO * ratios.sum() / n if np.count_nonzero(ratios) > n else 0.0
        return np.asarray(1 / (penalty * (np.maximum(ratios, floor) + 1)))


def fit_by_cg(reader: Reader, problem: RidgeProblem, effort: Effort) -> tuple[Fit, None] | None:
    """Return None unless every target meets the accuracy guarantee sooner than a direct solve would."""
    centred, budget, solutions = centre(reader.collect(), problem), cg_budget(Shape.of(reader)), []
    solver, targets = ConjugateGradients(centred), centred.stats.targets
    for alpha, target in zip(alpha_per_target(problem.alpha, len(targets)).tolist(), targets.tolist(), strict=True):
        if (solution := solver.solve(alpha, target, budget, GUARANTEE)) is None:
            return None
        solutions.append(solution)
    return as_fit(in_user_units(centred.stats, solutions, targets), reader), None
