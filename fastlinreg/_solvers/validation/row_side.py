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
        mirror = Mirror(roots, options.fit_intercept)

        def reduced(part: Floats | Sparse) -> Floats:
            return mirror.reduce((part if isinstance(part, np.ndarray) else part.toarray()) * roots[:, None])

        # X X' would drown the other columns in a few long ones' rounding, so those stay out of it.
        is_long = lengths > MAX_SPREAD**0.5 * np.sort(lengths)[-len(roots) :].min(initial=np.inf)
        short = features[:, np.flatnonzero(~is_long)] if is_long.any() else features
        self._squares, vectors = decompose(reduced(reduced(short @ short.T).T))
        if is_long.any():
            stack = np.hstack([reduced(features[:, np.flatnonzero(is_long)]), vectors * np.sqrt(self._squares)])
            vectors, values, _ = graded_svd(stack, np.linalg.norm(stack, axis=0))
            self._squares = values**2
        self._vectors, self._rotated = mirror.restore(vectors), vectors.T @ reduced(matrix[:, self.design.d :])

    def residuals(self, alphas: Floats) -> Floats:
        result = np.zeros((len(self._weights), len(alphas), self._rotated.shape[1]))
        floor = (ROUNDING * self._metric.lengths.min(initial=np.inf)) ** 2 if self._metric.columns.size else 1
        inverses = 1 / (self._squares[:, None] + np.maximum(self._metric.penalties(alphas)[0], floor))
        diagonals = self._vectors**2 @ inverses * self._roots[:, None]
        duals = np.tensordot(self._vectors, inverses[:, :, None] * self._rotated[:, None, :], 1)
        with np.errstate(invalid="ignore"):
            result[self._weights > 0] = duals / diagonals[:, :, None]
        return in_label_units(self.design, result, 1)

    def _totals(self, alphas: Floats) -> Totals:
        return totals_of(self.residuals(alphas), self._weights)
