"""Semismooth Newton on the dual of the elastic net, for when the support far outnumbers the rows.

With l2 > 0, the optimality conditions give w as a function of the residual r: X'r, soft-thresholded
at l1 and divided by l2. The solution's r solves r + X w(r) = y, whose Jacobian is only n x n.
Li, Sun and Toh (2018) solve the subproblems of their augmented Lagrangian method in this way.
"""

import numpy as np
import scipy.linalg

from ..._base import Floats
from .objective import Terms

_MAX_STEPS = 50
_MAX_HALVINGS = 30


def dual_newton(X: Floats, y: Floats, residual: Floats, terms: Terms, max_iter: int) -> tuple[Floats, int]:
    """Start from `residual`, and backtrack on the dual objective. Return the coefficients and the steps taken."""

    def coef_at(r: Floats) -> Floats:
        correlations = r @ X
        excess = np.maximum((correlations if terms.positive else abs(correlations)) - terms.l1, 0)
        return np.asarray(np.sign(correlations) * excess / terms.l2)

    def dual(r: Floats, w: Floats) -> float:
        return float((r - y) @ (r - y) + terms.l2 @ (w * w)) / 2

    coef, n_steps = coef_at(residual), 0
    while n_steps < min(max_iter, _MAX_STEPS):
        n_steps += 1
        active = X[:, coef != 0] / np.sqrt(terms.l2[coef != 0])
        values, vectors = scipy.linalg.eigh(active @ active.T, driver="evd", check_finite=False)
        step = vectors @ ((y - residual - X @ coef) @ vectors / (1 + values.clip(0)))
        before, signs = dual(residual, coef), np.sign(coef)
        for halvings in range(_MAX_HALVINGS):  # noqa: B007
            moved = coef_at(residual + step)
            if dual(residual + step, moved) <= before:
                break
            step /= 2
        residual, coef = residual + step, moved
        if halvings == _MAX_HALVINGS - 1 or (halvings == 0 and (np.sign(coef) == signs).all()):
            break  # once the signs stop changing the equations are linear, and that step solved them
    return coef, n_steps
