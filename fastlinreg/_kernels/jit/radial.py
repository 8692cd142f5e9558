"""exp(-gamma distance) between rows: the RBF kernel and, with `manhattan`, the Laplacian.

Distances come from differences, so nothing cancels wherever the points lie. Four rows of X meet a
panel of Y, which is packed transposed so that eight of its rows fill a vector.
"""

import math

import numpy as np

from ..._base.types import Floats
from . import inlined, kernel, lanes
from .lanes import LANES, Lanes, absolute, fma, load, load_first, prefetch, scratch, spread, store, store_first, total

_ROWS = 4
_Four = tuple[float, float, float, float]
_PANEL = 128
# Adding this rounds to a whole number, and leaves it in the low bits with a double's exponent bias.
_ROUNDER = 1.5 * 2.0**52 + 1023
_LN2_HIGH = float(np.float32(math.log(2)))  # so short that its whole multiples are exact
_LN2_LOW = -1.904654299957768e-09
_TAYLOR = tuple(1 / math.factorial(power) for power in reversed(range(13)))


@inlined
def _exp(t: Lanes) -> Lanes:
    """For t <= 0, to 2 units in the last place. Results that would be subnormal are 0.

    exp(t) = 2**k exp(r) with |r| <= log(2) / 2 (Cody and Waite 1980), where the 13th term of the series is below 2e-16.
    """
    rounded = fma(t, 1 / math.log(2), _ROUNDER)
    k = rounded - _ROUNDER
    r = fma(k, -_LN2_LOW, fma(k, -_LN2_HIGH, t))
    series = spread(_TAYLOR[0])
    for power in range(1, len(_TAYLOR)):
        series = fma(series, r, _TAYLOR[power])
    return lanes.zero_where_below(series * lanes.power_of_two(rounded), t, -708.0)


@inlined
def _pack(Y: Floats, start: int, count: int, panel: Floats) -> None:
    for j in range(count):
        for k in range(Y.shape[1]):
            panel[k * _PANEL + j] = Y[start + j, k]


@inlined
def _entries(X: Floats, i: int, panel: Floats, j: int, gamma: float, manhattan: bool) -> tuple[Lanes, ...]:
    """For the _ROWS rows from i, with the panel's eight from j. Past the end of X, the last row stands in."""
    last = len(X) - 1
    x0, x1, x2, x3 = X[i], X[min(i + 1, last)], X[min(i + 2, last)], X[min(i + 3, last)]
    a = b = c = d = spread(0.0)
    if manhattan:
        for k in range(len(x0)):
            y = load(panel, k * _PANEL + j)
            a, b = a + absolute(y - x0[k]), b + absolute(y - x1[k])
            c, d = c + absolute(y - x2[k]), d + absolute(y - x3[k])
    else:
        for k in range(len(x0)):
            y = load(panel, k * _PANEL + j)
            a, b = fma(y - x0[k], y - x0[k], a), fma(y - x1[k], y - x1[k], b)
            c, d = fma(y - x2[k], y - x2[k], c), fma(y - x3[k], y - x3[k], d)
    return _exp(a * -gamma), _exp(b * -gamma), _exp(c * -gamma), _exp(d * -gamma)


@kernel
def block(X: Floats, Y: Floats, gamma: float, manhattan: bool, out: Floats, top: int, left: int) -> None:
    """Write the kernel matrix of X and Y into `out`, with its corner at (top, left)."""
    panel, width = scratch(X.shape[1] * _PANEL), out.shape[1]
    for start in range(0, len(Y), _PANEL):
        count = min(_PANEL, len(Y) - start)
        _pack(Y, start, count, panel)
        for i in range(0, len(X), _ROWS):
            for j in range(0, count, LANES):
                entries = _entries(X, i, panel, j, gamma, manhattan)
                for row in range(_ROWS):
                    at = (top + i + row) * width + left + start + j
                    prefetch(out, at + _ROWS * width)  # the rows are too far apart for the CPU to guess
                    if i + row < len(X):
                        store_first(out, at, min(count - j, LANES), entries[row])


@inlined
def _apply(K: Floats, at: int, step: int, count: int, V: Floats, back: Floats, where: int, u: _Four) -> _Four:
    """Use `count` entries from each of four rows of K, which start at `at` and are `step` apart.

    Return their products with V.flat[where:], and add u times them to back.flat[where:] unless that is empty.
    """
    a = b = c = d = spread(0.0)
    for j in range(0, count, LANES):
        left = min(count - j, LANES)
        k0, k1 = load_first(K, at + j, left), load_first(K, at + step + j, left)
        k2, k3 = load_first(K, at + 2 * step + j, left), load_first(K, at + 3 * step + j, left)
        v = load_first(V, where + j, left)
        a, b, c, d = fma(k0, v, a), fma(k1, v, b), fma(k2, v, c), fma(k3, v, d)
        if len(back):
            added = fma(u[0], k0, fma(u[1], k1, fma(u[2], k2, fma(u[3], k3, load_first(back, where + j, left)))))
            store_first(back, where + j, left, added)
    return total(a), total(b), total(c), total(d)


