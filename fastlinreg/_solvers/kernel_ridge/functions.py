"""Kernel functions: each computes one tile of a kernel matrix, on one thread."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from ..._base import Floats
from ..._data.blocks import Block
from ..._kernels.jit import radial
from ..._stored import stored

# Rows: C-contiguous float64, or CSR. For a precomputed kernel, row numbers.
Points: TypeAlias = Any

# From this many features, a matrix product is quicker than differences, which take twice the operations.
_MIN_PRODUCT_FEATURES = 128
_MAX_CANCELLATION = 64.0
_MAX_FUSED_TARGETS = 8


class Kernel(ABC):
    is_threadsafe = True
    cheap_below = 80  # features

    @abstractmethod
    def tile(self, X: Points, Y: Points) -> Floats:
        """The kernel of each row of X with each of Y, as a new C-contiguous array."""

    def write(self, X: Points, Y: Points, out: Floats, top: int, left: int) -> None:
        out[top : top + X.shape[0], left : left + Y.shape[0]] = self.tile(X, Y)

    def products(self, X: Points, Y: Points, V: Floats, U: Floats) -> tuple[Floats, Floats]:
        """With K the tile, V K' and U K."""
        K = self.tile(X, Y)
        return V @ K.T, U @ K

    def diagonal(self, X: Points) -> Floats:
        pieces = (X[start : start + 16] for start in range(0, X.shape[0], 16))
        return np.concatenate([self.tile(piece, piece).diagonal() for piece in pieces])

    def is_cheap(self, X: Points) -> bool:
        """Whether computing an entry takes little longer than reading it from memory."""
        return isinstance(X, np.ndarray) and X.shape[-1] < self.cheap_below


@stored
class PolynomialKernel(Kernel):
    """(gamma x'y + coef0)**degree, with x and y measured from `origin`."""

    def __init__(self, gamma: float, coef0: float, degree: float, origin: Floats | None = None) -> None:
        self.gamma, self.coef0, self.degree, self.origin = gamma, coef0, degree, origin

    def tile(self, X: Points, Y: Points) -> Floats:
        if self.origin is not None:
            X, Y = _dense(X) - self.origin, _dense(Y) - self.origin
        with np.errstate(over="ignore", invalid="ignore"):
            base = np.ascontiguousarray(_dense(X @ Y.T))
            base *= self.gamma
            base += self.coef0
            if self.degree not in (1, 2, 3, 4):
                return np.asarray(np.power(base, self.degree, out=base))
            result = base  # products are many times quicker than np.power
            for _ in range(int(self.degree) - 1):
                result = result * base
            return result


