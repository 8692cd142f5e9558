"""Sparse ridge by conjugate gradients, where the penalty is strong enough to vouch for the answer.

The system's matrix is at least the penalty P, so a gradient g leaves an error e with |sqrt(P) e| <= |g / sqrt(P)|.
"""

import math

import numpy as np

from .._data.blas import blas_threads
from .._data.block import Block
from .._types import Floats
from .centring import Centred, centre
from .design import EPS, PROMISE, worst_ratio
from .jobs import Options, Solution
from .report import Models, in_user_units
from .sweeps import Sweeper

# A penalty below this share of a column's squares is too weak to pull an iteration to the shortest solution.
WEAK_PENALTY = 1e-5
# Below this share of the labels' length, a scaled gradient is all rounding.
_EXHAUSTED = 1e-15
# In wide data, only a column this many times longer than the rows makes an eigenvalue that stands out.
_STANDS_OUT = 4


class Conjugate:
    def __init__(self, centred: Centred) -> None:
        self._design, self._rows = centred.design, Sweeper(centred)
        self._live = np.isfinite(self._design.noise)
        self._squares = np.where(self._live, self._design.squares[: self._design.d], 0)

    def solve(self, alpha: float, target: int, patience: int, allowed: float) -> Solution | None:
        """None if the penalty is weak, or `patience` iterations do not bound the relative error within `allowed`."""
        design, rows, squares = self._design, self._rows, self._squares
        penalty, excess = design.penalty(alpha)
        if penalty is None or not (penalty > WEAK_PENALTY * squares).all() or not self._live.any():
            return None
        gain, label_length = math.sqrt((squares / penalty).max()), design.lengths.item(target)
        of_bound, of_scale, preconditioner = 1 / penalty, 1 / (squares + penalty), self._preconditioner(penalty)

        with blas_threads(1):
            w, direction, before = np.zeros(design.d), np.zeros(design.d), math.inf
            downhill = rows.downhill(w, target) * self._live
            for n_iter in range(patience):  # noqa: B007
                slopes, size = downhill * downhill, math.sqrt(squares @ (w * w))
                if gain * math.sqrt(slopes @ of_bound) <= PROMISE / 4 * size:
                    break
                if math.sqrt(slopes @ of_scale) <= _EXHAUSTED * label_length:
                    break
                progress = float(slopes @ preconditioner)
                direction, before = preconditioner * downhill + progress / before * direction, progress
                image = (penalty * direction - rows.downhill(direction, None)) * self._live
                step = progress / float(direction @ image)
                w += step * direction
                downhill -= step * image
            else:
                return None

            # The recurrence drifts from the true gradient. That in turn is off by the rounding in the
            # residuals, which the solve amplifies by `gain`, and in their products, by its square.
            downhill = (rows.downhill(w, target) - penalty * w) * self._live
            left = rows.residual_squares()
            rounding = 8 * EPS * (label_length + size + math.sqrt(left * (squares @ of_bound)))
            error = worst_ratio([gain * (math.sqrt(downhill**2 @ of_bound) + rounding)], [size])
        if error > allowed:
            return None
        intercept = design.intercepts(w[None], np.array([target]))
        return Solution(w[None], intercept, np.array([left]), error, "cg", excess, n_iter)

    def _preconditioner(self, penalty: Floats) -> Floats:
        """The inverse diagonal. Wide data's short columns are left alike, so that w stays in the span of the rows."""
        n, ratios = len(self._rows.weights), self._squares / penalty
        floor = _STANDS_OUT * ratios.sum() / n if np.count_nonzero(ratios) > n else 0.0
        return np.asarray(1 / (penalty * (np.maximum(ratios, floor) + 1)))


def solve_if_quick(rows: Block, alpha: float, options: Options, patience: int) -> Models | None:
    """Models that keep the promise, or None."""
    centred, solutions = centre(rows, options), []
    solver, targets = Conjugate(centred), centred.design.targets
    for target in targets.tolist():
        if (solution := solver.solve(alpha, target, patience, PROMISE)) is None:
            return None
        solutions.append(solution)
    return in_user_units(centred.design, solutions, targets)
