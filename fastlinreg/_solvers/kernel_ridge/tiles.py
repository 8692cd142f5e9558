"""Whole kernel matrices, and their products with vectors, a tile at a time on threads."""

from collections.abc import Callable

import numpy as np

from ..._base import Floats
from ..._kernels.jit import radial
from ..._runtime import for_each
from .functions import Kernel, Points, RadialKernel

# Enough rows for a matrix product to run near its peak, and few enough for a tile to stay in the cache.
TILE_ROWS = 384
_TILE_COLUMNS = 1024


def stretches(n: int, size: int = TILE_ROWS) -> list[slice]:
    return [slice(start, min(start + size, n)) for start in range(0, n, size)]


def for_each_stretch(kernel: Kernel, task: Callable[[slice], None], n: int, *, last_first: bool = False) -> None:
    """In a triangle the last rows are the longest, and starting with them evens out the threads' work."""
    rows = stretches(n)[:: -1 if last_first else 1]
    if kernel.is_threadsafe:
        for_each(lambda index: task(rows[index]), len(rows))
    else:
        for stretch in rows:
            task(stretch)


def fill(kernel: Kernel, X: Points, Y: Points, out: Floats, top: int = 0) -> None:
    """On one thread."""
    for columns in stretches(Y.shape[0], _TILE_COLUMNS):
        kernel.write(X, Y[columns], out, top, columns.start)


def matrix(kernel: Kernel, X: Points, Y: Points | None = None) -> Floats:
    """Without Y, only one triangle is computed."""
    out = np.empty((X.shape[0], (X if Y is None else Y).shape[0]))

    def symmetric(rows: slice) -> None:  # the first rows go first, so that mirroring finds its pages mapped
        for columns in stretches(rows.stop):
            kernel.write(X[rows], X[columns], out, rows.start, columns.start)
            radial.mirror(out, rows.start, rows.stop, columns.start, columns.stop)
        if isinstance(kernel, RadialKernel):
            np.fill_diagonal(out[rows, rows], 1)  # exactly

    task = symmetric if Y is None else lambda rows: fill(kernel, X[rows], Y, out, rows.start)
    for_each_stretch(kernel, task, len(out))
    return out


def strip_products(kernel: Kernel, X: Points, Y: Points, V: Floats, U: Floats) -> tuple[Floats, Floats]:
    """As `Kernel.products`, for any number of rows in Y. On one thread."""
    out, back = np.zeros((len(V), X.shape[0])), np.empty((len(U), Y.shape[0]))
    for columns in stretches(Y.shape[0], _TILE_COLUMNS):
        part, back[:, columns] = kernel.products(X, Y[columns], V[:, columns], U)
        out += part
    return out, back


def times(kernel: Kernel, X: Points, Y: Points, V: Floats) -> Floats:
    """K(X, Y) V', without storing K."""
    out = np.empty((X.shape[0], len(V)))

    def multiply(rows: slice) -> None:
        out[rows] = strip_products(kernel, X[rows], Y, V, np.empty((0, rows.stop - rows.start)))[0].T

    for_each_stretch(kernel, multiply, len(out))
    return out
