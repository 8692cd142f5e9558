"""Units for columns whose squares would overflow or underflow. Dividing them by powers of two is exact."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..._base import Floats, Indices, Sparse
from ..._kernels.gram import SAFE_EXPONENT
from ..._stored import stored

# Columns left alone here must pass the kernel's range check, which looks at mean squares.
_MAX_UNSCALED_EXPONENT = SAFE_EXPONENT - 40


@stored
class Scaling(NamedTuple):
    """The powers of two by which the features, the targets and the weights have been divided.

    For ordinary data they are all 0. Values in these units are "scaled", and the others are in the user's units.
    """

    features: Indices
    targets: Indices
    weight: int  # even, so that the weights' square roots scale exactly too
    is_identity: bool

    @staticmethod
    @lru_cache(64)
    def identity(d: int, k: int) -> "Scaling":
        zeros = np.broadcast_to(np.intp(0), d + k)
        return Scaling(zeros[:d], zeros[d:], 0, True)

    @staticmethod
    def of(exponents: Indices | None, d: int, k: int) -> "Scaling":
        """From the form in which it is stored: see `exponents`. None is the identity."""
        if exponents is None or not exponents.any():
            return Scaling.identity(d, k)
        return Scaling(exponents[:d], exponents[d:-1], int(exponents[-1]), False)

    @staticmethod
    def for_sizes(sizes: Floats, weight: float, d: int) -> "Scaling":
        """The scaling that brings extreme sizes, of the columns of [X y] and of the weights, to about 1."""
        exponents = np.frexp(np.append(sizes, weight))[1].astype(np.intp)
        exponents[-1] -= exponents[-1] % 2
        return Scaling.of(np.where(abs(exponents) > _MAX_UNSCALED_EXPONENT, exponents, 0), d, len(sizes) - d)

    @staticmethod
    def is_needless(mean_squares: Floats, weight: float) -> bool:
        """Whether columns and weights of these sizes are finite, and far from extreme. Zeros pass."""
        limit = 2.0**_MAX_UNSCALED_EXPONENT
        if not (1 / limit < weight < limit and mean_squares.max() < limit * limit):
            return False
        return not np.count_nonzero((mean_squares < 1 / limit / limit) & (mean_squares != 0))

    @property
    def columns(self) -> Indices:
        return np.append(self.features, self.targets)

    @property
    def exponents(self) -> Indices:
        """One for each column of [X y], and last for the weights."""
        return np.append(self.columns, self.weight)

    @property
    def of_coef(self) -> Indices:
        """The exponents of the coefficients: targets x features."""
        return self.targets[:, None] - self.features

    def select(self, columns: Indices) -> "Scaling":
        """For some columns of [X y], the features first."""
        d = int(np.count_nonzero(columns < len(self.features)))
        return Scaling.of(np.append(self.columns[columns], self.weight), d, len(columns) - d)

    def scale_features(self, X: Floats | Sparse) -> Floats | Sparse:
        if self.is_identity:
            return X
        return np.ldexp(X, -self.features) if isinstance(X, np.ndarray) else X * np.exp2(-self.features)

    def scale_targets(self, Y: Floats) -> Floats:
        return Y if self.is_identity else np.ldexp(Y, -self.targets)

    def scale_weights(self, weights: Floats) -> Floats:
        return weights if self.is_identity else np.ldexp(weights, -self.weight)

    def unscale_targets(self, values: Floats, power: int = 1) -> Floats:
        """Values in the targets' units, or a power of them, with the targets on the last axis."""
        if self.is_identity:
            return values
        with np.errstate(over="ignore", under="ignore"):
            return np.ldexp(values, power * self.targets)
