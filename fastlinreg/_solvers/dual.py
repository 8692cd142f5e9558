"""Ridge on wide data through the products of its rows: w = X'a, where (X X' + alpha I) a = y."""

import operator
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._data.inputs import as_block
from .._data.reader import ArrayReader
from .._kernels import gram, triangular
from .._kernels.extremes import singular_range
from .._types import Floats, Indices
from .design import PROMISE, ROUNDING
from .jobs import Job, Solution
from .spectral import WORTH_A_SPECTRUM, Batch, Metric, decompose


def row_products(features: Floats, weights: Floats | None = None) -> Floats:
    """X diag(weights) X', in the lower triangle of a matrix that may be larger. It is the main pass, on X'."""
    origin = np.zeros(len(features))
    return ArrayReader(as_block(features.T, None, weights)).reduce(
        lambda block: gram.lower_about(block.table(), origin), operator.iadd
    )


class RowFactor(NamedTuple):
    root: Floats
    order: Indices
    largest: float  # singular values
    smallest: float


def factor_rows(products: Floats, n: int, alpha: float | None = None) -> RowFactor | None:
    """Cholesky of `row_products` plus alpha I, if that is regular. With an alpha, the singular values are rough."""
    penalty = None if alpha is None else np.full(n, alpha)
    root, order = triangular.pivoted_cholesky(products, penalty, np.zeros(n), ROUNDING, np.empty(0, np.intp))
    return RowFactor(root, order, *singular_range(root, roughly=alpha is not None)) if root.shape[1] == n else None


class Dual:
    """`features` are in the Metric's units. Each job's answer is offered only if it keeps the promise."""

    def __init__(self, metric: Metric, features: Floats, labels: Floats) -> None:
        self._metric, self._features, self._labels = metric, features, labels.T
        self._products = row_products(features)

    def solve(self, jobs: Sequence[Job]) -> dict[int, Solution]:
        if len(jobs) >= WORTH_A_SPECTRUM:
            return self._by_spectrum(Batch(self._metric, jobs))
        found = (self._by_cholesky(Batch(self._metric, [job])) for job in jobs)
        return {i: solution for i, solution in enumerate(found) if solution is not None}

    def _by_cholesky(self, batch: Batch) -> Solution | None:
        if (factor := factor_rows(self._products, len(self._features), batch.alphas.item(0))) is None:
            return None
        dual, _ = triangular.solve(factor.root, factor.order, np.ascontiguousarray(self._right_sides(batch)))
        largest = min(factor.largest**2, self._products.diagonal()[: len(self._features)].sum())  # if alpha dwarfs X
        return self._finish(batch, "cholesky", dual, largest, np.array(factor.smallest**2)).get(0)

    def _by_spectrum(self, batch: Batch) -> dict[int, Solution]:
        values, vectors = self._spectrum
        with np.errstate(all="ignore"):
            dual = (self._right_sides(batch) @ vectors / (values + batch.alphas[:, None])) @ vectors.T
            return self._finish(batch, "eigen", dual, values[-1], values[0] + batch.alphas)

    def _finish(self, batch: Batch, method: str, dual: Floats, largest: float, smallest: Floats) -> dict[int, Solution]:
        """A change E in X X' moves w by X'(X X' + alpha I)^-1 E a: by at most |E a| / sqrt(smallest)."""
        errors = ROUNDING * (largest / np.sqrt(smallest) + np.sqrt(largest)) * np.linalg.norm(dual, axis=1)
        errors = np.where(ROUNDING * largest > PROMISE * smallest, np.inf, errors)
        residual_squares = ((batch.alphas[:, None] * dual) ** 2).sum(axis=1)
        return batch.accurate(method, dual @ self._features, errors, residual_squares)

    def _right_sides(self, batch: Batch) -> Floats:
        return self._labels[batch.targets - self._metric.design.d]

    @cached_property
    def _spectrum(self) -> tuple[Floats, Floats]:
        n = len(self._features)
        return decompose(self._products[:n, :n])
