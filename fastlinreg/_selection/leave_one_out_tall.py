"""Leave-one-out on tall data: one more pass gives every row's leverage at every alpha."""

from collections.abc import Callable
from functools import reduce

import numpy as np

from .._base import Floats
from .._data.blocks import Block
from .._data.readers import Reader, without_row
from .._solvers.least_squares import TallSolver
from .._solvers.linalg import PenaltyScaling
from .._solvers.problem import ROUNDING, Effort, RidgeProblem
from .leave_one_out import LeaveOneOut, Totals, graded_svd, merge_totals, totals_of
from .scoring import in_target_units

# Rows are taken in slices, so that a slice's errors for all alphas stay in cache.
_VALUES_PER_SLICE = 2**17
_Swept = tuple[Totals, list[Block]]


class TallLeaveOneOut(LeaveOneOut):
    """With X = U S V', a row's leverage is its weight times 1 / sum(s) + sum_k (x'v_k)^2 / (S_k^2 + alpha)."""

    def __init__(self, reader: Reader, problem: RidgeProblem, effort: Effort) -> None:
        self._reader, self._problem, self._effort = reader, problem, effort
        self.solver = solver = TallSolver(reader, problem, effort)
        self.stats, self.n_rows = solver.stats, solver.n_rows
        self._penalty_scaling = scaling = PenaltyScaling(solver.stats)
        factor = solver.unpenalised_factor()
        # A row that nearly fits itself leaves 1 - h with nothing but the factor's error.
        self._min_complement = min(1e5 * factor.contraction, 1e-4)
        lower = np.zeros((factor.rank, self.stats.d))
        lower[:, factor.features] = factor.lower[: len(factor.features)].T
        left, self._singular_values, right = graded_svd(lower[:, scaling.columns] / scaling.units, scaling.norms)
        self._rotation = scaling.spread(right.T).T
        self._correlations = (factor.lower[len(factor.features) :] @ left * self._singular_values).T

    def residuals(self, alphas: Floats) -> Floats:
        compute = self._residual_function(alphas)

        def of_block(block: Block) -> Floats:
            return np.concatenate([compute(part) for part in self._slices(block, alphas)])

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
        compute = self._residual_function(alphas)

        def summarise(part: Block) -> _Swept:
            residuals, weights = compute(part), part.weights()
            to_refit = np.flatnonzero(np.isnan(residuals[:, :, 0].sum(axis=1)) & (weights > 0))
            weights[to_refit] = 0
            return totals_of(residuals, weights, unit), [part.rows(i, i + 1).copy() for i in to_refit.tolist()]

        def merge(a: _Swept, b: _Swept) -> _Swept:
            return merge_totals(a[0], b[0], unit), a[1] + b[1]

        return self._reader.reduce(
            lambda block: reduce(merge, map(summarise, self._slices(block, alphas))), merge, as_dense=True
        )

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

    def _slices(self, block: Block, alphas: Floats) -> list[Block]:
        size = max(256, _VALUES_PER_SLICE // (self.stats.d + len(alphas) * block.schema.n_targets))
        return [block.rows(start, min(start + size, block.n_rows)) for start in range(0, block.n_rows, size)]

    def _residual_function(self, alphas: Floats) -> Callable[[Block], Floats]:
        stats, d = self.stats, self.stats.d
        inverses = 1 / (self._singular_values[:, None] ** 2 + self._penalty_scaling.penalties(alphas)[0])
        models = inverses[:, :, None] * self._correlations[:, None, :]
        models = models.reshape(len(inverses), len(alphas) * len(stats.targets))
        remainder, scaling, of_intercept = stats.remainder, stats.scaling, stats.has_intercept / stats.weight
        remainder_matters = (stats.weight * remainder[:d] ** 2 > ROUNDING**2 * stats.sum_squares[:d]).any()

        def compute(block: Block) -> Floats:
            features, Y = scaling.scale_features(block.features()), scaling.scale_targets(block.targets())
            weights = scaling.scale_weights(block.weights())
            with np.errstate(all="ignore"):  # rows without weight may hold anything
                if block.is_sparse:
                    rotated = features @ self._rotation - stats.shift[:d] @ self._rotation
                else:
                    rotated = (features - stats.shift[:d]) @ self._rotation
                if remainder_matters:
                    rotated -= remainder[:d] @ self._rotation
                fitted = (rotated @ models).reshape(block.n_rows, len(alphas), -1)
                rotated *= rotated
                complement = 1 - weights[:, None] * (rotated @ inverses + of_intercept)  # 1 - h
                complement[complement < self._min_complement] = np.nan
                residuals = ((Y - stats.shift[d:] - remainder[d:])[:, None, :] - fitted) / complement[:, :, None]
            return in_target_units(stats, residuals, 1)

        return compute