@stored
class RadialKernel(Kernel):
    """exp(-gamma |x - y|^2), or with `manhattan`, exp(-gamma |x - y|_1)."""

    def __init__(self, gamma: float, manhattan: bool) -> None:
        self.gamma, self.manhattan = gamma, manhattan

    def tile(self, X: Points, Y: Points) -> Floats:
        if self.manhattan or X.shape[1] < _MIN_PRODUCT_FEATURES:
            return self._from_differences(X, Y)
        is_dense = isinstance(X, np.ndarray) and isinstance(Y, np.ndarray)
        with np.errstate(over="ignore", invalid="ignore"):
            centre = _centre_if_far(Y[:: 1 + len(Y) // 9]) if is_dense else None
            A, B = (X, Y) if centre is None else (X - centre, Y - centre)
            K = np.ascontiguousarray(_dense(A @ B.T))
            radial.from_dot_products(K, _squared_norms(A), _squared_norms(B), self.gamma, _MAX_CANCELLATION)
            rows, columns = np.nonzero(np.isnan(K))
            if len(rows) > 2 * max(K.shape):
                return self._from_differences(X, Y)
            if len(rows):
                K[rows, columns] = np.exp(-self.gamma * _squared_norms(X[rows] - Y[columns]))
        return K

    def write(self, X: Points, Y: Points, out: Floats, top: int, left: int) -> None:
        if self._is_direct(X, Y):
            radial.block(X, Y, self.gamma, self.manhattan, out, top, left)
        else:
            super().write(X, Y, out, top, left)

    def products(self, X: Points, Y: Points, V: Floats, U: Floats) -> tuple[Floats, Floats]:
        if self._is_direct(X, Y) and len(V) <= _MAX_FUSED_TARGETS:
            return radial.products(X, Y, self.gamma, self.manhattan, np.ascontiguousarray(V), np.ascontiguousarray(U))
        return super().products(X, Y, V, U)

    def diagonal(self, X: Points) -> Floats:
        return np.ones(X.shape[0])

    def _is_direct(self, X: Points, Y: Points) -> bool:
        is_dense = isinstance(X, np.ndarray) and isinstance(Y, np.ndarray)
        return is_dense and (self.manhattan or X.shape[1] < _MIN_PRODUCT_FEATURES)

    def _from_differences(self, X: Points, Y: Points) -> Floats:
        if not (isinstance(X, np.ndarray) or isinstance(Y, np.ndarray)):
            used = np.union1d(X.indices, Y.indices)
            X, Y = X[:, used], Y[:, used]
        out = np.empty((X.shape[0], Y.shape[0]))
        X, Y = (np.ascontiguousarray(_dense(points)) for points in (X, Y))
        radial.block(X, Y, self.gamma, self.manhattan, out, 0, 0)
        return out


@stored
class CustomKernel(Kernel):
    """The user's function: of two matrices of rows, or else of two rows."""

    is_threadsafe = False
    cheap_below = 0

    def __init__(self, function: Callable[[Any, Any], Any], takes_matrices: bool) -> None:
        self.function, self.takes_matrices = function, takes_matrices

    @classmethod
    def probed(cls, function: Callable[[Any, Any], Any], X: Points) -> "CustomKernel":
        # With sizes that differ from each other and from d, a function of rows cannot pass by accident.
        n, m = [size for size in (2, 3, 5) if size != X.shape[1]][:2]
        try:
            return cls(function, np.shape(function(X[[0] * n], X[[0] * m])) == (n, m))
        except (ValueError, TypeError, IndexError):
            function(*_dense(X[[0, 0]]))  # if this fails too, both errors show
            return cls(function, False)

    def tile(self, X: Points, Y: Points) -> Floats:
        X, Y = X.copy(), Y.copy()  # the function may work in place
        if self.takes_matrices:
            values = _dense(self.function(X, Y))
        else:
            rows = _dense(Y)
            values = [[self.function(x, y) for y in rows] for x in _dense(X)]
        K = np.array(values, dtype=np.float64, order="C")
        if K.shape != (X.shape[0], Y.shape[0]):
            raise ValueError("kernel must return a number for two rows, or an n x m matrix for n rows and m rows.")
        return K


class PrecomputedKernel(Kernel):
    cheap_below = 0

    def __init__(self, matrix: Points) -> None:
        self.matrix = matrix

    def tile(self, X: Points, Y: Points) -> Floats:
        return np.ascontiguousarray(_dense(self.matrix[np.ix_(X, Y)]))


def as_points(rows: Block) -> Points:
    """The features, which may be the caller's own memory."""
    X = rows.features()
    if isinstance(X, np.ndarray):
        return np.require(X, requirements=["C", "A"])
    X = X.copy()
    X.sum_duplicates()
    return X


def _centre_if_far(sample: Floats) -> Floats | None:
    """None if the origin lies among the points anyway."""
    centre: Floats = np.sort(sample, axis=0)[len(sample) // 2]
    return None if centre @ centre <= np.median(_squared_norms(sample - centre)) else centre


def _dense(matrix: Any) -> Any:
    return matrix.toarray() if hasattr(matrix, "toarray") else matrix


def _squared_norms(X: Points) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", X, X) if isinstance(X, np.ndarray) else (X * X).sum(axis=1))
