"""Sparse ridge by conjugate gradients, where the penalty is strong enough to vouch for the answer.

The system's matrix is at least the penalty P, so a gradient g leaves an error e with |sqrt(P) e| <= |g / sqrt(P)|.
"""

import math

import numpy as np

from ..._base import Floats
from ..._data.readers import Reader
from ..._models import Fit
from ..._runtime import blas_threads
from ..plan import Shape, cg_budget
from ..problem.arguments import one_for_each
from ..problem.centring import Centred, centre
from ..problem.gradient import RowGradient
from ..problem.problems import Effort, RidgeProblem
from ..problem.systems import Solution
from ..problem.tolerances import EPS, GUARANTEE, worst_ratio
from ..problem.unscale import as_fit, in_user_units

# A penalty below this share of a column's squares is too weak to pull an iteration to the shortest solution.
WEAK_PENALTY = 1e-5
# Below this share of the labels' length, a scaled gradient is all rounding.
_EXHAUSTED = 1e-15
# In wide data, only a column this many times longer than the rows makes an eigenvalue that stands out.
_STANDS_OUT = 4


class ConjugateGradients:
    def __init__(self, centred: Centred) -> None:
        self._stats, self._rows = centred.stats, RowGradient(centred)
        self._live = self._stats.varies
        self._squares = np.where(self._live, self._stats.sum_squares[: self._stats.d], 0)

    def solve(self, alpha: float, target: int, patience: int, allowed: float) -> Solution | None:
        """None if the penalty is weak, or `patience` iterations do not bound the relative error within `allowed`."""
        stats, rows, squares = self._stats, self._rows, self._squares
        penalty, excess = stats.penalty(alpha)
        if penalty is None or not (penalty > WEAK_PENALTY * squares).all() or not self._live.any():
            return None
        gain, y_norm = math.sqrt((squares / penalty).max()), stats.norms.item(target)
        of_bound, of_scale, preconditioner = 1 / penalty, 1 / (squares + penalty), self._preconditioner(penalty)

        with blas_threads(1):
            w, direction, before = np.zeros(stats.d), np.zeros(stats.d), math.inf
            neg_gradient = rows.neg_gradient(w, target) * self._live
            for n_iter in range(patience):  # noqa: B007
                slopes, size = neg_gradient * neg_gradient, math.sqrt(squares @ (w * w))
                if gain * math.sqrt(slopes @ of_bound) <= GUARANTEE / 4 * size:
                    break
                if math.sqrt(slopes @ of_scale) <= _EXHAUSTED * y_norm:
                    break
                progress = float(slopes @ preconditioner)
                direction, before = preconditioner * neg_gradient + progress / before * direction, progress
                image = (penalty * direction - rows.neg_gradient(direction, None)) * self._live
                step = progress / float(direction @ image)
                w += step * direction
                neg_gradient -= step * image
            else:
                return None

            # The recurrence drifts from the true gradient. That in turn is off by the rounding in the
            # residuals, which the solve amplifies by `gain`, and in their products, by its square.
            neg_gradient = (rows.neg_gradient(w, target) - penalty * w) * self._live
            left = rows.rss()
            rounding = 8 * EPS * (y_norm + size + math.sqrt(left * (squares @ of_bound)))
            error = worst_ratio([gain * (math.sqrt(neg_gradient**2 @ of_bound) + rounding)], [size])
        if error > allowed:
            return None
        intercept = stats.intercepts(w[None], np.array([target]))
        return Solution(w[None], intercept, np.array([left]), error, "cg", excess, n_iter)

    def _preconditioner(self, penalty: Floats) -> Floats:
        """The inverse diagonal. Wide data's short columns are left alike, so that w stays in the span of the rows."""
        n, ratios = len(self._rows.weights), self._squares / penalty
        floor = _STANDS_OUT * ratios.sum() / n if np.count_nonzero(ratios) > n else 0.0
        return np.asarray(1 / (penalty * (np.maximum(ratios, floor) + 1)))


def fit_by_cg(reader: Reader, problem: RidgeProblem, effort: Effort) -> tuple[Fit, None] | None:
    """Return None unless every target meets the accuracy guarantee sooner than a direct solve would."""
    centred, budget, solutions = centre(reader.collect(), problem), cg_budget(Shape.of(reader)), []
    solver, targets = ConjugateGradients(centred), centred.stats.targets
    for alpha, target in zip(one_for_each(problem.alpha, len(targets)).tolist(), targets.tolist(), strict=True):
        if (solution := solver.solve(alpha, target, budget, GUARANTEE)) is None:
            return None
        solutions.append(solution)
    return as_fit(in_user_units(centred.stats, solutions, targets), reader), None
