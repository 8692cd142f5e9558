"""Features held in memory, seen as if centred and multiplied by the square roots of the weights.

The stored matrix is never changed, so the folds of a cross-validation share it.
"""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from ..._base import Floats, Indices, Sparse
from ..._kernels.csc import RowLists, SparseColumns, correlate_dense
from ..._runtime import mapped, thread_count

_MIN_BYTES_PER_THREAD = 2**22
# Starting a sparse column costs about as much as this many of its entries.
_COLUMN_OVERHEAD = 12


class Features(ABC):
    """All the features, and a growing working set of them."""

    def __init__(self, matrix: Floats | Sparse, means: Floats, sqrt_weights: Floats) -> None:
        self.matrix, self.means, self.sqrt_weights = matrix, means, sqrt_weights
        self.members: Indices = np.empty(0, np.intp)

    def correlate(self, columns: Indices, residual: Floats) -> Floats:
        """x'r for some features, on threads if they are many."""
        weighted = self.sqrt_weights * residual
        products = mapped(lambda piece: self._correlate_stored(piece, weighted), self._pieces(columns))
        return np.asarray(np.concatenate(products) - self.means[columns] * weighted.sum())

    def join(self, columns: Indices) -> Floats:
        """Add to the working set. Return the new columns' products with all its members."""
        products = self._products(columns)
        self.members = np.append(self.members, columns)
        return products

    def clear(self) -> None:
        """Empty the working set."""
        self.members = np.empty(0, np.intp)

    @abstractmethod
    def combine(self, coef: Floats) -> Floats:
        """X w, for coefficients of the working set."""

    @abstractmethod
    def costs(self, columns: Indices) -> Floats | Indices:
        """The bytes read for each column."""

    @abstractmethod
    def _correlate_stored(self, columns: Indices, vector: Floats) -> Floats: ...

    @abstractmethod
    def _products(self, columns: Indices) -> Floats: ...

    def _pieces(self, columns: Indices) -> list[Indices]:
        """Runs of columns that cost the same, one for each thread that is worth waking."""
        if self.matrix.size < _MIN_BYTES_PER_THREAD // 8:
            return [columns]
        costs = np.cumsum(self.costs(columns))
        count = min(thread_count(), int(costs[-1]) // _MIN_BYTES_PER_THREAD) if len(columns) else 1
        if count <= 1:
            return [columns]
        return np.split(columns, np.searchsorted(costs, costs[-1] * np.arange(1, count) / count))


class DenseFeatures(Features):
    """The matrix is in Fortran order."""

    def __init__(self, matrix: Floats, means: Floats, sqrt_weights: Floats) -> None:
        super().__init__(matrix, means, sqrt_weights)
        self._copies = np.empty((0, len(sqrt_weights)))

    def combine(self, coef: Floats) -> Floats:
        return coef @ self._copies[: len(coef)]

    def costs(self, columns: Indices) -> Floats | Indices:
        return np.full(len(columns), 8 * len(self.sqrt_weights))

    def _correlate_stored(self, columns: Indices, vector: Floats) -> Floats:
        return correlate_dense(self.matrix.T, columns, vector)

    def _products(self, columns: Indices) -> Floats:
        start, stop = len(self.members), len(self.members) + len(columns)
        if stop > len(self._copies):
            self._copies = np.vstack([self._copies[:start], np.empty((2 * stop - start, len(self.sqrt_weights)))])
        self._copies[start:stop] = (self.matrix[:, columns] - self.means[columns]).T * self.sqrt_weights
        return self._copies[start:stop] @ self._copies[:stop].T


class SparseFeatures(Features):
    def __init__(self, matrix: Sparse, means: Floats, sqrt_weights: Floats, kernel: SparseColumns) -> None:
        super().__init__(matrix, means, sqrt_weights)
        self._kernel, self._weights = kernel, sqrt_weights * sqrt_weights
        self._bytes = 16 * (np.diff(matrix.indptr).astype(np.intp) + _COLUMN_OVERHEAD)

    @cached_property
    def _lists(self) -> RowLists:
        return RowLists(self._kernel)

    def combine(self, coef: Floats) -> Floats:
        return self.sqrt_weights * (self._kernel.combine(self.members, coef) - self.means[self.members] @ coef)

    def clear(self) -> None:
        super().clear()
        vars(self).pop("_lists", None)

    def costs(self, columns: Indices) -> Floats | Indices:
        return np.asarray(self._bytes[columns])

    def _correlate_stored(self, columns: Indices, vector: Floats) -> Floats:
        return self._kernel.correlate(columns, vector)

    def _products(self, columns: Indices) -> Floats:
        start = len(self.members)
        products = self._lists.append(columns, start, self._weights)
        products[:, start:] += np.tril(products[:, start:], -1).T
        means = self.means[np.append(self.members, columns)]
        if means.any():
            products -= self._weights.sum() * np.outer(means[start:], means)
        return products
