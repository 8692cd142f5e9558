"""Cells of text as people lay them out, in a delimited file or a spreadsheet: finding the table among them."""

import re
from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence

import polars as pl

from ..._base import count, folded
from ..._runtime import notice
from .file import File, Piece

ROWS_EXAMINED = 200
_ROWS_IN_A_FOOTER = 4
_NUMBER = re.compile(r"\s*[-+]?\d[\d.,]*([eE][-+]?\d+)?\s*")
_TOTAL = re.compile(r"(?i)\s*((?P<total>(grand |sub)?totals?( general)?|summe|gesamt)|sum|average|mean):?\s*")


def header_row(rows: Sequence[Sequence[str]], expected: Collection[str], label: str) -> int:
    """The first row that spans the table, and so is no title; of those, the first with a name that the user gave."""
    filled = [{j for j, cell in enumerate(row) if cell.strip()} for row in rows]
    if not any(filled):
        raise ValueError(f"{label} is empty.")
    counts = Counter(len(cells) for cells in filled if cells)
    usual = max(counts, key=lambda size: (counts[size] * size, size))
    spanning = [i for i, cells in enumerate(filled) if len(cells) >= (usual - 1 if usual > 2 else usual)]
    wanted = set(map(folded, expected))
    named = [i for i, row in enumerate(rows) if wanted.intersection(map(folded, row)) and 2 * len(filled[i]) >= usual]
    found = next(iter([i for i in named if len(filled[i]) >= usual and not _has_number(rows[i])] or named or spanning))
    if not named and all(_NUMBER.fullmatch(rows[found][j]) for j in filled[found]):
        raise ValueError(f"{label} starts with a row of numbers. It needs a header that names its columns.")
    return found


def _has_number(row: Sequence[str]) -> bool:
    return any(map(_NUMBER.fullmatch, row))


class Grid(File):
    @abstractmethod
    def _cells(self, numeric: Collection[int]) -> Iterator[Piece]:
        """Every column, as text unless it is one of `numeric` and holds nothing but plain numbers."""

    def _first_rows(self, n: int) -> pl.DataFrame:
        return next((piece.frame.head(n) for piece in self._cells(()) if len(piece.frame)), pl.DataFrame())

    def pieces(self, columns: Sequence[int], numeric: Collection[int]) -> Iterator[Piece]:
        last = None
        for piece in self._cells(numeric):
            if len(piece.frame):
                last, stored = piece, piece.frame.get_columns()
                yield piece._replace(frame=self._converted({j: stored[j] for j in columns}, numeric, piece.locate))
        if last is not None and not self.is_for_predicting:
            _refuse_totals(last)

    def _as_piece(self, rows: Sequence[tuple[int, Sequence[str]]], place: Callable[[int], str], share: float) -> Piece:
        """`place` words a row's number.

        Blank rows are left out. Amid the data, though, blank fields are a row to predict for, as is
        a blank line in a table of one column.
        """
        width, named = len(self.names), max((j for j, name in enumerate(self.names) if name), default=0) + 1
        filled = [any(map(str.strip, row)) for _, row in rows]
        end = len(rows) if share < 1 else len(rows) - [*filled[::-1], True].index(True)
        kept = [
            (number, row)
            for (number, row), is_filled in zip(rows[:end], filled, strict=False)
            if is_filled or width == 1 or (self.is_for_predicting and len(row) >= named > 1)
        ]
        for number, row in kept:
            if any(map(str.strip, row[width:])) or len(row) < named > 1:
                raise ValueError(
                    f"The row at {place(number)} has {count(len(row), 'field')}, and the header has {named}. "
                    "Mend or remove it. A value that holds the separator must be in double quotes."
                )
        cells = {str(j): [row[j] if j < len(row) else "" for _, row in kept] for j in range(width)}
        numbers = [number for number, _ in kept]
        return Piece(pl.DataFrame(cells, dict.fromkeys(cells, pl.String)), lambda i: place(numbers[i]), share)


def _refuse_totals(last: Piece) -> None:
    """A label that other rows share may be a level, such as the grade "average"."""
    for column in (column for column in last.frame if column.dtype == pl.String):
        for row in range(max(len(column) - _ROWS_IN_A_FOOTER, 1), len(column)):
            if found := _TOTAL.fullmatch(column[row] or ""):
                said = f"The row at {last.locate(row)} is labelled {column[row]!r}"
                if (column == column[row]).sum() == 1 and (found["total"] or row == len(column) - 1):
                    raise ValueError(f"{said}, so it is not data. Remove it.")
                if found["total"]:
                    notice(f"{said}, as are others. They are fitted as data.")
                    return
