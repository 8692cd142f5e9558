"""Ridge's leave-one-out residuals in closed form, for many alphas from one decomposition.

Leaving out row i turns its residual r_i into r_i / (1 - h_i), where h_i is its leverage (Allen, 1974).
"""

from abc import abstractmethod

import numpy as np
from scipy.linalg.lapack import dgejsv

from .._base import Array, Floats
from .._data.blocks import Block
from .._data.readers import Need, Reader
from .._kernels.held_out import squared_errors
from .._solvers.plan import blas_policy
from .scoring import HeldOut, across_folds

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

    def standard_errors(self, alphas: Floats, reader: Reader) -> Floats:
        reader.require_order(Need('rule="1se" for each target, by leave-one-out,'))
        weights, found = np.asarray(reader.map_rows(Block.weights)), np.empty(len(alphas))
        for alpha in np.unique(alphas):
            with blas_policy(self.stats.d, self.n_rows):
                residuals = self.residuals(alpha[None])[weights > 0, 0][:, alphas == alpha]
            found[alphas == alpha] = across_folds(weights[weights > 0, None] * residuals**2)[1]
        return found

    def errors_by_target(self, alphas: Floats) -> tuple[Floats, Floats]:
        """The error is each row's weight times its squared residual, averaged over the rows of positive weight."""
        unit = 1.0 if self.stats.scaling.is_identity else 4.0 ** self.stats.scaling.targets.max()
        with blas_policy(self.stats.d, self.n_rows):
            n, means, sum_squares = self._totals(alphas, unit)
        if n < 2:
            raise ValueError("Leave-one-out needs at least 2 rows of positive weight, and has n_samples=1.")
        return np.where(np.isnan(means), np.inf, means), unit * np.sqrt(sum_squares / (n - 1) / n)


def totals_of(residuals: Floats, weights: Floats, unit: float) -> Totals:
    """From the residuals of rows that were left out."""
    n, n_alphas, k = residuals.shape
    return totals_of_fits(np.zeros((n, k)), residuals, weights[:, None].repeat(n_alphas, axis=1), unit)


def totals_of_fits(Y: Floats, fitted: Array, factors: Floats, unit: float) -> Totals:
    """The errors are the squares of Y - fitted times `factors`, which are 0 in a row that does not count."""
    by_target, by_row = squared_errors(*map(np.ascontiguousarray, (Y, fitted, factors)))
    if (n := int(np.count_nonzero(counted := factors[:, 0] != 0))) < len(factors):
        by_row = by_row[counted]
    with np.errstate(invalid="ignore", over="ignore"):
        by_target /= max(n, 1)
        by_row -= by_target.sum(axis=1)
        by_row /= unit * Y.shape[1]
        return n, by_target, np.einsum("ij,ij->j", by_row, by_row)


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
