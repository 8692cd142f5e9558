"""A least-squares fit, and coordinates in which its weighted columns are orthonormal.

In them the hat matrix is UU' and the classical covariance is sigma^2 I, so a row's leverage is its
squared norm, and every sandwich is a sum over rows that no condition number magnifies.
Everything here is in the units of the Gram pass.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import reduce
from typing import Literal, NamedTuple

import numpy as np
from scipy.linalg import svdvals
from scipy.linalg.lapack import dtrtri

from .._base import Floats, Mask, T
from .._data.blocks import Block, SparseMap
from .._data.readers import Reader
from .._kernels import gram
from .._runtime import stretches
from .._solvers.least_squares import TallSolver, fit_ridge
from .._solvers.linalg import null_vectors
from .._solvers.plan import blas_policy
from .._solvers.problem import ROUNDING, STORED_ERROR, ColumnStats, Effort, LinearSystem, RidgeProblem
from .._stored import stored

# Below this share of the target's sum of squares, an RSS from the Gram matrix has under ten digits.
_MIN_RSS_SHARE = 1e-5
_VALUES_PER_SLICE = 2**16
_MAX_RAW_ERROR = 1e-9


class Rows(NamedTuple):
    """Some rows in orthonormal coordinates, one to a column, before weighting."""

    offset: int
    coordinates: Floats
    residuals: Floats  # k x n
    weights: Floats

    def leverage(self) -> Floats:
        squares = np.einsum("ij,ij->j", self.coordinates, self.coordinates)
        return np.asarray(self.weights * np.where(self.weights > 0, squares, 0))  # a row without weight may overflow


@stored
class OrthonormalBasis(NamedTuple):
    """The map to those coordinates. It is small, so a pass may carry it to wherever the rows are."""

    stats: ColumnStats
    # From [x - shift, y - shift, 1] to the coordinates, the intercept's first, and then the residuals.
    transform: Floats
    null: Floats  # a row for each combination of the centred features that is 0 in every row
    null_error: float  # relative
    rank: int  # with the intercept

    def slices(self, block: Block) -> Iterator[Rows]:
        size, of_sparse = max(256, _VALUES_PER_SLICE // self.transform.shape[1]), None
        if block.is_sparse:
            of_sparse, block = self.sparse_map(), block.rows(0, block.n_rows)
            block = replace(block, x=block.features())
        for rows in stretches(block.n_rows, size):
            part, weights = self.scaled(block.rows(rows.start, rows.stop))
            if of_sparse:
                mapped = of_sparse(part.matrix()).T
            else:
                mapped = self.transform @ gram.packed(part.table(), self.stats.shift)
            if not weights.all():
                mapped[:, (weights == 0) & ~np.isfinite(mapped).all(axis=0)] = 0  # or 0 times infinity would spread
            yield Rows(block.offset + rows.start, mapped[: self.rank], mapped[self.rank :], weights)

    def scaled(self, block: Block) -> tuple[Block, Floats]:
        """The rows without their weights, and those."""
        scaling, unweighted = self.stats.scaling, replace(block, weight=None)
        part = unweighted if scaling.is_identity else unweighted.rescaled(scaling._replace(weight=0))
        return part, scaling.scale_weights(block.weights())

    def sparse_map(self, outputs: slice = slice(None)) -> SparseMap:
        """`transform`, or some of its rows, for sparse rows [X y]."""
        transform = self.transform[outputs]
        return SparseMap(transform[:, :-1].T, transform[:, -1], self.stats.shift, self.stats.spreads)

    def reduce_slices(self, reader: Reader, summarise: Callable[[Rows], T], merge: Callable[[T, T], T]) -> T:
        return reader.reduce(lambda block: reduce(merge, map(summarise, self.slices(block))), merge, as_dense=True)

    def of_parameters(self) -> Floats:
        """The map from coordinates to the intercept, if there is one, and the coefficients."""
        stats, axes = self.stats, self.transform[: self.rank]
        slopes = axes[:, : stats.d].T
        if not stats.has_intercept:
            return slopes
        return np.vstack([axes[:, -1] - stats.shift[: stats.d] @ slopes, slopes])

    def identified(self) -> Mask:
        """For each parameter, whether the data identifies it."""
        of_features = ~self.null.any(axis=0)
        if not self.stats.has_intercept:
            return np.asarray(of_features)
        return np.append(self.spans(np.zeros((1, self.stats.d))), of_features)

    def spans(self, X: Floats) -> Mask:
        """For each row, whether the data identifies the model's value there."""
        stats, d = self.stats, self.stats.d
        gaps, spread = X - stats.shift[:d], stats.norms[:d] / np.sqrt(stats.weight)
        allowed = self.null_error * (abs(gaps) + spread) + 4 * STORED_ERROR * abs(stats.shift[:d])
        return np.asarray((abs(gaps @ self.null.T) <= allowed @ abs(self.null.T)).all(axis=1))


