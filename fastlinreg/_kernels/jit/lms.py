"""Least mean squares, row by row.

`model` holds d coefficients and the intercept. `lag`, unless it is empty, holds the sum of
(t - 1) times the t-th change in `model`, so that the mean of t iterates is model - lag / t.
`rule` holds the settings and `gauges` what has been seen of the data, at the places named below.

The kernels return the number of rows done, and change nothing for the row at which they stop.
"""

import math

import numpy as np

from ..._base.types import Array, Floats
from . import inlined, kernel
from .lanes import LANES, copy, fma, load, load_first, prefetch, scratch, spread, store, total

# The gain is twice the step size, and falls as t**-decay. The constant is the intercept's feature, 1 or 0.
# A normalised step treats no row as shorter than the quiet share of the level, which is a high quantile
# of the recent rows' lengths. A row that is all noise would otherwise throw the model far.
GAIN, DECAY, CONSTANT, NORMALIZED, QUIET_SHARE = range(5)
LARGEST_LABEL, START_LENGTH, LEVEL = range(3)

# A row that overshoots is common in a stable run. One that leaves this many times the largest label is not.
_BLOWN_UP = 1e3
# The level moves by bounded factors, so that neither an outlier nor a pause takes it along.
_FIRST_LEVEL, _LEVEL_RISE, _LEVEL_FALL = 0.01, 1.05, 0.9995
_ORDINARY = 2.0**900
_RESCALING = 2.0**600
_PREFETCH_AHEAD = 512


@inlined
def _unit(square: float) -> float:
    """A factor that brings a row of this squared length into range."""
    return 1 / _RESCALING if square > _ORDINARY else _RESCALING if square < 1 / _ORDINARY else 1.0


@inlined
def _stride(
    rule: Floats, gauges: Floats, t: int, label: float, error: float, square: float, unit: float
) -> tuple[float, bool]:
    """The multiple of the rescaled row to add to the model, and whether that is safe. If so, the gauges move on.

    The step multiplies the row's own error by 1 - reach. While reach < 2, the model cannot grow
    faster than the labels add up.
    """
    gain = rule[GAIN] * (t + 1.0) ** -rule[DECAY] if rule[DECAY] else rule[GAIN]
    largest, root = max(gauges[LARGEST_LABEL], abs(label)), math.sqrt(square)
    if rule[NORMALIZED]:
        guarded = max(square, (rule[QUIET_SHARE] * gauges[LEVEL] * unit) ** 2)
        stride = error * (gain / guarded * unit if square != 0 else 0.0)
    else:
        reach, stride = gain / unit * square / unit, error * (gain / unit)
        if reach >= 2 and abs(error) * (reach - 1) > _BLOWN_UP * (largest + gauges[START_LENGTH] * root / unit):
            return stride, False
    if not abs(stride) * root < 1e300:
        return stride, False
    gauges[LARGEST_LABEL] = largest
    if rule[QUIET_SHARE] and square != 0:
        length = min(root / unit, 1e308)
        level = gauges[LEVEL] or _FIRST_LEVEL * length
        gauges[LEVEL] = min(max(length, _LEVEL_FALL * level), _LEVEL_RISE * level)
    return stride, True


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
    X: Floats, y: Floats, errors: Floats, model: Floats, lag: Floats, gauges: Floats, rule: Floats, seen: int
) -> int:
    n, d = X.shape
    w, intercept, constant = scratch(d), model[d], rule[CONSTANT]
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
        stride, safe = _stride(rule, gauges, t, y[done], error, square, unit)
        if not safe:
            break
        _add_row(X, start, w, d, unit, stride)
        intercept += stride * (constant * unit)
        if len(lag):
            _add_row(X, start, lagging, d, unit, t * stride)
            lag[d] += t * stride * (constant * unit)
        errors[done] = error
        done += 1

    copy(w, model, d)
    copy(lagging, lag, len(lag) - 1)
    model[d] = intercept
    return done


@kernel
def one_row(x: Floats, y: float, model: Floats, gauges: Floats, rule: Floats) -> float:
    """The row's error, or NaN if it was not taken. It spares a live loop the making of arrays in Python."""
    cells = np.full(2, y)
    label, error, no_lag = cells[:1], cells[1:], cells[:0]
    return error[0] if dense_rows(x.reshape(1, len(x)), label, error, model, no_lag, gauges, rule, 0) else math.nan


@kernel
def sparse_rows(
    X: tuple[Floats, Array, Array],
    y: Floats,
    errors: Floats,
    model: Floats,
    lag: Floats,
    gauges: Floats,
    rule: Floats,
    seen: int,
) -> int:
    """As `dense_rows`, for the arrays of a CSR matrix without duplicate entries. A row costs only its non-zeros."""
    (values, columns, starts), constant = X, rule[CONSTANT]
    for i in range(len(y)):
        entries, t = range(np.uintp(starts[i]), np.uintp(starts[i + 1])), seen + i
        product, square = 0.0, constant
        for at in entries:
            product += values[at] * model[np.uintp(columns[at])]
            square += values[at] ** 2
        error, unit = (y[i] - model[-1]) - product, _unit(square)
        if unit != 1:
            square = (constant * unit) ** 2
            for at in entries:
                square += (values[at] * unit) ** 2
        stride, safe = _stride(rule, gauges, t, y[i], error, square, unit)
        if not safe:
            return i
        for at in entries:
            model[np.uintp(columns[at])] += stride * (values[at] * unit)
        model[-1] += stride * (constant * unit)
        if len(lag):
            for at in entries:
                lag[np.uintp(columns[at])] += t * stride * (values[at] * unit)
            lag[-1] += t * stride * (constant * unit)
        errors[i] = error
    return len(y)
