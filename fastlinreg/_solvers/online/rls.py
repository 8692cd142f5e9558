"""The recursive-least-squares filter."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import solve_triangular

from ..._data.block import Block
from ..._data.memory import require_memory
from ..._data.options import positive
from ..._kernels.jit import rls
from ..._kernels.jit.lanes import LANES
from ..._types import Floats
from .filter import Filter


@dataclass(slots=True)
class _State:
    """See _kernels/jit/rls.py."""

    factor: Floats
    columns: Floats
    weight: float


class RLS(Filter[_State]):
    """Recursive least squares: after t rows, w minimises sum_i f^(t-i) (y_i - w'x_i - b)^2 + f^t alpha |w - w0|^2.

    It keeps a triangular factor rather than a covariance matrix, and a row costs time in proportion
    to the square of the features. The state never depends on how rows are cut into calls.

    Parameters
    ----------
    forgetting
        f, in (0, 1]. The filter remembers about 1 / (1 - f) rows. Where the rows say nothing about
        some direction, its information stops fading at 1e-12 of its feature's recent square.
    alpha
        The start-up penalty, above 0. The intercept b is not penalised.

    The other arguments are those of `LMS`.
    """

    __module__ = "fastlinreg"

    def __init__(
        self,
        forgetting: float = 1.0,
        alpha: float = 1e-8,
        fit_intercept: bool = True,
        w0: ArrayLike | None = None,
        taps: int | None = None,
    ) -> None:
        super().__init__(fit_intercept, w0, taps)
        self._forgetting, self._alpha = positive("forgetting", forgetting), positive("alpha", alpha)
        if self._forgetting > 1:
            raise ValueError(f"forgetting must be at most 1, not {forgetting}.")

    def _start(self, coef: Floats) -> _State:
        (k, d), root = coef.shape, math.sqrt(self._alpha)
        require_memory(3 * d * (d + k), f"RLS on {d:,} features", "Use LMS.")
        factor, columns = np.zeros((d, d + k + -(d + k) % LANES)), np.zeros((4, d + k))
        factor[np.diag_indices(d)], factor[:, d : d + k], columns[rls.RECENT_SIZE] = root, root * coef.T, root
        return _State(factor, columns, 0.0)

    def _learn_block(self, state: _State, block: Block, seen: int) -> Floats:
        X, Y = block.features(), np.ascontiguousarray(block.labels())
        errors, size = np.empty_like(Y), 1 + 2**28 // state.factor.size  # short enough for Ctrl-C
        size = min(size, 1 + 2**18 // X.shape[1]) if block.is_sparse else size
        for start in range(0, len(Y), size):
            rows = slice(start, start + size)
            dense = np.require(X[rows] if isinstance(X, np.ndarray) else X[rows].toarray(), requirements=["C", "A"])
            if (done := self._rotate(state, dense, Y[rows], errors[rows])) < len(dense):
                block.check()
                raise ValueError(f"The filter overflows at row {block.offset + start + done}. Rescale X or y.")
        return errors

    def _learn_row(self, x: Floats, y: float) -> float:
        state, error = (
            _State(self._state.factor.copy(), self._state.columns.copy(), self._state.weight),
            np.empty((1, 1)),
        )
        if not self._rotate(state, x[None], np.array(y, ndmin=2), error):
            return math.nan
        self._state = state
        return error.item()

    def _rotate(self, state: _State, X: Floats, Y: Floats, errors: Floats) -> int:
        done, state.weight = rls.rows(
            X, Y, errors, state.factor, state.columns, state.weight, self._forgetting, self._fit_intercept
        )
        return done

    def _model(self) -> tuple[Floats, Floats]:
        factor, columns = self._state.factor, self._state.columns
        d, p = len(factor), columns.shape[1]
        coef = np.ascontiguousarray(solve_triangular(factor[:, :d], factor[:, d:p], check_finite=False).T)
        means = columns[[rls.MEAN_HIGH, rls.MEAN_LOW]]
        return coef, (means[:, d:] - means[:, :d] @ coef.T).sum(axis=0)
