"""A least-squares fit, and coordinates in which its weighted columns are orthonormal.

In them the hat matrix is UU' and the classical covariance is sigma^2 I, so a row's leverage is its
squared length, and every sandwich is a sum over rows that no condition number magnifies.
Everything here is in the units of the main pass.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular, svdvals

from .._data.block import Block
from .._data.moments import Moments
from .._data.reader import Reader
from .._kernels import gram
from .._solvers.design import ROUNDING, STORED_ERROR, Design
from .._solvers.jobs import Job, Options
from .._solvers.least_squares import fit_linear
from .._solvers.minimum_norm import null_vectors
from .._solvers.routing import blas_policy
from .._solvers.tall import Tall
from .._types import Floats, Indices, Mask

# Below this share of the labels' squares, a residual sum from the Gram matrix has under ten digits.
_CANCELLED = 1e-5
_VALUES_IN_A_SLICE = 2**16


class Rows(NamedTuple):
    """Some rows in the Frame's coordinates, one to a column, before weighting."""

    offset: int
    coordinates: Floats
    residuals: Floats  # k x n
    weights: Floats

    def leverage(self) -> Floats:
        return np.asarray(self.weights * np.einsum("ij,ij->j", self.coordinates, self.coordinates))


class Frame(NamedTuple):
    """It is small, and a pass may carry it to wherever the rows are."""

    design: Design
    # From [x - shift, y - shift, 1] to the coordinates, the intercept's first, and then the residuals.
    transform: Floats
    null: Floats  # a row for each combination of the centred features that is 0 in every row
    null_error: float  # relative
    rank: int  # with the intercept

    def slices(self, block: Block) -> Iterator[Rows]:
        exponents, size = self.design.exponents, max(256, _VALUES_IN_A_SLICE // self.transform.shape[1])
        for start in range(0, block.n_rows, size):
            part = block.rows(start, min(start + size, block.n_rows))
            weights, part.weight = part.weights(), None
            if exponents is not None:
                part, weights = part.rescaled(np.append(exponents[:-1], 0)), np.ldexp(weights, -exponents[-1])
            found = self.transform @ gram.packed(part.table(), self.design.shift)
            yield Rows(block.offset + start, found[: self.rank], found[self.rank :], weights)

    def of_parameters(self) -> Floats:
        """The map from coordinates to the intercept, if there is one, and the coefficients."""
        design, axes = self.design, self.transform[: self.rank]
        slopes = axes[:, : design.d].T
        if design.remainder is None:
            return slopes
        return np.vstack([axes[:, -1] - design.shift[: design.d] @ slopes, slopes])

    def identified(self) -> Mask:
        """For each parameter, whether the data settles it."""
        of_features = ~self.null.any(axis=0)
        if self.design.remainder is None:
            return np.asarray(of_features)
        return np.append(self.spans(np.zeros((1, self.design.d))), of_features)

    def spans(self, X: Floats) -> Mask:
        """For each row, whether the data settles the model's value there."""
        design, d = self.design, self.design.d
        gaps, spread = X - design.shift[:d], design.lengths[:d] / np.sqrt(design.weight)
        allowed = self.null_error * (abs(gaps) + spread) + 4 * STORED_ERROR * abs(design.shift[:d])
        return np.asarray((abs(gaps @ self.null.T) <= allowed @ abs(self.null.T)).all(axis=1))

    def exponents(self) -> tuple[Indices, Indices, int]:
        """The powers of two by which the features, the targets and the roots of the weights have been divided."""
        powers, d = self.design.all_exponents(), self.design.d
        return powers[:d], powers[d:-1], int(powers[-1]) // 2


class Regression:
    """Least squares, to the accuracy that its diagnostics need."""

    def __init__(self, data: Reader | Moments, fit_intercept: bool) -> None:
        options = Options(fit_intercept)
        route = Tall.of(data, options)
        self.sums, design, d = route.sums, route.design, route.design.d
        with blas_policy(design):
            found = route.regress(least_share=_CANCELLED)
            factor = route.precise_factor(Job(0.0, design.targets), found)
            self.fit = fit_linear(data, 0.0, options, prepared=route)[0]

            m, has_intercept = found.factor.n_dependent, int(fit_intercept)
            coef = found.coef[m:, :, 0]  # on the basis alone, with the offset last
            transform = np.zeros((has_intercept + factor.rank + len(coef), len(design.shift) + 1))
            axes, residuals = transform[has_intercept : -len(coef)], transform[-len(coef) :]
            axes[:, factor.basis] = solve_triangular(factor.root[: factor.rank], np.eye(factor.rank), lower=True)
            residuals[:, :d], residuals[:, d:-1], residuals[:, -1] = -coef[:, :d], np.eye(len(coef)), -coef[:, d]
            if design.remainder is not None:
                transform[0, -1], axes[:, -1] = design.weight**-0.5, -axes[:, :d] @ design.remainder[:d]

        null = null_vectors(found)
        involved = np.intersect1d(factor.features, np.flatnonzero(null.any(axis=0)))
        blur = np.sqrt(design.noise[involved] / design.squares[involved]).sum() + ROUNDING
        null_error = 8 * (blur / factor.smallest + found.factor.contraction * (not found.n_steps))
        self.frame = Frame(design, transform, null, min(null_error, 1e-6), has_intercept + factor.rank)
        self.explained = coef[:, factor.features] @ factor.root[: len(factor.features)]  # X w, in the coordinates
        self._factor = factor

        # Residuals that are only the rounding in the stored values make a perfect fit.
        stored = self.sums.gram(centred=False).diagonal()
        self.noise = noise = STORED_ERROR**2 * (stored[d:] + coef[:, :d] ** 2 @ stored[:d])
        self.residual_squares = np.where(found.residual_squares[m:] <= noise, 0, found.residual_squares[m:])

    @property
    def leverage_doubt(self) -> float:
        """A leverage this near to 1 counts as 1."""
        return max(1e-10, min(10 * self._factor.contraction, 1e-4))

    def singular_values(self) -> Floats:
        """The non-zero ones of X, in the user's units."""
        factor, design = self._factor, self.frame.design
        values = design.singular_values(factor.root[: len(factor.features)].T, factor.features)
        if factor.rank == design.d and design.exponents is None:  # the inverse resolves the smallest far better
            values[-1] = 1 / svdvals(self.frame.of_parameters()[-design.d :])[0]
        return values