class Regression:
    """Least squares, to the accuracy that its diagnostics need."""

    def __init__(self, reader: Reader, fit_intercept: bool, feature_errors: Floats | None = None) -> None:
        problem, effort = RidgeProblem(0.0, fit_intercept, feature_errors=feature_errors), Effort()
        solver = TallSolver(reader, problem, effort)
        self.sums, stats, d = solver.sums, solver.stats, solver.stats.d
        with blas_policy(d):
            basic = solver.regress(min_rss_share=_MIN_RSS_SHARE)
            factor = solver.precise_factor(LinearSystem(0.0, stats.targets), basic)
            self.fit = fit_ridge(reader, problem, effort, prepared=solver)[0]

            m, has_intercept = basic.factor.n_dependent, int(fit_intercept)
            coef = basic.coef[m:, :, 0]  # on the basis alone, with the offset last
            order: Literal["C", "F"] = "F" if reader.is_sparse else "C"  # as each kind of product reads it
            transform = np.zeros((has_intercept + factor.rank + len(coef), len(stats.shift) + 1), order=order)
            axes, residuals = transform[has_intercept : -len(coef)], transform[-len(coef) :]
            axes[:, factor.basis] = dtrtri(factor.lower[: factor.rank].T)[0].T if factor.rank else 0
            residuals[:, :d], residuals[:, d:-1], residuals[:, -1] = -coef[:, :d], np.eye(len(coef)), -coef[:, d]
            if stats.has_intercept:
                transform[0, -1], axes[:, -1] = stats.weight**-0.5, -axes[:, :d] @ stats.remainder[:d]

        null = null_vectors(basic)
        involved = np.intersect1d(factor.features, np.flatnonzero(null.any(axis=0)))
        rounding = np.sqrt(stats.rounding_floor[involved] / stats.sum_squares[involved]).sum() + ROUNDING
        null_error = 8 * (rounding / factor.smallest + basic.factor.contraction * (not basic.n_steps))
        self.basis = OrthonormalBasis(stats, transform, null, min(null_error, 1e-6), has_intercept + factor.rank)
        self.explained = coef[:, factor.features] @ factor.lower[: len(factor.features)]  # X w, in the coordinates
        self._factor = factor

        # Residuals that are only the rounding in the stored values make a perfect fit.
        uncentred = self.sums.squares + self.sums.weight * self.sums.means[:, 0] ** 2
        self.rounding_floor = STORED_ERROR**2 * (uncentred[d:] + coef[:, :d] ** 2 @ uncentred[:d])
        self.rss = np.where(basic.rss[m:] <= self.rounding_floor, 0, basic.rss[m:])

    @property
    def is_well_conditioned(self) -> bool:
        """Whether sums of products of the raw columns lose few digits on their way to the coordinates."""
        return ROUNDING * (self._factor.largest / self._factor.smallest) ** 2 <= _MAX_RAW_ERROR

    @property
    def leverage_tolerance(self) -> float:
        """A leverage this near to 1 counts as 1."""
        return max(1e-10, min(10 * self._factor.contraction, 1e-4))

    def singular_values(self) -> Floats:
        """The non-zero ones of X, in the user's units."""
        factor, stats = self._factor, self.basis.stats
        values = factor.triangle(stats).singular_values()
        if factor.rank == stats.d and stats.scaling.is_identity:  # the inverse resolves the smallest far better
            values[-1] = 1 / svdvals(self.basis.of_parameters()[-stats.d :])[0]
        return values
