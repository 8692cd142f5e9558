"""Leave-one-out on wide data, from the products of its rows."""

import numpy as np

from ..._data.block import Block
from ..._data.memory import require_memory
from ..._types import Floats, Sparse
from ..centring import centre
from ..design import ROUNDING
from ..jobs import Options
from ..mirror import Mirror
from ..spectral import Metric, decompose
from .leave_one_out import MAX_SPREAD, LeaveOneOut, Totals, graded_svd, totals_of
from .scoring import in_label_units

# Shares of the largest eigenvalue: below the first one has under eight digits, and below the second it is rounding.
_WEAK, _NULL = 1e-8, 1e-24
_MAX_TILT = 1e-6


class FromRowSide(LeaveOneOut):
    """With few rows, 1 - h_i would cancel. But with A = (X X' + alpha I)^-1, the residual is (A y)_i / A_ii."""

    def __init__(self, rows: Block, options: Options) -> None:
        n, self._weights = rows.n_rows, rows.weights()
        needed = 5 * n * n + (0 if rows.is_sparse else 4 * n * rows.schema.n_columns)
        require_memory(needed, f"Leave-one-out on {n:,} rows of wide data", "Pass cv=5 for k-fold instead.")
        self.design, _, matrix, _, roots = centre(rows, options)
        self._metric, self._roots = Metric(self.design), roots
        columns, units, lengths = self._metric.columns, self._metric.units, self._metric.lengths
        features = matrix[:, : self.design.d] if len(columns) == self.design.d else matrix[:, columns]
        features = features * (1 / units) if (units != 1).any() else features
        features = features if isinstance(features, np.ndarray) else features.tocsr()  # older SciPy cannot index COO
        self._mirror = Mirror(roots, options.fit_intercept)

        # X X' would drown the other columns in a few long ones' rounding, so those stay out of it.
        is_long = lengths > MAX_SPREAD**0.5 * np.sort(lengths)[-len(roots) :].min(initial=np.inf)
        squares, vectors = self._spectrum(features[:, np.flatnonzero(~is_long)] if is_long.any() else features)
        is_null = squares <= _NULL * squares.max(initial=0)
        if is_long.any():
            stack = np.hstack([self._reduced(features[:, np.flatnonzero(is_long)]), vectors * np.sqrt(squares)])
            vectors, values, _ = graded_svd(stack, np.linalg.norm(stack, axis=0))
            squares, is_null = values**2, (values <= ROUNDING * values[0]) & np.sort(is_null)
        self._squares, self._vectors = np.where(is_null, 0, squares), self._mirror.restore(vectors)
        self._rotated = vectors.T @ self._reduced(matrix[:, self.design.d :])

        # A dependency among rows is magnified by 1 / alpha, so its rounding must not reach the rows outside it.
        if is_null.any() and not is_null.all():
            tilt = min(ROUNDING * squares.max() / squares[~is_null].min(), _MAX_TILT)
            self._vectors[np.ix_(np.linalg.norm(self._vectors[:, is_null], axis=1) <= tilt, is_null)] = 0

    def _reduced(self, part: Floats | Sparse) -> Floats:
        return self._mirror.reduce((part if isinstance(part, np.ndarray) else part.toarray()) * self._roots[:, None])

    def _spectrum(self, features: Floats | Sparse) -> tuple[Floats, Floats]:
        """That of X X'. Its small eigenvalues have few digits, so their directions are measured on X again."""
        squares, vectors = decompose(self._reduced(self._reduced(features @ features.T).T))
        if (is_weak := squares < _WEAK * squares.max(initial=0)).any():
            directions = (self._mirror.restore(vectors[:, is_weak]) * self._roots[:, None]).T
            by_column, step = features if isinstance(features, np.ndarray) else features.tocsc(), 4 * len(self._roots)
            images = (directions @ by_column[:, start : start + step] for start in range(0, features.shape[1], step))
            squares[is_weak], rotation = decompose(np.asarray(sum(image @ image.T for image in images)))
            vectors[:, is_weak] = vectors[:, is_weak] @ rotation
        return squares, vectors

    def residuals(self, alphas: Floats) -> Floats:
        result = np.zeros((len(self._weights), len(alphas), self._rotated.shape[1]))
        floor = (ROUNDING * self._metric.lengths.min(initial=np.inf)) ** 2 if self._metric.columns.size else 1
        inverses = 1 / (self._squares[:, None] + np.maximum(self._metric.penalties(alphas)[0], floor))
        diagonals = self._vectors**2 @ inverses * self._roots[:, None]
        duals = np.tensordot(self._vectors, inverses[:, :, None] * self._rotated[:, None, :], 1)
        with np.errstate(invalid="ignore"):
            result[self._weights > 0] = duals / diagonals[:, :, None]
        return in_label_units(self.design, result, 1)

    def _totals(self, alphas: Floats, unit: float) -> Totals:
        return totals_of(self.residuals(alphas), self._weights, unit)
