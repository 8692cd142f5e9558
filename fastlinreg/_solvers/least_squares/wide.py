"""The route for dense data with more features than rows, which works on the n x n side."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg

from ..._base import Floats
from ..._data.readers import ArrayReader, Reader
from ..._kernels import residuals
from ..._runtime import mapped, require_memory, thread_count
from ..linalg.dual_ridge import DualRidge, factor_rows, row_products
from ..linalg.eigen import PenaltyScaling
from ..linalg.factor import dependence_floor
from ..linalg.refinement import read_residuals
from ..linalg.reflector import Reflector
from ..linalg.row_space import RowSpace
from ..linalg.truncated_svd import solve_truncated
from ..plan import thresholds
from ..problem.centring import centre
from ..problem.problems import Effort, RidgeProblem
from ..problem.solver import LinearSolver, ScaledData, Triangle
from ..problem.systems import LinearSystem, Solution
from ..problem.tolerances import EPS, GUARANTEE, ROUNDING, worst_ratio

_COPIES_OF_X = 6
_SCRATCH_ROWS = 300  # the refinement kernel's, however few rows there are
_MAX_STEPS = 10
_WORTH_TWO_THREADS = 2**17  # values
# Eigenvalues of X X' below this share of the largest have too few digits to report.
_RESOLVED = 1e-10


class _Range(NamedTuple):
    """Of the scaled features. `basis` spans it, unless it is everything."""

    rank: int
    cond: float
    basis: Floats | None = None


class WideSolver(LinearSolver):
    def __init__(self, reader: Reader, problem: RidgeProblem, effort: Effort) -> None:
        rows = reader.collect()
        n, p = rows.n_rows, rows.schema.n_columns
        require_memory(
            (_COPIES_OF_X * n + _SCRATCH_ROWS) * p, f"A fit of {n:,} rows and {p:,} columns", "Use fewer of either."
        )
        self.n_rows, self._rcond, self._effort = n, problem.rcond, effort
        self.stats, self._rows, matrix, means, self._sqrt_weights = centre(rows, problem)
        self._penalty_scaling = penalty_scaling = PenaltyScaling(self.stats)
        self._reflector = Reflector(self._sqrt_weights, problem.fit_intercept)
        matrix = self._reflector.reduce_in_place(matrix, means)
        d = self.stats.d
        self._features = matrix[:, :d] if len(penalty_scaling.columns) == d else matrix[:, penalty_scaling.columns]
        self._Y = matrix[:, d:].copy()
        if (penalty_scaling.units != 1).any():
            self._features /= penalty_scaling.units
        self._truncation: tuple[int, float] | None = None

    def solve(self, systems: Sequence[LinearSystem]) -> list[Solution]:
        rcond = self._rcond
        if not self._features.size:
            return [self._without_features(system) for system in systems]
        if rcond is not None and self.conditioning()[1] * rcond >= 1:
            return [self._truncated(system, rcond) for system in systems]
        found: dict[int, Solution] = {}
        if self._effort.refine is not True:
            # Factors do not share out, so few threads do best to take one product of the rows each, with its factor.
            side_by_side = len(systems) == 1 and self._effort.want_rank and self._features.size >= _WORTH_TWO_THREADS
            if side_by_side and thread_count() <= 3:
                tasks: list[Callable[[], Any]] = [lambda: self._by_dual(systems), lambda: self._full_range]
                found, _ = mapped(operator.call, tasks)
            else:
                found = self._by_dual(systems)
        return [
            found[i] if i in found and (system.alpha > 0 or self._range.basis is None) else self._from_row_space(system)
            for i, system in enumerate(systems)
        ]

    def conditioning(self) -> tuple[int, float]:
        return self._truncation or self._range[:2]

    def triangle(self) -> Triangle:
        if not self._features.size:
            return Triangle(np.empty((0, 0)))
        lower = self._dual.lower if self._range.basis is None else None
        exponent = self.stats.scaling.weight // 2 - self._penalty_scaling.exponent
        return Triangle(self._row_space.upper if lower is None else lower, exponent)

    def scaled_data(self) -> ScaledData:
        scaled = self._features / self._penalty_scaling.norms
        return ScaledData(self._penalty_scaling.columns, scaled, self._Y, ROUNDING, len(self._sqrt_weights))

    def _by_dual(self, systems: Sequence[LinearSystem]) -> dict[int, Solution]:
        """Those that meet the accuracy guarantee, by their places."""
        if len(systems) >= thresholds().min_eigen_alphas:
            return self._dual.by_spectrum(systems)
        return {i: found for i, system in enumerate(systems) if (found := self._dual.by_cholesky(system))}

    def _without_features(self, system: LinearSystem) -> Solution:
        stats, coef = self.stats, np.zeros((len(system.targets), self.stats.d))
        return Solution(
            coef, stats.intercepts(coef, system.targets), stats.sum_squares[system.targets], EPS, "cholesky"
        )

    def _truncated(self, system: LinearSystem, rcond: float) -> Solution:
        solution, rank, condition = solve_truncated(self.stats, self.scaled_data(), system, rcond)
        self._truncation = rank, condition
        return solution

    @cached_property
    def _dual(self) -> DualRidge:
        return DualRidge(self._penalty_scaling, self._features, self._Y)

    @cached_property
    def _rounding_floor(self) -> Floats:
        """In each scaled feature."""
        stats, columns = self.stats, self._penalty_scaling.columns
        return np.sqrt(stats.rounding_floor[columns] / stats.sum_squares[columns] + dependence_floor(stats))

    @cached_property
    def _full_range(self) -> _Range | None:
        """None unless the rows are clearly independent."""
        n = len(self._features)
        factor = factor_rows(row_products(self._features, self._penalty_scaling.norms**-2.0), n)
        if factor is None or factor.smallest**2 <= max(
            _RESOLVED * factor.largest**2, float((self._rounding_floor**2).sum())
        ):
            return None
        return _Range(n, factor.largest / factor.smallest)

    @cached_property
    def _range(self) -> _Range:
        if not self._features.size:
            return _Range(0, 1.0)
        if self._full_range is not None:
            return self._full_range
        n, columns, rounding_floor = len(self._features), self._penalty_scaling.columns, self._rounding_floor

        # In units of each column's noise, the noise alone has singular values below this.
        scaled = self._features / self._penalty_scaling.norms
        square = scipy.linalg.qr((scaled / rounding_floor).T, mode="r", check_finite=False)[0][:n].T
        left, values, _ = np.linalg.svd(square, full_matrices=False)
        rank = max(1, int((values > np.sqrt(max(1, len(columns) / n))).sum()))
        basis = None if rank == n else left[:, :rank]
        values = scipy.linalg.svdvals(scaled.T if basis is None else scaled.T @ basis, check_finite=False)
        return _Range(rank, float(values[0] / values[-1]), basis)

    @cached_property
    def _row_space(self) -> RowSpace:
        return RowSpace(self._in_range(self._features))

    def _in_range(self, columns: Floats) -> Floats:
        basis = self._range.basis
        return columns if basis is None else basis.T @ columns

    def _from_row_space(self, system: LinearSystem) -> Solution:
        stats, penalty_scaling, space = self.stats, self._penalty_scaling, self._row_space
        (alpha,), excess = penalty_scaling.penalties(np.array([system.alpha]))
        Y = self._Y[:, system.targets - stats.d]
        plain, factor = space.solve(self._in_range(Y), alpha)
        coef = residuals.widen(penalty_scaling.spread(plain), system.targets, stats.remainder)
        if self._effort.refine is False:
            squares = ((Y - self._features @ plain.T) ** 2).sum(axis=0)
            condition = self.conditioning()[1] * penalty_scaling.norms.max() / penalty_scaling.norms.min()
            error, method = ROUNDING * condition * (1 if self._range.basis is None else condition), "qr"
        else:
            squares, error = self._refine(system, coef, factor, alpha)
            method = "qr+refinement"
        return Solution(*residuals.narrow(coef, system.targets, stats.shift), squares, error + EPS, method, excess)

    def _refine(self, system: LinearSystem, coef: Floats, factor: Floats, alpha: float) -> tuple[Floats, float]:
        """Correct `coef` in place. Return the residual sums of squares and the relative error."""
        stats, penalty_scaling, space = self.stats, self._penalty_scaling, self._row_space
        columns, reader, error = penalty_scaling.columns, ArrayReader(self._rows), np.inf
        penalty = alpha * penalty_scaling.diagonal if alpha else None
        for _ in range(_MAX_STEPS):
            sums = read_residuals(reader, stats, system.targets, coef)
            gradients = residuals.gradient(sums, coef, penalty, stats.remainder)
            steps = penalty_scaling.spread(space.step(factor, gradients[:, columns] / penalty_scaling.units))
            squares = residuals.advance(
                coef, steps, gradients, sums, penalty, stats.remainder, stats.weight, stats.has_intercept
            )

            strays = penalty_scaling.spread(space.outside(self._beyond_rows(coef)[:, columns] / penalty_scaling.units))
            coef[:] = residuals.add(coef, residuals.widen(strays, system.targets, np.zeros_like(stats.remainder)))

            scale = stats.norms[: stats.d]
            sizes = np.linalg.norm(coef[:, :-1, 0] * scale, axis=1)
            previous, error = error, worst_ratio(np.linalg.norm((abs(steps) + abs(strays)) * scale, axis=1), sizes)
            if error <= GUARANTEE / 100 or (error > previous / 2 and error <= GUARANTEE):
                break
        return squares, error + ROUNDING + (EPS * self.conditioning()[1]) ** 2

    def _beyond_rows(self, coef: Floats) -> Floats:
        """X'a - w, for the a that makes it small, from double-double sums.

        The factor's span is tilted from the rows' by its rounding. The exact solution is a
        combination of the rows, so this shows the part of w that the tilt has put outside them.
        """
        stats, penalty_scaling, basis = self.stats, self._penalty_scaling, self._range.basis
        dual = self._row_space.combination(coef[:, penalty_scaling.columns, 0] * penalty_scaling.units)
        dual = dual if basis is None else basis @ dual
        dual = self._reflector.restore(dual)
        # With a as the labels and no model, the refinement pass sums X'a.
        rows = replace(self._rows, y=(dual / self._sqrt_weights[:, None],))
        shift = np.append(stats.shift[: stats.d], np.zeros(len(coef)))
        sums = residuals.measure(rows.table(), shift, stats.d + np.arange(len(coef)), np.zeros_like(coef))
        return residuals.gradient(sums, coef, penalty_scaling.diagonal, stats.remainder)
