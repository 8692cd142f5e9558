"""The two forms that a Lasso problem takes: a Gram matrix, or rows in memory."""

from abc import ABC, abstractmethod
from copy import copy

import numpy as np

from ..._data.block import Block
from ..._data.memory import require_memory
from ..._data.moments import Moments
from ..._data.reader import Reader
from ..._data.sums import Sums, read_sums, require_weight
from ..._kernels.csc import SparseColumns
from ..._types import Floats
from ..centring import Centred, centre, reweighted
from ..design import Design
from ..jobs import Options
from ..routing import sparse_entries, suits_gram
from .features import DenseFeatures, Features, SparseFeatures
from .objective import Solver
from .on_gram import GramSolver
from .working_set import WorkingSetSolver

# Up to this many features, a working set's bookkeeping costs more than it saves.
_ALWAYS_GRAM = 300
# A Gram matrix this many times the size of a sparse X is not worth making.
_GRAM_OVER_ENTRIES = 4


class Problem(ABC):
    design: Design
    n_rows: int | None
    method: str

    @abstractmethod
    def solver(self, target: int) -> Solver:
        """A solver at w = 0, for a column of [X y]."""


def suits_lasso_gram(reader: Reader) -> bool:
    """Whether the Gram matrix is quicker than a working set."""
    d, entries = reader.schema.n_features, sparse_entries(reader)
    return d <= _ALWAYS_GRAM or (suits_gram(reader) and (entries is None or d * d <= _GRAM_OVER_ENTRIES * entries))


def read_problem(data: Reader | Moments, options: Options) -> Problem:
    if isinstance(data, Moments):
        return GramProblem(data._schema.n_features, data._sums, options)
    if suits_lasso_gram(data):
        return GramProblem(data.schema.n_features, read_sums(data), options)
    return RowProblem.of(data.collect(), options)


class GramProblem(Problem):
    method = "gram+descent"

    def __init__(self, d: int, sums: Sums, options: Options) -> None:
        require_weight(sums.weight)
        self.n_rows, self._gram = sums.n_rows, sums.gram(centred=options.fit_intercept)
        self.design = Design(d, sums.weight, sums.means, sums.products.diagonal(), sums.exponents, options)

    def solver(self, target: int) -> Solver:
        return GramSolver(self._gram, self._gram[target, : self.design.d].copy(), self._gram[target, target])


class RowProblem(Problem):
    method = "working-set+descent"

    def __init__(self, centred: Centred, n_rows: int, kernel: SparseColumns | None) -> None:
        self.centred, self.design, self.n_rows, self._kernel = centred, centred.design, n_rows, kernel
        matrix, d = centred.matrix, centred.design.d
        # A sparse matrix keeps its labels' columns, which no index here reaches: slicing would copy it.
        self.features = matrix[:, :d] if isinstance(matrix, np.ndarray) else matrix
        self.labels = centred.labels()

    @classmethod
    def of(cls, rows: Block, options: Options) -> "RowProblem":
        if not rows.is_sparse:
            n, p = rows.n_rows, rows.schema.n_columns
            require_memory(3 * n * p, f"A fit of {n:,} rows and {p:,} columns", "Use fewer of either.")
        centred = centre(rows, options, order="F")
        if isinstance(centred.matrix, np.ndarray):
            return cls(centred._replace(matrix=np.asfortranarray(centred.matrix)), rows.n_rows, None)
        matrix = centred.matrix.tocsc()
        return cls(centred._replace(matrix=matrix), rows.n_rows, SparseColumns(matrix))

    def with_weights(self, weights: Floats, options: Options) -> "RowProblem":
        """A fold: the same stored rows, under other weights."""
        fold = copy(self)
        fold.centred = reweighted(self.centred, weights, options)
        fold.design = fold.centred.design
        return fold

    def solver(self, target: int) -> Solver:
        design, (_, _, _, means, roots) = self.design, self.centred
        features: Features
        if self._kernel is None:
            features = DenseFeatures(self.features, means[: design.d], roots)
        else:
            features = SparseFeatures(self.features, means[: design.d], roots, self._kernel)
        label = (self.labels[:, target - design.d] - means[target]) * roots
        return WorkingSetSolver(features, label, design.lengths[: design.d])
