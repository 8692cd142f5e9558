"""Refusing rows that are totals of others. They are known by their sums, in one pass and in little memory."""

from bisect import bisect_right
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from ..._base import Floats, listed
from ..._runtime import notice
from .coincidence import EDGE, Candidates, find_total, match_level, probes
from .piece import Origin, Piece

_VALUES_AT_AN_END = 20_000
_MOST_FROM_THE_MIDDLE = 100
_MOST_LABEL_COLUMNS = 3
_TOWERING = 20  # times the mean size of its column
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
        before = self.sums_before + _sums([column[:start] for column in self.columns])[0]
        above = before + np.cumsum(filled, axis=0) - filled
        return np.column_stack([self.rows_before + rows, self.piece.lines_of(rows), values, above])


@dataclass
class _Level:
    """The rows that share a label with the largest row so far, as "World" does in a panel of countries."""

    label: str
    place: str  # of the first
    sums: Floats
    n_rows: int = 0


class TotalsCheck:
    """It keeps the rows at both ends, and those between that tower over their neighbours in the last column."""

    def __init__(self, columns: Mapping[int, str], labels: Sequence[int], *, is_across_files: bool = False) -> None:
        """`columns` names the numeric ones, by their positions in a piece. `labels` are positions among the cells."""
        self._columns, self._labels, self._is_across_files = columns, labels, is_across_files
        self._probes = probes(len(columns))
        self._window = min(max(_VALUES_AT_AN_END // len(columns), 2 * EDGE), 1000)
        self._sums, self._n_rows = np.zeros(len(columns)), 0
        self._head = self._middle = np.empty((0, 2 + 2 * len(columns)))
        self._recent: deque[_Part] = deque()  # enough to hold the last rows
        self._origins: list[tuple[int, Origin]] = []  # of each file, with the number of rows before it
        self._levels: dict[int, _Level] = {}  # by the column of labels
        self._largest = 0.0
        self._last: Piece | None = None

    def add(self, numbers: Piece, cells: Piece) -> bool:
        """`cells` has the same rows, with their labels. Returns whether all the numbers are finite."""
        if self._last is None or self._last.origin != cells.origin:
            self._origins.append((self._n_rows, cells.origin))
        self._last = cells
        columns = numbers.frame.get_columns()
        columns = [columns[j] if columns[j].dtype == pl.Float64 else columns[j].cast(pl.Float64) for j in self._columns]
        part = _Part(numbers, columns, self._n_rows, self._sums)
        with np.errstate(all="ignore"):
            sums, is_finite = _sums(columns)
            if len(self._head) < self._window:
                self._head = np.vstack([self._head, part.rows(0, self._window)])
            sizes = abs(columns[-1].to_numpy())
            sizes[np.isnan(sizes)] = 0
            row = int(sizes.argmax())
            if len(sizes) > self._window and sizes[row] > _TOWERING * sizes.mean():
                self._keep_towering(part, row)
            self._add_to_levels(part, cells, row if sizes[row] > self._largest else None)
            self._largest = max(self._largest, float(sizes[row]))
            self._sums, self._n_rows = self._sums + sums, self._n_rows + len(numbers.frame)
        self._recent.append(part)
        while len(self._recent) > 1 and self._n_rows - self._recent[1].rows_before >= self._window:
            self._recent.popleft()
        return is_finite

    def finish(self) -> None:
        if self._last is None:
            return
        doubt = None
        if np.isfinite(self._sums).all():  # infinity is an error of its own
            with np.errstate(all="ignore"):
                for said, is_sure in self._findings():
                    if is_sure:
                        raise ValueError(f"{said}, so it looks like a total and not data. {_REMEDY}")
                    doubt = doubt or said
        if self._is_across_files:
            return  # each file has had its own say
        if self._n_rows > 1:
            _refuse_label(self._last)
        if doubt:
            notice(f"{doubt}. That may be chance, so it is fitted as data. Remove it if it is a total.")

    def _keep_towering(self, part: _Part, row: int) -> None:
        rows = np.vstack([self._middle, part.rows(row, row + 1)])
        self._middle = rows[np.argsort(-abs(rows[:, 1 + len(part.columns)]))[:_MOST_FROM_THE_MIDDLE]]

    def _add_to_levels(self, part: _Part, cells: Piece, new_largest: int | None) -> None:
        """Following one level in a column costs far less than summing all of them."""
        for j in self._labels[:_MOST_LABEL_COLUMNS]:
            labels, level = cells.frame.to_series(j), self._levels.get(j)
            if labels.dtype != pl.String:
                continue
            if new_largest is not None:
                label = labels[new_largest] or ""
                if level is None or level.label != label:
                    first = int(_has_label(labels, label).arg_max() or 0)
                    level = self._levels[j] = _Level(label, cells.locate(first), np.zeros(len(self._probes)))
            if level is not None:
                is_in = _has_label(labels, level.label)
                level.sums += _sums([part.columns[at].filter(is_in) for at in self._probes])[0]
                level.n_rows += int(is_in.sum())

    def _findings(self) -> Iterator[tuple[str, bool]]:
        """What looks like a total, and whether that is sure."""
        start = self._n_rows - self._window
        tail = [part.rows(max(start - part.rows_before, 0), self._n_rows) for part in self._recent]
        kept = np.vstack([self._head, self._middle, *tail])
        kept = kept[np.unique(kept[:, 0], return_index=True)[1]]
        positions, (values, above) = kept[:, 0].astype(np.intp), np.hsplit(kept[:, 2:], 2)
        is_complete = np.asarray(~np.isnan(values).any(axis=1))  # any other is dropped, and counted
        rows = Candidates(
            positions, np.nan_to_num(values), above, is_complete, self._sums, self._n_rows, bool(self._labels)
        )
        if (match := find_total(rows)) is not None:
            _, origin = self._origins[bisect_right(self._origins, positions[match.row], key=lambda file: file[0]) - 1]
            place = origin.at(int(kept[match.row, 1]))
            yield f"The row at {place} is {match.relation} in {self._listed(match.columns)}", match.is_sure
        for level in self._levels.values():
            if (found := match_level(rows, self._probes, level.sums, level.n_rows)) is not None:
                columns, is_sure = found
                said = f"The row at {level.place} is one of {level.n_rows:,} labelled {level.label!r}, which together"
                yield f"{said} are {'' if is_sure else 'near '}the sum of the rest in {self._listed(columns)}", is_sure

    def _listed(self, columns: Sequence[int]) -> str:
        names = list(self._columns.values())
        return listed([names[j] for j in columns])


def _sums(columns: Sequence[pl.Series]) -> tuple[Floats, bool]:
    """Without gaps, and whether every number is finite."""
    sums = np.array([column.sum() for column in columns], float)
    if np.isfinite(sums).all():
        return sums, True
    return np.array([column.fill_nan(None).sum() for column in columns], float), False


def _has_label(labels: pl.Series, label: str) -> pl.Series:
    return labels.eq_missing(label) if label else labels.fill_null("") == ""


def _refuse_label(piece: Piece) -> None:
    """For a table too short for its sums to tell. A label that other rows share may be a level."""
    last = len(piece.frame) - 1
    for column in piece.frame:
        label = column[last]
        if isinstance(label, str) and label.strip().lower() == "total" and (column == label).sum() == 1:
            raise ValueError(
                f"The row at {piece.locate(last)} is labelled {label!r}, so it looks like a total and not data. "
                f"{_REMEDY}"
            )
