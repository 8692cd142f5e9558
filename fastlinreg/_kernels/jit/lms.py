"""Least mean squares, row by row.

`model` holds d coefficients and the intercept. `lag`, unless it is empty, holds the sum of
(t - 1) times the t-th change in `model`, so that the mean of t iterates is model - lag / t.
`yardstick` holds the largest |y| so far and the length of the starting coefficients.

`gain` is twice the step size, and falls as t**-decay. `constant` is the intercept's feature, 1 or 0.
The kernels return the number of rows done, and change nothing for the row at which they stop.
"""

import math

import numpy as np

from ..._types import Array, Floats
from . import inlined, kernel
from .lanes import LANES, copy, fma, load, load_first, prefetch, scratch, spread, store, total

# A row that overshoots is common in a stable run. One that leaves this many times the largest label is not.
BLOWN_UP = 1e3
_ORDINARY = 2.0**900
_RESCALING = 2.0**600
_PREFETCH_AHEAD = 512


@inlined
def _unit(square: float) -> float:
    """A factor that brings a row of this squared length into range."""
    return 1 / _RESCALING if square > _ORDINARY else _RESCALING if square < 1 / _ORDINARY else 1.0


@inlined
def _stride(error: float, square: float, unit: float, gain: float, normalized: bool, size: float) -> tuple[float, bool]:
    """The multiple of the rescaled row to add to the model, and whether it is safe to.

    The step multiplies the row's own error by 1 - reach. While reach <= 2, the model cannot grow
    faster than the labels add up.
    """
    if normalized:
        reach, stride = gain, error * ((gain / square if square != 0 else 0.0) * unit)
    else:
        reach, stride = gain / unit * square / unit, error * (gain / unit)
    blown_up = reach > 2 and abs(error) * (reach - 1) > BLOWN_UP * size
    return stride, not blown_up and abs(stride) * math.sqrt(square) < 1e300


@inlined
def _measure(X: Floats, start: int, w: Floats, d: int, unit: float) -> tuple[float, float]:
    """A row's product with w, and its squared length once rescaled."""
    products, squares, whole = spread(0.0), spread(0.0), d - d % LANES
    for j in range(0, whole, LANES):
        prefetch(X, start + j + _PREFETCH_AHEAD)
        x = load(X, start + j)
        products, squares = fma(x, load(w, j), products), fma(x * unit, x * unit, squares)
    if whole < d:
        prefetch(X, start + whole + _PREFETCH_AHEAD)
        x = load_first(X, start + whole, d - whole)
        products, squares = fma(x, load(w, whole), products), fma(x * unit, x * unit, squares)
    return total(products), total(squares)


@inlined
def _add_row(X: Floats, start: int, w: Floats, d: int, unit: float, stride: float) -> None:
    whole = d - d % LANES
    for j in range(0, whole, LANES):
        store(w, j, fma(stride, load(X, start + j) * unit, load(w, j)))
    if whole < d:
        store(w, whole, fma(stride, load_first(X, start + whole, d - whole) * unit, load(w, whole)))


@kernel
def dense_rows(
    X: Floats,
    y: Floats,
    errors: Floats,
    model: Floats,
    lag: Floats,
    yardstick: Floats,
    seen: int,
    gain: float,
    normalized: bool,
    constant: float,
    decay: float,
) -> int:
    n, d = X.shape
    w, intercept, largest = scratch(d), model[d], yardstick[0]
    lagging = scratch(d) if len(lag) else w
    copy(model, w, d)
    copy(lag, lagging, len(lag) - 1)

    done = 0
    while done < n:
        start, t = done * d, seen + done
        product, square = _measure(X, start, w, d, 1.0)
        error, square = (y[done] - intercept) - product, square + constant
        unit = _unit(square)
        if unit != 1:
            square = _measure(X, start, w, d, unit)[1] + (constant * unit) ** 2
        size = max(largest, abs(y[done])) + (yardstick[1] and yardstick[1] * math.sqrt(square) / unit)
        stride, safe = _stride(error, square, unit, gain * (t + 1.0) ** -decay if decay else gain, normalized, size)
        if not safe:
            break
        _add_row(X, start, w, d, unit, stride)
        intercept += stride * (constant * unit)
        if len(lag):
            _add_row(X, start, lagging, d, unit, t * stride)
            lag[d] += t * stride * (constant * unit)
        errors[done], largest = error, max(largest, abs(y[done]))
        done += 1

    copy(w, model, d)
    copy(lagging, lag, len(lag) - 1)
    model[d], yardstick[0] = intercept, largest
    return done


@kernel
def one_row(
    x: Floats, y: float, model: Floats, yardstick: Floats, gain: float, normalized: bool, constant: float
) -> float:
    """The row's error, or NaN if it was not taken. Each argument costs a live loop about 50 ns."""
    cells = np.full(2, y)
    X = x.reshape(1, len(x))
    done = dense_rows(X, cells[:1], cells[1:], model, cells[:0], yardstick, 0, gain, normalized, constant, 0.0)
    return cells[1] if done else math.nan


@kernel
def sparse_rows(
    values: Floats,
    columns: Array,
    starts: Array,
    y: Floats,
    errors: Floats,
    model: Floats,
    lag: Floats,
    yardstick: Floats,
    seen: int,
    gain: float,
    normalized: bool,
    constant: float,
    decay: float,
) -> int:
    """As `dense_rows`, for CSR without duplicate entries. A row costs only its non-zeros."""
    for i in range(len(y)):
        entries, t = range(np.uintp(starts[i]), np.uintp(starts[i + 1])), seen + i
        product, square = 0.0, constant
        for at in entries:
            product += values[at] * model[np.uintp(columns[at])]
            square += values[at] ** 2
        error = (y[i] - model[-1]) - product
        unit = _unit(square)
        if unit != 1:
            square = (constant * unit) ** 2
            for at in entries:
                square += (values[at] * unit) ** 2
        size = max(yardstick[0], abs(y[i])) + (yardstick[1] and yardstick[1] * math.sqrt(square) / unit)
        stride, safe = _stride(error, square, unit, gain * (t + 1.0) ** -decay if decay else gain, normalized, size)
        if not safe:
            return i
        for at in entries:
            model[np.uintp(columns[at])] += stride * (values[at] * unit)
        model[-1] += stride * (constant * unit)
        if len(lag):
            for at in entries:
                lag[np.uintp(columns[at])] += t * stride * (values[at] * unit)
            lag[-1] += t * stride * (constant * unit)
        errors[i], yardstick[0] = error, max(yardstick[0], abs(y[i]))
    return len(y)
