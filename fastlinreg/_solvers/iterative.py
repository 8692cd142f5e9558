"""The route for data with too many features for a Gram matrix: LSMR, where conjugate gradients will not do."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.sparse.linalg import LinearOperator, lsmr

from .._data.block import Block
from .._types import Floats, Indices, Mask, Sparse
from .centring import centre
from .conjugate import WEAK_PENALTY, Conjugate
from .design import ROUNDING
from .jobs import Job, Options, Solution
from .route import Route

_TOLERANCE = 1e-15
_ITERATIONS_PER_DIMENSION = 10
_MAX_ITERATIONS = 50_000
_MAX_RESTARTS = 8
_RAN_OUT = 7  # LSMR's reason for stopping
# Relative sizes below which a probe's lost part, and a gradient, count as 0.
_UNINVOLVED = 1e-6
_NEGLIGIBLE = 1e-11
# For the bound on conjugate gradients' error, which assumes the worst of X. LSMR would do no better.
_GOOD_ENOUGH = 1e-7


class _Attempt(NamedTuple):
    coef: Floats
    n_iter: int
    converged: bool


class Iterative(Route):
    """Within this class, vectors have an entry for each feature that is not constant."""

    def __init__(self, rows: Block, options: Options) -> None:
        self.n_rows, self._positive = rows.n_rows, options.positive
        self.design, _, _, means, self._roots = self._centred = centre(rows, options)
        self._conjugate = Conjugate(self._centred)
        self._live = np.flatnonzero(np.isfinite(self.design.noise))
        self._means, self._lengths = means[self._live], self.design.lengths[self._live]
        self._dependencies: dict[bytes, Indices] = {}

    def solve(self, jobs: Sequence[Job]) -> list[Solution]:
        return [self._solve_one(job.alpha, int(target)) for job in jobs for target in job.targets]

    @cached_property
    def _x(self) -> Floats | Sparse:
        return self._centred.matrix[:, self._live]

    @cached_property
    def _x_transposed(self) -> Floats | Sparse:
        return self._x.T

    @cached_property
    def _labels(self) -> Floats:
        return (self._centred.labels() - self._centred.means[self.design.d :]) * self._roots[:, None]

    def _solve_one(self, alpha: float, target: int) -> Solution:
        if not self._positive and (quick := self._conjugate.solve(alpha, target, _MAX_ITERATIONS // 10, _GOOD_ENOUGH)):
            return replace(quick, error=None)  # as after LSMR, which may solve the other targets
        design, label = self.design, self._labels[:, target - self.design.d]
        diagonal, excess = design.penalty(alpha)
        penalty = np.zeros(len(self._live)) if diagonal is None else diagonal[self._live]
        solve, method = (self._nonnegative, "l-bfgs-b+lsmr") if self._positive else (self._shortest, "lsmr")
        found = solve(label, penalty) if len(self._live) else _Attempt(np.empty(0), 0, True)

        residual, coef = label - self._apply(found.coef), np.zeros((1, design.d))
        coef[0, self._live] = found.coef
        intercept, squares = design.intercepts(coef, np.array([target])), np.array([residual @ residual])
        return Solution(coef, intercept, squares, None, method, excess, found.n_iter, found.converged)

    def _apply(self, coef: Floats) -> Floats:
        return np.asarray(self._roots * (self._x @ coef - self._means @ coef))

    def _apply_transposed(self, residual: Floats) -> Floats:
        weighted = self._roots * residual
        return np.asarray(self._x_transposed @ weighted - self._means * weighted.sum())

    def _scaling(self, penalty: Floats) -> Floats:
        return 1 / np.sqrt(self._lengths**2 + penalty)

    def _scaled_gradient(self, coef: Floats, label: Floats, penalty: Floats) -> Floats:
        return self._scaling(penalty) * (self._apply_transposed(self._apply(coef) - label) + penalty * coef)

    def _improve(self, coef: Floats, label: Floats, penalty: Floats, scaling: Floats) -> _Attempt:
        """Run LSMR from `coef`. Its change is the shortest once divided by `scaling`, and 0 where that is 0."""
        n, d = self._x.shape
        m = d if penalty.any() else 0  # the penalty's rows
        roots = np.sqrt(penalty[:m])

        def apply(v: Floats) -> Floats:
            step = scaling * v
            return np.concatenate([self._apply(step), roots * step[:m]])

        def apply_transposed(r: Floats) -> Floats:
            return scaling * (self._apply_transposed(r[:n]) + (roots * r[n:] if m else 0))

        operator = LinearOperator((n + m, d), apply, apply_transposed, dtype=float)
        residual = np.concatenate([label - self._apply(coef), -roots * coef[:m]])
        limit = min(100 + _ITERATIONS_PER_DIMENSION * min(n + m, d), _MAX_ITERATIONS)
        step, reason, n_iter, *_ = lsmr(operator, residual, atol=_TOLERANCE, btol=_TOLERANCE, conlim=0, maxiter=limit)
        return _Attempt(coef + scaling * step, n_iter, reason != _RAN_OUT)

    def _minimise(self, label: Floats, penalty: Floats, scaling: Floats) -> _Attempt:
        """LSMR's own test overlooks columns that `scaling` leaves small, so it is restarted until ours passes."""
        coef, total, tolerance = np.zeros(len(scaling)), 0, _NEGLIGIBLE * np.linalg.norm(label)
        for _ in range(_MAX_RESTARTS):
            coef, n_iter, sufficed = self._improve(coef, label, penalty, scaling)
            total += n_iter
            rounding = ROUNDING * (abs(coef) @ self._lengths)
            if not sufficed or abs(self._scaled_gradient(coef, label, penalty)).max() <= tolerance + rounding:
                return _Attempt(coef, total, sufficed)
        return _Attempt(coef, total, False)

    def _dependent_among(self, features: Mask) -> Indices:
        """Those that depend on each other: the image of a random vector does not give their entries back."""
        if features.sum() < 2:
            return np.empty(0, np.intp)
        if (key := features.tobytes()) not in self._dependencies:
            scaling, zeros = features / self._lengths, np.zeros(len(features))
            probe = np.random.default_rng(0).standard_normal(len(features)) * scaling
            recovered = self._improve(zeros, self._apply(probe), zeros, scaling).coef
            self._dependencies[key] = np.flatnonzero(abs(probe - recovered) * self._lengths > _UNINVOLVED)
        return self._dependencies[key]

    def _shortest(self, label: Floats, penalty: Floats) -> _Attempt:
        """Scaling the columns speeds LSMR up, but changes which of many solutions it finds.

        Unless the penalty settles that, the features involved must keep their relative sizes.
        """
        scaling = self._scaling(penalty)
        involved = self._dependent_among(penalty < WEAK_PENALTY * self._lengths**2)
        if not involved.size:
            return self._minimise(label, penalty, scaling)

        # Without its residual the label has the same solution, and LSMR's test is much stricter.
        plain = self._minimise(label, 0 * penalty, 1 / self._lengths)
        units, _ = self.design.relative_units(self._live[involved])
        scaling[involved] = (scaling[involved] * units).min() / units
        coef, n_iter, converged = self._minimise(
            self._apply(plain.coef) if plain.converged else label, penalty, scaling
        )
        # A best fit that may not be the shortest is of more use than a short one that does not fit.
        return _Attempt(coef if converged or penalty.any() else plain.coef, plain.n_iter + n_iter, converged)

    def _nonnegative(self, label: Floats, penalty: Floats) -> _Attempt:
        """L-BFGS-B finds which coefficients are positive, and LSMR their values."""
        scaling, length = self._scaling(penalty), float(np.linalg.norm(label)) or 1.0
        label = label / length

        def objective(scaled: Floats) -> tuple[float, Floats]:
            coef = scaling * scaled
            residual = self._apply(coef) - label
            loss = float(residual @ residual + coef @ (penalty * coef)) / 2
            return loss, scaling * (self._apply_transposed(residual) + penalty * coef)

        start = np.zeros_like(scaling)
        tolerance = _NEGLIGIBLE * abs(objective(start)[1]).max()
        settings: Any = {"ftol": 0, "gtol": tolerance, "maxiter": _MAX_ITERATIONS // 10, "maxfun": _MAX_ITERATIONS}
        rough = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=Bounds(0), options=settings)

        coef, total = scaling * rough.x, rough.nit
        for _ in range(_MAX_RESTARTS):
            gradient = self._scaled_gradient(coef, label, penalty)
            if np.where(coef > 0, abs(gradient), -gradient).max() <= tolerance:
                return _Attempt(length * coef, total, True)
            coef, n_iter, _ = self._improve(coef, label, penalty, scaling * ((coef > 0) | (gradient < -tolerance)))
            coef, total = coef.clip(0), total + n_iter
        # Clipping can make a step worse than its start, which no step of L-BFGS-B is.
        return _Attempt(length * scaling * rough.x, total, False)
