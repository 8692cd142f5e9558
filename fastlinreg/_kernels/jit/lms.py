"""Least mean squares (Widrow and Hoff 1960) and its normalised form (Nagumo and Noda 1967), row by row.

`model` holds d coefficients and the intercept. `lag`, unless it is empty, holds the sum of
(t - 1) times the t-th change in `model`, so that the mean of t iterates is model - lag / t.
`rule` holds the settings and `gauges` running statistics of the data, at the indices named below.

The kernels return the number of rows done, and change nothing for the row at which they stop.
"""

import math

import numpy as np

from ..._base.types import Array, Floats
from . import inlined, kernel
from .lanes import LANES, copy, fma, load, load_first, prefetch, scratch, spread, store, total

CsrArrays = tuple[Floats, Array, Array]

# The gain is twice the step size, and falls as t**-decay. The constant is the intercept's feature, 1 or 0.
# A normalised step floors the row's norm at QUIET_SHARE times RECENT_NORM, a high quantile of the recent
# rows' norms. A row that is all measurement noise would otherwise cause a huge step.
GAIN, DECAY, CONSTANT, NORMALIZED, QUIET_SHARE = range(5)
LARGEST_TARGET, START_NORM, RECENT_NORM = range(3)

# Overshooting a row is common in a stable run. An error of this many times the largest target means divergence.
_MAX_ERROR_RATIO = 1e3
# The recent norm moves by bounded factors, so that neither an outlier nor a pause drags it far.
_FIRST_NORM_RATIO, _MAX_NORM_RISE, _MAX_NORM_FALL = 0.01, 1.05, 0.9995
_MAX_SQUARED_NORM = 2.0**900
_RESCALING = 2.0**600
_PREFETCH_AHEAD = 512


@inlined
def _unit(square: float) -> float:
    """A factor that brings a row of this squared norm into range."""
    return 1 / _RESCALING if square > _MAX_SQUARED_NORM else _RESCALING if square < 1 / _MAX_SQUARED_NORM else 1.0


@inlined
def _step(
    rule: Floats, gauges: Floats, t: int, target: float, error: float, square: float, unit: float
) -> tuple[float, bool]:
    """The multiple of the rescaled row to add to the model, and whether that is safe. If so, the gauges are updated.

    The step multiplies the row's own error by 1 - mu. While mu < 2, the model cannot grow
    faster than the targets add up.
    """
    gain = rule[GAIN] * (t + 1.0) ** -rule[DECAY] if rule[DECAY] else rule[GAIN]
    largest, norm = max(gauges[LARGEST_TARGET], abs(target)), math.sqrt(square)
    if rule[NORMALIZED]:
        guarded = max(square, (rule[QUIET_SHARE] * gauges[RECENT_NORM] * unit) ** 2)
        step = error * (gain / guarded * unit if square != 0 else 0.0)
    else:
        mu, step = gain / unit * square / unit, error * (gain / unit)
        if mu >= 2 and abs(error) * (mu - 1) > _MAX_ERROR_RATIO * (largest + gauges[START_NORM] * norm / unit):
            return step, False
    if not abs(step) * norm < 1e300:
        return step, False
    gauges[LARGEST_TARGET] = largest
    if rule[QUIET_SHARE] and square != 0:
        row_norm = min(norm / unit, 1e308)
        recent = gauges[RECENT_NORM] or _FIRST_NORM_RATIO * row_norm
        gauges[RECENT_NORM] = min(max(row_norm, _MAX_NORM_FALL * recent), _MAX_NORM_RISE * recent)
    return step, True


@inlined
def _measure(X: Floats, start: int, w: Floats, d: int, unit: float) -> tuple[float, float]:
    """A row's product with w, and its squared norm once rescaled."""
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
def _add_row(X: Floats, start: int, w: Floats, d: int, unit: float, step: float) -> None:
    whole = d - d % LANES
    for j in range(0, whole, LANES):
        store(w, j, fma(step, load(X, start + j) * unit, load(w, j)))
    if whole < d:
        store(w, whole, fma(step, load_first(X, start + whole, d - whole) * unit, load(w, whole)))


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
        step, is_safe = _step(rule, gauges, t, y[done], error, square, unit)
        if not is_safe:
            break
        _add_row(X, start, w, d, unit, step)
        intercept += step * (constant * unit)
        if len(lag):
            _add_row(X, start, lagging, d, unit, t * step)
            lag[d] += t * step * (constant * unit)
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
    target, error, no_lag = cells[:1], cells[1:], cells[:0]
    return error[0] if dense_rows(x.reshape(1, len(x)), target, error, model, no_lag, gauges, rule, 0) else math.nan


@kernel
def sparse_rows(
    X: CsrArrays, y: Floats, errors: Floats, model: Floats, lag: Floats, gauges: Floats, rule: Floats, seen: int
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
        step, is_safe = _step(rule, gauges, t, y[i], error, square, unit)
        if not is_safe:
            return i
        for at in entries:
            model[np.uintp(columns[at])] += step * (values[at] * unit)
        model[-1] += step * (constant * unit)
        if len(lag):
            for at in entries:
                lag[np.uintp(columns[at])] += t * step * (values[at] * unit)
            lag[-1] += t * step * (constant * unit)
        errors[i] = error
    return len(y)
