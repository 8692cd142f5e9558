"""The elastic net from a Gram matrix, at a cost that does not depend on the rows."""

import numpy as np

from ..._base import Floats
from ..._kernels import descent
from ..._kernels.newton import SupportFactor
from .objective import LassoSolver, Level, Terms, with_rounding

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

    def solve(self, level: Level, max_iter: int) -> tuple[int, bool]:
        return self.minimise(level.terms(), max_iter)

    def minimise(self, terms: Terms, max_iter: int) -> tuple[int, bool]:
        gram, coef, gradient, n_iter = self._gram, self.coef, self.gradient, 0
        while True:
            reachable = with_rounding(terms, coef, self._norms, self._y_norm)
            if not descent.violators(coef, gradient, *reachable).size:
                return n_iter, True
            if n_iter >= max_iter:
                return n_iter, False
            n_epochs, settled = descent.epochs(
                gram, coef, gradient, *reachable, min(self._patience(terms), max_iter - n_iter)
            )
            n_iter += n_epochs
            if not settled and n_iter < max_iter:
                self._factor.step(gram, coef, gradient, terms.l1, terms.l2, terms.positive)
                n_iter += 1
            descent.refresh(gram, self._correlations, coef, gradient)

    def rss(self) -> float:
        return float(np.maximum(self._y_sum_squares - self.coef @ (self._correlations + self.gradient), 0))

    def _patience(self, terms: Terms) -> int:
        """Descent gets about as long as bringing the factor up to date would take, in case that is enough."""
        size = int(np.count_nonzero(self.coef))
        missing = size - self._factor.n_reusable(self.coef, terms.l2)
        return min(_MIN_EPOCHS + missing * size // (4 * len(self.coef)), _MAX_EPOCHS)
