"""Leave-one-out on tall data: one more pass gives every row's leverage at every alpha."""

from functools import reduce

import numpy as np

from .._base import Floats
from .._data.blocks import Block
from .._data.readers import Reader, without_row
from .._solvers.least_squares import TallSolver
from .._solvers.linalg import Factor, PenaltyScaling, decompose
from .._solvers.linalg.products import threaded_product
from .._solvers.plan import blas_policy
from .._solvers.problem import ROUNDING, Effort, RidgeProblem
from .leave_one_out import LeaveOneOut, Totals, graded_svd, merge_totals, totals_of, totals_of_fits
from .ridge_rows import RidgeRows, Spectrum

_MAX_EIGEN_ERROR = 1e-9
_MAX_LOG_RATIO = 6  # of the columns' norms, past which that is sure to be missed
_Swept = tuple[Totals, list[Block]]


class TallLeaveOneOut(LeaveOneOut):
    solver: TallSolver

    def __init__(self, reader: Reader, problem: RidgeProblem, effort: Effort) -> None:
        self._reader, self._problem, self._effort = reader, problem, effort
        self.solver = solver = TallSolver(reader, problem, effort)
        self.stats, self.n_rows = solver.stats, solver.n_rows
        self._penalty_scaling = PenaltyScaling(solver.stats)
        with blas_policy(solver.stats.d):
            self._decompose(solver.unpenalised_factor())

    def _decompose(self, factor: Factor) -> None:
        # A row that nearly fits itself leaves 1 - h with nothing but the factor's error.
        self._min_complement = min(1e5 * factor.contraction, 1e-4)
        self._spectrum = self._from_gram(factor) or self._from_factor(factor)

    def _from_gram(self, factor: Factor) -> Spectrum | None:
        """An eigendecomposition takes a fifth of the time of an SVD. None unless it has digits enough."""
        scaling, d = self._penalty_scaling, self.stats.d
        if not factor.rank or factor.contraction > _MAX_EIGEN_ERROR or np.ptp(np.log(scaling.norms)) > _MAX_LOG_RATIO:
            return None
        gram = self.solver.sums.gram(centred=self.stats.has_intercept)[:, :d]
        square, across = gram[:d], gram[d:]
        if len(scaling.columns) < d or scaling.has_units:
            square, across = scaling.select(scaling.select(square.copy()).T), scaling.select(across.copy())
        values, vectors = decompose(square)
        values, vectors = values[-factor.rank :], np.ascontiguousarray(vectors[:, -factor.rank :])
        if (error := ROUNDING * values[-1]) > _MAX_EIGEN_ERROR * values[0]:
            return None
        self._min_complement = max(self._min_complement, 1e5 * error / values[0])
        rotation = vectors if len(vectors) == d and not scaling.has_units else scaling.spread(vectors.T).T
        return Spectrum(values, rotation, threaded_product(vectors.T, across.T))

    def _from_factor(self, factor: Factor) -> Spectrum:
        scaling, lower = self._penalty_scaling, np.zeros((factor.rank, self.stats.d))
        lower[:, factor.features] = factor.lower[: len(factor.features)].T
        left, values, right = graded_svd(scaling.select(lower), scaling.norms)
        return Spectrum(values**2, scaling.spread(right.T).T, (factor.lower[len(factor.features) :] @ left * values).T)

    def residuals(self, alphas: Floats) -> Floats:
        compute = self._at(alphas, is_coarse=False)

        def of_block(block: Block) -> Floats:
            with np.errstate(all="ignore"):
                parts = map(compute, compute.slices(block))
                return np.concatenate(
                    [(Y[:, None] - fitted) / complement[:, :, None] for Y, fitted, complement in parts]
                )

        result = np.asarray(self._reader.map_rows(of_block, (len(alphas), self._reader.schema.n_targets)))
        if np.isnan(result).any():
            for row in self._sweep(alphas)[1]:
                result[row.offset] = self._refitted(row, alphas)[0]
        return result

    def _totals(self, alphas: Floats, unit: float) -> Totals:
        totals, to_refit = self._sweep(alphas, unit)
        if totals[0] + len(to_refit) >= 2:
            for row in to_refit:
                totals = merge_totals(totals, totals_of(self._refitted(row, alphas), row.weights(), unit), unit)
        return totals

    def _sweep(self, alphas: Floats, unit: float = 1.0) -> _Swept:
        """The totals of the rows for which the closed form is accurate, and copies of the others."""
        compute = self._at(alphas, is_coarse=bool(np.all(self._reader.schema.precision)))

        def summarise(part: Block) -> _Swept:
            (Y, fitted, complement), weights = compute(part), part.weights()
            to_refit = np.flatnonzero(np.isnan(complement).any(axis=1) & (weights > 0))
            weights[to_refit] = 0
            with np.errstate(all="ignore"):
                factors = np.divide(weights[:, None], np.square(complement, out=complement), out=complement)
            factors[weights == 0] = 0
            return totals_of_fits(Y, fitted, factors, unit), [part.rows(i, i + 1).copy() for i in to_refit.tolist()]

        def merge(a: _Swept, b: _Swept) -> _Swept:
            return merge_totals(a[0], b[0], unit), a[1] + b[1]

        return self._reader.reduce(
            lambda block: reduce(merge, map(summarise, compute.slices(block))), merge, as_dense=True
        )

    def _at(self, alphas: Floats, *, is_coarse: bool) -> RidgeRows:
        penalties, is_sparse = self._penalty_scaling.penalties(alphas)[0], self._reader.is_sparse
        return RidgeRows(self.stats, self._spectrum, penalties, self._min_complement, is_sparse, is_coarse)

    def _refitted(self, row: Block, alphas: Floats) -> Floats:
        """One row's residuals from fits without it. Leverages sum to the rank, so few rows need this."""
        others = without_row(self._reader, row, by_place=self._reader.keeps_order)
        solver = TallSolver(others, self._problem, self._effort)
        if solver.sums.n_weighted != (self._reader.sums().n_weighted or 0) - 1:
            raise ValueError(
                "Leave-one-out must refit without one row, and cannot find it again: the rows' order may change, and "
                "so do their features' last digits. Hold the rows in memory, or use folds."
            )
        solver.stats.standardise_like(self.stats)
        models = solver.path(alphas)
        predictions = (row.features() @ models.coef.T + models.intercept).reshape(1, len(alphas), -1)
        return np.asarray(row.targets() - predictions)
