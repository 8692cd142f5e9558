"""The first try at one alpha: plain coordinate descent, for about as long as the exact solvers would take."""

from typing import NamedTuple

import numpy as np

from ..._base import Floats, Indices
from ..._kernels.coordinates import descend
from ..._runtime import mapped, stretches
from ..plan import thresholds
from .data import LassoData
from .objective import Terms

_WORK_PER_TASK = 2**22
# Descent crawls once the support has nearly as many features as there are rows, unless a ridge penalty helps.
_MAX_SUPPORT_SHARE = 0.85


class Descended(NamedTuple):
    """A row or entry for each target."""

    coef: Floats
    gradient: Floats
    rss: Floats
    n_iter: Indices
    levels: Floats  # 0 for a solution. Otherwise `coef` is a rough one, at this multiple of alpha


def descend_plainly(data: LassoData, terms: Terms, max_iter: int) -> Descended:
    stats, limits, first = data.stats, thresholds(), data.coordinates()
    budget = limits.plain_descent_work + limits.plain_descent_sweeps * first.work_per_sweep
    max_support = stats.d if terms.l2.any() else int(_MAX_SUPPORT_SHARE * (data.n_rows or np.iinfo(np.int32).max))

    def solve(targets: slice) -> tuple[Floats, Floats, Floats, Indices, Floats]:
        x = data.coordinates() if targets.start else first
        return descend(x, targets.start, targets.stop, stats.sum_squares, *terms, budget, max_iter, max_support)

    k = len(stats.sum_squares) - stats.d
    parts = mapped(solve, stretches(k, max(int(_WORK_PER_TASK // (first.work_per_sweep + 1000)), k // 16, 1)))
    return Descended(*(parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))))
