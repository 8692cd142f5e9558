"""The matrix of exact kernel ridge: B = S K S, with S the square roots of the weights."""

import operator
from functools import cached_property

import numpy as np

from ..._base import Floats, Indices
from ..._kernels.jit import radial
from ..._runtime import MergeTree
from . import tiles
from .functions import Kernel, Points

_SYMMETRY_TOL = 1e-6  # a matrix computed in float32 passes


class KernelMatrix:
    """While `strips` is set, it holds B's lower triangle: each stretch of rows, up to the end of its diagonal tile."""

    def __init__(self, kernel: Kernel, points: Points, sqrt_weights: Floats) -> None:
        self.kernel, self.points, self.sqrt_weights, self.n = kernel, points, sqrt_weights, len(sqrt_weights)
        self.strips: list[Floats] | None = None
        self._is_weighted = bool((sqrt_weights != 1).any())

    @property
    def n_stored(self) -> int:
        return self.n * (self.n + tiles.TILE_ROWS) // 2

    @cached_property
    def diagonal(self) -> Floats:
        return require_finite(self.kernel.diagonal(self.points) * self.sqrt_weights**2)

    def store(self) -> list[Floats]:
        if self.strips is None:
            strips = [np.empty((rows.stop - rows.start, rows.stop)) for rows in tiles.stretches(self.n)]

            def fill(rows: slice) -> None:
                strip = strips[rows.start // tiles.TILE_ROWS]
                tiles.fill(self.kernel, self.points[rows], self.points[: rows.stop], strip)
                require_finite(corner := strip[:, rows])
                if not self.kernel.is_symmetric:
                    require_symmetric(corner)
                if self._is_weighted:
                    strip *= self.sqrt_weights[rows, None]
                    strip *= self.sqrt_weights[: rows.stop]

            tiles.for_each_stretch(self.kernel, fill, self.n, last_first=True)
            self.strips = strips
            vars(self).setdefault("diagonal", np.concatenate([strip[:, -len(strip) :].diagonal() for strip in strips]))
        return self.strips

    def whole(self) -> Floats:
        matrix = require_finite(tiles.matrix(self.kernel, self.points))
        require_symmetric(self.kernel.tile(*[self.points[: tiles.TILE_ROWS]] * 2))
        matrix *= self.sqrt_weights[:, None]
        matrix *= self.sqrt_weights
        return matrix

    def entries(self, rows: Indices, columns: slice) -> Floats:
        out = np.empty((len(rows), columns.stop - columns.start))
        tiles.fill(self.kernel, self.points[rows], self.points[columns], out)
        return out * self.sqrt_weights[rows, None] * self.sqrt_weights[columns] if self._is_weighted else out

    def times(self, V: Floats) -> Floats:
        """V B. Each entry of the triangle serves twice, and the sums are in an order that threads do not change."""
        strips, tree = self.strips, MergeTree[Floats](operator.add)
        V = V * self.sqrt_weights if strips is None else V

        def multiply(rows: slice) -> None:
            index, result = rows.start // tiles.TILE_ROWS, np.zeros_like(V)
            own, upto = V[:, rows].copy(), V[:, : rows.stop].copy()
            if strips is None:
                out, back = tiles.strip_products(self.kernel, self.points[rows], self.points[: rows.stop], upto, own)
            else:
                out, back = radial.stored_products(strips[index], upto, own)
            result[:, : rows.start], result[:, rows] = back[:, : rows.start], out
            tree.add(index, result)

        tiles.for_each_stretch(self.kernel, multiply, self.n, last_first=True)
        return require_finite(tree.total() * self.sqrt_weights if strips is None else tree.total())


def require_finite(values: Floats) -> Floats:
    if not np.isfinite(values).all():
        raise ValueError("The kernel matrix holds NaN or infinity. Rescale X, or check gamma, degree and coef0.")
    return values


def require_symmetric(square: Floats, transposed: Floats | None = None) -> None:
    if abs(square - (square if transposed is None else transposed).T).max() > _SYMMETRY_TOL * abs(square).max():
        raise ValueError("The kernel matrix is not symmetric: k(x, y) must equal k(y, x).")
