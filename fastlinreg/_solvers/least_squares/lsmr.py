"""LSMR (Fong and Saunders, 2011), for too many features for a Gram matrix, where conjugate gradients will not do."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.sparse.linalg import LinearOperator, lsmr

from ..._base import Floats, Indices, Mask, Sparse
from ..._data.readers import Reader
from ..plan import Shape, lsmr_budget, thresholds
from ..problem import ROUNDING, Effort, LinearSolver, LinearSystem, RidgeProblem, Solution, StalledError, centre
from .cg import GRADIENT_TOLERANCE

_TOLERANCE = 1e-15
_ITERATIONS_PER_DIMENSION = 10
_MAX_RESTARTS = 8
_MAX_TERM_RATIO = 1e5  # to y. It shows so large a condition number that a small gradient proves little
_STOPPED_AT_MAX_ITER = 7  # LSMR's reason for stopping
_NULL_SPACE_TOLERANCE = 1e-6  # below which a probe's component in the null space counts as 0
_MIN_DECISIVE_PENALTY = 1e-5  # of a column's sum of squares. Less cannot steer to the minimum-norm solution


class _Iterate(NamedTuple):
    coef: Floats
    n_iter: int
    converged: bool


class LsmrSolver(LinearSolver):
    """Within this class, vectors have an entry for each feature that is not constant."""

    def __init__(self, reader: Reader, problem: RidgeProblem, effort: Effort, shape: Shape) -> None:
        self._budget = lsmr_budget(shape, problem)
        if problem.rcond is not None or effort.refine is True:
            if self._budget is not None:
                raise StalledError
            option, d = "refine=True" if problem.rcond is None else "rcond", reader.schema.n_features
            raise ValueError(
                f"{option} needs a direct solver, and these {d:,} features need an iterative one. Leave it out."
            )
        rows = reader.collect()
        self.n_rows, self._positive, self._max_iter = rows.n_rows, problem.positive, thresholds().max_lsmr_iterations
        self.stats, _, _, _, means, self._sqrt_weights = self._centred = centre(rows, problem)
        self._columns = np.flatnonzero(self.stats.varies)
        self._means, self._norms = means[self._columns], self.stats.norms[self._columns]
        self._dependencies: dict[bytes, Indices] = {}

    def solve(self, systems: Sequence[LinearSystem]) -> list[Solution]:
        return [self._solve_one(system.alpha, int(target)) for system in systems for target in system.targets]

    @cached_property
    def _x(self) -> Floats | Sparse:
        return self._centred.features[:, self._columns]

    @cached_property
    def _x_transposed(self) -> Floats | Sparse:
        return self._x.T

    @cached_property
    def _Y(self) -> Floats:
        return self._centred.targets()

    def _solve_one(self, alpha: float, target: int) -> Solution:
        stats, y = self.stats, self._Y[:, target - self.stats.d]
        diagonal, excess = stats.penalty(alpha)
        penalty = np.zeros(len(self._columns)) if diagonal is None else diagonal[self._columns]
        solve, method = (self._nonnegative, "l-bfgs-b+lsmr") if self._positive else (self._minimum_norm, "lsmr")
        result = solve(y, penalty) if len(self._columns) else _Iterate(np.empty(0), 0, True)
        cancels = np.linalg.norm(result.coef * self._norms) > _MAX_TERM_RATIO * np.linalg.norm(y)
        if (cancels or not result.converged) and self._budget is not None:
            raise StalledError

        residual, coef = y - self._apply(result.coef), np.zeros((1, stats.d))
        coef[0, self._columns] = result.coef
        intercept, rss = stats.intercepts(coef, np.array([target])), np.array([residual @ residual])
        return Solution(coef, intercept, rss, None, method, excess, result.n_iter, result.converged)

    def _apply(self, coef: Floats) -> Floats:
        return np.asarray(self._sqrt_weights * (self._x @ coef - self._means @ coef))

    def _apply_transposed(self, residual: Floats) -> Floats:
        weighted = self._sqrt_weights * residual
        return np.asarray(self._x_transposed @ weighted - self._means * weighted.sum())

    def _scaling(self, penalty: Floats) -> Floats:
        return 1 / np.sqrt(self._norms**2 + penalty)

    def _scaled_gradient(self, coef: Floats, y: Floats, penalty: Floats) -> Floats:
        return self._scaling(penalty) * (self._apply_transposed(self._apply(coef) - y) + penalty * coef)

    def _improve(self, coef: Floats, y: Floats, penalty: Floats, scaling: Floats) -> _Iterate:
        """Run LSMR from `coef`. Its step has minimum norm once divided by `scaling`, and 0 where that is 0."""
        n, d = self._x.shape
        m = d if penalty.any() else 0  # the penalty's rows
        sqrt_penalty = np.sqrt(penalty[:m])

        def apply(v: Floats) -> Floats:
            step = scaling * v
            return np.concatenate([self._apply(step), sqrt_penalty * step[:m]])

        def apply_transposed(r: Floats) -> Floats:
            return scaling * (self._apply_transposed(r[:n]) + (sqrt_penalty * r[n:] if m else 0))

        operator = LinearOperator((n + m, d), apply, apply_transposed, dtype=float)
        residual = np.concatenate([y - self._apply(coef), -sqrt_penalty * coef[:m]])
        limit = min(100 + _ITERATIONS_PER_DIMENSION * min(n + m, d), self._max_iter, self._budget or self._max_iter)
        step, reason, n_iter, *_ = lsmr(operator, residual, atol=_TOLERANCE, btol=_TOLERANCE, conlim=0, maxiter=limit)
        if self._budget is not None:
            self._budget -= n_iter
            if self._budget <= 0:
                raise StalledError
        return _Iterate(coef + scaling * step, n_iter, reason != _STOPPED_AT_MAX_ITER)

    def _minimise(self, y: Floats, penalty: Floats, scaling: Floats) -> _Iterate:
        """LSMR's own test overlooks columns that `scaling` leaves small, so it is restarted until ours passes."""
        coef, total, tolerance = np.zeros(len(scaling)), 0, GRADIENT_TOLERANCE * np.linalg.norm(y)
        for _ in range(_MAX_RESTARTS):
            coef, n_iter, converged = self._improve(coef, y, penalty, scaling)
            total += n_iter
            rounding = ROUNDING * (abs(coef) @ self._norms)
            if not converged or abs(self._scaled_gradient(coef, y, penalty)).max() <= tolerance + rounding:
                return _Iterate(coef, total, converged)
        return _Iterate(coef, total, False)

    def _dependent_among(self, features: Mask) -> Indices:
        """Those that depend on each other: the image of a random vector does not give their entries back."""
        if features.sum() < 2:
            return np.empty(0, np.intp)
        if (key := features.tobytes()) not in self._dependencies:
            scaling, zeros = features / self._norms, np.zeros(len(features))
            probe = np.random.default_rng(0).standard_normal(len(features)) * scaling
            recovered = self._improve(zeros, self._apply(probe), zeros, scaling).coef
            self._dependencies[key] = np.flatnonzero(abs(probe - recovered) * self._norms > _NULL_SPACE_TOLERANCE)
        return self._dependencies[key]

    def _minimum_norm(self, y: Floats, penalty: Floats) -> _Iterate:
        """Scaling the columns speeds LSMR up, but changes which of many solutions it finds.

        Unless the penalty decides that, the features involved must keep their relative sizes.
        """
        scaling = self._scaling(penalty)
        involved = self._dependent_among(penalty < _MIN_DECISIVE_PENALTY * self._norms**2)
        if not involved.size:
            return self._minimise(y, penalty, scaling)

        # Without its residual the target has the same solution, and LSMR's test is much stricter.
        plain = self._minimise(y, 0 * penalty, 1 / self._norms)
        units, _ = self.stats.relative_units(self._columns[involved])
        scaling[involved] = (scaling[involved] * units).min() / units
        coef, n_iter, converged = self._minimise(self._apply(plain.coef) if plain.converged else y, penalty, scaling)
        # A best fit that may not have minimum norm is of more use than a small solution that does not fit.
        return _Iterate(coef if converged or penalty.any() else plain.coef, plain.n_iter + n_iter, converged)

    def _nonnegative(self, y: Floats, penalty: Floats) -> _Iterate:
        """L-BFGS-B (Byrd, Lu, Nocedal and Zhu, 1995) finds which coefficients are positive, and LSMR their values."""
        scaling, y_norm = self._scaling(penalty), float(np.linalg.norm(y)) or 1.0
        y = y / y_norm

        def objective(scaled: Floats) -> tuple[float, Floats]:
            coef = scaling * scaled
            residual = self._apply(coef) - y
            loss = float(residual @ residual + coef @ (penalty * coef)) / 2
            return loss, scaling * (self._apply_transposed(residual) + penalty * coef)

        start = np.zeros_like(scaling)
        tolerance = GRADIENT_TOLERANCE * abs(objective(start)[1]).max()
        settings: Any = {"ftol": 0, "gtol": tolerance, "maxiter": self._max_iter // 10, "maxfun": self._max_iter}
        rough = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=Bounds(0), options=settings)

        coef, total = scaling * rough.x, rough.nit
        for _ in range(_MAX_RESTARTS):
            gradient = self._scaled_gradient(coef, y, penalty)
            if np.where(coef > 0, abs(gradient), -gradient).max() <= tolerance:
                return _Iterate(y_norm * coef, total, True)
            coef, n_iter, _ = self._improve(coef, y, penalty, scaling * ((coef > 0) | (gradient < -tolerance)))
            coef, total = coef.clip(0), total + n_iter
        # Clipping can make a step worse than its start, which no step of L-BFGS-B is.
        return _Iterate(y_norm * scaling * rough.x, total, False)
