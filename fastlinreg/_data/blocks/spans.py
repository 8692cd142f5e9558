"""Integers and dates that float64 rounds, which matters where they span little beside their size."""

import math
from collections.abc import Iterator
from itertools import accumulate, combinations
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..._base import WARNING_TOLERANCE, AccuracyWarning, Array, warn
from ..columns.arrays import EXACT_INTEGERS, LONG_INTEGERS, is_sparse
from .block import Block
from .categorical import parts_of, widths_of
from .schema import Schema

_MAX_PAIRED_COLUMNS = 8  # their differences are examined too


class Span(NamedTuple):
    """The range of some values, and the gap between the float64 numbers that they are rounded to."""

    low: float
    high: float
    spacing: float
    may_hide_values: bool  # whether they were rounded before they were seen, so that equal ones may have differed

    def merged(self, other: "Span") -> "Span":
        low, high, spacing = min(self.low, other.low), max(self.high, other.high), max(self.spacing, other.spacing)
        return Span(low, high, spacing, self.may_hide_values or other.may_hide_values)

    @property
    def rounding(self) -> float:
        """Relative to the range."""
        if self.low == self.high:
            return float(self.may_hide_values)
        return min(self.spacing / (self.high - self.low), 1.0)


# By the place in [X y] of a column, or of two whose difference is meant. None for rows without weight.
Spans: TypeAlias = dict[tuple[int, ...], Span] | None


def spans_of(rows: Block) -> Spans:
    """Those of the dates, and of the integers past 2**53, such as times in nanoseconds.

    Their rounding matters only if they all lie close together, so one row shows which columns to read.
    """
    dates = rows.schema.pipeline.dates if rows.schema.pipeline else ()
    integers = [part for part in (*parts_of(rows.x), *rows.y) if part.dtype in LONG_INTEGERS]
    if not (dates or integers):
        return {}
    weighted = None if rows.weight is None else np.asarray(rows.weight[:]) > 0
    if not (rows.n_rows if weighted is None else weighted.any()):
        return None
    row = 0 if weighted is None else int(weighted.argmax())
    if not (dates or any(_long_columns(part, row) for part in integers)):
        return {}
    columns: dict[int, Array] = {}
    spans: dict[tuple[int, ...], Span] = {}
    for j, values, is_date in _rounded_columns(rows, dates, row):
        columns[j] = values if weighted is None else values[weighted]
        low, high = columns[j].min().item(), columns[j].max().item()
        spans[j,] = Span(low, high, math.ulp(max(-low, high)), values.dtype.kind == "f" and not is_date)
    for i, j in combinations([j for j in columns if j < rows.schema.n_features][:_MAX_PAIRED_COLUMNS], 2):
        gaps = columns[i].astype(np.float64) - columns[j]
        spans[i, j] = Span(gaps.min(), gaps.max(), max(spans[i,].spacing, spans[j,].spacing), False)
    return spans


def merge_spans(a: Spans, b: Spans) -> Spans:
    if a is None or b is None:
        return b if a is None else a
    return {key: a[key].merged(b[key]) for key in a if key in b}


def report_rounding(spans: Spans, schema: Schema) -> float:
    """Return the worst relative error that the conversion to float64 leaves, and warn if it is above the tolerance."""
    if not spans:
        return 0.0
    columns, worst = max(spans.items(), key=lambda item: item[1].rounding)
    if worst.rounding > WARNING_TOLERANCE:
        names = " and ".join(repr((schema.feature_names or range(j + 1))[j]) for j in columns if j < schema.n_features)
        subject = f"The difference of columns {names}" if columns[1:] else f"Column {names} of X" if names else "y"
        size = f"by {worst.rounding:.0e} of their size" if worst.rounding < 1 else "entirely"
        warn(
            f"The coefficients may be wrong {size}. {subject} varies so little beside the size of the values that "
            "float64 rounds the variation away. Subtract an origin first, such as the least value, in integers.",
            AccuracyWarning,
        )
    return worst.rounding


def _rounded_columns(rows: Block, dates: tuple[int, ...], row: int) -> Iterator[tuple[int, Array, bool]]:
    """For each column that float64 may round: its place, its values, and whether they are dates."""
    starts = accumulate([*widths_of(rows.x), *widths_of(rows.y)], initial=0)
    for number, (start, part) in enumerate(zip(starts, (*parts_of(rows.x), *rows.y), strict=False)):
        if number in dates:
            yield start, part[:], True
        elif part.dtype in LONG_INTEGERS:
            for j in _long_columns(part, row):
                values: Any = part[:] if part.ndim == 1 else part[:][:, [j]]
                yield start + j, (values.toarray() if is_sparse(values) else values).ravel(), False


def _long_columns(part: Any, row: int) -> list[int]:
    values: Any = part[row : row + 1]
    values = (values.toarray() if is_sparse(values) else values).ravel().tolist()
    return [j for j, value in enumerate(values) if abs(value) >= EXACT_INTEGERS]
