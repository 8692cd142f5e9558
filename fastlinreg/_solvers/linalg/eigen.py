"""Ridge in the penalty's units, where one eigendecomposition serves every alpha.

Columns of unequal size cost digits there. So each answer is offered only if its error estimate keeps the promise.
"""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from ..._base import Floats, Indices
from ..problem import GUARANTEE, ColumnStats, LinearSystem, Solution


class PenaltyScaling:
    """The features that are not constant, in units that make the penalty a multiple of |w|^2."""

    def __init__(self, stats: ColumnStats) -> None:
        self.stats = stats
        self.columns = np.flatnonzero(stats.varies)
        self.units, self.exponent = stats.relative_units(self.columns)
        self.norms = stats.norms[self.columns] / self.units
        self.diagonal = np.zeros(stats.d)  # the penalty's, for an alpha of 1
        self.diagonal[self.columns] = self.units**2

    def penalties(self, alphas: Floats) -> tuple[Floats, Indices]:
        """The alphas in these units, and the excess of each."""
        total = (self.norms**2).sum(keepdims=True)
        return self.stats.bounded_penalty(alphas, np.ones(1), np.array([self.exponent]), total)

    def spread(self, coef: Floats) -> Floats:
        """Coefficients in these units as coefficients of all the features."""
        if len(self.columns) == self.stats.d:
            return np.divide(coef, self.units, order="C")
        full = np.zeros((len(coef), self.stats.d))
        full[:, self.columns] = coef / self.units
        return full


class Batch:
    """Jobs to be solved at once. `targets` and `alphas` have an entry for each target of each."""

    def __init__(self, penalty_scaling: PenaltyScaling, systems: Sequence[LinearSystem]) -> None:
        self._penalty_scaling, self._counts = penalty_scaling, [len(system.targets) for system in systems]
        penalties, self._excess = penalty_scaling.penalties(np.array([system.alpha for system in systems]))
        self.targets, self.alphas = (
            np.concatenate([system.targets for system in systems]),
            penalties.repeat(self._counts),
        )

    def accurate(self, method: str, coef: Floats, errors: Floats, rss: Floats) -> dict[int, Solution]:
        """The jobs that keep the promise, by their places. `errors` bounds the length of each row's error."""
        penalty_scaling, starts = self._penalty_scaling, [*accumulate(self._counts, initial=0)]
        with np.errstate(all="ignore"):
            sizes = np.sqrt(np.einsum("ij,ij,j->i", coef, coef, penalty_scaling.norms**2))
            worst = np.maximum.reduceat(
                np.where(errors == 0, 0, errors * penalty_scaling.norms.max() / sizes), starts[:-1]
            )
            full = penalty_scaling.spread(coef)
        intercept, found = penalty_scaling.stats.intercepts(full, self.targets), {}
        for i in np.flatnonzero(worst <= GUARANTEE).tolist():
            rows, excess = slice(starts[i], starts[i + 1]), self._excess.item(i) or None
            found[i] = Solution(full[rows], intercept[rows], rss[rows], worst.item(i), method, excess)
        return found


def solve_by_spectrum(
    penalty_scaling: PenaltyScaling, gram: Floats, rounding: float, systems: Sequence[LinearSystem]
) -> dict[int, Solution]:
    """From X'X = V diag(values) V', for tall data."""
    stats, batch = penalty_scaling.stats, Batch(penalty_scaling, systems)
    rows = gram[penalty_scaling.columns] / penalty_scaling.units[:, None]
    values, vectors = decompose(rows[:, penalty_scaling.columns] / penalty_scaling.units)
    with np.errstate(all="ignore"):
        shifted = values + batch.alphas[:, None]
        rotated = (rows[:, stats.d :].T @ vectors)[batch.targets - stats.d] / shifted
        sizes = np.linalg.norm(rotated, axis=1)
        perturbation = values[-1] * sizes + np.sqrt(values.sum()) * stats.norms[batch.targets]
        errors = rounding * (perturbation / shifted[:, 0] + sizes)
        rss = stats.sum_squares[batch.targets] - (rotated**2 * (shifted + batch.alphas[:, None])).sum(axis=1)
        coef = rotated @ vectors.T
    return batch.accurate("eigen", coef, errors, rss)


def decompose(lower: Floats) -> tuple[Floats, Floats]:
    """The eigenvalues and vectors of a positive semi-definite matrix, from its lower triangle."""
    values, vectors = np.linalg.eigh(lower)
    return np.maximum(values, 0), vectors
