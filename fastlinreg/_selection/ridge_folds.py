"""Ridge's error on each fold, for many alphas."""

import math
from abc import abstractmethod
from dataclasses import replace

import numpy as np

from .._base import Floats
from .._data.blocks import Block
from .._data.readers import ArrayReader, Reader
from .._solvers.least_squares import TallSolver, with_linear_solver
from .._solvers.plan import blas_policy
from .._solvers.problem import Effort, LinearSolver, RidgeProblem, centre, warn_if_inaccurate
from .folds import Folds
from .scoring import HeldOut, across_folds, fold_weights, in_target_units
from .summed_folds import SummedFolds

_MAX_COEFFICIENTS_AT_ONCE = 2**23


class RidgeFolds(HeldOut):
    @abstractmethod
    def by_fold(self, alphas: Floats) -> Floats:
        """The mean squared errors: folds x alphas x targets."""

    @abstractmethod
    def test_variances(self) -> Floats:
        """The targets' variances in each fold's test rows. NaN for a fold of one row."""

    def errors_by_target(self, alphas: Floats) -> tuple[Floats, Floats]:
        errors = self._in_target_units(self.by_fold(alphas))
        return errors.mean(axis=0), across_folds(errors.mean(axis=2))[1]

    def standard_errors(self, alphas: Floats, reader: Reader) -> Floats:
        distinct, places = np.unique(-alphas, return_inverse=True)
        return across_folds(self._in_target_units(self.by_fold(-distinct))[:, places, np.arange(len(alphas))])[1]

    def _in_target_units(self, errors: Floats) -> Floats:
        return errors

    def r2(self, alphas: Floats) -> Floats:
        """Averaged over folds and targets. As in scikit-learn, a constant target scores 1 if it is met, or else 0."""
        mse, variances = self.by_fold(alphas), self.test_variances()[:, None, :]
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.asarray(np.where(variances == 0, mse == 0, 1 - mse / variances).mean(axis=(0, 2)))


class GramRidgeFolds(RidgeFolds):
    """From each fold's Sums. `by_fold` and `test_variances` are scaled, so R^2 cannot overflow."""

    def __init__(self, reader: Reader, folds: Folds, problem: RidgeProblem, effort: Effort) -> None:
        self._summed, self.solver = SummedFolds(reader, folds, problem), TallSolver(reader, problem, effort)
        self.stats = self.solver.stats

    def by_fold(self, alphas: Floats) -> Floats:
        with blas_policy(self.stats.d):
            coefs = np.array([self._summed.ridge(fold, alphas) for fold in range(len(self._summed.pairs))])
            return self._summed.errors(coefs)

    def _in_target_units(self, errors: Floats) -> Floats:
        return in_target_units(self.stats, errors)

    def test_variances(self) -> Floats:
        tests = [test for _, test in self._summed.pairs]
        weights = np.array([[test.weight if test.n_rows != 1 else np.nan] for test in tests])
        return np.asarray([test.products.diagonal()[self.stats.d :] for test in tests] / weights)


class RefittedRidgeFolds(RidgeFolds):
    """A fit for each fold, on rows in memory."""

    def __init__(self, reader: Reader, folds: Folds, problem: RidgeProblem, effort: Effort) -> None:
        self._rows, self._folds, self._problem, self._effort = folds.take_in(reader.collect()), folds, problem, effort
        self.stats = centre(self._rows, problem).stats  # which also checks the rows while they have their numbers

    def by_fold(self, alphas: Floats) -> Floats:
        with blas_policy(self.stats.d, self._rows.n_rows):
            common = self._rows, self._folds, alphas, self._problem, self._effort
            return np.array([refitted_errors(fold, *common) for fold in range(self._folds.count)])

    def test_variances(self) -> Floats:
        Y, weights, variances = self._rows.targets(), self._rows.weights(), []
        for fold in range(self._folds.count):
            test = self._folds.repeats(fold, self._rows)[1]
            deviations = Y - Y[(test * weights).argmax()]  # exactly 0 for a constant
            deviations -= np.average(deviations, axis=0, weights=test * weights)
            variances.append(np.average(deviations**2, axis=0, weights=test * weights) * (test.sum() > 1 or np.nan))
        return np.array(variances)


def refitted_errors(
    fold: int, rows: Block, folds: Folds, alphas: Floats, problem: RidgeProblem, effort: Effort
) -> Floats:
    """One fold's mean squared errors: alphas x targets."""
    train, test = fold_weights(folds, fold, rows)
    held_out = rows.take(np.flatnonzero(test))
    X, Y = held_out.features(), held_out.targets()

    def errors(solver: LinearSolver) -> Floats:
        at_once, by_alpha = max(1, _MAX_COEFFICIENTS_AT_ONCE // (X.shape[1] * Y.shape[1])), []
        for some in np.array_split(alphas, math.ceil(len(alphas) / at_once)):
            warn_if_inaccurate(models := solver.path(some), had_rows=True, convergence=effort.convergence_warning)
            predictions = (X @ models.coef.T + models.intercept).reshape(len(Y), len(some), -1)
            by_alpha.append(np.average((Y[:, None, :] - predictions) ** 2, axis=0, weights=test[test > 0]))
        return np.concatenate(by_alpha)

    return with_linear_solver(ArrayReader(replace(rows, weight=train)), problem, effort, len(alphas), errors)
