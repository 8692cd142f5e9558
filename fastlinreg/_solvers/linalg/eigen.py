"""Ridge in the penalty's units, where one eigendecomposition serves every alpha (Golub, Heath and Wahba, 1979).

Columns of unequal size cost digits there, so a solution is returned only if it meets the accuracy guarantee.
"""

from collections.abc import Sequence
from functools import cached_property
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
        self.has_units = bool((self.units != 1).any())
        self.norms = self.select(stats.norms[None, : stats.d].copy())[0]

    @cached_property
    def diagonal(self) -> Floats:
        """The penalty's, for an alpha of 1."""
        diagonal = np.zeros(self.stats.d)
        diagonal[self.columns] = self.units**2
        return diagonal

    def select(self, features: Floats) -> Floats:
        """Those of these columns, in these units. It may overwrite its argument."""
        features = features if len(self.columns) == self.stats.d else features[:, self.columns]
        return np.divide(features, self.units, out=features) if self.has_units else features

    def penalties(self, alphas: Floats) -> tuple[Floats, Indices]:
        """The alphas in these units, and the excess of each."""
        if self.stats.takes_plainly(alphas.max()):
            return alphas, np.zeros(len(alphas), np.intp)
        total = np.array([self.norms @ self.norms])
        return self.stats.bounded_penalty(alphas, np.ones(1), np.array([self.exponent]), total)

    def spread(self, coef: Floats) -> Floats:
        """Coefficients in these units as coefficients of all the features."""
        if len(self.columns) == self.stats.d:
            return np.divide(coef, self.units, order="C") if self.has_units else np.ascontiguousarray(coef)
        full = np.zeros((len(coef), self.stats.d))
        full[:, self.columns] = coef / self.units
        return full


class Batch:
    """Systems to be solved at once. `targets`, `target_rows` (of Y') and `alphas` list each one's targets in turn."""

    def __init__(self, scaling: PenaltyScaling, systems: Sequence[LinearSystem]) -> None:
        self._scaling, self._counts = scaling, [len(system.targets) for system in systems]
        penalties, self._excess = scaling.penalties(np.array([system.alpha for system in systems]))
        self.targets = np.concatenate([system.targets for system in systems])
        self.target_rows = self.targets - scaling.stats.d
        self.alphas = penalties.repeat(self._counts)

    def excess(self, system: int) -> int | None:
        return self._excess.item(system) or None

    def accurate_solutions(self, method: str, coef: Floats, errors: Floats, rss: Floats) -> dict[int, Solution]:
        """Those that meet the accuracy guarantee, by system index. `errors` bounds the norm of each row's error."""
        scaling, starts = self._scaling, [*accumulate(self._counts, initial=0)]
        with np.errstate(all="ignore"):
            sizes = np.sqrt(np.square(coef) @ scaling.norms**2)
            worst = np.maximum.reduceat(np.where(errors == 0, 0, errors * scaling.norms.max() / sizes), starts[:-1])
            full = scaling.spread(coef)
            intercept = scaling.stats.intercepts(full, self.targets)
        solutions = {}
        for i in np.flatnonzero(worst <= GUARANTEE).tolist():
            rows = slice(starts[i], starts[i + 1])
            solutions[i] = Solution(full[rows], intercept[rows], rss[rows], worst.item(i), method, self.excess(i))
        return solutions


def solve_by_spectrum(
    scaling: PenaltyScaling, gram: Floats, rounding: float, systems: Sequence[LinearSystem]
) -> dict[int, Solution]:
    """From X'X = V diag(eigenvalues) V', for tall data."""
    stats, batch = scaling.stats, Batch(scaling, systems)
    columns = gram[:, scaling.columns] / scaling.units
    eigenvalues, vectors = decompose(columns[scaling.columns] / scaling.units[:, None])
    with np.errstate(all="ignore"):
        shifted = eigenvalues + batch.alphas[:, None]
        rotated = (columns[stats.d :] @ vectors)[batch.target_rows] / shifted
        sizes = np.linalg.norm(rotated, axis=1)
        perturbation = eigenvalues[-1] * sizes + np.sqrt(eigenvalues.sum()) * stats.norms[batch.targets]
        errors = rounding * (perturbation / shifted[:, 0] + sizes)
        rss = stats.sum_squares[batch.targets] - (rotated**2 * (shifted + batch.alphas[:, None])).sum(axis=1)
        coef = rotated @ vectors.T
    return batch.accurate_solutions("eigen", coef, errors, rss)


def decompose(lower: Floats) -> tuple[Floats, Floats]:
    """The eigenvalues and vectors of a positive semi-definite matrix, from its lower triangle."""
    eigenvalues, vectors = np.linalg.eigh(lower)
    return np.maximum(eigenvalues, 0), vectors
