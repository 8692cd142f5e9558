"""Rows held in memory, checked and centred, for solvers that work on them directly.

Sums of squares come from the corrected two-pass algorithm (Chan, Golub and LeVeque, 1983).
"""

import math
from dataclasses import replace
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from ..._base import Array, Floats, Sparse
from ..._data.blocks import Block, Scaling
from ..._data.moments import require_weight
from ..._kernels import csr
from ..._runtime import for_each
from .column_stats import ColumnStats
from .problems import RidgeProblem
from .tolerances import EPS

_VALUES_IN_CACHE = 2**16
_MIN_PANEL_WIDTH = 64

_Layout: TypeAlias = Literal["C", "F", None]


class Centred(NamedTuple):
    stats: ColumnStats
    rows: Block  # those of positive weight, in the solver's units
    matrix: Floats | Sparse  # [X y] of those rows, shifted
    means: Floats  # what is still to subtract from `matrix`: small beside each column's spread
    sqrt_weights: Floats

    def targets(self) -> Floats:
        """The last columns of `matrix`."""
        Y = self.matrix[:, self.stats.d :]
        return Y if isinstance(Y, np.ndarray) else Y.toarray()


def centre(rows: Block, problem: RidgeProblem, order: _Layout = None) -> Centred:
    """`order` asks for the layout of a dense matrix. By default it is that of the rows."""
    scaling = Scaling.identity(rows.schema.n_features, rows.schema.n_targets)
    with np.errstate(all="ignore"):
        matrix, weights, shift, remainder, sum_squares = _shifted(rows, problem, order)
        sizes = np.sqrt(sum_squares / weights.sum()) + abs(shift)
    zero_columns = matrix[:, np.flatnonzero(sizes == 0)]  # all zeros, unless their squares underflowed
    if (
        not (weights.min() > 0 and np.isfinite(sizes).all())
        or not Scaling.for_sizes(sizes, weights.max(), rows.schema.n_features).is_identity
        or abs(zero_columns).sum()
    ):
        rows.check()
        require_weight(weights.max())
        scaling = rows.safe_scaling()
        rows = rows.rescaled(scaling)
        matrix, weights, shift, remainder, sum_squares = _shifted(rows, problem, order)

    means = np.column_stack([shift + remainder, (shift - (shift + remainder)) + remainder])
    stats = ColumnStats(float(weights.sum()), means, sum_squares, scaling, problem)
    if not problem.fit_intercept:
        matrix, remainder = rows.matrix() if shift.any() else matrix, np.zeros_like(remainder)
    return Centred(stats, rows, matrix, remainder, np.sqrt(weights))


def _shifted(
    rows: Block, problem: RidgeProblem, order: _Layout
) -> tuple[Floats | Sparse, Floats, Floats, Floats, Floats]:
    """Return [X y] - shift, the weights, the shift, the means minus the shift, and the centred sums of squares."""
    weights, needs_means = rows.weights(), problem.fit_intercept or problem.standardize
    if rows.is_sparse:
        matrix, (shift, remainder, sum_squares) = _shifted_sparse(rows, weights, needs_means)
    else:
        matrix, (shift, remainder, sum_squares) = _shifted_dense(rows, weights, needs_means, order)
    return matrix, weights, shift, remainder, np.maximum(sum_squares - weights.sum() * remainder**2, 0)


def _shifted_dense(rows: Block, weights: Floats, needs_means: bool, order: _Layout) -> tuple[Floats, Floats]:
    """Each panel of columns is read, centred in the cache, and written once."""
    d, X = rows.schema.n_features, rows.stored_features()
    matrix = np.empty((len(X), rows.schema.n_columns), order=order or ("C" if X.strides[1] == X.itemsize else "F"))
    summary, width = np.empty((3, matrix.shape[1])), max(_MIN_PANEL_WIDTH, _VALUES_IN_CACHE // len(X))

    def centre_columns(index: int) -> None:
        columns = slice(index * width, min((index + 1) * width, d))
        matrix[:, columns], summary[:, columns] = _centred(X[:, columns], weights, needs_means)

    for_each(centre_columns, math.ceil(d / width))
    matrix[:, d:], summary[:, d:] = _centred(rows.targets(), weights, needs_means)
    return matrix, summary


def _shifted_sparse(rows: Block, weights: Floats, needs_means: bool) -> tuple[Sparse, Floats]:
    from scipy.sparse import csr_array

    Y, of_targets = _centred(rows.targets(), weights, needs_means)
    raw: Sparse = replace(rows, y=(Y,)).matrix()
    matrix: Sparse = raw
    d, p, total = rows.schema.n_features, rows.schema.n_columns, weights.sum()
    present, sums, sum_squares = csr.column_sums(matrix.data, matrix.indices, matrix.indptr, weights, p)

    # Shifting fills a column in. One that is half zeros needs none: its mean is within its spread.
    filled, shift = (present > total / 2) & (np.arange(p) < d) & needs_means, np.zeros(p)
    for _ in range(2 if filled.any() else 0):  # the second round makes a constant column exactly 0
        shift += np.where(filled, sums / total, 0)
        matrix = raw - csr_array(np.ones((len(weights), 1))) @ csr_array(shift[None])
        _, sums, sum_squares = csr.column_sums(matrix.data, matrix.indices, matrix.indptr, weights, p)
    summary = np.array([shift, sums / total if needs_means else np.zeros(p), sum_squares])
    summary[:, d:] = of_targets
    return matrix, summary


def _centred(columns: Array, weights: Floats, needs_means: bool) -> tuple[Floats, tuple[Floats, Floats, Floats]]:
    """A shifted copy, and its shift, means and sums of squares. Shifting by a row first makes constants exactly 0."""
    with np.errstate(all="ignore"):
        work, total = columns.astype(np.float64), weights.sum()
        shift = remainder = np.zeros(work.shape[1])
        if needs_means:
            shift = work[weights.argmax()].copy()
            work -= shift
            step = (shift + weights @ work / total) - shift
            work -= step
            shift, remainder = shift + step, weights @ work / total
        sum_squares = np.einsum("ij,ij->j", work, work) if (weights == 1).all() else weights @ np.square(work)
    return work, (shift, remainder, sum_squares)


def reweighted(centred: Centred, weights: Floats, problem: RidgeProblem) -> Centred:
    """The same stored matrix under other weights, such as a fold's."""
    matrix, stats, total = centred.matrix, centred.stats, float(weights.sum())
    means = weights @ matrix / total
    if isinstance(matrix, np.ndarray):
        sum_squares, step = np.empty(len(means)), max(1, _VALUES_IN_CACHE // len(weights))
        for start in range(0, len(means), step):
            deviations = matrix[:, start : start + step] - means[start : start + step]
            sum_squares[start : start + step] = np.einsum("i,ij,ij->j", weights, deviations, deviations)
        tolerance = (len(weights) * EPS) ** 2
    else:
        sum_squares, tolerance = weights @ matrix.power(2) - total * means**2, len(weights) * EPS
    sum_squares[sum_squares <= tolerance * total * means**2] = 0  # constant in these rows, though not in all

    stored = np.column_stack([stats.shift + means, np.zeros(len(means))])
    stats = ColumnStats(total, stored, sum_squares, stats.scaling, problem)
    return centred._replace(stats=stats, means=means * problem.fit_intercept, sqrt_weights=np.sqrt(weights))
