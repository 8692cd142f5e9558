"""The largest and smallest singular values of a triangular factor: exact where that is cheap, and else estimated."""

from functools import partial

import numpy as np
from scipy.linalg import solve_triangular

from ..._base import Floats, Indices
from ..._kernels import extremes
from ..._runtime import mapped
from .products import threaded_product

MAX_EXACT_RANK, _MAX_EXACT_RANK_IF_ROUGH = 128, 40  # past these they would cost more than the fit
_STEPS, _ROUGH_STEPS = 14, 5  # the fewer still find an eigenvalue that stands out by a factor of 3
_MIN_THREADED_RANK = 500


def singular_range(
    lower: Floats, order: Indices | None = None, scale: Floats | None = None, *, roughly: bool = False
) -> tuple[float, float]:
    """Those of the basis of `lower`, with each of its columns divided by its entry of `scale`, if that is given."""
    if lower.shape[1] <= (_MAX_EXACT_RANK_IF_ROUGH if roughly else MAX_EXACT_RANK):
        return extremes.singular_range(lower, order, scale)
    (smallest, _), (largest, _) = _both_ends(lower, order, scale, _ROUGH_STEPS if roughly else _STEPS)
    return largest, smallest


def extreme_subspace(lower: Floats) -> Floats:
    """Orthonormal rows, whose span nearly holds the eigenvectors of lower lower' at both ends of its spectrum."""
    (_, of_smallest), (_, of_largest) = _both_ends(lower, None, None, _STEPS)
    # Those are of lower' lower. Each is mapped in the way that favours its own end.
    at_smallest = solve_triangular(lower, of_smallest.T, trans="T", lower=True, check_finite=False)
    return np.linalg.qr(np.hstack([at_smallest, threaded_product(lower, of_largest.T)])).Q.T


def _both_ends(lower: Floats, order: Indices | None, scale: Floats | None, n_steps: int) -> list[tuple[float, Floats]]:
    find = partial(extremes.extreme_by_lanczos, lower, order, scale, n_steps)
    return mapped(find, (True, False)) if lower.shape[1] >= _MIN_THREADED_RANK else [find(True), find(False)]
