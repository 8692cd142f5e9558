"""The arguments `window` and `half_life`: rows, or spans in the units of `on`."""

import datetime
import math
import re
from fractions import Fraction
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from .._base import Array, option, positive, whole_number
from .._data.blocks import Side

_DAY = 86_400 * 10**9
_NANOSECONDS = {
    unit: length
    for units, length in {
        "ns": 1,
        "us µs": 10**3,
        "ms": 10**6,
        "s S sec second seconds": 10**9,
        "m min minute minutes": 60 * 10**9,
        "h H hour hours": 3_600 * 10**9,
        "d D day days": _DAY,
        "w W week weeks": 7 * _DAY,
    }.items()
    for unit in units.split()
}
_TERM = re.compile(r"\s*(\d+\.?\d*|\.\d+)\s*([^\d\s.]+)\s*")


class Span(NamedTuple):
    argument: str
    length: Fraction  # in nanoseconds, if it is a duration
    is_duration: bool

    def in_units_of(self, times: Array) -> Fraction:
        if self.is_duration != (times.dtype.kind in "mM"):
            found, form = (
                ("numbers", "a number") if self.is_duration else ("times", 'a timedelta, or text such as "30d"')
            )
            remedy = "" if self.is_duration else f" To count rows, leave out {option('on')}."
            raise ValueError(f"on holds {found}, so {self.argument} must be {form}.{remedy}")
        return self.length / _unit_of("on", times.dtype) if self.is_duration else self.length


class Spans(NamedTuple):
    window: Span | None
    half_life: Span | None
    n_rows: int | None  # of a window that counts rows

    @staticmethod
    def checked(window: Any, half_life: Any, *, has_times: bool) -> "Spans":
        spans = _span("window", window), _span("half_life", half_life)
        for span in spans:
            if span is not None and span.is_duration and not has_times:
                raise ValueError(f"{span.argument} is a span of time, so {option('on')} must give each row's time.")
        return Spans(*spans, None if has_times or window is None else whole_number("window", window))

    def in_units_of(self, times: Array | None) -> tuple[float, float | None]:
        """The window, which is whole unless the times are floats and may be infinite, and the half-life."""
        units = np.empty(0, np.int64) if times is None else times
        window, half_life = (None if span is None else span.in_units_of(units) for span in self[:2])
        rounded = math.inf if window is None else float(window) if units.dtype.kind == "f" else math.ceil(window)
        return rounded, None if half_life is None else float(half_life)


def times_of(side: Side) -> Array:
    if side.texts is not None:
        raise TypeError(
            f"on holds text, such as {side.texts[side.values[0]]!r}. Convert it to times or numbers first, as "
            "pandas.to_datetime and Polars' str.to_datetime do."
        )
    if side.values.dtype.kind == "M" and np.datetime_data(side.values.dtype)[0] in ("Y", "M"):
        return side.values.astype("M8[D]")
    return side.values


def as_numbers(times: Array) -> Array:
    """int64 or float64, with the same differences."""
    if times.dtype.kind == "u":
        return (times.astype(np.uint64) ^ np.uint64(2**63)).view(np.int64)
    return np.require(times, np.float64 if times.dtype.kind == "f" else np.int64, ["C", "A"])


def _span(argument: str, value: Any) -> Span | None:
    if value is None:
        return None
    if isinstance(value, str):
        terms = _TERM.findall(value)
        if _TERM.sub("", value) or not terms or any(unit not in _NANOSECONDS for _, unit in terms):
            raise ValueError(
                f'{argument} is {value!r}, which is no span such as "30d" or "1h30m". The units are w, d, h, m, s, ms, '
                "us and ns: months and years vary in length, so give them in days."
            )
        length = sum((Fraction(number) * _NANOSECONDS[unit] for number, unit in terms), Fraction())
    elif isinstance(value, datetime.timedelta | np.timedelta64):
        value = value.to_timedelta64() if hasattr(value, "to_timedelta64") else np.timedelta64(value)
        length = int(value.astype(np.int64)) * _unit_of(argument, value.dtype)
    else:
        size = positive(argument, value)
        return Span(argument, Fraction(int(value) if isinstance(value, Integral) else size), False)
    if length <= 0:
        raise ValueError(f"{argument} must be above 0, not {value}.")
    return Span(argument, length, True)


def _unit_of(argument: str, dtype: np.dtype[Any]) -> Fraction:
    unit, count = np.datetime_data(dtype)
    if unit not in _NANOSECONDS:
        raise ValueError(f"{argument} is of type {dtype}. Give it a unit from weeks to nanoseconds.")
    return Fraction(count * _NANOSECONDS[unit])
