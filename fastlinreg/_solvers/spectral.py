"""Ridge in the penalty's units, where one eigendecomposition serves every alpha.

Columns of unequal size cost digits there. So each answer is offered only if its error estimate keeps the promise.
"""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from .._types import Floats, Indices
from .design import PROMISE, Design
from .jobs import Job, Solution

# From this many alphas, one eigendecomposition is cheaper than a Cholesky factor for each.
WORTH_A_SPECTRUM = 8


class Metric:
    """The features that are not constant, in units that make the penalty a multiple of |w|^2."""

    def __init__(self, design: Design) -> None:
        self.design = design
        self.columns = np.flatnonzero(np.isfinite(design.noise))
        self.units, self._exponent = design.relative_units(self.columns)
        self.lengths = design.lengths[self.columns] / self.units
        self.diagonal = np.zeros(design.d)  # the penalty's, for an alpha of 1
        self.diagonal[self.columns] = self.units**2

    def penalties(self, alphas: Floats) -> tuple[Floats, Indices]:
        """The alphas in these units, and the excess of each."""
        total = (self.lengths**2).sum(keepdims=True)
        return self.design.bounded_penalty(alphas, np.ones(1), np.array([self._exponent]), total)

    def spread(self, coef: Floats) -> Floats:
        """Coefficients in these units as coefficients of all the features."""
        if len(self.columns) == self.design.d:
            return np.divide(coef, self.units, order="C")
        full = np.zeros((len(coef), self.design.d))
        full[:, self.columns] = coef / self.units
        return full


class Batch:
    """Jobs to be solved at once. `targets` and `alphas` have an entry for each target of each."""

    def __init__(self, metric: Metric, jobs: Sequence[Job]) -> None:
        self._metric, self._counts = metric, [len(job.targets) for job in jobs]
        penalties, self._excess = metric.penalties(np.array([job.alpha for job in jobs]))
        self.targets, self.alphas = np.concatenate([job.targets for job in jobs]), penalties.repeat(self._counts)

    def accurate(self, method: str, coef: Floats, errors: Floats, residual_squares: Floats) -> dict[int, Solution]:
        """The jobs that keep the promise, by their places. `errors` bounds the length of each row's error."""
        metric, starts = self._metric, [*accumulate(self._counts, initial=0)]
        with np.errstate(all="ignore"):
            sizes = np.sqrt(np.einsum("ij,ij,j->i", coef, coef, metric.lengths**2))
            worst = np.maximum.reduceat(np.where(errors == 0, 0, errors * metric.lengths.max() / sizes), starts[:-1])
            full = metric.spread(coef)
        intercept, found = metric.design.intercepts(full, self.targets), {}
        for i in np.flatnonzero(worst <= PROMISE).tolist():
            rows, excess = slice(starts[i], starts[i + 1]), self._excess.item(i) or None
            found[i] = Solution(full[rows], intercept[rows], residual_squares[rows], worst.item(i), method, excess)
        return found


def solve_by_spectrum(metric: Metric, gram: Floats, rounding: float, jobs: Sequence[Job]) -> dict[int, Solution]:
    """From X'X = V diag(values) V', for tall data."""
    design, batch = metric.design, Batch(metric, jobs)
    rows = gram[metric.columns] / metric.units[:, None]
    values, vectors = decompose(rows[:, metric.columns] / metric.units)
    with np.errstate(all="ignore"):
        shifted = values + batch.alphas[:, None]
        rotated = (rows[:, design.d :].T @ vectors)[batch.targets - design.d] / shifted
        sizes = np.linalg.norm(rotated, axis=1)
        perturbation = values[-1] * sizes + np.sqrt(values.sum()) * design.lengths[batch.targets]
        errors = rounding * (perturbation / shifted[:, 0] + sizes)
        residual_squares = design.squares[batch.targets] - (rotated**2 * (shifted + batch.alphas[:, None])).sum(axis=1)
        coef = rotated @ vectors.T
    return batch.accurate("eigen", coef, errors, residual_squares)


def decompose(lower: Floats) -> tuple[Floats, Floats]:
    """The eigenvalues and vectors of a positive semi-definite matrix, from its lower triangle."""
    values, vectors = np.linalg.eigh(lower)
    return np.maximum(values, 0), vectors
