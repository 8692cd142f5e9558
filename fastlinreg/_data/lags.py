"""Turning a time series into rows and labels."""

import sys
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .inputs import as_block
from .options import whole_number
from .tables import library_of, numeric_columns, positions


def lagged(
    table: Any,
    target: str | int,
    *,
    lags: int,
    horizon: int = 1,
    features: Sequence[str | int] | None = None,
) -> tuple[Any, Any]:
    """Rows for forecasting: X has the features at t - lags + 1 to t, oldest first, and y = target[t + horizon].

    `table` is an array, whose columns go by position, or a pandas, Polars or Arrow table, in time
    order. `features` defaults to every numeric column, the target included. X and y are of the same
    kind as `table`, and columns are named like "wind[t-2]". X is a read-only view of one copy of
    the features, so its memory does not grow with `lags`.
    """
    lags, horizon = whole_number("lags", lags), whole_number("horizon", horizon)
    if isinstance(features, str):
        raise TypeError(f"features must be a list, such as [{features!r}].")
    table = table.to_frame() if hasattr(table, "to_frame") else table
    library = library_of(table)
    if library == "pandas" and table.index.dtype.kind == "M" and not table.index.is_monotonic_increasing:
        raise ValueError("table's rows must be in time order, oldest first. Call its sort_index().")
    if library is None:
        values = as_block(np.reshape(table, (-1, 1)) if np.ndim(table) == 1 else table)
        values, names = values.rows(0, values.n_rows), None
        *columns, label = (_position(j, values.schema.n_features) for j in [*_or_all(features, values), target])
    else:
        names = [str(name) for name in (numeric_columns(table) if features is None else features)]
        wanted = list(dict.fromkeys([*names, str(target)]))
        values = as_block(table.rename(columns=str) if library == "pandas" else table, wanted=wanted)
        values, (*columns, label) = values.rows(0, values.n_rows), positions("table", wanted, [*names, str(target)])
    n = values.n_rows - lags - horizon + 1
    if n < 1 or not columns:
        raise ValueError(f"table needs a feature and at least lags + horizon = {lags + horizon} rows.")

    matrix = values.dense_features()
    series, y = matrix[:, columns], matrix[-n:, label].copy()
    if library in ("polars", "pyarrow"):
        series = np.asfortranarray(series)
        X: Any = [series[lag : lag + n, j] for lag in range(lags) for j in range(len(columns))]
    else:
        X = sliding_window_view(series.ravel(), lags * len(columns))[:: len(columns)][:n]
    if names is None or library is None:
        return X, y

    module = sys.modules[library]
    labels = [f"{name}[t{f'-{lag}' if lag else ''}]" for lag in reversed(range(lags)) for name in names]
    if library == "pandas":
        index = table.index[lags - 1 : lags - 1 + n]
        return module.DataFrame(X, index, labels, copy=False), module.Series(y, index, name=target)
    if library == "polars":
        return module.DataFrame(dict(zip(labels, X, strict=True))), module.Series(str(target), y)
    return module.table(X, names=labels), module.array(y)


def _or_all(features: Sequence[str | int] | None, values: Any) -> Sequence[str | int]:
    return range(values.schema.n_features) if features is None else features


def _position(column: object, d: int) -> int:
    if isinstance(column, bool) or not isinstance(column, Integral) or not -d <= int(column) < d:
        raise ValueError(f"An array's columns go by position, from 0 to {d - 1}, so there is no column {column!r}.")
    return int(column)
