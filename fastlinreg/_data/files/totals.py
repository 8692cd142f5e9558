"""Refusing rows that are totals of others. They are known by their sums, in one pass and in little memory."""

import re
from collections import deque
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from ..._base import Floats, listed
from ..._runtime import notice
from .coincidence import Candidates, find_total
from .piece import Origin, Piece

_VALUES_AT_AN_END = 20_000
_MOST_FROM_THE_MIDDLE = 100
_ROWS_AT_AN_EDGE = 4
_TOWERING = 20  # times the mean size of its column
# For totals that do not add up, because they were rounded hard or cover rows that are not shown.
_LABEL = re.compile(r"(?i)\s*((?P<total>(grand |sub)?totals?( general)?|summe|gesamt)|sum|average|mean):?\s*")
_REMEDY = "Remove it. If it is data, save the table as Parquet or pass it as a LazyFrame, whose rows are never suspect."


class _Part(NamedTuple):
    piece: Piece
    columns: list[pl.Series]  # the numeric ones
    rows_before: int
    sums_before: Floats

    def rows(self, start: int, stop: int) -> Floats:
        """Each has its position, its line, its values and then the sums above it."""
        values = np.column_stack([column[start:stop].to_numpy() for column in self.columns])
        rows, filled = start + np.arange(len(values)), np.nan_to_num(values)
        before = self.sums_before + _sums([column[:start] for column in self.columns])
        above = before + np.cumsum(filled, axis=0) - filled
        return np.column_stack([self.rows_before + rows, self.piece.lines_of(rows), values, above])


class TotalsCheck:
    """It keeps the rows at both ends, and those between that tower over their neighbours in the last column."""

    def __init__(self, columns: Mapping[int, str], has_labels: bool) -> None:
        """`columns` names the numeric ones, by their positions in a piece."""
        self._columns, self._has_labels = columns, has_labels
        self._window = min(max(_VALUES_AT_AN_END // len(columns), 2 * _ROWS_AT_AN_EDGE), 1000)
        self._sums, self._n_rows = np.zeros(len(columns)), 0
        self._head = self._middle = np.empty((0, 2 + 2 * len(columns)))
        self._recent: deque[_Part] = deque()  # enough to hold the last rows
        self._first: Piece | None = None
        self._last: Piece | None = None

    def add(self, numbers: Piece, cells: Piece) -> bool:
        """`cells` has the same rows, with every column of the file. Returns whether all the numbers are finite."""
        self._first, self._last = self._first or _without_numbers(cells, self._window), cells
        columns = numbers.frame.get_columns()
        columns = [columns[j] if columns[j].dtype == pl.Float64 else columns[j].cast(pl.Float64) for j in self._columns]
        part = _Part(numbers, columns, self._n_rows, self._sums)
        with np.errstate(all="ignore"):
            sums = np.array([column.sum() for column in columns], float)
            if not (is_finite := bool(np.isfinite(sums).all())):
                sums = _sums(columns)
            if len(self._head) < self._window:
                self._head = np.vstack([self._head, part.rows(0, self._window)])
            if len(numbers.frame) > self._window:
                self._keep_towering(part)
            self._sums, self._n_rows = self._sums + sums, self._n_rows + len(numbers.frame)
        self._recent.append(part)
        while len(self._recent) > 1 and self._n_rows - self._recent[1].rows_before >= self._window:
            self._recent.popleft()
        return is_finite

    def finish(self) -> None:
        if self._first is None or self._last is None:
            return
        if np.isfinite(self._sums).all():  # infinity is an error of its own
            start = self._n_rows - self._window
            with np.errstate(all="ignore"):
                tail = [part.rows(max(start - part.rows_before, 0), self._n_rows) for part in self._recent]
            kept = np.vstack([self._head, self._middle, *tail])
            self._refuse_sums(kept[np.unique(kept[:, 0], return_index=True)[1]], self._last.origin)
        if self._n_rows > 1:
            _refuse_labels(self._last, range(len(self._last.frame))[-_ROWS_AT_AN_EDGE:], is_last=True)
            _refuse_labels(self._first, range(len(self._first.frame))[:1], is_last=False)

    def _keep_towering(self, part: _Part) -> None:
        sizes = np.nan_to_num(abs(part.columns[-1].to_numpy()), copy=False)
        if sizes[row := int(sizes.argmax())] > _TOWERING * sizes.mean():
            rows = np.vstack([self._middle, part.rows(row, row + 1)])
            self._middle = rows[np.argsort(-abs(rows[:, 1 + len(part.columns)]))[:_MOST_FROM_THE_MIDDLE]]

    def _refuse_sums(self, kept: Floats, origin: Origin) -> None:
        values, above = np.hsplit(kept[:, 2:], 2)
        rows = Candidates(kept[:, 0].astype(np.intp), np.nan_to_num(values), above)
        is_complete = np.asarray(~np.isnan(values).any(axis=1))  # any other is dropped, and counted
        with np.errstate(all="ignore"):
            match = find_total(rows, self._sums, self._n_rows, is_complete, self._has_labels)
        if match is not None:
            names = list(self._columns.values())
            raise ValueError(
                f"The row at {origin.at(int(kept[match.row, 1]))} is {match.relation} in "
                f"{listed([names[j] for j in match.columns])}, so it looks like a total and not data. {_REMEDY}"
            )


def _sums(columns: Sequence[pl.Series]) -> Floats:
    sums = np.array([column.sum() for column in columns], float)
    return np.array([column.fill_nan(None).sum() for column in columns], float) if np.isnan(sums).any() else sums


def _without_numbers(piece: Piece, n_rows: int) -> Piece:
    return piece._replace(frame=piece.frame.head(n_rows).select(pl.col(pl.String)))


def _refuse_labels(piece: Piece, rows: range, *, is_last: bool) -> None:
    """A label that other rows share may be a level, such as the grade "average"."""
    for column in (column for column in piece.frame if column.dtype == pl.String):
        for row in rows:
            if found := _LABEL.fullmatch(column[row] or ""):
                said = f"The row at {piece.locate(row)} is labelled {column[row]!r}"
                if (column == column[row]).sum() == 1 and (found["total"] or (is_last and row == rows[-1])):
                    raise ValueError(f"{said}, so it looks like a total and not data. {_REMEDY}")
                if found["total"]:
                    notice(f"{said}, as are others. They are fitted as data.")
                    return
