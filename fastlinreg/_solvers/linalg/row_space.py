"""Least squares and ridge within the span of a few independent rows, where the minimum-norm solution lies."""

from typing import Literal

import numpy as np
import scipy.linalg

from ..._base import Floats


class RowSpace:
    """The rows B (r x d, of rank r) as L Q', where Q has orthonormal columns.

    Householder QR of B' with sorted rows and pivoted columns errs in each column of B only relative
    to that column's own norm (Cox and Higham, 1998), however much the norms differ.
    """

    def __init__(self, rows: Floats) -> None:
        by_size = np.argsort(-abs(rows).max(axis=0), kind="stable")
        q, r, self._pivots = scipy.linalg.qr(rows[:, by_size].T, mode="economic", pivoting=True, check_finite=False)
        self._q: Floats = np.empty(q.shape)
        self._q[by_size] = q
        self.upper: Floats = np.asarray(r, dtype=np.float64)

    def solve(self, Y: Floats, alpha: float) -> tuple[Floats, Floats]:
        """Minimise |B w - c|^2 + alpha |w|^2 for each column c. Return each w as a row, and a factor for `step`."""
        r = len(self.upper)
        stack = np.block([[self.upper.T, Y[self._pivots]], [np.sqrt(alpha) * np.eye(r), np.zeros(Y.shape)]])
        triangle = scipy.linalg.qr(stack, mode="r", check_finite=False)[0][:r]
        return (self._q @ _solve(triangle[:, :r], triangle[:, r:])).T, triangle[:, :r]

    def step(self, factor: Floats, gradients: Floats) -> Floats:
        """The Newton step within the span, for each row of gradients."""
        return (self._q @ _solve(factor, _solve(factor, (gradients @ self._q).T, trans="T"))).T

    def combination(self, coef: Floats) -> Floats:
        """For each row w, the column a that makes B'a nearest to it."""
        weights = np.empty((len(self.upper), len(coef)))
        weights[self._pivots] = _solve(self.upper, (coef @ self._q).T)
        return weights

    def orthogonal_part(self, coef: Floats) -> Floats:
        """The component of each row that is orthogonal to the span."""
        return coef - (coef @ self._q) @ self._q.T


def _solve(upper: Floats, right: Floats, trans: Literal["N", "T"] = "N") -> Floats:
    return np.asarray(scipy.linalg.solve_triangular(upper, right, trans=trans, check_finite=False), dtype=np.float64)
