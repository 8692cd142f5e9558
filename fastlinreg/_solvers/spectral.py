"""Ridge for many alphas from one eigendecomposition.

It has to be taken in the penalty's units, where columns of unequal size cost digits. So each
alpha's answer is offered only if its error estimate keeps the promise.
"""

import numpy as np

from .._types import Floats
from .design import PROMISE, Design, Job, Solution, worst_ratio


class Metric:
    """The features that are not constant, in units that make the penalty a multiple of |w|^2."""

    def __init__(self, design: Design) -> None:
        self.design = design
        self.columns = np.flatnonzero(np.isfinite(design.noise))
        self.units, self._exponent = design.relative_units(self.columns)
        self.lengths = design.lengths[self.columns] / self.units
        self.diagonal = np.zeros(design.d)  # the penalty's, for an alpha of 1
        self.diagonal[self.columns] = self.units**2

    def penalty(self, alpha: float) -> tuple[float, int]:
        total = (self.lengths**2).sum(keepdims=True)
        penalty, excess = self.design.bounded_penalty(alpha, np.ones(1), np.array([self._exponent]), total)
        return float(penalty[0]), int(excess[0])

    def spread(self, coef: Floats) -> Floats:
        """Coefficients in these units as coefficients of all the features."""
        full = np.zeros((len(coef), self.design.d))
        full[:, self.columns] = coef / self.units
        return full

    def if_accurate(self, job: Job, coef: Floats, errors: Floats, residual_squares: Floats) -> Solution | None:
        """`errors` bounds the length of each row's error, in these units."""
        error = worst_ratio(errors * self.lengths.max(), np.linalg.norm(coef * self.lengths, axis=1))
        if error > PROMISE:
            return None
        full = self.spread(coef)
        intercept = self.design.intercepts(full, job.targets)
        return Solution(full, intercept, residual_squares, error, "eigen", self.penalty(job.alpha)[1])


class FeatureSpectrum:
    """From X'X = V diag(values) V', for tall data."""

    def __init__(self, metric: Metric, gram: Floats, rounding: float) -> None:
        self._metric, self._rounding = metric, rounding
        rows = gram[metric.columns] / metric.units[:, None]
        self._values, self._vectors = _decompose(rows[:, metric.columns] / metric.units)
        self._rotated = rows[:, metric.design.d :].T @ self._vectors

    def solve(self, job: Job) -> Solution | None:
        design, values = self._metric.design, self._values
        alpha, _ = self._metric.penalty(job.alpha)
        if self._rounding * values[-1] > PROMISE * (values[0] + alpha):
            return None
        rotated = self._rotated[job.targets - design.d] / (values + alpha)
        sizes = np.linalg.norm(rotated, axis=1)
        perturbation = values[-1] * sizes + np.sqrt(values.sum()) * design.lengths[job.targets]
        errors = self._rounding * (perturbation / (values[0] + alpha) + sizes)
        residual_squares = design.squares[job.targets] - rotated**2 @ (values + 2 * alpha)
        return self._metric.if_accurate(job, rotated @ self._vectors.T, errors, residual_squares)


class RowSpectrum:
    """From X X' = U diag(values) U', for wide data: w = X'a, where (X X' + alpha I) a = y."""

    def __init__(self, metric: Metric, features: Floats, labels: Floats, rounding: float) -> None:
        self._metric, self._features, self._rounding = metric, features, rounding
        self.values, self._vectors = _decompose(features @ features.T)
        self._rotated = labels.T @ self._vectors

    def solve(self, job: Job) -> Solution | None:
        values = self.values
        alpha, _ = self._metric.penalty(job.alpha)
        if self._rounding * values[-1] > PROMISE * (values[0] + alpha):
            return None
        dual = self._rotated[job.targets - self._metric.design.d] / (values + alpha)
        gain = (np.sqrt(values) / (values + alpha)).max()
        errors = self._rounding * (gain * values[-1] + np.sqrt(values[-1])) * np.linalg.norm(dual, axis=1)
        coef = (dual @ self._vectors.T) @ self._features
        return self._metric.if_accurate(job, coef, errors, ((alpha * dual) ** 2).sum(axis=1))


def _decompose(symmetric: Floats) -> tuple[Floats, Floats]:
    values, vectors = np.linalg.eigh(symmetric)
    return np.maximum(values, 0), vectors
