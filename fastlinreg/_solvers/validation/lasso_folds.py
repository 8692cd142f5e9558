"""The Lasso's error on each fold, along a path."""

from collections.abc import Callable, Iterator

import numpy as np

from ..._data.folds import Folds
from ..._data.pool import for_each
from ..._data.reader import Reader
from ..._types import Floats, Mask
from ..jobs import Options
from ..lasso.objective import Settings
from ..lasso.path import followers
from ..lasso.problems import GramProblem, Problem, RowProblem, suits_lasso_gram
from .ridge_folds import refitted_errors
from .scoring import in_label_units, require_weights
from .summed_folds import SummedFolds

# With fewer features than this, or values in wide rows, a fold is mostly Python, and threads would wait for each other.
_FEATURES_WORTH_THREADS, _VALUES_WORTH_THREADS = 200, 400_000

# A problem's coefficients, each with the places of its alpha and its target.
_Solutions = Callable[[Problem], Iterator[tuple[int, int, Floats]]]


class LassoFolds:
    """The whole problem and its folds, from one pass over the rows."""

    whole: Problem

    def __init__(self, reader: Reader, folds: Folds, options: Options) -> None:
        self._folds, self._options, self._d = folds, options, reader.schema.n_features
        self._n_targets = reader.schema.n_targets
        if suits_lasso_gram(reader):
            self._summed = SummedFolds(reader, folds, options)
            self.whole = GramProblem(self._d, self._summed.whole, options)
        else:
            self._rows = folds.take_in(reader.collect())
            self.whole = RowProblem.of(self._rows, options)

    def errors(self, alphas: Floats, settings: Settings) -> tuple[Floats, bool]:
        """The mean squared errors (folds x alphas), averaged over the targets, and whether all converged."""
        # Without a penalty the model is the shortest least-squares solution, which is not the path's limit.
        is_ols, failures = alphas * (settings.factors is None or settings.factors.any()) == 0, []

        def solutions(problem: Problem) -> Iterator[tuple[int, int, Floats]]:
            for k, follower in enumerate(followers(problem, settings)):
                for i, alpha in enumerate(alphas[~is_ols].tolist()):
                    if not follower.go_to(alpha).converged:
                        failures.append(alpha)
                    yield i, k, follower.solver.coef

        mse = (
            self._on_rows(self.whole, solutions, is_ols)
            if isinstance(self.whole, RowProblem)
            else self._on_sums(solutions, is_ols)
        )
        return mse, not failures

    def _on_sums(self, solutions: _Solutions, is_ols: Mask) -> Floats:
        coefs = np.empty((self._folds.count, len(is_ols), self._n_targets, self._d))

        def run(number: int) -> None:
            for i, k, coef in solutions(GramProblem(self._d, self._summed.pairs[number][0], self._options)):
                coefs[number, i, k] = coef
            if is_ols.any():
                coefs[number, is_ols] = self._summed.ridge(number, np.zeros(1))

        self._each_fold(run, on_threads=self._d >= _FEATURES_WORTH_THREADS)
        return np.asarray(in_label_units(self.whole.design, self._summed.errors(coefs)).mean(axis=2))

    def _on_rows(self, whole: RowProblem, solutions: _Solutions, is_ols: Mask) -> Floats:
        mse, kept = np.zeros((self._folds.count, len(is_ols), self._n_targets)), self._rows.weights() > 0

        def run(number: int) -> None:
            train, test = (whole.centred.roots**2 * repeats[kept] for repeats in self._folds.repeats(number))
            require_weights(number, train.sum(), test.sum())
            problem, held_out = whole.with_weights(train, self._options), np.flatnonzero(test)
            features, labels, means = whole.features[held_out], whole.labels[held_out], problem.centred.means
            for i, k, coef in solutions(problem):
                support = np.flatnonzero(coef != 0)
                predictions = features[:, support] @ coef[support] - means[support] @ coef[support] + means[self._d + k]
                mse[number, i, k] = np.average((labels[:, k] - predictions) ** 2, weights=test[held_out])

        self._each_fold(run, on_threads=whole.features.size >= _VALUES_WORTH_THREADS)
        errors: Floats = in_label_units(whole.design, mse).mean(axis=2)
        for number in range(self._folds.count if is_ols.any() else 0):
            errors[number, is_ols] = refitted_errors(
                number, self._rows, *self._folds.repeats(number), np.zeros(1), self._options
            )
        return errors

    def _each_fold(self, run: Callable[[int], None], *, on_threads: bool) -> None:
        if on_threads:
            for_each(run, self._folds.count)
        else:
            for number in range(self._folds.count):
                run(number)
