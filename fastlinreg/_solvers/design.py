"""What every solver knows about the columns.

Solvers work in the units of the main pass (see _data/scaling.py), which for ordinary data are the
user's own. The scaled norm of coefficients w is |scale * w|, where `scale` holds the columns' lengths.
"""

import math
from collections.abc import Iterable

import numpy as np
import scipy.linalg

from .._kernels import gram, residuals
from .._types import Floats, Indices
from .jobs import Options

EPS = float(np.finfo(np.float64).eps)
PROMISE = 1e-10
# A generous bound on the rounding error of one pass and one factorisation, relative to the
# lengths of the columns. Sums of many equal terms come nearest to it.
ROUNDING = 16 * EPS
# What a stored value may be off by, from the few operations that computed it.
STORED_ERROR = 2 * EPS
# A penalty this many powers of two above a column's squares leaves the column no effect on the others.
_OVERWHELMING = 200
MAX_PLAIN_ALPHA = 2.0**100


class Design:
    """The columns of [X y], centred if there is an intercept.

    Passes read rows as x - `shift`, whose mean is then `remainder`; that is None without an intercept.
    `noise` is the squared length of the rounding in each feature's stored values, and infinite for a
    feature that is nothing else. It is why a column in Kelvin depends on its Celsius twin.
    """

    __slots__ = (
        "_mean_loss",
        "_variances",
        "d",
        "exponents",
        "lengths",
        "noise",
        "remainder",
        "shift",
        "squares",
        "weight",
    )

    def __init__(
        self,
        d: int,
        weight: float,
        means: Floats,
        centred_squares: Floats,
        exponents: Indices | None,
        options: Options,
    ) -> None:
        self.d, self.weight, self.exponents = d, weight, exponents
        self._mean_loss = options.mean_loss
        precision = STORED_ERROR if options.rcond is None else 0.0
        self.shift, self.remainder, self.squares, self.lengths, self.noise = gram.describe(
            weight, means, centred_squares, d, options.fit_intercept, precision
        )
        self._variances: Floats | None = None
        if options.standardize:
            self._variances = np.where(centred_squares[:d] > self.noise, centred_squares[:d] / weight, 0)

    @property
    def targets(self) -> Indices:
        """The targets' columns in [X y]."""
        return np.arange(self.d, len(self.squares))

    def all_exponents(self) -> Indices:
        """`exponents`, with zeros for ordinary data."""
        return np.zeros(len(self.squares) + 1, np.intp) if self.exponents is None else self.exponents

    def standardise_like(self, other: "Design") -> None:
        """Keep the variances of other rows, if the features are standardised."""
        if other._variances is not None:
            self._variances = np.ldexp(other._variances, 2 * (other.all_exponents() - self.all_exponents())[: self.d])

    def units(self) -> tuple[Floats, Indices]:
        """(squares, exponents): the norm to penalise or minimise is sum (w 2**exponents)**2 squares."""
        exponents = -self.all_exponents()[: self.d]
        if self._variances is None:
            return np.ones(self.d), exponents
        varies = self._variances > 0
        return np.where(varies, self._variances, 1), np.where(varies, 0, exponents)

    def relative_units(self, columns: Indices) -> tuple[Floats, int]:
        """(units, exponent): for these columns, that norm is |w units| 2**exponent."""
        squares, exponents = (values[columns] for values in self.units())
        common = int(exponents.min()) if exponents.size else 0
        sizes = np.log2(self.lengths[: self.d][columns] / np.sqrt(squares)) - exponents
        if sizes.size and np.ptp(sizes) > 400:
            raise ValueError("The columns of X differ in size by more than a factor of 1e120. Rescale them.")
        return np.ldexp(np.sqrt(squares), exponents - common), common

    def penalty(self, alpha: float) -> tuple[Floats | None, Indices | None]:
        """The diagonal that ridge adds to the Gram matrix, and its excess."""
        if alpha == 0:
            return None, None
        if self.exponents is None and self._variances is None and not self._mean_loss and alpha < MAX_PLAIN_ALPHA:
            return np.full(self.d, alpha), None
        squares, exponents = self.units()
        return self.bounded_penalty(alpha, squares, exponents, self.squares[: self.d])

    def bounded_penalty(
        self, alpha: float | Floats, factor: Floats, exponent: Indices, beside: Floats
    ) -> tuple[Floats, Indices]:
        """Return alpha factor 4**exponent in the solver's units, as (penalty, excess).

        A penalty that overwhelms the squares `beside` it might overflow, or make coefficients
        underflow. It is divided by 2**excess, and so are the coefficients at the end, since by then
        they are inversely proportional to it.
        """
        fraction, power = np.frexp(alpha)
        fractions, powers = np.frexp(fraction * factor * (self.weight if self._mean_loss else 1))
        of_weights = 0 if self._mean_loss else self.all_exponents()[-1]
        powers = powers + power + 2 * exponent - of_weights
        excess = np.maximum(powers - np.frexp(beside)[1] - _OVERWHELMING, 0) * (alpha > 0)
        return np.ldexp(fractions, powers - excess), excess

    def singular_values(self, features: Floats, columns: Indices) -> Floats:
        """Those of some features, in the user's units."""
        if not features.size:
            return np.empty(0)
        if self.exponents is None:
            return np.asarray(scipy.linalg.svdvals(features.T, check_finite=False), dtype=np.float64)
        exponents = self.exponents[columns] + self.exponents[-1] // 2
        values = scipy.linalg.svdvals(np.ldexp(features, exponents - exponents.max()).T, check_finite=False)
        with np.errstate(over="ignore"):
            return np.asarray(np.ldexp(values, exponents.max()), dtype=np.float64)

    def intercepts(self, coef: Floats, targets: Indices) -> Floats:
        """The intercepts that put each model through the means."""
        return residuals.narrow(residuals.widen(coef, targets, self.remainder), targets, self.shift)[1]


def worst_ratio(errors: Iterable[float], sizes: Iterable[float]) -> float:
    """The largest relative error. 0 out of 0 is exact, and NaN is as bad as can be."""
    worst = 0.0
    for error, size in zip(errors, sizes, strict=True):
        if error != 0:
            worst = max(worst, float(error / size) if size > 0 and error > 0 else math.inf)
    return worst
