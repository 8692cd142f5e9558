"""What every solver knows about the columns.

Solvers work in the units of a Scaling, which for ordinary data are the user's own. The scaled norm of
coefficients w is |norms * w|, which does not depend on the columns' units.
"""

import math
from typing import Any

import numpy as np

from ..._base import Floats, Indices, Mask
from ..._data.blocks import Scaling
from ..._data.moments import Sums, require_weight
from ..._kernels import gram
from ..._stored import stored
from .arguments import AlphaGrid
from .problems import RidgeProblem
from .tolerances import STORED_ERROR, UnrepresentableError

# A penalty this many powers of two above a column's sum of squares leaves the column no effect on the others.
_MAX_PENALTY_EXPONENT = 200
MAX_PLAIN_ALPHA = 2.0**100


@stored
class ColumnStats:
    """The columns of [X y], centred if there is an intercept.

    Passes read rows as x - `shift`, whose mean is then `remainder`. Without an intercept, both are 0.
    `rounding_floor` is the squared norm of the rounding in each feature's stored values. It lets a column
    in kelvin count as dependent on the same in Celsius. A feature `varies` if its sum of squares is above it.
    """

    def __init__(
        self, weight: float, means: Floats, centred_ss: Floats, scaling: Scaling, problem: RidgeProblem
    ) -> None:
        self.d = d = len(scaling.features)
        self.weight, self.scaling = weight, scaling
        self.has_intercept, self._mean_loss = problem.fit_intercept, problem.mean_loss
        self.shift, self.remainder, self.sum_squares, self.norms, self.rounding_floor = gram.column_stats(
            weight, means, centred_ss, d, self.has_intercept, STORED_ERROR if problem.rcond is None else 0.0
        )
        if problem.feature_errors is not None:
            self.rounding_floor += (
                np.ldexp(problem.feature_errors, -self.norm_exponents(np.arange(d))).clip(max=1e150) ** 2
            )
        self.varies: Mask = self.sum_squares[:d] > self.rounding_floor
        self._variances: Floats | None = None
        if problem.standardize:
            self._variances = np.where(centred_ss[:d] > self.rounding_floor, centred_ss[:d] / weight, 0)

    @staticmethod
    def of(sums: Sums, problem: RidgeProblem) -> "ColumnStats":
        require_weight(sums.weight)
        return ColumnStats(sums.weight, sums.means, sums.squares, sums.scaling, problem)

    def __setstate__(self, state: Any) -> None:
        if isinstance(state, tuple):  # from release 0.1, whose pickled Inference reads only these
            old = state[1]
            state = {name: old[name] for name in ("d", "weight", "shift")} | {"norms": old["lengths"]}
            state["scaling"] = Scaling.of(old["exponents"], old["d"], len(old["shift"]) - old["d"])
        vars(self).update(state)

    @property
    def targets(self) -> Indices:
        """The targets' columns in [X y]."""
        return np.arange(self.d, len(self.sum_squares))

    @property
    def spreads(self) -> Floats:
        """The root mean squares."""
        return self.norms / math.sqrt(self.weight)

    def standardise_like(self, other: "ColumnStats") -> None:
        """Keep the variances of other rows, if the features are standardised."""
        if other._variances is not None:
            self._variances = np.ldexp(other._variances, 2 * (other.scaling.features - self.scaling.features))

    def units(self) -> tuple[Floats, Indices]:
        """(factors, exponents): the squared norm to penalise or minimise is sum (w 2**exponents)**2 factors."""
        if self._variances is None:
            return np.ones(self.d), -self.scaling.features
        has_variance = self._variances > 0
        return np.where(has_variance, self._variances, 1), np.where(has_variance, 0, -self.scaling.features)

    def relative_units(self, columns: Indices) -> tuple[Floats, int]:
        """(units, exponent): for these columns, that norm is |w units| 2**exponent."""
        if self.scaling.is_identity and self._variances is None:  # and so no column is extreme
            return np.ones(len(columns)), 0
        factors, exponents = (values[columns] for values in self.units())
        common = int(exponents.min()) if exponents.size else 0
        sizes = np.log2(self.norms[: self.d][columns] / np.sqrt(factors)) - exponents
        if sizes.size and np.ptp(sizes) > 400:
            raise UnrepresentableError("The columns of X differ in size by more than a factor of 1e120. Rescale them.")
        return np.ldexp(np.sqrt(factors), exponents - common), common

    def penalty(self, alpha: float) -> tuple[Floats | None, Indices | None]:
        """The diagonal that ridge adds to the Gram matrix, and its excess: see `bounded_penalty`."""
        if alpha == 0:
            return None, None
        if self.takes_plainly(alpha):
            return np.full(self.d, alpha), None
        return self.bounded_penalty(alpha, *self.units(), self.sum_squares[: self.d])

    def takes_plainly(self, alpha: float) -> bool:
        """Whether the penalty in the solver's units is just alpha."""
        return self.scaling.is_identity and self._variances is None and not self._mean_loss and alpha < MAX_PLAIN_ALPHA

    def bounded_penalty(
        self, alpha: float | Floats, factor: Floats, exponent: Indices, sum_squares: Floats
    ) -> tuple[Floats, Indices]:
        """Return alpha factor 4**exponent in the solver's units, as (penalty, excess).

        A penalty far above `sum_squares` might overflow, or make coefficients underflow. It is divided by
        2**excess, and so are the coefficients at the end, since by then they are inversely proportional to it.
        """
        fraction, power = np.frexp(alpha)
        fractions, powers = np.frexp(fraction * factor * (self.weight if self._mean_loss else 1))
        powers = powers + power + 2 * exponent - (0 if self._mean_loss else self.scaling.weight)
        excess = np.maximum(powers - np.frexp(sum_squares)[1] - _MAX_PENALTY_EXPONENT, 0) * (alpha > 0)
        return np.ldexp(fractions, powers - excess), excess

    def ridge_alphas(self, grid: AlphaGrid) -> Floats:
        """By default, from 100 times the trace of X'X down to 1e-6 times its least diagonal entry."""
        if grid.given is not None:
            return grid.given
        if not self.varies.any():
            return np.geomspace(1e2, 1e-6, grid.size)
        factors, exponents = (values[self.varies] for values in self.units())
        logs = np.log2(self.sum_squares[: self.d][self.varies] / factors) - 2 * exponents + self.scaling.weight
        ends = np.clip([np.logaddexp2.reduce(logs) + np.log2(1e2), logs.min() + np.log2(1e-6)], -1020, 1020)
        return np.exp2(np.linspace(ends[0], ends[1], grid.size))

    def norm_exponents(self, features: Indices) -> Indices:
        """The powers of two that take these features' weighted norms to the user's units."""
        return self.scaling.features[features] + self.scaling.weight // 2

    def intercepts(self, coef: Floats, targets: Indices) -> Floats:
        """The intercepts that put each model through the means."""
        if not self.has_intercept:
            return np.zeros(len(coef))
        of_shift, of_remainder = coef @ self.shift[: self.d], coef @ self.remainder[: self.d]
        return np.asarray((self.shift[targets] - of_shift) + (self.remainder[targets] - of_remainder))
