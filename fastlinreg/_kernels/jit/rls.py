"""Recursive least squares in square-root form: each row is rotated into a triangular factor.

`factor` is d x padded(d + k) and holds [R z], with R'R the information matrix and Rw = z. What
lies below its diagonal is never read. `columns` has a row for each name below, and an entry for each
column of [X y].
"""

import math

from ..._base.types import Floats
from . import inlined, kernel
from .lanes import LANES, fma, load, scratch, store

MEAN_HIGH, MEAN_LOW, RECENT_SIZE, FOLLOWS_OTHERS = range(4)

# What elimination leaves of a feature teaches nothing if it is below this share of the feature's recent size.
# Otherwise rounding would pass for news about a direction that no row excites, and the less that is
# known about that direction, the farther the noise in y would move it. Forgetting makes that far worse.
_CANCELLED = 1e-12
_CANCELLED_IF_FORGETTING = 1e-10
_STORED_ERROR = 2.0**-51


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
def _length(a: float, b: float) -> float:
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

    An intercept is handled by centring, as in Welford's update, so it is not penalised. The row is
    held as share * row: eliminating it then needs no square root, and leaves its prediction error.
    A row of the factor whose diagonal is down to `floor` fades no further.
    """
    (n, d), k, width = X.shape, Y.shape[1], factor.shape[1]
    row, fading = scratch(width), math.sqrt(forgetting)
    tolerance = _CANCELLED if forgetting == 1 else _CANCELLED_IF_FORGETTING
    for i in range(n):
        kept = forgetting * weight
        weight = kept + 1
        share = math.sqrt(kept / weight) if centred else 1.0
        for j in range(d + k):
            value = X[i, j] if j < d else Y[i, j - d]
            row[j] = _centre(columns, j, value, weight) if centred else value
            columns[RECENT_SIZE, j] = max(forgetting * columns[RECENT_SIZE, j], share * abs(row[j]))

        for j in range(d):
            is_rounding = abs(row[j]) < tolerance * columns[RECENT_SIZE, j] + _STORED_ERROR * abs(X[i, j])
            columns[FOLLOWS_OTHERS, j] = is_rounding
            diagonal, entering = factor[j, j], 0.0 if is_rounding else share * row[j]
            keep = fading if diagonal > floor else 1.0
            length = _length(keep * diagonal, entering)
            if not length < math.inf:
                return i, weight
            cosine, ratio = keep * diagonal / length, row[j] * (-1 / diagonal)
            of_old, of_new = cosine * keep, entering / length * share
            for at in range(j - j % LANES, width, LANES):
                old, new = load(factor, j * width + at), load(row, at)
                store(row, at, fma(ratio, old, new))
                store(factor, j * width + at, fma(of_old, old, of_new * new))
            share *= cosine

        for target in range(k):
            errors[i, target] = row[d + target]
            if not math.isfinite(errors[i, target]):
                return i, weight
    return n, weight
