"""Gradient descent: steps on a Gram matrix, and the sweep that gives a gradient from rows.

`neg_gradient` is X'(y - Xw) - alpha w, which is the gradient times -n / 2.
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
def advance(w: Floats, neg_gradient: Floats, previous: Floats, step: float, max_momentum: float, k: int) -> int:
    """One step, in place. `previous` is where the last would have ended without momentum.

    The momentum of Nesterov (1983) grows with k, the steps since the last restart. Restarting when a step opposes the
    negative gradient (O'Donoghue and Candès 2015) needs no smallest eigenvalue. Return the new k.
    """
    if max_momentum == 0:
        for j in range(len(w)):
            w[j] += step * neg_gradient[j]
        return k
    progress = 0.0
    for j in range(len(w)):
        progress += neg_gradient[j] * (w[j] + step * neg_gradient[j] - previous[j])
    k = k + 1 if progress > 0 else 1
    momentum = min((k - 1) / (k + 2), max_momentum)
    for j in range(len(w)):
        moved = w[j] + step * neg_gradient[j]
        w[j], previous[j] = moved + momentum * (moved - previous[j]), moved
    return k


@kernel
def gram_steps(
    gram: Floats,
    correlations: Floats,
    w: Floats,
    neg_gradient: Floats,
    previous: Floats,
    step: float,
    max_momentum: float,
    k: int,
    gradient_tol: float,
    max_steps: int,
    history: Floats,
) -> tuple[int, int]:
    """Step while |neg_gradient| > gradient_tol. `neg_gradient` is correlations - gram w, before and after.

    Unless it is empty, `history` gets a row for each step: w, and then w'neg_gradient. Return (steps, k).
    """
    d = len(w)
    for done in range(max_steps):
        if not math.sqrt(dot(neg_gradient, 0, neg_gradient, d)) > gradient_tol:
            return done, k
        k = advance(w, neg_gradient, previous, step, max_momentum, k)
        for i in range(d):
            neg_gradient[i] = correlations[i] - dot(gram, i * d, w, d)
        if len(history):
            copy(w, history[done], d)
            history[done, d] = dot(w, 0, neg_gradient, d)
    return max_steps, k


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
def dense_sweep(Z: Floats, weights: Floats, v: Floats, residuals: Floats, backward: bool) -> Floats:
    """Add Zv to the residuals, and return Z'(weights * residuals), reading Z from memory once.

    Each row is added in from the cache while the next arrives. v is padded.
    """
    n, p = Z.shape
    out, old, factor = scratch(p), (n - 1) * backward, 0.0
    for count in range(n):
        i = n - 1 - count if backward else count
        residuals[i] += _add_and_dot(Z, old * p, i * p, factor, v, out)
        old, factor = i, weights[i] * residuals[i]
    _add_and_dot(Z, old * p, old * p, factor, v, out)
    return out[:p]
