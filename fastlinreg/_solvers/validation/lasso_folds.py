"""The Lasso's error on each fold, along a path."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._data.folds import Folds
from ..._data.pool import for_each
from ..._data.source import Reader
from ..._data.sums import Sums
from ..._types import Floats
from ..design import Options
from ..lasso.objective import Settings
from ..lasso.path import followers
from ..lasso.problems import GramProblem, Problem, RowProblem
from ..routing import suits_gram
from .scoring import held_out_mse, in_label_units, require_weights

# With fewer features than this, a fold is mostly Python, and threads would only wait for each other.
_WORTH_THREADS = 200


class _Fold(NamedTuple):
    train: Problem
    mse: Callable[[Floats, int], float]  # of coefficients for a target, on the test rows


class LassoFolds:
    """The whole problem and its folds, from one pass over the rows."""

    whole: Problem

    def __init__(self, reader: Reader, folds: Folds, options: Options) -> None:
        self._folds, self._options, self._d = folds, options, reader.schema.n_features
        if suits_gram(reader):
            sums, self._pairs = folds.read_sums(reader)
            self.whole = GramProblem(self._d, sums, options)
        else:
            rows = reader.collect()
            folds.require_rows(rows.n_rows)
            self.whole, self._kept = RowProblem.of(rows, options), rows.weights() > 0

    def errors(self, alphas: Floats, settings: Settings) -> tuple[Floats, bool]:
        """The mean squared errors (folds x alphas), averaged over the targets, and whether all converged."""
        design, count = self.whole.design, self._folds.count
        mse, failures = np.empty((count, len(alphas), len(design.squares) - design.d)), []

        def run(number: int) -> None:
            fold = self._fold(number)
            for k, follower in enumerate(followers(fold.train, settings)):
                for i, alpha in enumerate(alphas.tolist()):
                    if not follower.go_to(alpha).converged:
                        failures.append(alpha)
                    mse[number, i, k] = fold.mse(follower.solver.coef, design.d + k)

        if design.d >= _WORTH_THREADS:
            for_each(run, count)
        else:
            for number in range(count):
                run(number)
        return in_label_units(design, mse).mean(axis=2), not failures

    def _fold(self, number: int) -> _Fold:
        if isinstance(self.whole, RowProblem):
            return self._of_rows(number, self.whole)
        return self._of_sums(number, *self._pairs[number])

    def _of_sums(self, number: int, train: Sums, test: Sums) -> _Fold:
        require_weights(number, train.weight, test.weight)

        def mse(coef: Floats, target: int) -> float:
            return held_out_mse(
                train, test, coef[None], np.array([target]), fit_intercept=self._options.fit_intercept
            ).item()

        return _Fold(GramProblem(self._d, train, self._options), mse)

    def _of_rows(self, number: int, whole: RowProblem) -> _Fold:
        train, test = (whole.centred.roots**2 * repeats[self._kept] for repeats in self._folds.repeats(number))
        require_weights(number, train.sum(), test.sum())
        problem, held_out = whole.with_weights(train, self._options), np.flatnonzero(test)
        features, labels, means = whole.features[held_out], whole.labels[held_out], problem.centred.means

        def mse(coef: Floats, target: int) -> float:
            support = np.flatnonzero(coef)
            predictions = features[:, support] @ coef[support] - means[support] @ coef[support] + means[target]
            return float(np.average((labels[:, target - self._d] - predictions) ** 2, weights=test[held_out]))

        return _Fold(problem, mse)
