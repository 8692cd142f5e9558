"""Randomly pivoted Cholesky (Chen, Epperly, Tropp and Webber): a low-rank picture of a kernel matrix.

Rows are drawn with odds in proportion to what the picture so far leaves of their diagonal entry.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dpstrf

from ..._base import Floats, Indices
from .matrix import KernelMatrix, require_finite
from .tiles import for_each_stretch

_DRAWN_AT_ONCE = 128
# A row of which less than this many roundings are left is in the span of the pivots, as far as can be told.
_SPENT = 400
# A draw much smaller than the others is left for a later round, where it cannot magnify their rounding.
_SMALL_IN_ITS_ROUND = 1e-4


class LowRank(NamedTuple):
    factor: Floats  # rank x n, with factor' factor near B; factor[:, pivots] is upper triangular
    pivots: Indices
    left: float  # the trace of the difference


def low_rank(
    system: KernelMatrix, max_rank: int, enough: float, random: np.random.Generator, dtype: Any = np.float64
) -> LowRank:
    """Stop at `max_rank`, or once the trace that is left is down to `enough`."""
    factor, pivots = np.empty((max_rank, system.n), dtype), np.empty(0, np.intp)
    left, floor = np.maximum(system.diagonal, 0), _SPENT * np.finfo(dtype).eps.item() * abs(system.diagonal)
    while len(pivots) < max_rank and left.sum() > enough:
        rank = len(pivots)
        drawn = np.unique(random.choice(system.n, min(_DRAWN_AT_ONCE, max_rank - rank), p=left / left.sum()))
        known, sqrt_weights = factor[:rank, drawn], system.sqrt_weights[drawn]
        corner = system.kernel.tile(system.points[drawn], system.points[drawn]) * np.outer(sqrt_weights, sqrt_weights)
        corner = require_finite(corner) - known.T @ known
        least = max(floor[drawn].max(), _SMALL_IN_ITS_ROUND * corner.diagonal().max())
        upper, order, count, _ = dpstrf(corner, tol=least)
        if corner.diagonal().max() <= 0:
            left[drawn] = 0
            continue
        chosen = order[:count] - 1
        inverse = solve_triangular(upper[:count, :count], np.eye(count), trans="T", check_finite=False)
        _extend(system, factor[: rank + count], left, drawn[chosen], known[:, chosen], inverse.astype(dtype))
        pivots = np.append(pivots, drawn[chosen])
        left[left <= floor] = left[pivots] = 0
    return LowRank(factor[: len(pivots)], pivots, float(left.sum()))


def _extend(system: KernelMatrix, factor: Floats, left: Floats, rows: Indices, known: Floats, inverse: Floats) -> None:
    rank = len(known)

    def extend(columns: slice) -> None:
        entries = system.entries(rows, columns).astype(factor.dtype, copy=False)
        factor[rank:, columns] = new = inverse @ (entries - known.T @ factor[:rank, columns])
        left[columns] -= np.einsum("ij,ij->j", new, new)

    for_each_stretch(system.kernel, extend, system.n)
