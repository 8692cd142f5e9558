"""Rank-revealing triangular factors of a LinearSystem.

They come from Cholesky, with pivoting if need be (Higham, 2002, chapter 10), or from Householder QR with column
pivoting (Businger and Golub, 1965).
"""

from dataclasses import dataclass

import numpy as np
import scipy.linalg
from scipy.linalg.lapack import dtpqrt

from ..._base import Floats, Indices
from ..._data.readers import Reader
from ..._kernels import qr, triangular
from ..._kernels.regressions import contraction
from ..problem import ROUNDING, ColumnStats, LinearSystem, Triangle
from .cholesky import unpivoted_cholesky
from .conditioning import singular_range

_MIN_UNPIVOTED = 100  # features. For fewer, pivoting costs next to nothing
PIVOT_MARGIN = 10  # for the error in the estimate of the smallest singular value


@dataclass(slots=True)
class Factor:
    """The columns of a LinearSystem in the coordinates of a basis among its features.

    `order` lists the basis, the features that depend on it, and the targets; `lower` has a row for
    each (see _kernels/triangular.pyx). Ridge is least squares on X stacked over sqrt(penalty), and
    norms, rank and singular values here are those of that augmented matrix.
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
        """The condition number of all the scaled features, over the `rank` largest singular values."""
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
    augmented = _Augmented(stats, system)
    penalty, allowed = augmented.penalty, augmented.allowed
    if stats.d >= _MIN_UNPIVOTED and (factor := _without_pivoting(stats, gram, system, rounding, augmented)):
        return factor
    lower, order = triangular.pivoted_cholesky(gram, penalty, stats.rounding_floor, rounding, system.targets, allowed)
    return augmented.factor("cholesky", lower, order, rounding)


def _without_pivoting(
    stats: ColumnStats, gram: Floats, system: LinearSystem, rounding: float, augmented: "_Augmented"
) -> Factor | None:
    """None unless the features are so far from dependent that pivoting would have kept them all."""
    basis = np.flatnonzero(augmented.allowed)
    order = np.append(basis, system.targets)
    if not basis.size or (lower := unpivoted_cholesky(gram, augmented.penalty, order, len(basis))) is None:
        return None
    factor = augmented.factor("cholesky", lower, order, rounding)
    tolerance = (stats.rounding_floor[basis] / augmented.sum_squares[basis]).max() + rounding * stats.d
    return factor if factor.smallest**2 > PIVOT_MARGIN * tolerance else None


def read_triangle(reader: Reader, stats: ColumnStats) -> Floats:
    """The QR pass: a matrix with p columns, whose products with the first d are those of [X y]."""
    shift = stats.shift
    triangle = reader.reduce(lambda block: qr.triangle(block.table(), shift, stats.d), qr.merge, as_dense=True).T
    # The first reflection, of the column of ones, centres the others.
    return triangle[1:, 1:] if stats.has_intercept else triangle[:, 1:]


def householder(stats: ColumnStats, triangle: Floats, system: LinearSystem) -> Factor:
    """Factor the result of the QR pass again, with pivoting and the LinearSystem's penalty."""
    augmented = _Augmented(stats, system)
    tolerance = np.sqrt(stats.rounding_floor + dependence_floor(stats) * augmented.sum_squares)
    candidates = np.flatnonzero(augmented.allowed & (augmented.sum_squares > tolerance * tolerance))
    features, Y = triangle[:, candidates], triangle[:, system.targets]
    if augmented.penalty is not None:
        features = np.vstack([features, np.diag(np.sqrt(augmented.penalty[candidates]))])
        Y = np.vstack([Y, np.zeros((len(candidates), len(system.targets)))])
    features = features / tolerance[candidates]
    q, r, pivots = scipy.linalg.qr(features, mode="economic", pivoting=True, check_finite=False)
    rank = int(np.cumprod(abs(r.diagonal()) > 1).sum())
    lower = np.vstack([(r[:rank] * tolerance[candidates[pivots]]).T, Y.T @ q[:, :rank]])
    order = np.concatenate([candidates[pivots], system.targets])
    return augmented.factor("qr", np.ascontiguousarray(lower), order, ROUNDING)


def dependence_floor(stats: ColumnStats) -> float:
    """The squared distance, relative to a column's norm, that QR cannot tell from 0."""
    return ROUNDING**2 * stats.d


class _Augmented:
    """The columns of X stacked over sqrt(penalty), before they are factored."""

    def __init__(self, stats: ColumnStats, system: LinearSystem) -> None:
        self.penalty, self._excess = stats.penalty(system.alpha)
        unpenalised, self._n_targets = stats.sum_squares[: stats.d], len(system.targets)
        self.sum_squares = unpenalised if self.penalty is None else unpenalised + self.penalty
        self._scale = stats.norms[: stats.d] if self.penalty is None else np.sqrt(self.sum_squares)
        self.allowed = stats.varies if system.allowed is None else stats.varies & system.allowed

    def factor(self, method: str, lower: Floats, order: Indices, rounding: float) -> Factor:
        rank, penalty, excess, scale = lower.shape[1], self.penalty, self._excess, self._scale
        largest, smallest = singular_range(lower, order, scale, roughly=penalty is not None)
        n_dependent = len(order) - rank - self._n_targets
        return Factor(method, lower, order, rank, n_dependent, penalty, excess, scale, largest, smallest, rounding)
