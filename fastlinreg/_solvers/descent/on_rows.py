"""Descent on the rows themselves, for wide and sparse data: one fused sweep for each step.

A long descent on dense rows moves to their basis.
"""

from functools import cached_property

import numpy as np
from scipy.sparse.linalg import LinearOperator, eigsh

from ..._base import Floats
from ..._data.readers import Reader
from ..._kernels.jit import gradient
from ..._runtime import blas_threads, thread_count
from ..plan import thresholds
from ..problem import Effort, RidgeProblem, RowGradient, centre
from .loss import Descent, Loss, Schedule
from .row_basis import RowBasis

# From a random start, k Lanczos steps fall short of the largest eigenvalue by a fraction e with probability below
# 1.65 sqrt(d) exp(-(2k - 1) sqrt(e)) (Kuczyński and Woźniakowski 1992). These make that 1e-10 sqrt(d).
_LANCZOS_STEPS = 24
_LANCZOS_MARGIN = 4 / 3


class RowLoss(Loss):
    def __init__(self, reader: Reader, problem: RidgeProblem, effort: Effort) -> None:
        centred, limits = centre(reader.collect(), problem, order="C"), thresholds()
        super().__init__(centred.stats, problem.alpha)
        self._rows, self._is_rescaled = RowGradient(centred), bool((self.units != 1).any())
        # The basis is made once as many sweeps as it costs have been spent, or are sure to be.
        n, self._fixed_steps = len(centred.sqrt_weights), 0 if effort.tol else effort.max_iter
        self._basis_cost = max(n // limits.row_basis_rows_per_sweep, limits.min_row_basis_sweeps)
        self._is_wide = self.stats.d >= limits.min_row_basis_width * n

    def evaluate(self, target: int, w: Floats) -> tuple[Floats, float]:
        neg_gradient = self._sweep(w, target)
        loss = self._rows.rss()
        if self.alpha:
            return neg_gradient - self.alpha * w, loss + self.alpha * float(np.einsum("i,i", w, w))
        return neg_gradient, loss

    def default_step(self) -> float:
        return 2 / (_LANCZOS_MARGIN * self._estimate) if self._estimate else 1.0

    def curvature(self, step: float | None = None) -> float:
        if step is not None and step * self.diagonal.sum() < 1:  # the trace is bound enough
            return float(self.diagonal.sum())
        if step is not None and self._suits_basis(self._fixed_steps):
            return self._basis.curvature()
        if step is None or step * _LANCZOS_MARGIN * self._estimate < 2:
            return _LANCZOS_MARGIN * self._estimate
        return self._lanczos(1e-10)

    def descend(self, target: int, state: Descent, schedule: Schedule) -> None:
        if self._suits_basis(schedule.max_steps):
            self._sweeps(target, state, schedule._replace(max_steps=0 if self._fixed_steps else self._basis_cost))
            if state.gradient_norm > schedule.gradient_tol:
                with blas_threads(thread_count()):
                    self._basis.descend(target - self.stats.d, self.stats.sum_squares[target], state, schedule)
                state.neg_gradient, state.loss = self.evaluate(target, state.w)
        self._sweeps(target, state, schedule)

    def _suits_basis(self, n_steps: int) -> bool:
        return self._is_wide and isinstance(self._rows.matrix, np.ndarray) and n_steps > 2 * self._basis_cost

    def _sweeps(self, target: int, state: Descent, schedule: Schedule) -> None:
        step, max_momentum, gradient_tol, max_steps = schedule
        with blas_threads(1):
            while state.n_steps < max_steps and state.gradient_norm > gradient_tol:
                state.k = gradient.advance(state.w, state.neg_gradient, state.previous, step, max_momentum, state.k)
                state.neg_gradient, state.loss = self.evaluate(target, state.w)
                state.n_steps += 1
                if state.history is not None:
                    state.record(np.append(state.w, state.loss)[None])

    @cached_property
    def _basis(self) -> RowBasis:
        d, sqrt_weights = self.stats.d, np.sqrt(self._rows.weights)[:, None]
        matrix, means = self._rows.matrix, self._rows.means
        # With the features in order of decreasing norm, the rounding in each is relative to its own norm.
        order = np.argsort(-self.stats.norms[:d] * self.units, kind="stable")
        features = matrix.take(order, axis=1)
        features -= means[order]
        if (sqrt_weights != 1).any() or self._is_rescaled:
            features *= sqrt_weights
            features *= self.units[order]
        with blas_threads(thread_count()):
            return RowBasis(features, order, (self._rows.Y - means[d:]) * sqrt_weights, self.alpha)

    @cached_property
    def _estimate(self) -> float:
        return self._lanczos(0.1)

    def _lanczos(self, tol: float) -> float:
        """The largest eigenvalue, from below."""
        d, unit = self.stats.d, float(self.diagonal.max())
        if not self.stats.sum_squares[:d].any():
            return self.alpha
        product = LinearOperator((d, d), lambda w: -self._sweep(w.ravel(), None) / unit, dtype=float)
        start = np.random.default_rng(0).standard_normal(d)
        with blas_threads(1):
            values = eigsh(product, 1, which="LA", v0=start, ncv=_LANCZOS_STEPS, tol=tol, return_eigenvectors=False)
        return float(values[0]) * unit + self.alpha

    def _sweep(self, w: Floats, target: int | None) -> Floats:
        if not self._is_rescaled:
            return self._rows.neg_gradient(w, target)
        return self._rows.neg_gradient(w * self.units, target) * self.units
