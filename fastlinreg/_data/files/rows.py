"""Telling the rows of a table from the other lines below its header."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import polars as pl

from ..._base import count, option
from .layout import PROSE, Layout, Row, shape_of
from .piece import BLANK, CONTINUED, HEADER, NOTE, REPEATED, TITLE, Origin, Piece


class RowFilter:
    """For one pass, which gives it the lines in order.

    Blank lines are skipped. Amid a table of one column, though, a blank line is a missing value. And what reads as
    a note is a row if it has every field and data follow it. Such lines wait until a later row shows where they are.
    In a file to predict for, every line with every field is a row, so that the results line up. Only blank ones
    at the end are not: spreadsheets leave those.
    """

    def __init__(self, layout: Layout, origin: Origin, *, is_for_predicting: bool) -> None:
        self._layout, self._origin, self._is_for_predicting = layout, origin, is_for_predicting
        self._columns = [str(j) for j in range(len(layout.header.cells))]
        self._waiting: list[int] = []
        self._notes: list[Row] = []  # since the last row
        self._heading: Row | None = None  # the last row, if it could be the title of another table
        self._is_set_apart = not layout.header.first
        self._has_rows = False
        self._has_break = False  # a blank line or the header, since the last row

    def start(self) -> Piece:
        """The lines up to the end of the header."""
        header = self._layout.header
        blank = {row.first for row in self._layout.titles if not row.n_filled}
        titles = [line for line in range(1, header.first) if line not in blank] if blank else range(1, header.first)
        lines = range(max(header.first, 1), header.last + 1)
        return self._piece([], 0.0)._replace(skipped={TITLE: titles, BLANK: sorted(blank), HEADER: lines})

    def end(self) -> Piece:
        notes = [line for note in self._notes for line in note.lines]
        return self._piece([], 1.0)._replace(skipped={BLANK: self._waiting, NOTE: notes})

    def accepts(self, frame: pl.DataFrame) -> bool:
        """Whether these lines, which have every field, are surely all rows. It is far quicker than `piece`."""
        if self._is_set_apart or self._has_break or self._heading or not len(frame) or not self._are_rows(frame):
            return False
        self._has_rows = True
        return True

    def _are_rows(self, frame: pl.DataFrame) -> bool:
        layout = self._layout
        first = next(j for j, name in enumerate(layout.header.cells) if name.strip())
        if (lead := frame.to_series(first)).dtype != pl.String:
            return True
        name = pl.escape_regex(layout.header.cells[first].strip())
        if layout.header.first and lead.str.contains(rf"(?i)^[\s\ufeff]*{name}\s*$").any():
            return False
        if self._is_for_predicting:
            return True
        suspects = frame.filter(lead.str.contains(PROSE))
        if layout.shapes and len(suspects):  # a note lacks some of the numbers
            numbers = pl.nth(list(layout.shapes)).cast(pl.Float64, strict=False)
            suspects = suspects.filter(pl.any_horizontal(numbers.is_null()))
        texts = suspects.cast(pl.String).fill_null("")
        return not any(layout.is_note(cells, is_set_apart=False) for cells in texts.iter_rows())

    def piece(self, rows: Iterable[Row], share: float) -> Piece:
        layout, kept = self._layout, list[Row]()
        skipped: dict[str, list[int]] = defaultdict(list)
        for row in rows:
            if not any(map(str.strip, row.cells)):
                is_to_predict = self._is_for_predicting and len(row.cells) >= layout.n_named > 1
                (self._waiting if is_to_predict or len(self._columns) == 1 else skipped[BLANK]).append(row.first)
                skipped[BLANK] += row.lines[1:]
                self._is_set_apart = self._has_break = True
            elif layout.repeats_header(row.cells):
                if self._heading:
                    raise self._second_table_error(self._heading)
                skipped[REPEATED] += row.lines
                self._is_set_apart, self._has_break = False, True
                self._skip_waiting_lines(skipped)
            elif self._is_note(row):
                if layout.repeats_title(row.cells):
                    skipped[NOTE] += row.lines
                else:
                    self._notes.append(row)
                self._is_set_apart = True
                self._skip_waiting_lines(skipped)
            else:
                kept += self._rows_up_to(row, skipped)
        return self._piece(kept, share)._replace(skipped=skipped)

    def _skip_waiting_lines(self, skipped: dict[str, list[int]]) -> None:
        """Above a note or the header, a blank line is no missing value. Blank fields keep their place."""
        if len(self._columns) == 1:
            skipped[BLANK] += self._waiting
            self._waiting = []

    def _is_note(self, row: Row) -> bool:
        if self._is_for_predicting and self._layout.is_full(row.cells):
            return False
        return self._layout.is_note(row.cells, is_set_apart=self._is_set_apart)

    def _rows_up_to(self, row: Row, skipped: dict[str, list[int]]) -> list[Row]:
        """A row of data settles what the lines that waited for it are."""
        layout, rows = self._layout, list[Row]()
        if self._notes and self._has_break and self._has_rows:
            raise self._second_table_error(self._notes[0])
        self._require_full(row)
        for note in self._notes:
            if layout.is_full(note.cells):
                rows.append(note)
            else:
                skipped[NOTE] += note.lines
        rows += [*(Row(line, line, []) for line in self._waiting), row]
        for found in rows:
            skipped[CONTINUED] += found.lines[1:]
        is_alone = self._is_set_apart and self._has_rows and layout.n_named > 1 and row.n_filled == 1
        is_heading = is_alone and shape_of("".join(row.cells), layout.na_values) == "word"
        self._heading = row if is_heading and not self._is_for_predicting else None
        self._waiting, self._notes = [], []
        self._is_set_apart, self._has_break, self._has_rows = False, False, True
        return rows

    def _second_table_error(self, note: Row) -> ValueError:
        return ValueError(
            f"More rows follow the words at {self._origin.at(note.first)}, so a second table may start there. Give "
            f"each table a file of its own or, if they are one table, remove the words between them."
            f"{self._layout.header_advice}"
        )

    def _require_full(self, row: Row) -> None:
        if self._layout.is_full(row.cells):
            return
        n, has_header = self._layout.n_named, self._layout.header.first
        message = (
            f"The row at {self._origin.at(row.first)} has {count(len(row.cells), 'field')}, and "
            f"{'the header has' if has_header else 'most have'} {n}. Mend or remove it. A value that holds the "
            "separator must be in double quotes."
        )
        if has_header and len(row.cells) == n + 1:
            message += (
                " If every row starts with R's row names, start the header with a separator, or write the table with "
                f"row.names = FALSE. Or set {option('header', False)}, and name the columns by position from 0."
            )
        raise ValueError(message + self._layout.header_advice)

    def _piece(self, rows: list[Row], share: float) -> Piece:
        cells = {
            name: [row.cells[j] if j < len(row.cells) else "" for row in rows] for j, name in enumerate(self._columns)
        }
        lines = np.array([row.first for row in rows], np.intp)
        return Piece(pl.DataFrame(cells, dict.fromkeys(cells, pl.String)), lines, self._origin, share)
