"""The least-mean-squares filter."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import norm

from ..._data.block import Block
from ..._data.options import flag, positive_or_auto
from ..._kernels.jit import lms
from ..._types import Floats
from ..._warnings import DivergenceError
from .filter import Filter

# Each row then removes a fifth of its own error, and noise adds about a ninth to the least mse.
_AUTO_STEP = 0.1


class _Target(NamedTuple):
    """See _kernels/jit/lms.py."""

    model: Floats
    lag: Floats
    yardstick: Floats


class LMS(Filter[list[_Target]]):
    """Least mean squares: for each row, e = y - w'x and then w <- w + 2 step_size e x.

    It takes time and memory in proportion to the features, and sparse rows cost only their
    non-zeros. The state never depends on how rows are cut into calls.

    Parameters
    ----------
    step_size
        "auto" is normalised LMS with a step of 0.1, which cannot diverge at any feature scale.
        A step that blows the error up raises `DivergenceError`.
    normalized
        Divide each step by |x|^2. It is stable for 0 < step_size < 1.
    fit_intercept
        Add a constant feature of 1.
    w0
        The starting coefficients; 0 by default.
    taps
        Make an FIR filter of this length: X is then a raw signal, and each row is its latest
        samples, newest first. The signal is taken to be 0 before its start.
    """

    __module__ = "fastlinreg"

    def __init__(
        self,
        step_size: float | Literal["auto"] = "auto",
        normalized: bool = False,
        fit_intercept: bool = True,
        w0: ArrayLike | None = None,
        taps: int | None = None,
    ) -> None:
        super().__init__(fit_intercept, w0, taps)
        chosen = positive_or_auto("step_size", step_size)
        self._gain, self._normalized = 2 * (chosen or _AUTO_STEP), flag("normalized", normalized) or chosen is None
        if self._normalized and self._gain >= 2:
            raise DivergenceError(f"Normalised LMS needs a step_size below 1, not {step_size}. Try {_AUTO_STEP}.")
        self._constant = float(self._fit_intercept)
        self._decay, self._average = 0.0, False  # LMSRegressor's options

    def _layout(self) -> tuple[bool, ...]:
        return self._fit_intercept, self._average

    def _start(self, coef: Floats) -> list[_Target]:
        n_lags = (coef.shape[1] + 1) * self._average
        return [_Target(np.append(w, 0.0), np.zeros(n_lags), np.array([0.0, norm(w)])) for w in coef]

    def _learn_block(self, state: list[_Target], block: Block, seen: int) -> Floats:
        X, labels = block.features(), np.ascontiguousarray(block.labels().T)
        errors, rule = np.empty_like(labels), (seen, self._gain, self._normalized, self._constant, self._decay)
        if isinstance(X, np.ndarray):
            X = np.require(X, requirements=["C", "A"])
        elif not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
        for (model, lag, yardstick), y, own in zip(state, labels, errors, strict=True):
            if isinstance(X, np.ndarray):
                done = lms.dense_rows(X, y, own, model, lag, yardstick, *rule)
            else:
                done = lms.sparse_rows(X.data, X.indices, X.indptr, y, own, model, lag, yardstick, *rule)
            if done < block.n_rows:
                block.check()
                raise self._divergence(block, done)
        return errors.T

    def _learn_row(self, x: Floats, y: float) -> float:
        model, _, yardstick = self._state[0]
        return lms.one_row(x, y, model, yardstick, self._gain, self._normalized, self._constant)

    def _model(self) -> tuple[Floats, Floats]:
        models = np.array([model - lag / self._n_seen if len(lag) else model for model, lag, _ in self._state])
        return models[:, :-1].copy(), models[:, -1].copy()

    def _divergence(self, block: Block, row: int) -> ValueError:
        if self._normalized:
            return ValueError(f"The coefficients overflow at row {block.offset + row}. Rescale X or y.")
        X = block.features()
        with np.errstate(over="ignore"):
            limit = 1 / ((X * X).sum(axis=1).max() + self._constant)
        return DivergenceError(
            f"LMS diverges at row {block.offset + row} with step_size={self._gain / 2:.6g}. Any step up to "
            f'{limit:.3g} is stable on the rows around it. Try {limit / 4:.2g}, or "auto", which always is.'
        )
