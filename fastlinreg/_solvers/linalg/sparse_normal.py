"""Ridge's normal equations on sparse rows, never formed: X'X + alpha I, or in dual form X X' + alpha I.

Everything is in the PenaltyScaling's units, with the rows weighted and centred.
"""

import math
from typing import cast

import numpy as np

from ..._base import Floats, Sparse
from ..._kernels import csr
from ..._kernels.conjugate import Iteration, Lines
from ..._runtime import for_each
from ..problem import EPS, Centred
from .eigen import PenaltyScaling

# A part of a sweep must repay a thread's start, and the vector that it adds to.
_MIN_ENTRIES_PER_PART, _MIN_ENTRIES_PER_UNKNOWN, _MAX_PARTS = 2**15, 8, 8
_MIN_DIAGONAL_SHARE = 1e-6  # of the mean, for a row that is empty


class SparseNormalEquations:
    """Vectors are columns. `diagonal` is the matrix's own without alpha, or near enough for a preconditioner."""

    def __init__(self, centred: Centred, scaling: PenaltyScaling, *, is_dual: bool) -> None:
        self.is_dual, self._centred, self._scaling = is_dual, centred, scaling
        stats, matrix, means, sqrt_weights = (
            centred.stats,
            cast(Sparse, centred.features),
            centred.means,
            centred.sqrt_weights,
        )
        self._means, scales = means[scaling.columns] / scaling.units, np.zeros(matrix.shape[1])
        scales[scaling.columns] = 1 / scaling.units
        size = len(sqrt_weights) if is_dual else len(scaling.columns)
        most = matrix.size // max(_MIN_ENTRIES_PER_PART, _MIN_ENTRIES_PER_UNKNOWN * size)
        n_parts = 2 ** int(math.log2(min(max(most, 1), _MAX_PARTS)))
        self._lines = Lines(matrix, sqrt_weights, scales, is_dual, n_parts)
        # Of a product with a row, relative to its terms. Sums of many equal terms drift.
        self.rounding = EPS * max(8 * math.sqrt(matrix.size / matrix.shape[0] + 1), np.diff(matrix.indptr).max() / 4)
        # Centring takes a term of rank one from X'X. In the dual, it confines the unknowns to a hyperplane.
        self._downdate = math.sqrt(stats.weight) * self._means if stats.has_intercept and not is_dual else None
        self.normal = sqrt_weights if stats.has_intercept and is_dual else None
        diagonal = self._lines.diagonal
        self.diagonal = np.maximum(diagonal, _MIN_DIAGONAL_SHARE * diagonal.mean()) if is_dual else scaling.norms**2

    def iteration(self, alphas: Floats) -> Iteration:
        return Iteration(self._lines, alphas, self._downdate, self.normal, for_each)

    def right_side(self, Y: Floats, *, may_drift: bool = False) -> Floats:
        """Y must be centred."""
        return Y if self.is_dual else self._transposed_times(Y, may_drift=may_drift)

    def coefficients(self, solution: Floats) -> Floats:
        return self._transposed_times(solution) if self.is_dual else solution

    def residuals(self, Y: Floats, coef: Floats) -> Floats:
        """Each with its best intercept."""
        stats, _, matrix, _, _, sqrt_weights = self._centred
        residuals: Floats = Y - (matrix @ self._scaling.spread(coef.T).T - self._means @ coef) * sqrt_weights[:, None]
        if stats.has_intercept:
            # NumPy sums pairwise along the last axis.
            totals = np.multiply(residuals.T, sqrt_weights, order="C").sum(axis=1)
            residuals -= np.outer(sqrt_weights, totals / stats.weight)
        return residuals

    def image_norm(self, vector: Floats) -> float:
        """The square root of v'Av without alpha. From the rows, it has twice the digits."""
        column = vector[:, None]
        image = self._transposed_times(column) if self.is_dual else self.residuals(np.zeros(1), column)
        return float(np.linalg.norm(image))

    def _transposed_times(self, R: Floats, *, may_drift: bool = False) -> Floats:
        """R must be centred, and then the features need not be."""
        X, scaling = cast(Sparse, self._centred.features), self._scaling
        weighted = np.multiply(R, self._centred.sqrt_weights[:, None], order="C")
        arrays = X.data, X.indices, X.indptr
        return scaling.select(
            (X.T @ weighted if may_drift else csr.transposed_times(*arrays, X.shape[1], weighted)).T
        ).T
