"""Rows held in memory, checked and centred, for solvers that work on them directly.

Sums of squares come from the corrected two-pass algorithm (Chan, Golub and LeVeque, 1983).
"""

from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from ..._base import Array, Floats, Sparse
from ..._data.blocks import Block, Scaling
from ..._data.moments import require_weight
from ..._kernels import centring, csr
from ..._kernels.table import DenseTable
from ..._runtime import for_each, stretches
from .column_stats import ColumnStats
from .problems import RidgeProblem
from .tolerances import EPS

_VALUES_IN_CACHE = 2**17
_MAX_UNSHARED = 2**19  # values. Starting a thread would take as long as it saves
_MIN_PANEL_WIDTH = 256
_MIN_TRANSPOSED_WIDTH, _MIN_TRANSPOSED_ROWS = 32, 256

_Layout: TypeAlias = Literal["C", "F", None]


class Centred(NamedTuple):
    stats: ColumnStats
    rows: Block  # those of positive weight, in the solver's units
    features: Floats | Sparse  # of those rows, shifted. If dense they are a copy, and if sparse, canonical CSR
    Y: Floats  # likewise
    means: Floats  # of [X y], still to be subtracted: small beside each column's spread
    sqrt_weights: Floats

    def targets(self) -> Floats:
        """Centred and weighted."""
        return (self.Y - self.means[self.stats.d :]) * self.sqrt_weights[:, None]


def centre(rows: Block, problem: RidgeProblem, order: _Layout = None) -> Centred:
    """`order` asks for the layout of dense features. By default it is that of the rows."""
    d, scaling = rows.schema.n_features, Scaling.identity(rows.schema.n_features, rows.schema.n_targets)
    with np.errstate(all="ignore"):
        features, Y, weights, (shift, remainder, sum_squares) = _shifted(rows, problem, order)
        mean_squares = sum_squares / weights.sum() + shift * shift
    if not (
        weights.min() > 0
        and Scaling.is_needless(mean_squares, weights.max())
        and _only_zeros(features, Y, mean_squares)
    ):
        rows.check()
        require_weight(weights.max())
        scaling = rows.safe_scaling()
        rows = rows.rescaled(scaling)
        features, Y, weights, (shift, remainder, sum_squares) = _shifted(rows, problem, order)

    means = np.empty((len(shift), 2))
    means[:, 0] = high = shift + remainder
    means[:, 1] = (shift - high) + remainder
    stats = ColumnStats(float(weights.sum()), means, sum_squares, scaling, problem)
    if problem.standardize and not problem.fit_intercept:  # the means served only for the variances
        features, Y, _, _ = _shifted(rows, problem._replace(standardize=False), order)
        remainder = np.zeros(d + Y.shape[1])
    return Centred(stats, rows, features, Y, remainder, np.sqrt(weights))


def _only_zeros(features: Floats | Sparse, Y: Floats, mean_squares: Floats) -> bool:
    """Whether the columns whose squares add up to 0 are zeros, and have not merely underflowed."""
    if mean_squares.all():
        return True
    of_x, of_y = mean_squares[: features.shape[1]] == 0, mean_squares[features.shape[1] :] == 0
    values = features[:, of_x] if isinstance(features, np.ndarray) else features.data[of_x.take(features.indices)]
    return not (values.any() or Y[:, of_y].any())


def _shifted(rows: Block, problem: RidgeProblem, order: _Layout) -> tuple[Floats | Sparse, Floats, Floats, Floats]:
    """Return X and Y less a shift, the weights, and as rows: the shift, the means after it, and the centred squares."""
    weights, Y, d = rows.weights(), rows.targets(), rows.schema.n_features
    total, origin = float(weights.sum()), int(weights.argmax()) if problem.fit_intercept or problem.standardize else -1
    summary = np.empty((3, rows.schema.n_columns))
    summary[:, d:] = centring.centre(Y, weights, total, origin)
    features: Floats | Sparse
    if rows.is_sparse:
        features, summary[:, :d] = _shifted_sparse(rows.features(), weights, total, origin >= 0)
    else:
        features = _shifted_dense(rows.stored_features(), weights, total, origin, order, summary)
    np.maximum(summary[2] - total * summary[1] ** 2, 0, out=summary[2])
    return features, Y, weights, summary


