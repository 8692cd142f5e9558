"""The interface of the solvers that take any number of alphas: tall, wide, conjugate gradients and LSMR."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.linalg

from ..._base import Floats, Indices
from .column_stats import ColumnStats
from .systems import LinearSystem, Solution
from .unscale import Models, in_user_units


class ScaledData(NamedTuple):
    """The features `columns`, scaled to unit norm, and all the targets, in any orthonormal coordinates."""

    columns: Indices
    scaled: Floats
    Y: Floats
    rounding: float  # a bound on their relative error
    n_rows: int  # of positive weight


class Triangle(NamedTuple):
    """A small factor of X with the same non-zero singular values, once its rows are multiplied by 2**exponents."""

    matrix: Floats
    exponents: Indices | int = 0

    def singular_values(self) -> Floats:
        if not self.matrix.size:
            return np.empty(0)
        common = np.max(self.exponents)
        values = scipy.linalg.svdvals(np.ldexp(self.matrix.T, self.exponents - common).T, check_finite=False)
        with np.errstate(over="ignore"):
            return np.asarray(np.ldexp(values, common), dtype=np.float64)


class StalledError(Exception):
    """An iterative solver will not meet its tolerance as soon as the next solver in the plan would."""


class LinearSolver(ABC):
    """A solver is made from (reader, problem, effort), and keeps its factorisations from one call to the next."""

    stats: ColumnStats
    n_rows: int | None

    @abstractmethod
    def solve(self, systems: Sequence[LinearSystem]) -> list[Solution]:
        """Solutions whose rows, taken in order, are those of each system's targets in turn."""

    def conditioning(self, *, want_cond: bool = True) -> tuple[int | None, float | None]:
        """After `solve`: the rank of X, and the condition number of its scaled columns at that rank.

        Unless the latter is wanted, any upper bound may stand for it.
        """
        return None, None

    def scaled_data(self) -> ScaledData | None:
        """None from an iterative solver."""
        return None

    def triangle(self) -> Triangle | None:
        """After `solve`, without standardising. None from an iterative solver."""
        return None

    def models(self, alpha: float | Floats) -> Models:
        """A model for each target, with one alpha or its own."""
        targets = self.stats.targets
        if isinstance(alpha, float):
            return in_user_units(self.stats, self.solve([LinearSystem(alpha, targets)]), targets)
        systems = [LinearSystem(value, targets[alpha == value]) for value in np.unique(alpha).tolist()]
        solved = np.concatenate([system.targets for system in systems])
        return in_user_units(self.stats, self.solve(systems), solved).take(np.argsort(solved))

    def path(self, alphas: Floats) -> Models:
        """Every target's model for the first alpha, then for the second, and so on."""
        targets = self.stats.targets
        solutions = self.solve([LinearSystem(alpha, targets) for alpha in alphas.tolist()])
        return in_user_units(self.stats, solutions, np.tile(targets, len(alphas)))
