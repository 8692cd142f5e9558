"""Rows' scores, weight * residual * row, in a form whose sums of products are cheap."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np

from .._base import Floats, Mask, T
from .._data.blocks import Block, partition
from .._data.readers import Reader
from .._kernels import gram
from .._kernels.table import DenseTable, SparseTable
from .._solvers.linalg.products import threaded_product
from .orthonormal import OrthonormalBasis, Regression

LEVERAGE = "leverage"  # the side column of what an absorbed effect adds to it
_MIN_SPARSE_RANK = 50
_MIN_VARIANCE_RATIO = 1e-7


class Part(NamedTuple):
    """Consecutive rows, whose scores are `rows` times `factors`."""

    offset: int
    rows: Any
    factors: Floats
    has_weight: Mask
    leverage: Floats | None


class Scores:
    """In orthonormal coordinates."""

    are_dense = True

    def __init__(self, basis: OrthonormalBasis) -> None:
        self.basis = basis

    def parts(self, block: Block, *, with_leverage: bool = False) -> Iterator[Part]:
        for rows in self.basis.slices(block):
            leverage = rows.leverage() if with_leverage else None
            if leverage is not None and LEVERAGE in block.side:
                leverage += block.side[LEVERAGE].values[rows.offset - block.offset :][: len(leverage)]
            yield Part(rows.offset, rows.coordinates.T, rows.weights * rows.residuals[0], rows.weights > 0, leverage)

    def products(self, rows: Any, weights: Floats | None = None) -> Floats:
        if weights is None:
            return np.asarray(rows.T @ rows)
        return gram.about(DenseTable((rows,), weights), np.zeros(rows.shape[1]))

    def in_coordinates(self, products: Floats) -> Floats | None:
        """None if that has lost too many digits."""
        return products


class SparseScores(Scores):
    """As raw rows with a column of ones. They stay sparse, and only their sums of products are taken to coordinates."""

    are_dense = False

    def __init__(self, basis: OrthonormalBasis) -> None:
        super().__init__(basis)
        self._residuals = basis.sparse_map(slice(basis.rank, None))

    def parts(self, block: Block, *, with_leverage: bool = False) -> Iterator[Part]:
        d = self.basis.stats.d
        for part in partition.pieces(block, partition.for_reduce(block, as_dense=False)):
            leverage = np.hstack([rows.leverage() for rows in self.basis.slices(part)]) if with_leverage else None
            scaled, weights = self.basis.scaled(part)
            factors = weights * np.where(weights > 0, self._residuals(matrix := scaled.matrix())[:, 0], 0)
            features = self._residuals.shifted(matrix)[:, :d]
            rows = replace(scaled, x=features, y=(np.ones(part.n_rows),)).matrix()
            yield Part(part.offset, rows, factors, weights > 0, leverage)

    def products(self, rows: Any, weights: Floats | None = None) -> Floats:
        rows = rows.tocsr()
        rows.sum_duplicates()
        return gram.about(SparseTable(rows, weights), np.zeros(rows.shape[1]))

    def in_coordinates(self, products: Floats) -> Floats | None:
        axes, d = self.basis.sparse_map(), self.basis.stats.d
        transform = np.vstack([axes.matrix[:d], -axes.offset])[:, : self.basis.rank]
        covariance = threaded_product(transform.T, threaded_product(products, transform))
        # A parameter whose own rows are far quieter than the rest is left with little but their rounding.
        parameters = self.basis.of_parameters()
        variances, sizes = (
            (threaded_product(parameters, covariance) * parameters).sum(axis=1),
            (parameters**2).sum(axis=1),
        )
        return covariance if (variances >= _MIN_VARIANCE_RATIO * covariance.diagonal().max() * sizes).all() else None


def from_scores(reader: Reader, regression: Regression, compute: Callable[[Scores], T | None]) -> T:
    """From the cheapest form of the scores that gives a result."""
    is_worthwhile = reader.is_sparse and regression.basis.rank >= _MIN_SPARSE_RANK and regression.is_well_conditioned
    result = compute(SparseScores(regression.basis)) if is_worthwhile else None
    return cast(T, compute(Scores(regression.basis))) if result is None else result
