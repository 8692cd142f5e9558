"""Randomly pivoted Cholesky (Chen, Epperly, Tropp and Webber 2022): a low-rank approximation of a kernel matrix.

Pivots are drawn with probability proportional to the diagonal of the residual matrix.
"""

from typing import Any

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dpstrf

from ..._base import Floats, Indices
from .matrix import KernelMatrix, require_finite
from .tiles import for_each_stretch

_BLOCK_SIZE = 128
# A row whose residual diagonal is below this many roundings is numerically in the span of the pivots.
_FLOOR_IN_EPS = 400
# A pivot much smaller than the others of its block is kept for a later one, where it cannot magnify their rounding.
_MIN_PIVOT_RATIO = 1e-4


def low_rank(B: KernelMatrix, max_rank: int, trace_tol: float, seed: int, dtype: Any) -> tuple[Floats, Indices, float]:
    """Return F (rank x n) with F'F near B, the pivots, and the trace of B - F'F. F[:, pivots] is upper triangular.

    Stop at `max_rank`, or once that trace is down to `trace_tol`.
    """
    factor, pivots, random = np.empty((max_rank, B.n), dtype), np.empty(0, np.intp), np.random.default_rng(seed)
    residual, floor = np.maximum(B.diagonal, 0), _FLOOR_IN_EPS * np.finfo(dtype).eps.item() * abs(B.diagonal)
    while len(pivots) < max_rank and residual.sum() > trace_tol:
        rank = len(pivots)
        drawn = np.unique(random.choice(B.n, min(_BLOCK_SIZE, max_rank - rank), p=residual / residual.sum()))
        known, sqrt_weights = factor[:rank, drawn], B.sqrt_weights[drawn]
        corner = B.kernel.tile(B.points[drawn], B.points[drawn]) * np.outer(sqrt_weights, sqrt_weights)
        corner = require_finite(corner) - known.T @ known
        min_pivot = max(floor[drawn].max(), _MIN_PIVOT_RATIO * corner.diagonal().max())
        upper, order, count, _ = dpstrf(corner, tol=min_pivot)
        if corner.diagonal().max() <= 0:
            residual[drawn] = 0
            continue
        chosen = order[:count] - 1
        inverse = solve_triangular(upper[:count, :count], np.eye(count), trans="T", check_finite=False)
        _extend(B, factor[: rank + count], residual, drawn[chosen], known[:, chosen], inverse.astype(dtype))
        pivots = np.append(pivots, drawn[chosen])
        residual[residual <= floor] = residual[pivots] = 0
    return factor[: len(pivots)], pivots, float(residual.sum())


def _extend(B: KernelMatrix, factor: Floats, residual: Floats, rows: Indices, known: Floats, inverse: Floats) -> None:
    rank = len(known)

    def extend(columns: slice) -> None:
        entries = B.entries(rows, columns).astype(factor.dtype, copy=False)
        factor[rank:, columns] = new = inverse @ (entries - known.T @ factor[:rank, columns])
        residual[columns] -= np.einsum("ij,ij->j", new, new)

    for_each_stretch(B.kernel, extend, B.n)
