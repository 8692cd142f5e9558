"""The gradient of the squared error from rows in memory, in one fused sweep on threads."""

from itertools import pairwise

import numpy as np

from ..._base import Floats
from ..._kernels import csr
from ..._runtime import for_each
from .centring import Centred

_MIN_VALUES_PER_PART = 2**18
_MAX_PARTS = 16
# Each part returns a vector as long as a row, so it must hold this many values for each column.
_MIN_DENSE_PER_COLUMN, _MIN_SPARSE_PER_COLUMN = 64, 8


class RowGradient:
    """After each sweep, `residuals` holds those of the rows."""

    def __init__(self, centred: Centred) -> None:
        matrix, self.Y, self.means, self._d = centred.features, centred.Y, centred.means, centred.stats.d
        self.matrix = np.ascontiguousarray(matrix) if isinstance(matrix, np.ndarray) else matrix
        n, p = matrix.shape
        self.weights, self.residuals = centred.sqrt_weights**2, np.empty(n)
        self._backward = False
        per_column = _MIN_SPARSE_PER_COLUMN if centred.rows.is_sparse else _MIN_DENSE_PER_COLUMN
        max_parts = matrix.size // max(_MIN_VALUES_PER_PART, p * per_column)
        count = 2 ** int(np.log2(np.clip(max_parts, 1, _MAX_PARTS)))
        self._parts = [slice(*ends) for ends in pairwise(n * i // count for i in range(count + 1))]

    def neg_gradient(self, w: Floats, target: int | None) -> Floats:
        """X'(y - Xw), weighted and centred. Without a target, y is 0."""
        matrix, d = self.matrix, self._d
        if isinstance(matrix, np.ndarray):
            from ..._kernels.jit import gradient, lanes  # only descent sweeps dense rows, and ridge needs no Numba

            v = lanes.scratch(matrix.shape[1])
        else:
            v = np.zeros(matrix.shape[1])
        np.negative(w, out=v[:d])
        offset, sums = float(np.einsum("i,i", self.means[:d], w)), {}
        self.residuals[:] = offset if target is None else self.Y[:, target - d] + (offset - self.means[target])

        def sweep(index: int) -> None:
            index = len(self._parts) - 1 - index if self._backward else index
            rows = self._parts[index]
            common = self.weights[rows], v, self.residuals[rows]
            if isinstance(matrix, np.ndarray):
                sums[index] = gradient.dense_sweep(matrix[rows], *common, self._backward)
            else:
                sums[index] = csr.sweep(matrix.data, matrix.indices, matrix.indptr[rows.start : rows.stop + 1], *common)

        for_each(sweep, len(self._parts))
        self._backward = not self._backward  # the rows read last are still in the cache
        result: Floats = -np.einsum("i,i", self.weights, self.residuals) * self.means[:d]
        for index in range(len(sums)):
            result += sums[index][:d]
        return result

    def rss(self) -> float:
        return float(np.einsum("i,i,i", self.weights, self.residuals, self.residuals))
