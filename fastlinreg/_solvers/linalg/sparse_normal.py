"""Ridge's normal equations on sparse rows, never formed: X'X + alpha I, or in dual form X X' + alpha I.

Everything is in the PenaltyScaling's units, with the rows weighted and centred.
"""

import math

import numpy as np

from ..._base import Floats
from ..._kernels.conjugate import Iteration, Lines
from ..._runtime import for_each
from ..problem import Centred
from .eigen import PenaltyScaling

# A part of a sweep must repay a thread's start, and the vector that it adds to.
_MIN_ENTRIES_PER_PART, _MIN_ENTRIES_PER_UNKNOWN, _MAX_PARTS = 2**15, 8, 8
_MIN_DIAGONAL_SHARE = 1e-6  # of the mean, for a row that is empty


class SparseNormalEquations:
    """Vectors are columns. `diagonal` is the matrix's own without alpha, or near enough for a preconditioner."""

    def __init__(self, centred: Centred, scaling: PenaltyScaling, *, is_dual: bool) -> None:
        self.is_dual, self._centred, self._scaling = is_dual, centred, scaling
        stats, _, matrix, _, means, sqrt_weights = centred
        self._means, scales = means[scaling.columns] / scaling.units, np.zeros(matrix.shape[1])
        scales[scaling.columns] = 1 / scaling.units
        size = len(sqrt_weights) if is_dual else len(scaling.columns)
        most = matrix.size // max(_MIN_ENTRIES_PER_PART, _MIN_ENTRIES_PER_UNKNOWN * size)
        n_parts = 2 ** int(math.log2(min(max(most, 1), _MAX_PARTS)))
        self._lines = Lines(matrix, sqrt_weights, scales, is_dual, n_parts)
        self.mean_length = self._lines.n_entries / max(self._lines.n_lines, 1)
        # Centring takes a term of rank one from X'X. In the dual, it confines the unknowns to a hyperplane.
        self._downdate = math.sqrt(stats.weight) * self._means if stats.has_intercept and not is_dual else None
        self.normal = sqrt_weights if stats.has_intercept and is_dual else None
        diagonal = self._lines.diagonal
        self.diagonal = np.maximum(diagonal, _MIN_DIAGONAL_SHARE * diagonal.mean()) if is_dual else scaling.norms**2

    def iteration(self, alphas: Floats) -> Iteration:
        return Iteration(self._lines, alphas, self._downdate, self.normal, for_each)

    def right_side(self, Y: Floats) -> Floats:
        return Y if self.is_dual else self._transposed_times(Y)

    def coefficients(self, solution: Floats) -> Floats:
        return self._transposed_times(solution) if self.is_dual else solution

    def times(self, coef: Floats) -> Floats:
        products = self._centred.features @ self._scaling.spread(coef.T).T
        return np.asarray((products - self._means @ coef) * self._centred.sqrt_weights[:, None])

    def _transposed_times(self, R: Floats) -> Floats:
        weighted, scaling = R * self._centred.sqrt_weights[:, None], self._scaling
        products = (self._centred.features.T @ weighted)[scaling.columns] / scaling.units[:, None]
        return np.asarray(products - np.outer(self._means, weighted.sum(axis=0)))
