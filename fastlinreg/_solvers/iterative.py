"""The route for data with too many features for a Gram matrix: LSMR, with implicit centring."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.sparse.linalg import LinearOperator, lsmr

from .._data.block import Block
from .._types import Floats, Indices, Sparse
from .centring import centre
from .design import Job, Options, Solution
from .route import Route

_TOLERANCE = 1e-15
_ITERATIONS_PER_DIMENSION = 10
_MAX_ITERATIONS = 50_000
_RAN_OUT = 7  # LSMR's reason for stopping
# A penalty below this share of a column's squares is too weak to pull LSMR to the shortest solution.
_WEAK_PENALTY = 1e-5
# Relative sizes below which a probe's lost part, and a gradient, count as 0.
_UNINVOLVED = 1e-8
_NEGLIGIBLE = 1e-11
_MAX_ROUNDS = 8


class Iterative(Route):
    def __init__(self, rows: Block, options: Options) -> None:
        self.n_rows, self._positive = rows.n_rows, options.positive
        self.design, _, matrix, means, self._roots = centre(rows, options)
        d = self.design.d
        labels = matrix[:, d:].toarray() if rows.is_sparse else matrix[:, d:]  # type: ignore[union-attr]
        self._labels = (labels - means[d:]) * self._roots[:, None]
        self._x: Floats | Sparse = matrix[:, :d]
        self._x_transposed, self._means = self._x.T, means[:d]
        self._live = np.isfinite(self.design.noise)

    def solve(self, jobs: Sequence[Job]) -> list[Solution]:
        return [self._solve_one(job.alpha, int(target)) for job in jobs for target in job.targets]

    def _solve_one(self, alpha: float, target: int) -> Solution:
        design = self.design
        penalty, excess = design.penalty(alpha)
        squares = design.squares[: design.d]
        scaling = self._live / np.sqrt(np.where(self._live, squares + (0 if penalty is None else penalty), 1))
        label = self._labels[:, target - design.d]
        solve, method = (self._nonnegative, "l-bfgs-b+lsmr") if self._positive else (self._shortest, "lsmr")
        coef, n_iter, converged = solve(label, scaling, penalty)

        residual = label - self._apply(coef)
        intercept = design.intercepts(coef[None], np.array([target]))
        return Solution(coef[None], intercept, np.array([residual @ residual]), None, method, excess, n_iter, converged)

    def _apply(self, coef: Floats) -> Floats:
        return np.asarray(self._roots * (self._x @ coef - self._means @ coef))

    def _apply_transposed(self, residual: Floats) -> Floats:
        weighted = self._roots * residual
        return np.asarray(self._x_transposed @ weighted - self._means * weighted.sum())

    def _gradient(self, coef: Floats, label: Floats, penalty: Floats | None) -> Floats:
        return self._apply_transposed(self._apply(coef) - label) + (0 if penalty is None else penalty * coef)

    def _improve(
        self, coef: Floats, label: Floats, scaling: Floats, penalty: Floats | None
    ) -> tuple[Floats, int, bool]:
        """Run LSMR from `coef`. Return the result, the iterations, and whether they sufficed.

        The change is the shortest there is once divided by `scaling`, and 0 where that is 0.
        """
        n, d = self._x.shape
        roots = np.empty(0) if penalty is None else np.sqrt(penalty)
        m = len(roots)

        def apply(v: Floats) -> Floats:
            step = scaling * v
            return np.concatenate([self._apply(step), roots * step[:m]])

        def apply_transposed(r: Floats) -> Floats:
            return scaling * (self._apply_transposed(r[:n]) + (roots * r[n:] if m else 0))

        operator = LinearOperator((n + m, d), apply, apply_transposed, dtype=float)
        residual = np.concatenate([label - self._apply(coef), -roots * coef[:m]])
        limit = min(100 + _ITERATIONS_PER_DIMENSION * min(n + m, d), _MAX_ITERATIONS)
        step, reason, n_iter, *_ = lsmr(operator, residual, atol=_TOLERANCE, btol=_TOLERANCE, conlim=0, maxiter=limit)
        return coef + scaling * step, n_iter, reason != _RAN_OUT

    @cached_property
    def _involved(self) -> Indices:
        """The features that take part in a dependency: a random vector's image does not give them back."""
        design = self.design
        lengths = np.where(self._live, design.lengths[: design.d], 1)
        probe = np.random.default_rng(0).standard_normal(design.d) * self._live
        recovered, _, _ = self._improve(np.zeros(design.d), self._apply(probe / lengths), self._live / lengths, None)
        return np.flatnonzero(abs(probe - lengths * recovered) > _UNINVOLVED)

    def _shortest(self, label: Floats, scaling: Floats, penalty: Floats | None) -> tuple[Floats, int, bool]:
        """Scaling the columns speeds LSMR up, but changes which of many solutions it finds.

        Unless the penalty settles that, the features involved keep their relative sizes.
        """
        design, steps = self.design, scaling
        if (penalty is None or (penalty < _WEAK_PENALTY * design.squares[: design.d]).any()) and self._involved.size:
            units, _ = design.relative_units(self._involved)
            steps = scaling.copy()
            steps[self._involved] = (scaling[self._involved] * units).min() / units

        # LSMR's own test would overlook the smallest of those, so the gradient is checked as well.
        coef, total, tolerance = np.zeros(design.d), 0, _NEGLIGIBLE * np.linalg.norm(label)
        for _ in range(_MAX_ROUNDS):
            coef, n_iter, sufficed = self._improve(coef, label, steps, penalty)
            total += n_iter
            if not sufficed or abs(scaling * self._gradient(coef, label, penalty)).max() <= tolerance:
                return coef, total, sufficed
        return coef, total, False

    def _nonnegative(self, label: Floats, scaling: Floats, penalty: Floats | None) -> tuple[Floats, int, bool]:
        """L-BFGS-B finds which coefficients are positive, and LSMR their values."""
        length = float(np.linalg.norm(label)) or 1.0
        label = label / length

        def objective(scaled: Floats) -> tuple[float, Floats]:
            coef = scaling * scaled
            residual, shrinkage = self._apply(coef) - label, 0 * coef if penalty is None else penalty * coef
            loss = float(residual @ residual + coef @ shrinkage) / 2
            return loss, scaling * (self._apply_transposed(residual) + shrinkage)

        start = np.zeros_like(scaling)
        tolerance = _NEGLIGIBLE * abs(objective(start)[1]).max()
        settings: Any = {"ftol": 0, "gtol": tolerance, "maxiter": _MAX_ITERATIONS // 10, "maxfun": _MAX_ITERATIONS}
        rough = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=Bounds(0), options=settings)

        coef, total = scaling * rough.x, rough.nit
        for _ in range(_MAX_ROUNDS):
            gradient = scaling * self._gradient(coef, label, penalty)
            if np.where(coef > 0, abs(gradient), -gradient).max() <= tolerance:
                return length * coef, total, True
            coef, n_iter, _ = self._improve(coef, label, scaling * ((coef > 0) | (gradient < -tolerance)), penalty)
            coef, total = coef.clip(0), total + n_iter
        return length * scaling * rough.x, total, False
