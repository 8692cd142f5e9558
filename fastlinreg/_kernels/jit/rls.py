"""Recursive least squares in square-root form: each row is rotated into a triangular factor (Gentleman 1973).

`factor` is d x padded(d + k) and holds [R z], with R'R the information matrix and Rw = z. What
lies below its diagonal is never read. `columns` has a row for each name below, and an entry for each
column of [X y].
"""

import math

from ..._base.types import Floats
from . import inlined, kernel
from .lanes import LANES, fma, load, scratch, store

MEAN_HIGH, MEAN_LOW, RECENT_SIZE, IS_DEPENDENT = range(4)

# After elimination, an entry below this fraction of its feature's recent size is treated as 0. Otherwise rounding
# error would count as information about a direction that no row excites, and the noise in y would move w far
# along it. Forgetting makes that much worse.
_RANK_TOLERANCE = 1e-12
_RANK_TOLERANCE_IF_FORGETTING = 1e-10
_INPUT_ROUNDING = 2.0**-51


@inlined
def _centre(columns: Floats, j: int, value: float, weight: float) -> float:
    """Return the value's gap from the mean, and move the mean."""
    high, low = columns[MEAN_HIGH, j], columns[MEAN_LOW, j]
    gap = (value - high) - low
    step = low + gap / weight
    moved = high + step
    part = moved - high
    columns[MEAN_HIGH, j], columns[MEAN_LOW, j] = moved, (high - (moved - part)) + (step - part)
    return float(gap)


@inlined
def _hypot(a: float, b: float) -> float:
    square = a * a + b * b
    return math.sqrt(square) if 1e-290 < square < 1e290 else math.hypot(a, b)


@kernel
def rows(
    X: Floats,
    Y: Floats,
    errors: Floats,
    factor: Floats,
    columns: Floats,
    weight: float,
    forgetting: float,
    floor: float,
    centred: bool,
) -> tuple[int, float]:
    """Return the rows done, and the total weight of all so far. Stopping short leaves the state unusable.

    An intercept is handled by centring, as in Welford (1962), so it is not penalised. The row is
    held as scale * row: eliminating it then needs no square root, and leaves its prediction error.
    A row of the factor whose diagonal is down to `floor` decays no further.
    """
    (n, d), k, width = X.shape, Y.shape[1], factor.shape[1]
    row, decay = scratch(width), math.sqrt(forgetting)
    tolerance = _RANK_TOLERANCE if forgetting == 1 else _RANK_TOLERANCE_IF_FORGETTING
    for i in range(n):
        kept = forgetting * weight
        weight = kept + 1
        scale = math.sqrt(kept / weight) if centred else 1.0
        for j in range(d + k):
            value = X[i, j] if j < d else Y[i, j - d]
            row[j] = _centre(columns, j, value, weight) if centred else value
            columns[RECENT_SIZE, j] = max(forgetting * columns[RECENT_SIZE, j], scale * abs(row[j]))

        for j in range(d):
            is_rounding = abs(row[j]) < tolerance * columns[RECENT_SIZE, j] + _INPUT_ROUNDING * abs(X[i, j])
            columns[IS_DEPENDENT, j] = is_rounding
            diagonal, entering = factor[j, j], 0.0 if is_rounding else scale * row[j]
            keep = decay if diagonal > floor else 1.0
            norm = _hypot(keep * diagonal, entering)
            if not norm < math.inf:
                return i, weight
            cosine, ratio = keep * diagonal / norm, row[j] * (-1 / diagonal)
            of_old, of_new = cosine * keep, entering / norm * scale
            for at in range(j - j % LANES, width, LANES):
                old, new = load(factor, j * width + at), load(row, at)
                store(row, at, fma(ratio, old, new))
                store(factor, j * width + at, fma(of_old, old, of_new * new))
            scale *= cosine

        for target in range(k):
            errors[i, target] = row[d + target]
            if not math.isfinite(errors[i, target]):
                return i, weight
    return n, weight
