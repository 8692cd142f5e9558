"""Robust covariances in orthonormal coordinates. Each is one pass over the rows' scores, weight * residual * row."""

import operator
from collections.abc import Sequence
from functools import partial, reduce
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg.lapack import dgejsv

from .._base import AccuracyWarning, Floats, Indices, warn
from .._data.blocks import Block, Side, concatenate_sides, distinct
from .._data.readers import Need, Reader
from .._kernels.effects import add_rows
from .orthonormal import OrthonormalBasis, Regression, Rows
from .scores import Part, Scores, from_scores

_EIGENVALUE_TOLERANCE = 1e-12  # an eigenvalue this far below the largest may be only rounding
_LEAST_EXPONENT = -400  # of a unit beside the largest, so that its square does not underflow


def heteroskedastic(reader: Reader, regression: Regression, kind: str) -> Floats:
    """HC0 (White, 1980), and HC1 to HC3 (MacKinnon and White, 1985). HC1 is still without its factor."""
    return from_scores(reader, regression, partial(_by_row, reader, kind, regression.leverage_tolerance))


def _by_row(reader: Reader, kind: str, tolerance: float, scores: Scores) -> Floats | None:
    def summarise(part: Part) -> Floats:
        factors = part.factors
        if part.leverage is not None:
            complement = 1 - part.leverage
            if complement.min() <= tolerance:
                raise ValueError(
                    f"Row {part.offset + int(complement.argmin())} has a leverage of 1, so {kind} divides by 0: it has "
                    'an extreme value, or a category of its own. Correct or drop it, or use cov="HC1".'
                )
            factors /= complement if kind == "HC3" else np.sqrt(complement)
        return scores.products(part.rows, factors * factors)

    def of_block(block: Block) -> Floats:
        return reduce(operator.add, map(summarise, scores.parts(block, with_leverage=kind in ("HC2", "HC3"))))

    return scores.in_coordinates(reader.reduce(of_block, operator.add, as_dense=scores.are_dense))


class _Cells(NamedTuple):
    """The summed scores of each combination of the group ids that has a row of positive weight."""

    ids: list[Side]  # for each way of clustering
    totals: Any  # dense or sparse

    def merged(self, other: "_Cells") -> "_Cells":
        ids = [concatenate_sides(pair) for pair in zip(self.ids, other.ids, strict=True)]
        codes, firsts = distinct(ids)
        return _Cells([column[firsts] for column in ids], _summed(codes, _stacked([self.totals, other.totals])))


def clustered(reader: Reader, regression: Regression, ways: Sequence[str]) -> tuple[Floats, list[int]]:
    """The covariance without its factor for the parameters, and the number of clusters in each side column.

    Several ways combine by inclusion and exclusion (Cameron, Gelbach and Miller, 2011).
    """
    covariance, counts = from_scores(reader, regression, partial(_by_cluster, reader, ways))
    covariance *= min(counts) / (min(counts) - 1)
    return covariance if len(ways) == 1 else _semi_definite(covariance, regression.basis), counts


def _by_cluster(reader: Reader, ways: Sequence[str], scores: Scores) -> tuple[Floats, list[int]] | None:
    def of_block(block: Block) -> _Cells:
        codes, firsts = distinct(ids := [block.side[way] for way in ways])
        n_cells = len(firsts)
        totals: Any = np.zeros((n_cells, scores.basis.rank)) if scores.are_dense else 0
        has_weight = np.zeros(n_cells, bool)
        for offset, rows, factors, counted, _ in scores.parts(block):
            own = codes[offset - block.offset :][: len(counted)][counted]
            has_weight[own], rows = True, rows if counted.all() else rows[np.flatnonzero(counted)]
            if scores.are_dense:
                add_rows(totals, own, rows, factors[counted])
            else:
                totals += _summed(own, rows, factors[counted], n_cells)
        return _Cells([column[firsts[has_weight]] for column in ids], totals[np.flatnonzero(has_weight)])

    ids, totals = reader.reduce(of_block, _Cells.merged, as_dense=scores.are_dense)
    counts = [len(distinct([column])[1]) for column in ids]
    if min(counts) < 2:
        raise ValueError("groups must name at least 2 clusters: the scores of a single one sum to 0.")
    products = np.zeros((totals.shape[1],) * 2)
    for size in range(1, len(ways) + 1):
        for some in combinations(ids, size):
            products += (-1) ** (size + 1) * scores.products(
                totals if size == len(ways) else _summed(distinct(some)[0], totals)
            )
    covariance = scores.in_coordinates(products)
    return None if covariance is None else (covariance, counts)


