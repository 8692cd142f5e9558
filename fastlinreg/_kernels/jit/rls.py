"""Recursive least squares in square-root form: each row is rotated into a triangular factor.

`factor` is d x padded(d + k) and holds [R z], with R'R the information matrix and Rw = z. What
lies below its diagonal is never read. `columns` has a row for each of the names below, and an
entry for each column of [X y].
"""

import math

from ..._types import Floats
from . import inlined, kernel
from .lanes import LANES, fma, load, scratch, store

MEAN_HIGH, MEAN_LOW, RECENT_SIZE, LAST_VALUE = range(4)
# A row of the factor is not forgotten while its diagonal is below this share of its feature's recent size.
FLOOR = 1e-6


@inlined
def _centre(columns: Floats, j: int, value: float, weight: float) -> float:
    """Return the value's gap from the mean, and move the mean, which is a double-double."""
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
    centred: bool,
) -> tuple[int, float]:
    """Return the rows done, and the total weight of all so far. Stopping short leaves the state unusable.

    An intercept is handled by centring, as in Welford's update, so it is not penalised. The row is
    held as share * row: eliminating it then needs no square root, and leaves its prediction error.
    """
    (n, d), k, width = X.shape, Y.shape[1], factor.shape[1]
    row, fading = scratch(width), math.sqrt(forgetting)
    for i in range(n):
        kept = forgetting * weight
        weight = kept + 1
        share = math.sqrt(kept / weight) if centred else 1.0
        for j in range(d + k):
            value = X[i, j] if j < d else Y[i, j - d]
            row[j] = _centre(columns, j, value, weight) if centred else value
            if value != columns[LAST_VALUE, j]:  # an idle feature keeps its size, and so its floor
                columns[RECENT_SIZE, j] = max(fading * columns[RECENT_SIZE, j], share * abs(row[j]))
                columns[LAST_VALUE, j] = value

        for j in range(d):
            diagonal, entering = factor[j, j], share * row[j]
            keep = fading if diagonal > FLOOR * columns[RECENT_SIZE, j] else 1.0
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
