"""The Lasso's error on each fold, along a path."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator

import numpy as np

from .._base import Floats, Mask
from .._data.readers import Reader
from .._runtime import for_each
from .._solvers.lasso import GramData, LassoData, RowData, followers
from .._solvers.plan import thresholds
from .._solvers.problem import Effort, LassoProblem, RidgeProblem
from .folds import Folds
from .ridge_folds import refitted_errors
from .scoring import fold_weights, in_target_units
from .summed_folds import SummedFolds

# A problem's coefficients, each with the indices of its alpha and its target.
_Solutions = Callable[[LassoData], Iterator[tuple[int, int, Floats]]]


class LassoFolds(ABC):
    """All the rows and their folds, from one pass."""

    whole: LassoData

    def __init__(self, reader: Reader, folds: Folds, problem: RidgeProblem) -> None:
        self._folds, self._problem = folds, problem
        self._d, self._n_targets = reader.schema.n_features, reader.schema.n_targets

    def errors(self, alphas: Floats, problem: LassoProblem, effort: Effort) -> tuple[Floats, bool]:
        """The mean squared errors (folds x alphas), averaged over the targets, and whether all converged."""
        # Without a penalty the model is the minimum-norm solution, which is not the path's limit.
        is_ols, failures = alphas * problem.penalises_any == 0, []

        def solutions(data: LassoData) -> Iterator[tuple[int, int, Floats]]:
            for k, follower in enumerate(followers(data, problem, effort)):
                for i, alpha in enumerate(alphas[~is_ols].tolist()):
                    if not follower.solve_at(alpha)[1]:
                        failures.append(alpha)
                    yield i, k, follower.solver.coef

        return self._score(solutions, is_ols, effort).mean(axis=2), not failures

    @abstractmethod
    def _score(self, solutions: _Solutions, is_ols: Mask, effort: Effort) -> Floats:
        """Folds x alphas x targets."""

    def _each_fold(self, run: Callable[[int], None], *, on_threads: bool) -> None:
        if on_threads:
            for_each(run, self._folds.count)
        else:
            for fold in range(self._folds.count):
                run(fold)


class GramLassoFolds(LassoFolds):
    def __init__(self, reader: Reader, folds: Folds, problem: RidgeProblem) -> None:
        super().__init__(reader, folds, problem)
        self._summed = SummedFolds(reader, folds, problem)
        self.whole = GramData(self._summed.whole, problem)

    def _score(self, solutions: _Solutions, is_ols: Mask, effort: Effort) -> Floats:
        coefs = np.empty((self._folds.count, len(is_ols), self._n_targets, self._d))

        def run(fold: int) -> None:
            for i, k, coef in solutions(GramData(self._summed.pairs[fold][0], self._problem)):
                coefs[fold, i, k] = coef

        largest_support = min(self._d, self.whole.n_rows or self._d)
        self._each_fold(run, on_threads=largest_support >= thresholds().min_threaded_features)
        for fold in range(self._folds.count if is_ols.any() else 0):  # it may read the rows, so not on threads
            coefs[fold, is_ols] = self._summed.ridge(fold, np.zeros(1))
        return in_target_units(self.whole.stats, self._summed.errors(coefs))


class RowLassoFolds(LassoFolds):
    whole: RowData

    def __init__(self, reader: Reader, folds: Folds, problem: RidgeProblem) -> None:
        super().__init__(reader, folds, problem)
        self._rows = folds.take_in(reader.collect())
        self.whole = RowData.of(self._rows, problem)

    def _score(self, solutions: _Solutions, is_ols: Mask, effort: Effort) -> Floats:
        whole, folds, kept = self.whole, self._folds, self._rows.weights() > 0
        mse = np.zeros((folds.count, len(is_ols), self._n_targets))

        def run(fold: int) -> None:
            train, test = (whole.stats.scaling.scale_weights(w[kept]) for w in fold_weights(folds, fold, self._rows))
            data, held_out = whole.with_weights(train, self._problem), np.flatnonzero(test)
            X, Y, means = whole.features[held_out], whole.Y[held_out], data.centred.means
            for i, k, coef in solutions(data):
                support = np.flatnonzero(coef != 0)
                predictions = X[:, support] @ coef[support] - means[support] @ coef[support] + means[self._d + k]
                mse[fold, i, k] = np.average((Y[:, k] - predictions) ** 2, weights=test[held_out])

        self._each_fold(run, on_threads=whole.features.size >= thresholds().min_threaded_fold_values)
        errors = in_target_units(whole.stats, mse)
        for fold in range(folds.count if is_ols.any() else 0):
            errors[fold, is_ols] = refitted_errors(fold, self._rows, folds, np.zeros(1), self._problem, effort)
        return errors
