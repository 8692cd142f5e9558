"""Two LMS runs side by side: one on perturbed rows, and its gap from the one on the original rows."""

import math

from ..._base.types import Floats
from . import kernel
from .lanes import dot


@kernel
def follow(
    X: Floats,
    y: Floats,
    dX: Floats,
    dy: Floats,
    gain: float,
    w: Floats,
    gap: Floats,
    terms: Floats,
    drift: Floats,
    growth: Floats,
) -> None:
    """Advance w and the gap in place, and fill in the last three. `growth` is what each row adds to the bound.

    The gap has its own recurrence, gap <- (I - gain x x') gap + term, so a tiny one keeps its digits.
    """
    n, d = X.shape
    for i in range(n):
        error, change = y[i] - dot(X, i * d, w, d), dy[i] - dot(dX, i * d, w, d)
        projection = dot(X, i * d, gap, d)
        drift[i] = growth[i] = norm_squared = 0.0
        for j in range(d):
            terms[i, j] = gain * (change * X[i, j] + (error + change) * dX[i, j])
            w[j] += gain * error * X[i, j] + terms[i, j]
            gap[j] += terms[i, j] - gain * projection * X[i, j]
            drift[i], growth[i] = math.hypot(drift[i], gap[j]), math.hypot(growth[i], terms[i, j])
            norm_squared += X[i, j] ** 2
        if gain * norm_squared > 2:
            growth[i] = math.inf
