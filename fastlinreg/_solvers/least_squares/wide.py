"""Least squares and ridge for dense data with more features than rows, on the n x n side.

The dual equations are tried first. Where they miss the accuracy guarantee, QR of X' and iterative refinement
give the minimum-norm solution (Higham, 2002, chapter 21).
"""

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
from ..problem import EPS, GUARANTEE, ROUNDING, Effort, LinearSystem, RidgeProblem, Solution, centre, worst_ratio
from ..problem.solver import LinearSolver, ScaledData, Triangle

_COPIES_OF_X = 6
_SCRATCH_ROWS = 300  # the refinement kernel's, however few rows there are
_MAX_STEPS = 10
# Eigenvalues of X X' below this share of the largest have too few digits to report.
_MIN_EIGENVALUE_RATIO = 1e-10


class _Range(NamedTuple):
    """The column space of the scaled features. `basis` spans it, unless it is everything."""

    rank: int
    cond: float
    basis: Floats | None = None


class WideSolver(LinearSolver):
    def __init__(self, reader: Reader, problem: RidgeProblem, effort: Effort) -> None:
        rows = reader.collect()
        n, p = rows.n_rows, rows.schema.n_columns
        needed = (_COPIES_OF_X * n + _SCRATCH_ROWS) * p
        require_memory(needed, f"A fit of {n:,} rows and {p:,} columns", "Use fewer of either.")
        self.n_rows, self._rcond, self._effort = n, problem.rcond, effort
        self.stats, self._rows, matrix, means, self._sqrt_weights = centre(rows, problem)
        self._scaling = scaling = PenaltyScaling(self.stats)
        self._reflector = Reflector(self._sqrt_weights, problem.fit_intercept)
        matrix = self._reflector.reduce_in_place(matrix, means)
        d = self.stats.d
        self._features = matrix[:, :d] if len(scaling.columns) == d else matrix[:, scaling.columns]
        self._Y = matrix[:, d:].copy()
        if (scaling.units != 1).any():
            self._features /= scaling.units
        self._truncation: tuple[int, float] | None = None

    def solve(self, systems: Sequence[LinearSystem]) -> list[Solution]:
        if not self._features.size:
            return [self._without_features(system) for system in systems]
        if (rcond := self._rcond) is not None and self.conditioning()[1] * rcond >= 1:
            truncated = [solve_truncated(self.stats, self.scaled_data(), system, rcond) for system in systems]
            self._truncation = truncated[0][1]  # the same for every alpha
            return [solution for solution, _ in truncated]
        dual = {} if self._effort.refine is True else self._by_dual_beside_rank(systems)
        return [
            dual[i] if i in dual and (system.alpha > 0 or self._range.basis is None) else self._from_row_space(system)
            for i, system in enumerate(systems)
        ]

    def conditioning(self) -> tuple[int, float]:
        return self._truncation or self._range[:2]

    def triangle(self) -> Triangle:
        if not self._features.size:
            return Triangle(np.empty((0, 0)))
        lower = self._dual.lower if self._range.basis is None else None
        exponent = self.stats.scaling.weight // 2 - self._scaling.exponent
        return Triangle(self._row_space.upper if lower is None else lower, exponent)

    def scaled_data(self) -> ScaledData:
        scaled = self._features / self._scaling.norms
        return ScaledData(self._scaling.columns, scaled, self._Y, ROUNDING, len(self._sqrt_weights))

    def _by_dual_beside_rank(self, systems: Sequence[LinearSystem]) -> dict[int, Solution]:
        """A factorisation uses one thread, so with few threads it is best to run the solve's beside the rank's."""
        is_large = self._features.size >= thresholds().min_threaded_wide_values
        if not (len(systems) == 1 and self._effort.want_rank and is_large and thread_count() <= 3):
            return self._by_dual(systems)
        tasks: list[Callable[[], Any]] = [lambda: self._by_dual(systems), lambda: self._full_range]
        return dict(mapped(operator.call, tasks)[0])

    def _by_dual(self, systems: Sequence[LinearSystem]) -> dict[int, Solution]:
        """Those that meet the accuracy guarantee, by system index."""
        if len(systems) >= thresholds().min_eigen_alphas:
            return self._dual.by_spectrum(systems)
        return {i: solution for i, system in enumerate(systems) if (solution := self._dual.by_cholesky(system))}

    def _without_features(self, system: LinearSystem) -> Solution:
        stats, targets = self.stats, system.targets
        coef = np.zeros((len(targets), stats.d))
        return Solution(coef, stats.intercepts(coef, targets), stats.sum_squares[targets], EPS, "cholesky")

    @cached_property
    def _dual(self) -> DualRidge:
        return DualRidge(self._scaling, self._features, self._Y)

    @cached_property
    def _column_errors(self) -> Floats:
        """The norm of the rounding error in each scaled feature."""
        stats, columns = self.stats, self._scaling.columns
        return np.sqrt(stats.rounding_floor[columns] / stats.sum_squares[columns] + dependence_floor(stats))

    @cached_property
    def _full_range(self) -> _Range | None:
        """None unless the rows are clearly independent."""
        n = len(self._features)
        factor = factor_rows(row_products(self._features, self._scaling.norms**-2.0), n)
        floor = float((self._column_errors**2).sum())
        if factor is None or factor.smallest**2 <= max(_MIN_EIGENVALUE_RATIO * factor.largest**2, floor):
            return None
        return _Range(n, factor.largest / factor.smallest)

    @cached_property
    def _range(self) -> _Range:
        if not self._features.size:
            return _Range(0, 1.0)
        if self._full_range is not None:
            return self._full_range
        n, d = self._features.shape
        scaled = self._features / self._scaling.norms
        square = scipy.linalg.qr((scaled / self._column_errors).T, mode="r", check_finite=False)[0][:n].T
        left, values, _ = np.linalg.svd(square, full_matrices=False)
        # In units of each column's rounding error, the errors alone have singular values below this bound.
        rank = max(1, int((values > np.sqrt(max(1, d / n))).sum()))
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
        stats, scaling, space = self.stats, self._scaling, self._row_space
        (alpha,), excess = scaling.penalties(np.array([system.alpha]))
        Y = self._Y[:, system.targets - stats.d]
        plain, factor = space.solve(self._in_range(Y), alpha)
        coef = residuals.widen(scaling.spread(plain), system.targets, stats.remainder)
        if self._effort.refine is False:
            rss = ((Y - self._features @ plain.T) ** 2).sum(axis=0)
            condition = self.conditioning()[1] * scaling.norms.max() / scaling.norms.min()
            error, method = ROUNDING * condition * (1 if self._range.basis is None else condition), "qr"
        else:
            rss, error = self._refine(system, coef, factor, alpha)
            method = "qr+refinement"
        return Solution(*residuals.narrow(coef, system.targets, stats.shift), rss, error + EPS, method, excess)

    def _refine(self, system: LinearSystem, coef: Floats, factor: Floats, alpha: float) -> tuple[Floats, float]:
        """Correct `coef` in place. Return the residual sums of squares and the relative error."""
        stats, scaling, space = self.stats, self._scaling, self._row_space
        columns, reader, error = scaling.columns, ArrayReader(self._rows), np.inf
        penalty = alpha * scaling.diagonal if alpha else None
        scale, remainder = stats.norms[: stats.d], stats.remainder
        for _ in range(_MAX_STEPS):
            sums = read_residuals(reader, stats, system.targets, coef)
            gradients = residuals.gradient(sums, coef, penalty, remainder)
            steps = scaling.spread(space.step(factor, gradients[:, columns] / scaling.units))
            rss = residuals.advance(coef, steps, gradients, sums, penalty, remainder, stats.weight, stats.has_intercept)

            correction = scaling.spread(space.orthogonal_part(self._row_space_defect(coef)[:, columns] / scaling.units))
            coef[:] = residuals.add(coef, residuals.widen(correction, system.targets, np.zeros_like(remainder)))

            sizes = np.linalg.norm(coef[:, :-1, 0] * scale, axis=1)
            previous, error = error, worst_ratio(np.linalg.norm((abs(steps) + abs(correction)) * scale, axis=1), sizes)
            if error <= GUARANTEE / 100 or (error > previous / 2 and error <= GUARANTEE):
                break
        return rss, error + ROUNDING + (EPS * self.conditioning()[1]) ** 2

    def _row_space_defect(self, coef: Floats) -> Floats:
        """X'a - w, for the a that makes it small, from double-double sums.

        The factor's span is tilted from the rows' by its rounding. The exact solution is a
        combination of the rows, so this shows the part of w that the tilt has put outside them.
        """
        stats, scaling, basis = self.stats, self._scaling, self._range.basis
        dual = self._row_space.combination(coef[:, scaling.columns, 0] * scaling.units)
        dual = self._reflector.restore(dual if basis is None else basis @ dual)
        # With a as the targets and no model, the refinement pass sums X'a.
        rows = replace(self._rows, y=(dual / self._sqrt_weights[:, None],))
        shift = np.append(stats.shift[: stats.d], np.zeros(len(coef)))
        sums = residuals.measure(rows.table(), shift, stats.d + np.arange(len(coef)), np.zeros_like(coef))
        return residuals.gradient(sums, coef, scaling.diagonal, stats.remainder)
