"""Keys and times in NumPy's own types, whatever held them."""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

import numpy as np

from ..._kernels.keys import numbered
from .arrays import without_dictionary
from .dataframes import text_kind


def with_own_type(column: Any) -> Any:
    """Numbers and times as NumPy's, even from a category, a time zone or Python's objects."""
    if getattr(dtype := getattr(column, "dtype", None), "tz", None):
        return np.asarray(column, f"M8[{dtype.unit}]")  # type: ignore[union-attr]
    if isinstance(column, np.ndarray) and (column.dtype != object or np.ma.isMaskedArray(column)):
        return column
    column = without_dictionary(column)
    if (
        not len(column)
        or text_kind(column) == "text"
        or isinstance(np.asarray(getattr(column, "iloc", column)[:1])[0], str)
    ):
        return column
    if (cells := np.asarray(column)).dtype != object:
        return cells
    places: dict[Any, int] = {}
    codes, distinct = numbered(cells, places), list(map(_plain, places))
    kinds = {type(value) for value in distinct}
    if len(times := kinds - {type(None)}) == 1 and times <= {np.datetime64, np.timedelta64}:
        kinds, gap = times, np.array("NaT", next(value for value in distinct if value is not None).dtype)[()]
        distinct = [gap if value is None else value for value in distinct]
    is_typed = kinds <= {int, float} or kinds in ({bool}, {np.datetime64}, {np.timedelta64})
    if not is_typed:
        return cells
    is_unsigned = kinds == {int} and min(distinct) >= 0 and 2**63 <= max(distinct) < 2**64
    typed = np.array(distinct, np.uint64 if is_unsigned else None)
    if typed.dtype.kind == "f" and any(type(value) is int and float(value) != value for value in distinct):
        return np.array(distinct, object)[codes] if len(set(distinct)) == len(distinct) else cells
    return typed[codes] if len(np.unique(typed, equal_nan=False)) == len(typed) else cells  # or rounding merges keys


def in_utc(moment: datetime) -> datetime:
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment


def _plain(value: Any) -> Any:
    value = getattr(value, "start_time", value)  # of a pandas Period
    if hasattr(value, "to_numpy"):  # pandas' own times have nanoseconds
        return value.to_numpy()
    if isinstance(value, date):
        return np.datetime64(in_utc(value) if isinstance(value, datetime) else value)
    if isinstance(value, time):
        value = datetime.combine(date.min, value.replace(tzinfo=None)) - datetime.min
    if isinstance(value, timedelta):
        return np.timedelta64(value)
    if isinstance(value, Decimal):
        return int(value) if value.is_finite() and value == int(value) else float(value)
    return value.item() if isinstance(value, np.number | np.bool_) and value.dtype.kind != "m" else value
