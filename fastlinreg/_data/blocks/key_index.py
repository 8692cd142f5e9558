"""Finding a fit's levels and groups among the keys of other rows, whose types may differ."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from typing import Any

import numpy as np

from ..._base import Array, Indices
from ..._kernels.keys import numbered
from ..columns.levels import exactly, plain_number
from ..columns.typed import in_utc
from .keys import Keys, keys_of
from .side import Side


class KeyIndex:
    """Finds values among distinct ones, in a time that does not grow with those. Numbers and times must be sorted.

    A number or a time and its text are one key, since a text file holds only that. So are the spellings of a whole
    number. A value that could stand for several of the known ones, and is spelled like none, is none of them.
    """

    def __init__(self, known: Array) -> None:
        self._known = known
        self._places: dict[str | None, dict[Any, int]] = {}  # made as they are needed
        self._widened: dict[np.dtype[Any], Array] = {}

    def find(self, side: Side) -> Indices:
        keys, codes = keys_of([side])
        return self.places(keys.columns[0])[codes]

    def places(self, wanted: Array) -> Indices:
        """Each one's place, or -1."""
        known, places = self._known, np.full(len(wanted), -1)
        if _share_a_type(known, wanted):
            if (kind := np.result_type(known, wanted)) not in self._widened:  # or each search would convert them all
                self._widened[kind] = known.astype(kind, copy=False)
            known = self._widened[kind]
            places = known.searchsorted(wanted).clip(max=len(known) - 1)
            return np.where(known[places] == wanted, places, -1)
        if known.dtype == object and wanted.dtype.kind in "Oiuf":
            spelled = wanted if wanted.dtype == object else np.array([*map(exactly, wanted)], object)
            places = self._look_up(spelled, None)
        if len(unknown := np.flatnonzero(places < 0)):
            places[unknown] = self._look_up(wanted[unknown], wanted if known.dtype == object else known)
        return places

    def _look_up(self, wanted: Array, typed: Array | None) -> Indices:
        def hashable(column: Array) -> list[Any]:
            if typed is None:
                return list(column)
            return list(map(plain_number, column)) if typed.dtype == object else _values_like(typed, column)

        if (kind := None if typed is None else typed.dtype.str) not in self._places:
            places: dict[Any, int] = {}
            for place, key in enumerate(hashable(self._known)):
                places[key] = -1 if key in places else place
            self._places[kind] = places
        return np.array([self._places[kind].get(key, -1) for key in hashable(wanted)], np.intp)


class GroupIndex:
    """Finds keys of one or more columns among distinct ones. Each column's values match as in `KeyIndex`."""

    def __init__(self, known: Keys) -> None:
        first, *others = map(_coded, known.columns)
        self._first, _, codes = first
        self._others = []
        for index, n_values, own in others:  # renumbered column by column, so that the codes cannot overflow
            pairs, codes = np.unique(codes * n_values + own, return_inverse=True)
            self._others.append((index, n_values, KeyIndex(pairs)))
        self._groups = np.full(known.size + 1, -1)  # by code; the last is for -1
        self._groups[codes] = np.arange(known.size)

    def find(self, sides: Sequence[Side]) -> Indices:
        keys, codes = keys_of(sides)
        return self.places(keys)[codes]

    def places(self, wanted: Keys) -> Indices:
        """Each one's place, or -1."""
        codes = self._first.places(wanted.columns[0])
        for (index, n_values, pairs), column in zip(self._others, wanted.columns[1:], strict=True):
            own = index.places(column)
            codes = pairs.places(np.where(own < 0, -1, codes * n_values + own))  # negative if either is unknown
        return self._groups[codes]


def _coded(column: Array) -> tuple[KeyIndex, int, Indices]:
    """An index of its distinct values, their number, and each entry's place among them."""
    if column.dtype == object:
        codes = numbered(column, places := dict[Any, int]())
        values = np.fromiter(places, object, len(places))
    else:
        values, codes = np.unique(column, return_inverse=True)
    return KeyIndex(values), len(values), codes


def _share_a_type(a: Array, b: Array) -> bool:
    """Whether one of NumPy's holds both exactly. In another unit, times could overflow."""
    return a.dtype.kind == b.dtype.kind in "biuf" or a.dtype == b.dtype != np.dtype(object)


def _values_like(typed: Array, column: Array) -> list[Any]:
    """Python's objects, which are equal if they mean the same. Text is read as `typed` is, if it can be."""
    if column.dtype.kind in "mM":
        kind, unit = column.dtype.kind, np.datetime_data(column.dtype)[0]
        unit, scale = (unit, 1) if unit == "ns" else ("us", 1000)  # NumPy's nanoseconds span only 585 years
        return [(kind, ticks * scale) for ticks in column.astype(f"{kind}8[{unit}]").view(np.int64).tolist()]
    if column.dtype != object:
        return list(column.tolist())
    return [_parsed(text, typed.dtype) for text in column]


def _parsed(text: str, dtype: np.dtype[Any]) -> Any:
    with suppress(ValueError, ArithmeticError):
        if dtype.kind == "M":
            extra = re.search(r"\.\d{6}(\d{1,3})", text)  # Python's times stop at microseconds
            day = f"{text}-01" if re.fullmatch(r"\d{4}-\d\d", text) else text
            time = np.datetime64(in_utc(datetime.fromisoformat(day)), "us")
            return "M", 1000 * int(time.view(np.int64)) + int(extra[1].ljust(3, "0") if extra else 0)
        if dtype.kind == "m" and (of_day := _parsed(f"1970-01-01T{text}", np.dtype("M8[ns]")))[0] == "M":
            return "m", of_day[1]
        if text.lower() in ("true", "false"):
            return text.lower() == "true"
        if not re.search(r"_|^\d+[eE]\d+$", text.strip()):  # codes, though Python reads 1_2 as 12 and 12E1 as 120
            return _number(text, dtype)
    return text


def _number(text: str, dtype: np.dtype[Any]) -> Any:
    """A long identifier must not be rounded to another."""
    with np.errstate(over="ignore"):
        nearest = (dtype.type if dtype.kind == "f" else np.float64)(plain := plain_number(text.strip()))
    if dtype.kind != "f":
        return Decimal(plain)
    # Files spell a float with the fewest digits, which for a large one are those of another whole number.
    is_rounded = plain.lstrip("+-").isdigit() and Decimal(str(nearest)) != int(plain)
    return int(plain) if is_rounded else nearest.item()
