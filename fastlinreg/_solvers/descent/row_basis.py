"""Descent on wide dense data in a basis of its rows, where a step costs n^2 rather than n d.

The gradient is a combination of the rows and of w, so the iterates never leave the span of the rows
and of where they stand now. With X' = QR, descent on w = Qz is descent on z with the features R'.
"""

import numpy as np
from scipy.linalg import eigvalsh, qr
from scipy.linalg.lapack import dgemqrt, dgeqrt

from ..._base import Floats, Indices
from .loss import Descent, Schedule
from .on_gram import descend_on_gram

_PANEL = 64


class RowBasis:
    def __init__(self, features: Floats, order: Indices, Y: Floats, alpha: float) -> None:
        """The rows are weighted and centred. `features` has its columns in this order, and is overwritten."""
        n, self._order = len(features), order
        self._reflectors, self._blocks, _ = dgeqrt(min(_PANEL, n), features.T, overwrite_a=True)
        triangle = np.triu(self._reflectors[:n])
        self._gram = np.diag(np.full(n + 2, alpha))  # the last two axes are for what lies outside the rows' span
        self._gram[:n, :n] += triangle @ triangle.T
        self._correlations = np.pad(Y.T @ triangle.T, [(0, 0), (0, 2)])

    def curvature(self) -> float:
        """The largest eigenvalue."""
        return float(eigvalsh(self._gram, check_finite=False)[-1])

    def descend(self, target: int, y_squares: float, state: Descent, schedule: Schedule) -> None:
        """As `Loss.descend`. `target` counts from 0, and `y_squares` is its loss at w = 0."""
        n, correlations = len(self._gram) - 2, self._correlations[target]
        rotated = self._rotate(np.column_stack([state.w, state.previous])[self._order], "T")
        outside, coordinates = qr(rotated[n:], mode="economic", check_finite=False)
        z, previous = np.ascontiguousarray(np.vstack([rotated[:n], coordinates]).T)
        inner = Descent(z, correlations - self._gram @ z, state.loss, previous, state.k, state.n_steps)
        inner.history = None if state.history is None else []
        descend_on_gram(self._gram, correlations, y_squares, inner, schedule)

        def in_features(rows: Floats) -> Floats:
            found = np.empty((len(rows), len(self._order)))
            found[:, self._order] = self._rotate(np.vstack([rows[:, :n].T, outside @ rows[:, n:].T]), "N").T
            return found

        for rows in inner.history or []:
            state.record(np.column_stack([in_features(rows[:, :-1]), rows[:, -1]]))
        state.w, state.previous = in_features(np.array([inner.w, inner.previous]))
        state.k, state.n_steps = inner.k, inner.n_steps

    def _rotate(self, columns: Floats, transposed: str) -> Floats:
        if not columns.any():  # as at the usual start
            return columns
        return np.asarray(dgemqrt(self._reflectors, self._blocks, columns, trans=transposed)[0])
