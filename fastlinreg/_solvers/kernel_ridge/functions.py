"""Kernel functions: each computes one tile of a kernel matrix, on one thread."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from ..._base import Array, Floats
from ..._data.blocks import Block
from ..._kernels import gram
from ..._kernels.centring import copy_by_columns
from ..._kernels.jit import radial
from ..._kernels.table import NATIVE_TYPES, DenseTable
from ..._runtime import mapped, stretches
from ..._stored import stored
from ..linalg.products import row_products

# Rows: C-contiguous float64, or CSR. For a precomputed kernel, row numbers.
Points: TypeAlias = Any

# From this many features, a matrix product is quicker than differences, which take twice the operations.
_MIN_PRODUCT_FEATURES = 128
_MAX_CANCELLATION = 64.0
_MAX_OFFSET_RATIO = 2  # of a squared norm to a squared distance
_MAX_FUSED_TARGETS = 8
_MIN_DENSITY_INVERSE = 20  # below which dense products are quicker than sparse ones
_VALUES_PER_PART = 2**18


class Kernel(ABC):
    is_threadsafe = True
    is_symmetric = True  # without being checked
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
            is_symmetric = isinstance(X, np.ndarray) and isinstance(Y, np.ndarray) and _are_same(X, Y)
            base = _dot_products(X, Y)[0] if is_symmetric else np.ascontiguousarray(_dense(X @ Y.T))
            if (self.gamma, self.coef0) != (1, 0):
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
        out = np.empty((X.shape[0], Y.shape[0]))
        self.write(X, Y, out, 0, 0)
        return out

    def write(self, X: Points, Y: Points, out: Floats, top: int, left: int) -> None:
        if self.manhattan or X.shape[1] < _MIN_PRODUCT_FEATURES or not self.gamma:
            self._from_differences(X, Y, out, top, left)
            return
        is_dense = isinstance(X, np.ndarray) and isinstance(Y, np.ndarray)
        with np.errstate(over="ignore", invalid="ignore"):
            centre = _centre_if_far(Y) if is_dense else None
            A, B = (X, Y) if centre is None else (shifted := X - centre, shifted if _are_same(X, Y) else Y - centre)
            n_cancelled = radial.from_dot_products(*_dot_products(A, B), self.gamma, _MAX_CANCELLATION, out, top, left)
            if n_cancelled > 2 * max(X.shape[0], Y.shape[0]):
                self._from_differences(X, Y, out, top, left)
            elif n_cancelled:
                K = out[top : top + X.shape[0], left : left + Y.shape[0]]
                rows, columns = np.nonzero(np.isnan(K))
                K[rows, columns] = np.exp(-self.gamma * _squared_norms(X[rows] - Y[columns]))

    def products(self, X: Points, Y: Points, V: Floats, U: Floats) -> tuple[Floats, Floats]:
        if self._is_direct(X, Y) and len(V) <= _MAX_FUSED_TARGETS:
            return radial.products(X, Y, self.gamma, self.manhattan, np.ascontiguousarray(V), np.ascontiguousarray(U))
        return super().products(X, Y, V, U)

    def diagonal(self, X: Points) -> Floats:
        return np.ones(X.shape[0])

    def _is_direct(self, X: Points, Y: Points) -> bool:
        is_dense = isinstance(X, np.ndarray) and isinstance(Y, np.ndarray)
        return is_dense and (self.manhattan or X.shape[1] < _MIN_PRODUCT_FEATURES)

    def _from_differences(self, X: Points, Y: Points, out: Floats, top: int, left: int) -> None:
        if X.shape[1] >= _MIN_PRODUCT_FEATURES and not (isinstance(X, np.ndarray) or isinstance(Y, np.ndarray)):
            used = np.union1d(X.indices, Y.indices)
            X, Y = X[:, used], Y[:, used]
        X, Y = (np.ascontiguousarray(_dense(points)) for points in (X, Y))
        radial.block(X, Y, self.gamma, self.manhattan, out, top, left)


@stored
class CustomKernel(Kernel):
    """The user's function: of two matrices of rows, or else of two rows."""

    is_threadsafe = is_symmetric = False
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
    is_symmetric = False
    cheap_below = 0

    def __init__(self, matrix: Points) -> None:
        self.matrix = matrix

    def tile(self, X: Points, Y: Points) -> Floats:
        return np.ascontiguousarray(_dense(self.matrix[np.ix_(X, Y)]))


def as_points(rows: Block, *, copy: bool = False) -> Points:
    """The features, which may be the caller's own memory unless a copy is asked for."""
    if rows.is_sparse:
        X: Points = rows.features().copy()
        X.sum_duplicates()
        return X
    stored = rows.stored_features()
    if not copy and stored.dtype == np.float64 and stored.flags.c_contiguous and stored.flags.aligned:
        return stored
    points = np.empty(stored.shape)
    if stored.strides[1] != stored.itemsize and stored.dtype in NATIVE_TYPES and stored.shape[1] >= 128:
        mapped(lambda some: copy_by_columns(DenseTable((stored[some].T,), None), points[some]), _parts(stored))
    else:
        mapped(lambda some: np.copyto(points[some], stored[some]), _parts(stored))
    return points


def compact(points: Points) -> Points:
    """Points with the same kernel matrix: dense, on the columns that are used, if that is quicker."""
    if isinstance(points, np.ndarray):
        return points
    n, d = points.shape
    if d < _MIN_PRODUCT_FEATURES or n * d <= _MIN_DENSITY_INVERSE * points.nnz + _VALUES_PER_PART // 8:
        return points.toarray()
    if n * points.nnz > _VALUES_PER_PART:
        return points
    used, places = np.unique(points.indices, return_inverse=True)
    dense = np.zeros((n, max(len(used), 1)))
    dense[np.arange(n).repeat(np.diff(points.indptr)), places] = points.data
    return dense


def _parts(X: Array) -> list[slice]:
    return stretches(len(X), max(8, _VALUES_PER_PART // X.shape[1]))


def _centre_if_far(Y: Floats) -> Floats | None:
    """The median of three rows, or None if the origin lies among the points anyway."""
    a, b, c = Y[len(Y) // 6], Y[len(Y) // 2], Y[5 * len(Y) // 6]
    spread = min(gap @ gap for gap in (a - b, b - c))
    if b @ b <= _MAX_OFFSET_RATIO * spread:
        return None
    return np.asarray(np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c)))


def _dot_products(X: Points, Y: Points) -> tuple[Floats, Floats, Floats]:
    """X Y', in the corner of a matrix that may be larger, and the squared norms of the rows of each."""
    if not (isinstance(X, np.ndarray) and isinstance(Y, np.ndarray)):
        return np.ascontiguousarray(_dense(X @ Y.T)), _squared_norms(X), _squared_norms(Y)
    if _are_same(X, Y):
        products = gram.mirrored(row_products(X), len(X))
        return products, (norms := products.diagonal().copy()), norms
    return *gram.products(DenseTable((Y.T,), None), DenseTable((X.T,), None)), _squared_norms(Y)


def _are_same(X: Floats, Y: Floats) -> bool:
    return X.shape == Y.shape and X.strides == Y.strides and X.ctypes.data == Y.ctypes.data


def _dense(matrix: Any) -> Any:
    return matrix.toarray() if hasattr(matrix, "toarray") else matrix


def _squared_norms(X: Points) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", X, X) if isinstance(X, np.ndarray) else (X * X).sum(axis=1))
