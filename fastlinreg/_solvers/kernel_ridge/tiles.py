"""Whole kernel matrices, and their products with vectors, a tile at a time on threads."""

from collections.abc import Callable
from itertools import combinations

import numpy as np

from ... import _runtime
from ..._base import Floats
from ..._kernels.jit import radial
from ..._runtime import for_each
from .functions import Kernel, Points, RadialKernel

# Enough rows for a matrix product to run near its peak, and few enough for a tile to stay in the cache.
TILE_ROWS = 384
_TILE_COLUMNS = 1024
_PAGE_VALUES = 512


def stretches(n: int, size: int = TILE_ROWS) -> list[slice]:
    return _runtime.stretches(n, size)


def for_each_stretch(kernel: Kernel, task: Callable[[slice], None], n: int, *, last_first: bool = False) -> None:
    """In a triangle the last rows are the longest, and starting with them evens out the threads' work."""
    rows = stretches(n)[:: -1 if last_first else 1]
    _for_each(kernel, lambda index: task(rows[index]), len(rows))


def _for_each(kernel: Kernel, task: Callable[[int], None], n: int) -> None:
    if kernel.is_threadsafe:
        for_each(task, n)
    else:
        for index in range(n):
            task(index)


def fill(kernel: Kernel, X: Points, Y: Points, out: Floats, top: int = 0) -> None:
    """On one thread."""
    for columns in stretches(Y.shape[0], _TILE_COLUMNS):
        kernel.write(X, Y[columns], out, top, columns.start)


def matrix(kernel: Kernel, X: Points, Y: Points | None = None) -> Floats:
    """Without Y, only one triangle is computed."""
    out = np.empty((X.shape[0], (X if Y is None else Y).shape[0]))

    def symmetric(index: int) -> None:
        rows, columns = pairs[index]
        kernel.write(X[rows], X[columns], out, rows.start, columns.start)
        radial.mirror(out, rows.start, rows.stop, columns.start, columns.stop)
        if rows == columns and isinstance(kernel, RadialKernel):
            np.fill_diagonal(out[rows, rows], 1)  # exactly

    if Y is not None:
        for_each_stretch(kernel, lambda rows: fill(kernel, X[rows], Y, out, rows.start), len(out))
        return out
    strips = stretches(len(out))
    # The diagonal's tiles take half as long, so with them last the threads end together.
    pairs = [(rows, columns) for columns, rows in combinations(strips, 2)] + [(rows, rows) for rows in strips]
    if len(pairs) > 1:  # threads that meet on a new page wait for each other
        for_each(lambda index: out[strips[index], ::_PAGE_VALUES].fill(0), len(strips))
    _for_each(kernel, symmetric, len(pairs))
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
