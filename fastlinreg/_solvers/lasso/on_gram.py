"""The elastic net from a Gram matrix, at a cost that does not depend on the rows.

Coordinate descent (Friedman, Hastie and Tibshirani 2010) identifies the support, and a Newton step solves on it.
"""

import numpy as np

from ..._base import Floats, Indices
from ..._kernels import descent
from ..._kernels.newton import SupportFactor
from .objective import LassoSolver, Level, with_rounding

_MIN_EPOCHS, _MAX_EPOCHS = 2, 50


class GramSolver(LassoSolver):
    def __init__(self, gram: Floats, correlations: Floats, y_sum_squares: float) -> None:
        """`gram` may be larger than `correlations`: only its leading block is read."""
        self._factor, self._y_sum_squares = SupportFactor(), y_sum_squares
        self._y_norm = float(np.sqrt(np.nan_to_num(y_sum_squares)))
        self.start_at(gram, np.zeros(len(correlations)), correlations.copy())

    def start_at(self, gram: Floats, coef: Floats, gradient: Floats) -> None:
        """Go on from a point whose gradient is known. Features may have been added after the present ones."""
        self._gram, self.coef, self.gradient = gram, coef, gradient
        self._norms, self._correlations = np.sqrt(gram.diagonal()[: len(coef)]), np.empty(len(coef))
        descent.refresh(gram, gradient, -coef, self._correlations)

    def restart(self, coef: Floats) -> None:
        self.coef, self.gradient = coef, np.empty(len(coef))
        descent.refresh(self._gram, self._correlations, self.coef, self.gradient)

    def solve(self, level: Level, max_iter: int, columns: Indices | slice = slice(None)) -> tuple[int, bool]:
        """`columns` are the features that the Gram matrix holds."""
        gram, coef, gradient, terms, n_iter = self._gram, self.coef, self.gradient, level.terms(columns), 0
        while True:
            floored = with_rounding(terms, coef, self._norms, self._y_norm)
            if not descent.violators(coef, gradient, *floored).size:
                return n_iter, True
            if n_iter >= max_iter:
                return n_iter, False
            max_epochs = min(self._epoch_budget(terms.l2), max_iter - n_iter)
            n_epochs, converged = descent.epochs(gram, coef, gradient, *floored, max_epochs)
            n_iter += n_epochs
            if not converged and n_iter < max_iter:
                self._factor.step(gram, coef, gradient, terms.l1, terms.l2, terms.positive)
                n_iter += 1
            descent.refresh(gram, self._correlations, coef, gradient)

    def rss(self) -> float:
        return float(np.maximum(self._y_sum_squares - self.coef @ (self._correlations + self.gradient), 0))

    def _epoch_budget(self, l2: Floats) -> int:
        """Descent gets about as long as bringing the factor up to date would take, in case that is enough."""
        size = int(np.count_nonzero(self.coef))
        missing = size - self._factor.n_reusable(self.coef, l2)
        return min(_MIN_EPOCHS + missing * size // (4 * len(self.coef)), _MAX_EPOCHS)