def _summed(codes: Indices, rows: Any, factors: Floats | None = None, count: int | None = None) -> Any:
    """For each code, the sum of its rows times their factors."""
    from scipy.sparse import csr_array

    values, shape = (
        np.ones(len(codes)) if factors is None else factors,
        (len(codes), count or codes.max(initial=-1) + 1),
    )
    sums = csr_array((values, codes, np.arange(len(codes) + 1)), shape).T
    return sums @ rows if isinstance(rows, np.ndarray) else sums.tocsr() @ rows


def _stacked(parts: Sequence[Any]) -> Any:
    from scipy.sparse import vstack

    return np.vstack(parts) if isinstance(parts[0], np.ndarray) else vstack(parts, format="csr")


def _semi_definite(covariance: Floats, basis: OrthonormalBasis) -> Floats:
    """With its negative eigenvalues set to 0: those of the parameters' covariance in the user's units, as in fixest."""
    values = np.linalg.eigvalsh(covariance)
    if values.min(initial=0) >= -_EIGENVALUE_TOLERANCE * abs(values).max(initial=0):
        return covariance
    warn(
        "Clustering in several ways gave a covariance with negative eigenvalues, which were set to 0. One of the ways "
        "has too few clusters, or adds little correlation. A standard error that is left at 0 is NaN. "
        "Compare with the errors from each way alone.",
        AccuracyWarning,
    )
    axes, powers = basis.of_parameters(), basis.stats.scaling.features
    norms, powers = np.linalg.norm(axes, axis=1), np.append(np.zeros(len(axes) - len(powers)), powers)
    axes, logs = axes[norms > 0] / norms[norms > 0, None], np.log2(norms[norms > 0]) - powers[norms > 0]
    units = np.exp2((logs - logs.max()).clip(_LEAST_EXPONENT))[:, None]
    # Jacobi's method keeps the small eigenvalues of a matrix that is so unequally scaled (Demmel and Veselic, 1992).
    # The options ask for that accuracy under the scaling of both sides, and for no small value to be flushed to 0.
    values, left, right, scale, *_ = dgejsv(units * (axes @ covariance @ axes.T) * units.T, joba=2, jobr=0)
    # A negative eigenvalue is a singular value whose two vectors are opposed.
    parts = left * np.sqrt(values * (scale[0] / scale[1]) * ((left * right).sum(axis=0) < 0))
    negative = np.linalg.lstsq(axes, parts / units)[0]
    return np.asarray(covariance + negative @ negative.T)


class _Segment(NamedTuple):
    """Consecutive rows: their own sum, and the scores at each end that rows outside are correlated with."""

    total: Floats
    head: Floats
    tail: Floats


def autocorrelated(reader: Reader, basis: OrthonormalBasis, max_lag: int) -> Floats:
    """The estimator of Newey and West (1987), with Bartlett's weights."""
    reader.require_order(Need('cov="HAC"'))

    def last(scores: Floats) -> Floats:
        return scores[max(len(scores) - max_lag, 0) :].copy()

    def summarise(rows: Rows) -> _Segment:
        scores = _scores(rows)
        return _Segment(_bartlett(scores, max_lag), scores[:max_lag].copy(), last(scores))

    def merge(a: _Segment, b: _Segment) -> _Segment:
        joined = _bartlett(np.vstack([a.tail, b.head]), max_lag)
        across = joined - _bartlett(a.tail, max_lag) - _bartlett(b.head, max_lag)
        head, tail = np.vstack([a.head, b.head])[:max_lag], last(np.vstack([a.tail, b.tail]))
        return _Segment(a.total + b.total + across, head, tail)

    return basis.reduce_slices(reader, summarise, merge).total


def _bartlett(scores: Floats, max_lag: int) -> Floats:
    """The sum of s_t s_u' (1 - |t - u| / L) for |t - u| < L = max_lag + 1.

    Two rows share L - |t - u| windows of length L, so it is the sum of the outer products of the windows' sums, over L.
    """
    n, width = len(scores), max_lag + 1
    running = np.vstack([np.zeros(scores.shape[1]), np.cumsum(scores, axis=0)])
    ends = np.arange(1, n + width)
    windows = running[np.minimum(ends, n)] - running[np.maximum(ends - width, 0)]
    return np.asarray(windows.T @ windows / width)


def _scores(rows: Rows) -> Floats:
    """One to a row, for the rows of positive weight."""
    return np.asarray((rows.coordinates * (rows.weights * rows.residuals[0])).T[rows.weights > 0])
