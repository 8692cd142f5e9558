"""Telling the rows of a table from the other lines below its header."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import polars as pl

from ..._base import count, option
from .layout import PROSE, Layout, Row
from .piece import BLANK, CONTINUED, HEADER, NOTE, REPEATED, TITLE, Origin, Piece


class RowFilter:
    """For one pass, which gives it the lines in order.

    Blank lines are skipped. Amid the data, though, blank fields are a row to predict for, and a blank
    line in a table of one column is a missing value. Such lines wait until a later row shows where they are.
    """

    def __init__(self, layout: Layout, origin: Origin, *, is_for_predicting: bool) -> None:
        self._layout, self._origin, self._is_for_predicting = layout, origin, is_for_predicting
        self._columns = [str(j) for j in range(len(layout.header.cells))]
        self._waiting: list[int] = []
        self._is_set_apart = not layout.header.first

    def start(self) -> Piece:
        """The lines up to the end of the header."""
        header = self._layout.header
        blank = {row.first for row in self._layout.titles if not row.n_filled}
        titles = [line for line in range(1, header.first) if line not in blank] if blank else range(1, header.first)
        lines = range(max(header.first, 1), header.last + 1)
        return self._piece([], 0.0)._replace(skipped={TITLE: titles, BLANK: sorted(blank), HEADER: lines})

    def end(self) -> Piece:
        return self._piece([], 1.0)._replace(skipped={BLANK: self._waiting})

    def accepts(self, frame: pl.DataFrame) -> bool:
        """Whether these lines, which have every field, are surely all rows. It is far quicker than `piece`."""
        if self._is_set_apart or self._waiting or not len(frame):
            return False
        layout = self._layout
        first = next(j for j, name in enumerate(layout.header.cells) if name.strip())
        if (lead := frame.to_series(first)).dtype != pl.String:
            return True
        name = pl.escape_regex(layout.header.cells[first].strip())
        if layout.header.first and lead.str.contains(rf"(?i)^[\s\ufeff]*{name}\s*$").any():
            return False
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
            lines = range(row.first, row.last + 1)
            if not any(map(str.strip, row.cells)):
                may_be_a_row = len(self._columns) == 1 or (
                    self._is_for_predicting and len(row.cells) >= layout.n_named > 1
                )
                (self._waiting if may_be_a_row else skipped[BLANK]).append(row.first)
                skipped[BLANK] += lines[1:]
                self._is_set_apart = True
            elif reason := self._reason_to_skip(row):
                skipped[reason] += lines
                skipped[BLANK] += self._waiting
                self._waiting, self._is_set_apart = [], reason == NOTE
            else:
                self._require_full(row)
                kept += [*(Row(line, line, []) for line in self._waiting), row]
                skipped[CONTINUED] += lines[1:]
                self._waiting, self._is_set_apart = [], False
        return self._piece(kept, share)._replace(skipped=skipped)

    def _reason_to_skip(self, row: Row) -> str | None:
        if self._layout.repeats_header(row.cells):
            return REPEATED
        return NOTE if self._layout.is_note(row.cells, is_set_apart=self._is_set_apart) else None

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
        raise ValueError(message)

    def _piece(self, rows: list[Row], share: float) -> Piece:
        cells = {
            name: [row.cells[j] if j < len(row.cells) else "" for row in rows] for j, name in enumerate(self._columns)
        }
        lines = np.array([row.first for row in rows], np.intp)
        return Piece(pl.DataFrame(cells, dict.fromkeys(cells, pl.String)), lines, self._origin, share)