@inlined
def _four(U: Floats, target: int, i: int) -> _Four:
    """U[target, i : i + 4], with zeros for what is not there."""
    n = U.shape[1] if len(U) else 0
    return (
        U[target, i] if i < n else 0.0,
        U[target, i + 1] if i + 1 < n else 0.0,
        U[target, i + 2] if i + 2 < n else 0.0,
        U[target, i + 3] if i + 3 < n else 0.0,
    )


@kernel
def products(X: Floats, Y: Floats, gamma: float, manhattan: bool, V: Floats, U: Floats) -> tuple[Floats, Floats]:
    """With K the kernel matrix of X and Y, which is never stored, return V K' and U K.

    V is k x len(Y). U is k x len(X), or has no rows if the second product is not wanted.
    """
    (k, m), n = V.shape, len(X)
    out, back = np.zeros((k, n)), np.zeros((len(U), m))
    panel, tile = scratch(X.shape[1] * _PANEL), scratch(_ROWS * _PANEL)
    for start in range(0, m, _PANEL):
        count = min(_PANEL, m - start)
        _pack(Y, start, count, panel)
        for i in range(0, n, _ROWS):
            for j in range(0, count, LANES):
                entries = _entries(X, i, panel, j, gamma, manhattan)
                for row in range(_ROWS):
                    store(tile, row * _PANEL + j, entries[row])
            for target in range(k):
                found = _apply(tile, 0, _PANEL, count, V, back, target * m + start, _four(U, target, i))
                for row in range(min(_ROWS, n - i)):
                    out[target, i + row] += found[row]
    return out, back


@kernel
def stored_products(K: Floats, V: Floats, U: Floats) -> tuple[Floats, Floats]:
    """As `products`, from one reading of a stored K."""
    (n, m), k = K.shape, len(V)
    out, back, whole = np.empty((k, n)), np.zeros((k, m)), n - n % _ROWS
    for i in range(0, whole, _ROWS):
        for target in range(k):
            found = _apply(K, i * m, m, m, V, back, target * m, _four(U, target, i))
            for row in range(_ROWS):
                out[target, i + row] = found[row]
    for i in range(whole, n):
        for target in range(k):
            out[target, i] = _apply(K, i * m, 0, m, V, back, target * m, (U[target, i], 0.0, 0.0, 0.0))[0]
    return out, back


@kernel
def from_dot_products(
    dots: Floats, of_x: Floats, of_y: Floats, gamma: float, max_cancellation: float, out: Floats, top: int, left: int
) -> int:
    """Write the RBF kernel to `out`, as `block` does, from X Y' and the rows' squared norms.

    An entry is NaN where those exceed both the squared distance and 1 / gamma by the factor `max_cancellation`.
    Return the count of these. `dots` may be larger than X Y'.
    """
    m, width, n_cancelled = len(of_y), out.shape[1], 0
    row, length = scratch(m), 1 / gamma
    for i in range(len(of_x)):
        own, products = of_x[i], dots[i]
        for j in range(m):
            squared_norms = own + of_y[j]
            distance = squared_norms - 2 * products[j]
            is_accurate = (distance if distance > length else length) * max_cancellation > squared_norms
            row[j] = (-gamma * distance if distance > 0 else 0.0) if is_accurate else math.nan
            n_cancelled += not is_accurate
        at = (top + i) * width + left
        for j in range(0, m, LANES):
            prefetch(out, at + j + 2 * width)
            store_first(out, at + j, min(m - j, LANES), _exp(load(row, j)))
    return n_cancelled


@kernel
def mirror(K: Floats, top: int, bottom: int, left: int, right: int) -> None:
    """Copy the part of a rectangle that lies below the diagonal to its place above."""
    n = len(K)
    for start in range(left, right, LANES):
        for first in range(top, bottom, LANES):
            if start + LANES <= min(first, right) and first + LANES <= bottom:
                for row in range(LANES):
                    prefetch(K, (start + LANES + row) * n + first)
                lanes.transpose(K, first * n + start, start * n + first, n)
                continue
            for j in range(start, min(start + LANES, right)):
                for i in range(max(first, j + 1), min(first + LANES, bottom)):
                    K[j, i] = K[i, j]
