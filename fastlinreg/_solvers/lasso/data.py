"""The two forms that a Lasso problem takes: a Gram matrix, or rows in memory."""

from abc import ABC, abstractmethod
from copy import copy

import numpy as np

from ..._base import Floats
from ..._data.blocks import Block
from ..._data.moments import Sums
from ..._kernels.csc import SparseColumns
from ..._runtime import require_memory
from ..problem import Centred, ColumnStats, RidgeProblem, centre, reweighted
from .features import DenseFeatures, SparseFeatures
from .objective import LassoSolver
from .on_gram import GramSolver
from .working_set import WorkingSetSolver


class LassoData(ABC):
    stats: ColumnStats
    n_rows: int | None
    method: str

    @abstractmethod
    def solver(self, target: int) -> LassoSolver:
        """A solver at w = 0, for a column of [X y]."""


class GramData(LassoData):
    method = "gram+descent"

    def __init__(self, sums: Sums, problem: RidgeProblem) -> None:
        self.stats, self.n_rows = ColumnStats.of(sums, problem), sums.n_rows
        self._gram = sums.gram(centred=problem.fit_intercept)

    def solver(self, target: int) -> LassoSolver:
        return GramSolver(self._gram, self._gram[target, : self.stats.d].copy(), self._gram[target, target])


class RowData(LassoData):
    method = "working-set+descent"

    def __init__(self, centred: Centred, n_rows: int, kernel: SparseColumns | None) -> None:
        self.centred, self.stats, self.n_rows, self._kernel = centred, centred.stats, n_rows, kernel
        matrix, d = centred.matrix, centred.stats.d
        # A sparse matrix keeps its targets' columns, which no index here reaches: slicing would copy it.
        self.features = matrix[:, :d] if isinstance(matrix, np.ndarray) else matrix
        self.Y = centred.targets()

    @classmethod
    def of(cls, rows: Block, problem: RidgeProblem) -> "RowData":
        if not rows.is_sparse:
            n, p = rows.n_rows, rows.schema.n_columns
            require_memory(3 * n * p, f"A fit of {n:,} rows and {p:,} columns", "Use fewer of either.")
        centred = centre(rows, problem, order="F")
        if isinstance(centred.matrix, np.ndarray):
            return cls(centred._replace(matrix=np.asfortranarray(centred.matrix)), rows.n_rows, None)
        matrix = centred.matrix.tocsc()
        return cls(centred._replace(matrix=matrix), rows.n_rows, SparseColumns(matrix))

    def with_weights(self, weights: Floats, problem: RidgeProblem) -> "RowData":
        """A fold: the same stored rows, under other weights."""
        fold = copy(self)
        fold.centred = reweighted(self.centred, weights, problem)
        fold.stats = fold.centred.stats
        return fold

    def solver(self, target: int) -> LassoSolver:
        d, (_, _, _, means, sqrt_weights) = self.stats.d, self.centred
        stored = self.features, means[:d], sqrt_weights
        features = DenseFeatures(*stored) if self._kernel is None else SparseFeatures(*stored, self._kernel)
        y = (self.Y[:, target - d] - means[target]) * sqrt_weights
        return WorkingSetSolver(features, y, self.stats.norms[:d])
