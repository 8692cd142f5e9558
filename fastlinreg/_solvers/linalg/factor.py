"""Rank-revealing triangular factors of a LinearSystem's system, by Cholesky or by QR."""

from dataclasses import dataclass

import numpy as np
import scipy.linalg
from scipy.linalg.lapack import dtpqrt

from ..._base import Floats, Indices, Mask
from ..._data.readers import Reader
from ..._kernels import qr, triangular
from ..._kernels.extremes import singular_range
from ..._kernels.regressions import contraction
from ..problem import ROUNDING, ColumnStats, LinearSystem, Triangle


@dataclass(slots=True)
class Factor:
    """The columns of a LinearSystem in the coordinates of a basis among its features.

    `order` lists the basis, the features that depend on it, and the targets; `lower` has a row for
    each (see _kernels/triangular.pyx). Ridge is least squares on X stacked over sqrt(penalty), and
    lengths, rank and singular values here are that stack's.
    """

    method: str
    lower: Floats
    order: Indices
    rank: int
    n_dependent: int
    penalty: Floats | None
    excess: Indices | None
    scale: Floats
    largest: float  # singular values of the scaled basis
    smallest: float
    rounding: float

    @property
    def basis(self) -> Indices:
        return self.order[: self.rank]

    @property
    def dependent(self) -> Indices:
        return self.order[self.rank : self.rank + self.n_dependent]

    @property
    def features(self) -> Indices:
        return self.order[: self.rank + self.n_dependent]

    @property
    def contraction(self) -> float:
        return contraction(self.rounding, self.largest, self.smallest, self.method == "qr")

    def condition(self) -> float:
        """That of all the scaled features, over the `rank` largest singular values."""
        if not self.n_dependent:
            return self.largest / self.smallest
        # Reversed, the basis is an upper triangle, into which the dependent features are cheap to rotate.
        features = self.scaled_features()[::-1].T
        upper = dtpqrt(0, min(self.rank, 32), features[: self.rank][::-1], features[self.rank :])[0]
        largest, smallest = singular_range(upper.T)
        return largest / smallest

    def triangle(self, stats: ColumnStats) -> Triangle:
        return Triangle(self.lower[: len(self.features)], stats.norm_exponents(self.features))

    def scaled_features(self) -> Floats:
        """A matrix, rank x features, with the same Gram matrix as the scaled features."""
        return self.lower[: len(self.features)].T / self.scale[self.features]


def cholesky(stats: ColumnStats, gram: Floats, system: LinearSystem, rounding: float) -> Factor:
    """Factor the Gram matrix. It cannot tell a distance of sqrt(rounding) from 0."""
    penalty, excess, squares, allowed = _stack(stats, system)
    lower, order = triangular.pivoted_cholesky(gram, penalty, stats.rounding_floor, rounding, system.targets, allowed)
    return _factor("cholesky", stats, system, lower, order, penalty, excess, squares, rounding)


def read_triangle(reader: Reader, stats: ColumnStats) -> Floats:
    """The QR pass: a matrix with p columns and the same Gram matrix as [X y]."""
    shift = stats.shift
    triangle = reader.reduce(lambda block: qr.triangle(block.table(), shift), qr.merge, as_dense=True).T
    # The first reflection, of the column of ones, centres the others.
    return triangle[1:, 1:] if stats.has_intercept else triangle[:, 1:]


def householder(stats: ColumnStats, triangle: Floats, system: LinearSystem) -> Factor:
    """Factor the result of the QR pass again, with pivoting and the LinearSystem's penalty."""
    penalty, excess, squares, allowed = _stack(stats, system)
    tolerance = np.sqrt(stats.rounding_floor + dependence_floor(stats) * squares)
    live = np.flatnonzero(allowed & (squares > tolerance * tolerance))
    features, Y = triangle[:, live], triangle[:, system.targets]
    if penalty is not None:
        features = np.vstack([features, np.diag(np.sqrt(penalty[live]))])
        Y = np.vstack([Y, np.zeros((len(live), len(system.targets)))])
    q, r, pivots = scipy.linalg.qr(features / tolerance[live], mode="economic", pivoting=True, check_finite=False)
    rank = int(np.cumprod(abs(r.diagonal()) > 1).sum())
    lower = np.vstack([(r[:rank] * tolerance[live[pivots]]).T, Y.T @ q[:, :rank]])
    order = np.concatenate([live[pivots], system.targets])
    return _factor("qr", stats, system, np.ascontiguousarray(lower), order, penalty, excess, squares, ROUNDING)


def dependence_floor(stats: ColumnStats) -> float:
    """The squared distance, relative to a column's length, that QR cannot tell from 0."""
    return ROUNDING**2 * stats.d


def _stack(stats: ColumnStats, system: LinearSystem) -> tuple[Floats | None, Indices | None, Floats, Mask]:
    penalty, excess = stats.penalty(system.alpha)
    squares = stats.sum_squares[: stats.d]
    allowed = stats.varies if system.allowed is None else stats.varies & system.allowed
    return penalty, excess, squares if penalty is None else squares + penalty, allowed


def _factor(
    method: str,
    stats: ColumnStats,
    system: LinearSystem,
    lower: Floats,
    order: Indices,
    penalty: Floats | None,
    excess: Indices | None,
    squares: Floats,
    rounding: float,
) -> Factor:
    rank = lower.shape[1]
    scale = stats.norms[: stats.d] if penalty is None else np.sqrt(squares)
    largest, smallest = singular_range(lower, order, scale, roughly=penalty is not None)
    n_dependent = len(order) - rank - len(system.targets)
    return Factor(method, lower, order, rank, n_dependent, penalty, excess, scale, largest, smallest, rounding)
