"""Folds of tall data, held as Sums, and the errors of models on them."""

import operator
from dataclasses import replace
from functools import cached_property

import numpy as np

from .._base import Floats, Indices, Mask
from .._data.blocks import Block
from .._data.readers import MappedReader, Reader, SumsReader
from .._kernels import residuals
from .._solvers.least_squares import TallSolver
from .._solvers.problem import GUARANTEE, ColumnStats, Effort, LinearSystem, RidgeProblem, Solution
from .folds import Folds
from .scoring import require_weights

# An error below this share of the terms that it is the difference of has under four good digits.
_MIN_MSE_SHARE = 1e-11
# Coefficients serve only to predict here, so their error need only be small beside the residuals' relative size.
_MAX_ERROR_OVER_RESIDUAL = 1e-4
_EFFORT = Effort(extra_refinement=False, want_rank=False)


class SummedFolds:
    def __init__(self, reader: Reader, folds: Folds, problem: RidgeProblem) -> None:
        self._reader, self._folds, self._problem, self._d = reader, folds, problem, reader.schema.n_features
        self.whole, self.pairs = folds.read_sums(reader)
        for fold, (train, test) in enumerate(self.pairs):
            require_weights(fold, train.weight, test.weight)

    def ridge(self, fold: int, alphas: Floats) -> Floats:
        """Coefficients from a fold's training rows: alphas x targets x features.

        The rows are read again only for the alphas at which their Sums are too ill-conditioned.
        """
        folds, sums, schema = self._folds, self.pairs[fold][0], self._reader.schema
        systems = [LinearSystem(alpha, np.arange(self._d, schema.n_columns)) for alpha in alphas.tolist()]
        solver = TallSolver(SumsReader(schema, sums), self._problem, _EFFORT)
        solutions = solver.solve(systems)
        inaccurate = [i for i, solution in enumerate(solutions) if not _can_score(solution, solver.stats)]
        if inaccurate and not self._errs_only_in_null_space(solver):
            train = MappedReader(
                self._reader, lambda rows: replace(rows, weight=rows.weights() * folds.repeats(fold, rows)[0]), schema
            )
            train.known_sums = sums
            refined = TallSolver(train, self._problem, _EFFORT).solve([systems[i] for i in inaccurate])
            for i, solution in zip(inaccurate, refined, strict=True):
                solutions[i] = solution
        return np.array([s.coef if s.excess is None else np.ldexp(s.coef, -s.excess) for s in solutions])

    def _errs_only_in_null_space(self, solver: TallSolver) -> bool:
        """Whether a dependency that the test rows share too, such as a total, is all that ails a fold's Sums."""
        (unpenalised,) = solver.solve([LinearSystem(0.0, solver.stats.targets)])
        return _can_score(unpenalised, solver.stats) and solver.conditioning()[0] == self._whole_rank

    @cached_property
    def _whole_rank(self) -> int:
        return TallSolver(SumsReader(self._reader.schema, self.whole), self._problem, _EFFORT).conditioning()[0]

    def errors(self, coefs: Floats) -> Floats:
        """The mean squared test error of each model in `coefs`: folds x alphas x targets x features.

        A fit so close that the Sums cannot resolve its error is scored on the rows, in one more pass.
        """
        models = coefs.reshape(len(coefs), -1, self._d)
        targets = np.tile(np.arange(self._d, len(self.whole.means)), coefs.shape[1])
        by_fold = [self._from_sums(fold, coef, targets) for fold, coef in enumerate(models)]
        mse, cancelled = map(np.array, zip(*by_fold, strict=True))
        if cancelled.any():
            mse[cancelled] = self._from_rows(models, targets, cancelled)[cancelled]
        return mse.reshape(coefs.shape[:3])

    def _from_sums(self, fold: int, coef: Floats, targets: Indices) -> tuple[Floats, Mask]:
        """The residual's variance plus its squared mean, and where that has lost its digits."""
        d, (train, test) = self._d, self.pairs[fold]
        means = (test.means - train.means if self._problem.fit_intercept else test.means).sum(axis=1)
        products = test.products / test.weight
        changes = (coef @ products[:d, :d] - 2 * products[targets, :d]) * coef
        variance = products[targets, targets] + changes.sum(axis=1)
        mse = variance + (means[targets] - coef @ means[:d]) ** 2
        return mse, mse < _MIN_MSE_SHARE * (products[targets, targets] + coef**2 @ products.diagonal()[:d])

    def _from_rows(self, models: Floats, targets: Indices, wanted: Mask) -> Floats:
        scaling, centred = self.whole.scaling, self._problem.fit_intercept

        def squared_errors(block: Block) -> Floats:
            result = np.zeros(wanted.shape)
            for fold, rows in self._folds.test_rows(block):
                (train, test), chosen = self.pairs[fold], wanted[fold]
                if chosen.any():
                    shift, remainder = np.ascontiguousarray(train.means.T) * centred
                    coef = residuals.widen(models[fold, chosen], targets[chosen], remainder)
                    table = (rows if scaling.is_identity else rows.rescaled(scaling)).table()
                    rss = residuals.measure(table, shift, targets[chosen], coef)[:, -1, 0]
                    result[fold, chosen] = rss / test.weight
            return result

        return self._reader.reduce(squared_errors, operator.add)


def _can_score(solution: Solution, stats: ColumnStats) -> bool:
    if (error := solution.error or 0.0) <= GUARANTEE:
        return True
    return bool((error * stats.norms[stats.d :] <= _MAX_ERROR_OVER_RESIDUAL * np.sqrt(solution.rss.clip(0))).all())