def _shifted_dense(X: Array, weights: Floats, total: float, origin: int, order: _Layout, summary: Floats) -> Floats:
    """Each panel of columns is copied, and then centred while it is in the cache."""
    is_by_rows = X.strides[1] == X.itemsize
    features = np.empty(X.shape, order=order or ("C" if is_by_rows else "F"))
    least = _MIN_PANEL_WIDTH if features.flags.c_contiguous else _MIN_TRANSPOSED_WIDTH if is_by_rows else 1
    width = X.shape[1] if X.size <= _MAX_UNSHARED else max(least, _VALUES_IN_CACHE // len(X))
    panels = stretches(X.shape[1], width)
    is_transposed = is_by_rows and order == "F" and len(X) >= _MIN_TRANSPOSED_ROWS

    def centre_panel(index: int) -> None:
        columns = panels[index]
        if is_transposed:
            centring.copy_by_columns(DenseTable((X[:, columns],), None), features.T[columns])
        else:
            features[:, columns] = X[:, columns]
        summary[:, columns] = centring.centre(features[:, columns], weights, total, origin)

    for_each(centre_panel, len(panels))
    return features


def _shifted_sparse(X: Sparse, weights: Floats, total: float, needs_means: bool) -> tuple[Sparse, Floats]:
    from scipy.sparse import csr_array

    def column_sums(matrix: Sparse) -> Floats:
        return csr.column_sums(matrix.data, matrix.indices, matrix.indptr, weights, X.shape[1])

    is_readable = all(array.flags.c_contiguous and array.flags.aligned for array in (X.data, X.indices, X.indptr))
    if not (is_readable and X.indices.dtype == X.indptr.dtype and X.has_canonical_format):
        X = csr_array((X.data, X.indices, X.indptr), X.shape, copy=True)
        X.sum_duplicates()
    sums = column_sums(X)

    # Shifting fills a column in. One that is half zeros needs none: its mean is within its spread.
    filled, shift, shifted = (sums[0] > total / 2) & needs_means, np.zeros(X.shape[1]), X
    for _ in range(2 if filled.any() else 0):  # the second round makes a constant column exactly 0
        shift += np.where(filled, sums[1] / total, 0)
        shifted = X - csr_array(np.ones((len(weights), 1))) @ csr_array(shift[None])
        sums = column_sums(shifted)
    return shifted, np.array([shift, sums[1] / total if needs_means else np.zeros(len(shift)), sums[2]])


def reweighted(centred: Centred, weights: Floats, problem: RidgeProblem) -> Centred:
    """The same stored columns under other weights, such as a fold's."""
    stats, total = centred.stats, float(weights.sum())
    of_x, of_y = _moments(centred.features, weights, total), _moments(centred.Y, weights, total)
    means, sum_squares = np.hstack([of_x, of_y])
    stored = np.column_stack([stats.shift + means, np.zeros(len(means))])
    stats = ColumnStats(total, stored, sum_squares, stats.scaling, problem)
    return centred._replace(stats=stats, means=means * problem.fit_intercept, sqrt_weights=np.sqrt(weights))


def _moments(matrix: Floats | Sparse, weights: Floats, total: float) -> tuple[Floats, Floats]:
    """The means and the centred sums of squares."""
    means = weights @ matrix / total
    if isinstance(matrix, np.ndarray):
        sum_squares = np.empty(len(means))
        for columns in stretches(len(means), max(1, _VALUES_IN_CACHE // len(weights))):
            deviations = matrix[:, columns] - means[columns]
            sum_squares[columns] = np.einsum("i,ij,ij->j", weights, deviations, deviations)
        tolerance = (len(weights) * EPS) ** 2
    else:
        sum_squares, tolerance = weights @ matrix.power(2) - total * means**2, len(weights) * EPS
    sum_squares[sum_squares <= tolerance * total * means**2] = 0  # constant in these rows, though not in all
    return means, sum_squares
