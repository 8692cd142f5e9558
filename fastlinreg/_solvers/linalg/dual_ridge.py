"""Ridge on wide data in dual form (Saunders, Gammerman and Vovk, 1998): w = X'a, where (X X' + alpha I) a = y."""

import operator
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..._base import Floats, Indices
from ..._data.blocks import as_block
from ..._data.readers import ArrayReader
from ..._kernels import gram, triangular
from ..._kernels.extremes import singular_range
from ..problem import GUARANTEE, ROUNDING, LinearSystem, Solution
from .eigen import Batch, PenaltyScaling, decompose


def row_products(features: Floats, weights: Floats | None = None) -> Floats:
    """X diag(weights) X', in the lower triangle of a matrix that may be larger. It is the Gram pass, on X'."""
    columns, origin = ArrayReader(as_block(features.T, None, weights)), np.zeros(len(features))
    return columns.reduce(lambda block: gram.lower_about(block.table(), origin), operator.iadd)


class RowFactor(NamedTuple):
    lower: Floats
    order: Indices
    largest: float  # singular values
    smallest: float


def factor_rows(products: Floats, n: int, alpha: float | None = None) -> RowFactor | None:
    """Cholesky of `row_products` plus alpha I, or None if singular. With an alpha, the singular values are rough."""
    penalty = None if alpha is None else np.full(n, alpha)
    lower, order = triangular.pivoted_cholesky(products, penalty, np.zeros(n), ROUNDING, np.empty(0, np.intp))
    return RowFactor(lower, order, *singular_range(lower, roughly=alpha is not None)) if lower.shape[1] == n else None


class DualRidge:
    """`features` are in the PenaltyScaling's units. Only solutions that meet the accuracy guarantee are returned."""

    def __init__(self, scaling: PenaltyScaling, features: Floats, Y: Floats) -> None:
        self._scaling, self._features, self._Y = scaling, features, Y.T
        self._products = row_products(features)
        self.lower: Floats | None = None  # the Cholesky factor of X X', once it has proved well conditioned

    def by_cholesky(self, system: LinearSystem) -> Solution | None:
        batch = Batch(self._scaling, [system])
        if (factor := factor_rows(self._products, len(self._features), batch.alphas.item(0))) is None:
            return None
        dual, _ = triangular.solve(factor.lower, factor.order, np.ascontiguousarray(self._Y[batch.target_rows]))
        largest = min(factor.largest**2, self._products.diagonal()[: len(self._features)].sum())  # if alpha dwarfs X
        solution = self._finish(batch, "cholesky", dual, largest, np.array(factor.smallest**2)).get(0)
        if solution is not None and system.alpha == 0:
            self.lower = factor.lower
        return solution

    def by_spectrum(self, systems: Sequence[LinearSystem]) -> dict[int, Solution]:
        batch, (eigenvalues, vectors) = Batch(self._scaling, systems), self._spectrum
        with np.errstate(all="ignore"):
            dual = (self._Y[batch.target_rows] @ vectors / (eigenvalues + batch.alphas[:, None])) @ vectors.T
            return self._finish(batch, "eigen", dual, eigenvalues[-1], eigenvalues[0] + batch.alphas)

    def _finish(self, batch: Batch, method: str, dual: Floats, largest: float, smallest: Floats) -> dict[int, Solution]:
        """A change E in X X' moves w by X'(X X' + alpha I)^-1 E a: by at most |E a| / sqrt(smallest)."""
        errors = ROUNDING * (largest / np.sqrt(smallest) + np.sqrt(largest)) * np.linalg.norm(dual, axis=1)
        errors = np.where(ROUNDING * largest > GUARANTEE * smallest, np.inf, errors)
        rss = ((batch.alphas[:, None] * dual) ** 2).sum(axis=1)
        return batch.accurate_solutions(method, dual @ self._features, errors, rss)

    @cached_property
    def _spectrum(self) -> tuple[Floats, Floats]:
        n = len(self._features)
        return decompose(self._products[:n, :n])
