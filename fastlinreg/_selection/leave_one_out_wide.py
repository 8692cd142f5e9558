"""Leave-one-out on wide data, from the eigendecomposition of X X' (Rifkin and Lippert, 2007)."""

import numpy as np

from .._base import Floats, Sparse
from .._data.readers import Reader
from .._runtime import require_memory
from .._solvers.linalg import PenaltyScaling, Reflector, decompose
from .._solvers.problem import ROUNDING, Effort, RidgeProblem, centre
from .leave_one_out import MAX_NORM_RATIO, LeaveOneOut, Totals, graded_svd, totals_of
from .scoring import in_target_units

# Relative to the largest, an eigenvalue below the first has under eight digits, and one below the second is rounding.
_MIN_ACCURATE_RATIO, _MIN_NONZERO_RATIO = 1e-8, 1e-24
_MAX_ANGLE = 1e-6


class WideLeaveOneOut(LeaveOneOut):
    """With few rows, 1 - h_i would cancel. But with A = (X X' + alpha I)^-1, the residual is (A y)_i / A_ii."""

    def __init__(self, reader: Reader, problem: RidgeProblem, effort: Effort) -> None:
        rows = reader.collect()
        self.n_rows = n = rows.n_rows
        self._weights = rows.weights()
        needed = 5 * n * n + (0 if rows.is_sparse else 4 * n * rows.schema.n_columns)
        require_memory(needed, f"Leave-one-out on {n:,} rows of wide data", "Pass cv=5 for k-fold instead.")
        self.stats, _, matrix, _, sqrt_weights = centre(rows, problem)
        self._scaling, self._sqrt_weights = PenaltyScaling(self.stats), sqrt_weights
        columns, units, norms = self._scaling.columns, self._scaling.units, self._scaling.norms
        features = matrix[:, : self.stats.d] if len(columns) == self.stats.d else matrix[:, columns]
        features = features * (1 / units) if (units != 1).any() else features
        features = features if isinstance(features, np.ndarray) else features.tocsr()  # older SciPy cannot index COO
        self._reflector = Reflector(sqrt_weights, problem.fit_intercept)

        # X X' would drown the other columns in a few large ones' rounding, so those stay out of it.
        is_large = norms > MAX_NORM_RATIO**0.5 * np.sort(norms)[-len(sqrt_weights) :].min(initial=np.inf)
        eigenvalues, vectors = self._spectrum(features[:, np.flatnonzero(~is_large)] if is_large.any() else features)
        is_null = eigenvalues <= _MIN_NONZERO_RATIO * eigenvalues.max(initial=0)
        if is_large.any():
            stack = np.hstack([self._reduced(features[:, np.flatnonzero(is_large)]), vectors * np.sqrt(eigenvalues)])
            vectors, values, _ = graded_svd(stack, np.linalg.norm(stack, axis=0))
            eigenvalues, is_null = values**2, (values <= ROUNDING * values[0]) & np.sort(is_null)
        self._eigenvalues, self._vectors = np.where(is_null, 0, eigenvalues), self._reflector.restore(vectors)
        self._rotated = vectors.T @ self._reduced(matrix[:, self.stats.d :])

        # A dependency among rows is magnified by 1 / alpha, so its rounding must not reach the rows outside it.
        if is_null.any() and not is_null.all():
            angle = min(ROUNDING * eigenvalues.max() / eigenvalues[~is_null].min(), _MAX_ANGLE)
            self._vectors[np.ix_(np.linalg.norm(self._vectors[:, is_null], axis=1) <= angle, is_null)] = 0

    def _reduced(self, part: Floats | Sparse) -> Floats:
        dense = part if isinstance(part, np.ndarray) else part.toarray()
        return self._reflector.reduce(dense * self._sqrt_weights[:, None])

    def _spectrum(self, features: Floats | Sparse) -> tuple[Floats, Floats]:
        """That of X X'. Its small eigenvalues have few digits, so their directions are measured on X again."""
        eigenvalues, vectors = decompose(self._reduced(self._reduced(features @ features.T).T))
        if (is_small := eigenvalues < _MIN_ACCURATE_RATIO * eigenvalues.max(initial=0)).any():
            directions = (self._reflector.restore(vectors[:, is_small]) * self._sqrt_weights[:, None]).T
            by_column = features if isinstance(features, np.ndarray) else features.tocsc()
            step = 4 * len(self._sqrt_weights)
            images = (directions @ by_column[:, start : start + step] for start in range(0, features.shape[1], step))
            eigenvalues[is_small], rotation = decompose(np.asarray(sum(image @ image.T for image in images)))
            vectors[:, is_small] = vectors[:, is_small] @ rotation
        return eigenvalues, vectors

    def residuals(self, alphas: Floats) -> Floats:
        result = np.zeros((len(self._weights), len(alphas), self._rotated.shape[1]))
        floor = (ROUNDING * self._scaling.norms.min()) ** 2 if self._scaling.columns.size else 1
        inverses = 1 / (self._eigenvalues[:, None] + np.maximum(self._scaling.penalties(alphas)[0], floor))
        diagonals = self._vectors**2 @ inverses * self._sqrt_weights[:, None]
        duals = np.tensordot(self._vectors, inverses[:, :, None] * self._rotated[:, None, :], 1)
        with np.errstate(invalid="ignore"):
            result[self._weights > 0] = duals / diagonals[:, :, None]
        return in_target_units(self.stats, result, 1)

    def _totals(self, alphas: Floats, unit: float) -> Totals:
        return totals_of(self.residuals(alphas), self._weights, unit)
