"""Matrix products on our own threads. The BLAS's would go on spinning, and slow the pass that follows."""

import operator

import numpy as np

from ..._base import Array, Floats
from ..._data.blocks import as_block
from ..._data.readers import ArrayReader
from ..._kernels import gram, triangular
from ..._runtime import mapped, stretches

_MIN_THREADED_WORK = 2**24
_MIN_DEPTH = 16  # reading a value costs as much as so many multiplications
_MAX_SIDE = 1024


def threaded_product(a: Floats, b: Floats) -> Floats:
    """a @ b, cut along the result's longer side."""
    (m, inner), n = a.shape, b.shape[1]
    if max(m, _MIN_DEPTH) * inner * max(n, _MIN_DEPTH) < _MIN_THREADED_WORK * (1 if max(m, n) > _MIN_DEPTH else np.inf):
        return a @ b
    out, length = np.empty((m, n)), max(m, n)
    pieces = stretches(length, -(-length // (2 * -(-length // (2 * _MAX_SIDE)))))
    if m > n:
        mapped(lambda rows: np.matmul(a[rows], b, out=out[rows]), pieces)
    else:
        mapped(lambda columns: np.matmul(a, b[:, columns], out=out[:, columns]), pieces)
    return out


def row_products(features: Floats, weights: Floats | None = None) -> Floats:
    """X diag(weights) X', in the lower triangle of a matrix that may be larger. It is the Gram pass, on X'."""
    columns, origin = ArrayReader(as_block(features.T, None, weights)), np.zeros(len(features))
    return columns.reduce(lambda block: gram.lower_about(block.table(), origin), operator.iadd)


def coarse_row_products(features: Floats, norms: Floats) -> Floats:
    """The same for the columns divided by their norms, in float32 and so in half the time."""

    def of_half(columns: slice) -> Array:
        scaled = np.empty((len(features), columns.stop - columns.start), np.float32)
        np.multiply(features[:, columns], 1 / norms[columns], out=scaled, casting="same_kind")
        return triangular.single_products(scaled)

    first, second = mapped(of_half, stretches(len(norms), (len(norms) + 1) // 2))
    return np.asarray(np.add(first, second, dtype=np.float64))
