"""Descent on the rows themselves, for wide and sparse data: one fused sweep for each step.

A long descent on dense rows moves to their basis.
"""

from functools import cached_property

import numpy as np
from scipy.sparse.linalg import LinearOperator, eigsh

from ..._data.blas import blas_threads
from ..._data.block import Block
from ..._data.threads import thread_count
from ..._kernels.jit import gradient
from ..._types import Floats
from ..centring import centre
from ..jobs import Options
from ..sweeps import Sweeper
from .loss import Descent, Loss
from .row_basis import RowBasis

# From a random start, k Lanczos steps fall short of the largest eigenvalue by a share e with odds below
# 1.65 sqrt(d) exp(-(2k - 1) sqrt(e)) (Kuczynski and Wozniakowski). These make that 1e-10 sqrt(d).
_LANCZOS_STEPS = 24
_MARGIN = 4 / 3
_ROWS_PER_SWEEP, _FEWEST_SWEEPS = 8, 30
_MIN_WIDTH_RATIO = 4


class RowLoss(Loss):
    def __init__(self, rows: Block, alpha: float, options: Options, sure_steps: int) -> None:
        """`sure_steps` will be taken however soon descent converges."""
        centred = centre(rows, options, order="C")
        super().__init__(centred.design, alpha)
        self._rows, self._is_rescaled = Sweeper(centred), bool((self.units != 1).any())
        # The basis costs about as much as n / 8 sweeps. It is made once they have been spent, or are sure to be.
        self._worth, self._sure_steps = max(len(centred.roots) // _ROWS_PER_SWEEP, _FEWEST_SWEEPS), sure_steps

    def evaluate(self, target: int, w: Floats) -> tuple[Floats, float]:
        downhill = self._sweep(w, target)
        loss = self._rows.residual_squares()
        if self.alpha:
            return downhill - self.alpha * w, loss + self.alpha * float(np.einsum("i,i", w, w))
        return downhill, loss

    def default_step(self) -> float:
        return 2 / (_MARGIN * self._estimate) if self._estimate else 1.0

    def curvature(self, step: float | None = None) -> float:
        if step is not None and step * self.squares.sum() < 1:  # the trace is bound enough
            return float(self.squares.sum())
        if step is not None and self._suits_basis(self._sure_steps):
            return self._basis.curvature()
        if step is None or step * _MARGIN * self._estimate < 2:
            return _MARGIN * self._estimate
        return self._lanczos(1e-10)

    def descend(self, target: int, state: Descent, step: float, most_momentum: float, enough: float, most: int) -> None:
        if self._suits_basis(most):
            self._sweeps(target, state, step, most_momentum, enough, 0 if self._sure_steps else self._worth)
            if state.slope > enough:
                with blas_threads(thread_count()):
                    squares = self.design.squares[target]
                    self._basis.descend(target - self.design.d, squares, state, step, most_momentum, enough, most)
                state.downhill, state.loss = self.evaluate(target, state.w)
        self._sweeps(target, state, step, most_momentum, enough, most)

    def _suits_basis(self, n_steps: int) -> bool:
        is_wide = self.design.d >= _MIN_WIDTH_RATIO * len(self._rows.weights)
        return is_wide and isinstance(self._rows.matrix, np.ndarray) and n_steps > 2 * self._worth

    def _sweeps(self, target: int, state: Descent, step: float, most_momentum: float, enough: float, most: int) -> None:
        with blas_threads(1):
            while state.n_steps < most and state.slope > enough:
                state.age = gradient.advance(state.w, state.downhill, state.plain, step, most_momentum, state.age)
                state.downhill, state.loss = self.evaluate(target, state.w)
                state.n_steps += 1
                if state.trail is not None:
                    state.record(np.append(state.w, state.loss)[None])

    @cached_property
    def _basis(self) -> RowBasis:
        d, roots = self.design.d, np.sqrt(self._rows.weights)[:, None]
        matrix, means = self._rows.matrix, self._rows.means
        # With the longest features first, rounding in each is relative to its own length.
        order = np.argsort(-self.design.lengths[:d] * self.units, kind="stable")
        features = matrix.take(order, axis=1)
        features -= means[order]
        if (roots != 1).any() or self._is_rescaled:
            features *= roots
            features *= self.units[order]
        with blas_threads(thread_count()):
            return RowBasis(features, order, (matrix[:, d:] - means[d:]) * roots, self.alpha)

    @cached_property
    def _estimate(self) -> float:
        return self._lanczos(0.1)

    def _lanczos(self, tolerance: float) -> float:
        """The largest eigenvalue, from below."""
        d, unit = self.design.d, float(self.squares.max())
        if not self.design.squares[:d].any():
            return self.alpha
        product = LinearOperator((d, d), lambda w: -self._sweep(w.ravel(), None) / unit, dtype=float)
        start = np.random.default_rng(0).standard_normal(d)
        with blas_threads(1):
            found = eigsh(
                product, 1, which="LA", v0=start, ncv=_LANCZOS_STEPS, tol=tolerance, return_eigenvectors=False
            )
        return float(found[0]) * unit + self.alpha

    def _sweep(self, w: Floats, target: int | None) -> Floats:
        if not self._is_rescaled:
            return self._rows.downhill(w, target)
        return self._rows.downhill(w * self.units, target) * self.units
