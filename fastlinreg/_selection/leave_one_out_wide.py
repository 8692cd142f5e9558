"""Leave-one-out on wide data, from the eigendecomposition of X X' (Rifkin and Lippert, 2007)."""

import math

import numpy as np

from .._base import Floats, Sparse
from .._data.blocks import Block
from .._data.readers import ArrayReader, Reader
from .._runtime import require_memory, stretches
from .._solvers.least_squares.wide import WideSolver, has_moderate_norms
from .._solvers.linalg import PenaltyScaling, Reflector, decompose
from .._solvers.linalg.products import threaded_product
from .._solvers.problem import ROUNDING, Effort, RidgeProblem, centre
from .leave_one_out import MAX_NORM_RATIO, LeaveOneOut, Totals, graded_svd, totals_of
from .scoring import in_target_units

# Relative to the largest, an eigenvalue below the first has under eight digits, and one below the second is rounding.
_MIN_ACCURATE_RATIO, _MIN_NONZERO_RATIO = 1e-8, 1e-24
_MAX_ANGLE = 1e-6
_MAX_DENSIFIED = 2**18  # values


class WideLeaveOneOut(LeaveOneOut):
    """With few rows, 1 - h_i would cancel. But with A = (X X' + alpha I)^-1, the residual is (A y)_i / A_ii."""

    _wide: WideSolver | None = None

    def __init__(self, reader: Reader, problem: RidgeProblem, effort: Effort) -> None:
        rows = reader.collect()
        self.n_rows = n = rows.n_rows
        self._weights = rows.weights()
        needed = 5 * n * n + (0 if rows.is_sparse else 4 * n * rows.schema.n_columns)
        require_memory(needed, f"Leave-one-out on {n:,} rows of wide data", "Pass cv=5 for k-fold instead.")
        features = self._read(rows, problem, effort)
        norms, sqrt_weights = self._scaling.norms, self._sqrt_weights

        # X X' would drown the other columns in a few large ones' rounding, so those stay out of it.
        place = max(len(norms) - len(sqrt_weights), 0)
        is_large = norms > MAX_NORM_RATIO**0.5 * np.partition(norms, place)[place] if norms.size else np.zeros(0, bool)
        others = features[:, np.flatnonzero(~is_large)] if is_large.any() else features
        eigenvalues, vectors = self._spectrum(others, is_whole=not is_large.any())
        is_null = eigenvalues <= _MIN_NONZERO_RATIO * eigenvalues.max(initial=0)
        if is_large.any():
            stack = np.hstack([self._as_reduced(features[:, np.flatnonzero(is_large)]), vectors * np.sqrt(eigenvalues)])
            vectors, values, _ = graded_svd(stack, np.linalg.norm(stack, axis=0))
            eigenvalues, is_null = values**2, (values <= ROUNDING * values[0]) & np.sort(is_null)
        self._eigenvalues, self._vectors = np.where(is_null, 0, eigenvalues), self._reflector.restore(vectors)
        self._rotated = vectors.T @ self._Y

        # A dependency among rows is magnified by 1 / alpha, so its rounding must not reach the rows outside it.
        if is_null.any() and not is_null.all():
            angle = min(ROUNDING * eigenvalues.max() / eigenvalues[~is_null].min(), _MAX_ANGLE)
            self._vectors[np.ix_(np.linalg.norm(self._vectors[:, is_null], axis=1) <= angle, is_null)] = 0

    def _read(self, rows: Block, problem: RidgeProblem, effort: Effort) -> Floats | Sparse:
        """The features, in the PenaltyScaling's units. Dense ones are in the Reflector's coordinates."""
        if not rows.is_sparse or rows.n_rows * rows.schema.n_features <= _MAX_DENSIFIED:
            self._wide = solver = WideSolver(ArrayReader(rows), problem, effort)
            self.solver = solver if has_moderate_norms(solver.stats) else None
            self.stats, self._scaling, self._reflector = solver.stats, solver.scaling, solver.reflector
            self._sqrt_weights, self._Y = solver.sqrt_weights, solver.Y
            return solver.features
        self.stats, _, features, Y, _, self._sqrt_weights = centre(rows, problem)
        self._scaling, self._reflector = (
            PenaltyScaling(self.stats),
            Reflector(self._sqrt_weights, problem.fit_intercept),
        )
        self._Y = self._reduced(Y)
        scaled: Sparse = features[:, self._scaling.columns] * (1 / self._scaling.units)
        return scaled.tocsr()

    def _reduced(self, columns: Floats) -> Floats:
        return self._reflector.reduce(columns * self._sqrt_weights[:, None])

    def _as_reduced(self, features: Floats | Sparse) -> Floats:
        return features if isinstance(features, np.ndarray) else self._reduced(features.toarray())

    def _spectrum(self, features: Floats | Sparse, *, is_whole: bool) -> tuple[Floats, Floats]:
        """That of X X'. Its small eigenvalues have few digits, so their directions are measured on X again."""
        if not isinstance(features, np.ndarray):
            eigenvalues, vectors = decompose(self._reduced(self._reduced((features @ features.T).toarray()).T))
        elif self._wide and is_whole and features.size:
            eigenvalues, vectors = map(np.copy, self._wide.dual.spectrum)  # the final fit uses it too
        else:
            eigenvalues, vectors = decompose(features @ features.T)
        if (is_small := eigenvalues < _MIN_ACCURATE_RATIO * eigenvalues.max(initial=0)).any():
            directions = vectors[:, is_small]
            if not isinstance(features, np.ndarray):
                directions, features = (
                    self._reflector.restore(directions) * self._sqrt_weights[:, None],
                    features.tocsc(),
                )
            images = (directions.T @ features[:, some] for some in stretches(features.shape[1], 4 * len(directions)))
            eigenvalues[is_small], rotation = decompose(np.asarray(sum(image @ image.T for image in images)))
            vectors[:, is_small] = vectors[:, is_small] @ rotation
        return eigenvalues, vectors

    def residuals(self, alphas: Floats) -> Floats:
        floor = (ROUNDING * self._scaling.norms.min()) ** 2 if self._scaling.columns.size else 1
        inverses = 1 / (self._eigenvalues[:, None] + np.maximum(self._scaling.penalties(alphas)[0], floor))
        diagonals = self._vectors**2 @ inverses * self._sqrt_weights[:, None]
        shape = len(alphas), self._rotated.shape[1]
        scaled = (inverses[:, :, None] * self._rotated[:, None, :]).reshape(len(inverses), math.prod(shape))
        result = threaded_product(self._vectors, scaled).reshape(-1, *shape)
        with np.errstate(invalid="ignore"):
            result /= diagonals[:, :, None]
        if len(result) < len(self._weights):
            weighted, result = result, np.zeros((len(self._weights), *shape))
            result[self._weights > 0] = weighted
        return in_target_units(self.stats, result, 1)

    def _totals(self, alphas: Floats, unit: float) -> Totals:
        return totals_of(self.residuals(alphas), self._weights, unit)
