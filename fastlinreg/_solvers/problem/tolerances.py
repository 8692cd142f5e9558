"""The accuracy that fits guarantee, and the rounding that their error bounds allow for."""

import math
from collections.abc import Iterable

import numpy as np

EPS = float(np.finfo(np.float64).eps)
GUARANTEE = 1e-10
# A generous bound on the rounding error of one pass and one factorisation, relative to the
# norms of the columns. Sums of many equal terms come nearest to it.
ROUNDING = 16 * EPS
# The relative error of a stored value, from the few operations that computed it.
STORED_ERROR = 2 * EPS


class UnrepresentableError(ValueError):
    """The data's sizes are too extreme for float64 to hold the answer."""


def worst_ratio(errors: Iterable[float], sizes: Iterable[float]) -> float:
    """The largest relative error. 0 / 0 counts as 0, and NaN as infinite."""
    if isinstance(errors, np.ndarray) and isinstance(sizes, np.ndarray) and len(errors) > 32:
        with np.errstate(all="ignore"):
            ratios = np.where((sizes > 0) & (errors > 0), errors / sizes, np.inf)
        return float(np.fmax.reduce(ratios[errors != 0], initial=0))
    worst = 0.0
    for error, size in zip(errors, sizes, strict=True):
        if error != 0:
            worst = max(worst, float(error / size) if size > 0 and error > 0 else math.inf)
    return worst
