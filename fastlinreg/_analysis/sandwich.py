"""Robust covariances in a Frame's coordinates. Each is one pass over the rows' scores, weight * residual * row."""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple, TypeVar

import numpy as np

from .._data.folds import coded_labels
from .._data.reader import Reader
from .._kernels import gram
from .._kernels.table import DenseTable
from .._types import Floats, Indices
from .frame import Frame, Regression, Rows

T = TypeVar("T")


def heteroskedastic(reader: Reader, regression: Regression, kind: str, n: int) -> Floats:
    """HC0 to HC3."""
    frame, doubt, power = regression.frame, regression.leverage_doubt, {"HC2": 0.5, "HC3": 1.0}.get(kind)
    origin = np.zeros(frame.rank)

    def summarise(rows: Rows) -> Floats:
        factors = rows.weights * rows.residuals[0]
        if power:
            left = 1 - rows.leverage()
            if left.min() <= doubt:
                raise ValueError(
                    f"Row {rows.offset + int(left.argmin())} has a leverage of 1, so {kind} divides by 0: it has an "
                    'extreme value, or a category of its own. Correct or drop it, or use cov="HC1".'
                )
            factors /= left if power == 1 else np.sqrt(left)
        return gram.about(DenseTable((rows.coordinates.T,), factors * factors), origin)

    total: Floats = _over_slices(reader, frame, summarise, operator.add)
    return total * (n / (n - frame.rank) if kind == "HC1" else 1)


def clustered(reader: Reader, frame: Frame, groups: Any, n: int) -> tuple[Floats, int]:
    """The covariance, and the number of clusters."""
    from scipy.sparse import csr_array

    codes = coded_labels("groups", groups)
    if len(codes) != reader.n_rows:
        raise ValueError(f"groups has a label for each of {len(codes)} rows, but there are {reader.n_rows}.")

    def summed(clusters: Indices, scores: Floats) -> tuple[Indices, Floats]:
        names, places = np.unique(clusters, return_inverse=True)
        members = csr_array((np.ones(len(places)), places, np.arange(len(places) + 1)), (len(places), len(names)))
        return names, np.asarray(members.T @ scores)

    def summarise(rows: Rows) -> tuple[Indices, Floats]:
        return summed(codes[rows.offset :][: len(rows.weights)][rows.weights > 0], _scores(rows))

    names, totals = _over_slices(
        reader, frame, summarise, lambda a, b: summed(np.append(a[0], b[0]), np.vstack([a[1], b[1]]))
    )
    if len(names) < 2:
        raise ValueError("groups must name at least 2 clusters: the scores of a single one sum to 0.")
    return totals.T @ totals * (len(names) / (len(names) - 1) * (n - 1) / (n - frame.rank)), len(names)


class _Stretch(NamedTuple):
    """Consecutive rows: their own sum, and the scores at each end that rows outside are correlated with."""

    total: Floats
    head: Floats
    tail: Floats


def autocorrelated(reader: Reader, frame: Frame, max_lag: int) -> Floats:
    """Newey and West's, with Bartlett's weights."""

    def last(scores: Floats) -> Floats:
        return scores[max(len(scores) - max_lag, 0) :].copy()

    def summarise(rows: Rows) -> _Stretch:
        scores = _scores(rows)
        return _Stretch(_bartlett(scores, max_lag), scores[:max_lag].copy(), last(scores))

    def merge(a: _Stretch, b: _Stretch) -> _Stretch:
        across = (
            _bartlett(np.vstack([a.tail, b.head]), max_lag) - _bartlett(a.tail, max_lag) - _bartlett(b.head, max_lag)
        )
        return _Stretch(
            a.total + b.total + across, np.vstack([a.head, b.head])[:max_lag], last(np.vstack([a.tail, b.tail]))
        )

    return _over_slices(reader, frame, summarise, merge).total


def _bartlett(scores: Floats, max_lag: int) -> Floats:
    """The sum of s_t s_u' (1 - |t - u| / L) for |t - u| < L = max_lag + 1.

    Two rows share L - |t - u| windows of length L, so it is the sum of the windows' squares over L.
    """
    n, length = len(scores), max_lag + 1
    running = np.vstack([np.zeros(scores.shape[1]), np.cumsum(scores, axis=0)])
    ends = np.arange(1, n + length)
    windows = running[np.minimum(ends, n)] - running[np.maximum(ends - length, 0)]
    return np.asarray(windows.T @ windows / length)


def _scores(rows: Rows) -> Floats:
    """One to a row, for the rows of positive weight."""
    return np.asarray((rows.coordinates * (rows.weights * rows.residuals[0])).T[rows.weights > 0])


def _over_slices(reader: Reader, frame: Frame, summarise: Callable[[Rows], T], merge: Callable[[T, T], T]) -> T:
    return reader.reduce(lambda block: reduce(merge, map(summarise, frame.slices(block))), merge, as_dense=True)
