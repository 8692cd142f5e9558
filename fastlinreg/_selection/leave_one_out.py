"""Ridge's leave-one-out residuals in closed form, for many alphas from one decomposition.

Leaving out row i turns its residual r_i into r_i / (1 - h_i), where h_i is its leverage (Allen, 1974).
"""

from abc import abstractmethod

import numpy as np
from scipy.linalg.lapack import dgejsv

from .._base import Floats
from .._solvers.plan import blas_policy
from .scoring import HeldOut

# An ordinary decomposition errs relative to the largest column. Past this ratio of norms, that costs too many digits.
MAX_NORM_RATIO = 1e3

# The row count, the mean errors, and the centred sum of squares of the errors' mean over the targets. That holds
# fourth powers of the targets, and fits in float64 only once the errors are divided by a unit.
Totals = tuple[int, Floats, Floats]


class LeaveOneOut(HeldOut):
    n_rows: int | None

    @abstractmethod
    def residuals(self, alphas: Floats) -> Floats:
        """Rows x alphas x targets, in the user's units. Those of rows without weight are not meaningful."""

    @abstractmethod
    def _totals(self, alphas: Floats, unit: float) -> Totals: ...

    def errors(self, alphas: Floats) -> tuple[Floats, Floats]:
        by_target, standard_errors = self.errors_by_target(alphas)
        return by_target.mean(axis=1), standard_errors

    def errors_by_target(self, alphas: Floats) -> tuple[Floats, Floats]:
        """Each row's weight times its squared residual, averaged over the rows of positive weight.

        Return that for each alpha and target, and for each alpha its standard error over the targets' mean.
        """
        unit = 4.0 ** self.stats.scaling.targets.max()
        with blas_policy(self.stats.d, self.n_rows):
            n, means, sum_squares = self._totals(alphas, unit)
        if n < 2:
            raise ValueError("Leave-one-out needs at least 2 rows of positive weight, and has n_samples=1.")
        return np.nan_to_num(means, nan=np.inf, posinf=np.inf), unit * np.sqrt(sum_squares / (n - 1) / n)


def totals_of(residuals: Floats, weights: Floats, unit: float) -> Totals:
    if not weights.all():
        residuals, weights = residuals[weights > 0], weights[weights > 0]
    with np.errstate(invalid="ignore", over="ignore"):
        errors = residuals * residuals * weights[:, None, None]
        means = errors.sum(axis=0) / max(len(errors), 1)
        deviations = (errors.mean(axis=2) - means.mean(axis=1)) / unit
        return len(errors), means, np.einsum("ij,ij->j", deviations, deviations)


def merge_totals(a: Totals, b: Totals, unit: float) -> Totals:
    """The pairwise update of Chan, Golub and LeVeque (1983)."""
    n = a[0] + b[0]
    with np.errstate(invalid="ignore", over="ignore"):
        share, gap = b[0] / max(n, 1), b[1] - a[1]
        return n, a[1] + share * gap, a[2] + b[2] + share * a[0] * (gap.mean(axis=1) / unit) ** 2


def graded_svd(wide: Floats, norms: Floats) -> tuple[Floats, Floats, Floats]:
    """U, the singular values and V, with errors relative to each column's norm (Drmac and Veselic, 2008)."""
    if not wide.size or norms.max() <= MAX_NORM_RATIO * norms.min():
        left, values, right = np.linalg.svd(wide, full_matrices=False)
        return left, values, right.T
    values, right, left, scales, _, info = dgejsv(wide.T, joba=2)
    if info:
        raise ArithmeticError("the singular values did not converge")
    return left, values * (scales[0] / scales[1]), right
