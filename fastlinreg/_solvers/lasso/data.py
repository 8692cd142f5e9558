"""The two forms that a Lasso problem takes: a Gram matrix, or rows in memory."""

from abc import ABC, abstractmethod
from copy import copy

import numpy as np

from ..._base import Floats, Indices
from ..._data.blocks import Block
from ..._data.moments import Sums
from ..._kernels.coordinates import ColumnCoordinates, Coordinates, GramCoordinates
from ..._kernels.csc import SparseColumns
from ..._runtime import require_memory
from ..problem import Centred, ColumnStats, LassoProblem, RidgeProblem, centre, reweighted
from .duplicates import later_duplicates
from .features import DenseFeatures, Features, SparseFeatures
from .objective import LassoSolver, Penalty
from .on_gram import GramSolver
from .working_set import WorkingSetSolver


class LassoData(ABC):
    stats: ColumnStats
    n_rows: int | None
    method: str
    size: int  # the values stored
    _duplicates: Indices | None = None

    def penalty(self, target: int, problem: LassoProblem) -> Penalty:
        penalty = Penalty(self.stats, target, problem)
        if problem.l1_ratio == 1:
            if self._duplicates is None:  # they are the same for every target
                l1, positive = penalty.l1, penalty.positive
                self._duplicates = later_duplicates(self._project, self.stats.norms, l1, positive=positive)
            penalty.l1[self._duplicates] = np.inf
        return penalty

    @abstractmethod
    def _project(self, columns: Indices, number: int) -> Floats:
        """Some features' products with one of a series of arbitrary vectors, of norm 1 or less."""

    @abstractmethod
    def coordinates(self) -> Coordinates:
        """For plain descent, on one thread."""

    @abstractmethod
    def solver(self, target: int) -> LassoSolver:
        """A solver at w = 0, for a column of [X y]."""


class GramData(LassoData):
    method = "gram+descent"

    def __init__(self, sums: Sums, problem: RidgeProblem) -> None:
        self.stats, self.n_rows = ColumnStats.of(sums, problem), sums.n_rows
        self._gram, self.size = sums.gram(centred=problem.fit_intercept), self.stats.d**2

    def solver(self, target: int) -> LassoSolver:
        return GramSolver(self._gram, self._gram[target, : self.stats.d].copy(), self.stats.sum_squares[target])

    def _project(self, columns: Indices, number: int) -> Floats:
        stats, d = self.stats, self.stats.d
        if number == 0:
            return np.asarray(self._gram[d, columns] / (stats.norms[d] if stats.norms[d] > 0 else np.inf))
        mixture = np.divide(_arbitrary(d, number), stats.norms[:d] * d**0.5, out=np.zeros(d), where=stats.varies)
        return np.asarray(self._gram[columns, :d] @ mixture)

    def coordinates(self) -> Coordinates:
        return GramCoordinates(self._gram, self.stats.sum_squares, self.stats.d)


class RowData(LassoData):
    method = "working-set+descent"

    def __init__(self, centred: Centred, n_rows: int, kernel: SparseColumns | None) -> None:
        self.centred, self.stats, self.n_rows, self._kernel = centred, centred.stats, n_rows, kernel
        self.features, self.Y, self.size = centred.features, centred.Y, centred.features.size

    @classmethod
    def of(cls, rows: Block, problem: RidgeProblem) -> "RowData":
        if not rows.is_sparse:
            n, p = rows.n_rows, rows.schema.n_columns
            require_memory(3 * n * p, f"A fit of {n:,} rows and {p:,} columns", "Use fewer of either.")
        centred = centre(rows, problem, order="F")
        if isinstance(centred.features, np.ndarray):
            return cls(centred, rows.n_rows, None)
        features = centred.features.tocsc()
        return cls(centred._replace(features=features), rows.n_rows, SparseColumns(features))

    def with_weights(self, weights: Floats, problem: RidgeProblem) -> "RowData":
        """A fold: the same stored rows, under other weights."""
        fold = copy(self)
        fold.centred = reweighted(self.centred, weights, problem)
        fold.stats, fold._duplicates = fold.centred.stats, None
        return fold

    def solver(self, target: int) -> LassoSolver:
        d, centred = self.stats.d, self.centred
        y = (self.Y[:, target - d] - centred.means[target]) * centred.sqrt_weights
        return WorkingSetSolver(self._features(), y, self.stats.norms[:d])

    def _features(self) -> Features:
        stored = self.features, self.centred.means[: self.stats.d], self.centred.sqrt_weights
        return DenseFeatures(*stored) if self._kernel is None else SparseFeatures(*stored, self._kernel)

    def _project(self, columns: Indices, number: int) -> Floats:
        return self._features().correlate(columns, _arbitrary(len(self.Y), number))

    def coordinates(self) -> Coordinates:
        d, (stats, _, features, Y, means, sqrt_weights) = self.stats.d, self.centred
        targets = np.subtract(Y.T, means[d:, None], order="C")
        return ColumnCoordinates(self._kernel or features.T, targets, means[:d], sqrt_weights**2, stats.has_intercept)


def _arbitrary(n: int, seed: int) -> Floats:
    """A vector of norm 1 or less."""
    return np.random.Generator(np.random.SFC64(seed)).uniform(-(n**-0.5), n**-0.5, n)
