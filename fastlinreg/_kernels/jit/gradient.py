"""Gradient descent: steps on a Gram matrix, and the sweep that gives a gradient from rows.

`downhill` is X'(y - Xw) - alpha w, which is the gradient times -n / 2.
"""

import math

from ..._base.types import Floats
from . import inlined, kernel
from .lanes import LANES, copy, dot, fma, load, load_first, prefetch, scratch, spread, store, total

_PREFETCH_AHEAD = 384
# A core draws more from memory when it reads several places at once.
_STREAMS = 4


@kernel
def affine_steps(M: Floats, b: Floats, w: Floats, n_steps: int) -> None:
    """w <- Mw + b, n_steps times."""
    d = len(w)
    before = scratch(d)
    for _ in range(n_steps):
        copy(w, before, d)
        for i in range(d):
            w[i] = dot(M, i * d, before, d) + b[i]


@kernel
def advance(w: Floats, downhill: Floats, plain: Floats, step: float, most_momentum: float, age: int) -> int:
    """One step, in place. `plain` is where the last would have ended without momentum.

    Nesterov's momentum builds up with `age`, the steps since the descent last turned uphill
    (O'Donoghue and Candes's restart), so it needs no smallest eigenvalue. Return the new age.
    """
    if most_momentum == 0:
        for j in range(len(w)):
            w[j] += step * downhill[j]
        return age
    progress = 0.0
    for j in range(len(w)):
        progress += downhill[j] * (w[j] + step * downhill[j] - plain[j])
    age = age + 1 if progress > 0 else 1
    momentum = min((age - 1) / (age + 2), most_momentum)
    for j in range(len(w)):
        moved = w[j] + step * downhill[j]
        w[j], plain[j] = moved + momentum * (moved - plain[j]), moved
    return age


@kernel
def gram_steps(
    gram: Floats,
    pull: Floats,
    w: Floats,
    downhill: Floats,
    plain: Floats,
    step: float,
    most_momentum: float,
    age: int,
    enough: float,
    most: int,
    trail: Floats,
) -> tuple[int, int]:
    """Take up to `most` steps, while |downhill| > enough. `downhill` is pull - gram w, before and after.

    Unless it is empty, `trail` gets a row for each step: w, and then w'downhill. Return (steps, age).
    """
    d = len(w)
    for done in range(most):
        if not math.sqrt(dot(downhill, 0, downhill, d)) > enough:
            return done, age
        age = advance(w, downhill, plain, step, most_momentum, age)
        for i in range(d):
            downhill[i] = pull[i] - dot(gram, i * d, w, d)
        if len(trail):
            copy(w, trail[done], d)
            trail[done, d] = dot(w, 0, downhill, d)
    return most, age


@inlined
def _add_and_dot(Z: Floats, old: int, new: int, factor: float, v: Floats, out: Floats) -> float:
    """Add `factor` times the row that starts at `old` to `out`, while multiplying the one at `new` with v."""
    p, products = Z.shape[1], spread(0.0)
    stretch = p // (_STREAMS * LANES) * LANES
    for first in range(0, stretch, LANES):
        for stream in range(_STREAMS):
            j = first + stream * stretch
            prefetch(Z, new + j + _PREFETCH_AHEAD)
            store(out, j, fma(factor, load(Z, old + j), load(out, j)))
            products = fma(load(Z, new + j), load(v, j), products)
    for j in range(_STREAMS * stretch, p, LANES):
        count = min(p - j, LANES)
        store(out, j, fma(factor, load_first(Z, old + j, count), load(out, j)))
        products = fma(load_first(Z, new + j, count), load(v, j), products)
    return float(total(products))


@kernel
def dense_sweep(Z: Floats, weights: Floats, v: Floats, offset: float, residuals: Floats, backward: bool) -> Floats:
    """Set residuals = Zv - offset, and return Z'(weights * residuals), reading Z from memory once.

    Each row is added in from the cache while the next arrives. v is padded.
    """
    n, p = Z.shape
    out, old, factor = scratch(p), (n - 1) * backward, 0.0
    for count in range(n):
        i = n - 1 - count if backward else count
        residuals[i] = _add_and_dot(Z, old * p, i * p, factor, v, out) - offset
        old, factor = i, weights[i] * residuals[i]
    _add_and_dot(Z, old * p, old * p, factor, v, out)
    return out[:p]
