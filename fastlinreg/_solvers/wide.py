"""The route for dense data with more features than rows, which works on the n x n side."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg

from .._data.block import Block
from .._data.memory import require_memory
from .._data.pool import mapped
from .._data.reader import ArrayReader
from .._data.threads import thread_count
from .._kernels import residuals
from .._types import Floats
from .centring import centre
from .design import EPS, PROMISE, ROUNDING, worst_ratio
from .dual import Dual, factor_rows, row_products
from .factor import dependence_floor
from .jobs import Job, Options, Solution
from .mirror import Mirror
from .refine import read_residuals
from .route import Route, ScaledSystem
from .row_space import RowSpace
from .spectral import Metric
from .truncated import solve_truncated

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


class Wide(Route):
    def __init__(self, rows: Block, options: Options) -> None:
        n, p = rows.n_rows, rows.schema.n_columns
        require_memory(
            (_COPIES_OF_X * n + _SCRATCH_ROWS) * p, f"A fit of {n:,} rows and {p:,} columns", "Use fewer of either."
        )
        self.n_rows, self._options = n, options
        self.design, self._rows, matrix, means, self._roots = centre(rows, options)
        self._metric = metric = Metric(self.design)
        self._mirror = Mirror(self._roots, options.fit_intercept)
        matrix = self._mirror.reduce_in_place(matrix, means)
        d = self.design.d
        self._features = matrix[:, :d] if len(metric.columns) == d else matrix[:, metric.columns]
        self._labels = matrix[:, d:].copy()
        if (metric.units != 1).any():
            self._features /= metric.units
        self._truncation: tuple[int, float] | None = None

    def solve(self, jobs: Sequence[Job]) -> list[Solution]:
        rcond = self._options.rcond
        if not self._features.size:
            return [self._without_features(job) for job in jobs]
        if rcond is not None and self.conditioning()[1] * rcond >= 1:
            return [self._truncated(job, rcond) for job in jobs]
        found: dict[int, Solution] = {}
        if self._options.refine is not True:
            # Factors do not share out, so few threads do best to take one product of the rows each, with its factor.
            side_by_side = len(jobs) == 1 and self._options.describe and self._features.size >= _WORTH_TWO_THREADS
            if side_by_side and thread_count() <= 3:
                tasks: list[Callable[[], Any]] = [lambda: self._dual.solve(jobs), lambda: self._full_range]
                found, _ = mapped(operator.call, tasks)
            else:
                found = self._dual.solve(jobs)
        return [
            found[i] if i in found and (job.alpha > 0 or self._range.basis is None) else self._from_row_space(job)
            for i, job in enumerate(jobs)
        ]

    def conditioning(self) -> tuple[int, float]:
        return self._truncation or self._range[:2]

    def singular_values(self) -> Floats:
        rank = self.conditioning()[0]
        return self.design.singular_values(self._features * self._metric.units, self._metric.columns)[:rank]

    def scaled_system(self) -> ScaledSystem:
        scaled = self._features / self._metric.lengths
        return ScaledSystem(self._metric.columns, scaled, self._labels, ROUNDING, len(self._roots))

    def _without_features(self, job: Job) -> Solution:
        design, coef = self.design, np.zeros((len(job.targets), self.design.d))
        return Solution(coef, design.intercepts(coef, job.targets), design.squares[job.targets], EPS, "cholesky")

    def _truncated(self, job: Job, rcond: float) -> Solution:
        solution, rank, condition = solve_truncated(self.design, self.scaled_system(), job, rcond)
        self._truncation = rank, condition
        return solution

    @cached_property
    def _dual(self) -> Dual:
        return Dual(self._metric, self._features, self._labels)

    @cached_property
    def _noise(self) -> Floats:
        """In each scaled feature."""
        design, columns = self.design, self._metric.columns
        return np.sqrt(design.noise[columns] / design.squares[columns] + dependence_floor(design))

    @cached_property
    def _full_range(self) -> _Range | None:
        """None unless the rows are clearly independent."""
        n = len(self._features)
        factor = factor_rows(row_products(self._features, self._metric.lengths**-2.0), n)
        if factor is None or factor.smallest**2 <= max(_RESOLVED * factor.largest**2, float((self._noise**2).sum())):
            return None
        return _Range(n, factor.largest / factor.smallest)

    @cached_property
    def _range(self) -> _Range:
        if not self._features.size:
            return _Range(0, 1.0)
        if self._full_range is not None:
            return self._full_range
        n, columns, noise = len(self._features), self._metric.columns, self._noise

        # In units of each column's noise, the noise alone has singular values below this.
        scaled = self._features / self._metric.lengths
        square = scipy.linalg.qr((scaled / noise).T, mode="r", check_finite=False)[0][:n].T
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

    def _from_row_space(self, job: Job) -> Solution:
        design, metric, space = self.design, self._metric, self._row_space
        (alpha,), excess = metric.penalties(np.array([job.alpha]))
        labels = self._labels[:, job.targets - design.d]
        plain, factor = space.solve(self._in_range(labels), alpha)
        coef = residuals.widen(metric.spread(plain), job.targets, design.remainder)
        if self._options.refine is False:
            squares = ((labels - self._features @ plain.T) ** 2).sum(axis=0)
            condition = self.conditioning()[1] * metric.lengths.max() / metric.lengths.min()
            error, method = ROUNDING * condition * (1 if self._range.basis is None else condition), "qr"
        else:
            squares, error = self._refine(job, coef, factor, alpha)
            method = "qr+refinement"
        return Solution(*residuals.narrow(coef, job.targets, design.shift), squares, error + EPS, method, excess)

    def _refine(self, job: Job, coef: Floats, factor: Floats, alpha: float) -> tuple[Floats, float]:
        """Correct `coef` in place. Return the residual sums of squares and the relative error."""
        design, metric, space = self.design, self._metric, self._row_space
        columns, reader, error = metric.columns, ArrayReader(self._rows), np.inf
        penalty = alpha * metric.diagonal if alpha else None
        for _ in range(_MAX_STEPS):
            sums = read_residuals(reader, design, job.targets, coef)
            gradients = residuals.gradient(sums, coef, penalty, design.remainder)
            steps = metric.spread(space.step(factor, gradients[:, columns] / metric.units))
            squares = residuals.advance(coef, steps, gradients, sums, penalty, design.remainder, design.weight)

            strays = metric.spread(space.outside(self._beyond_rows(coef)[:, columns] / metric.units))
            coef[:] = residuals.add(coef, residuals.widen(strays, job.targets, None))

            scale = design.lengths[: design.d]
            sizes = np.linalg.norm(coef[:, :-1, 0] * scale, axis=1)
            previous, error = error, worst_ratio(np.linalg.norm((abs(steps) + abs(strays)) * scale, axis=1), sizes)
            if error <= PROMISE / 100 or (error > previous / 2 and error <= PROMISE):
                break
        return squares, error + ROUNDING + (EPS * self.conditioning()[1]) ** 2

    def _beyond_rows(self, coef: Floats) -> Floats:
        """X'a - w, for the a that makes it small, from double-double sums.

        The factor's span is tilted from the rows' by its rounding. The exact solution is a
        combination of the rows, so this shows the part of w that the tilt has put outside them.
        """
        design, metric, basis = self.design, self._metric, self._range.basis
        dual = self._row_space.combination(coef[:, metric.columns, 0] * metric.units)
        dual = dual if basis is None else basis @ dual
        dual = self._mirror.restore(dual)
        # With a as the labels and no model, the refinement pass sums X'a.
        rows = replace(self._rows, y=(dual / self._roots[:, None],))
        shift = np.append(design.shift[: design.d], np.zeros(len(coef)))
        sums = residuals.measure(rows.table(), shift, design.d + np.arange(len(coef)), np.zeros_like(coef))
        return residuals.gradient(sums, coef, metric.diagonal, design.remainder)
