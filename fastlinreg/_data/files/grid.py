"""Cells of text as people lay them out, in a delimited file or a spreadsheet: finding the table among them."""

import re
from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence

import polars as pl

from ..._text import count
from .cells import as_numbers, decimal_mark, kind_of
from .file import File, Piece, folded

ROWS_EXAMINED = 200
_NUMBER = re.compile(r"\s*[-+]?\d[\d.,]*([eE][-+]?\d+)?\s*")
_TOTAL = re.compile(r"(?i)\s*((grand |sub)?totals?|sum(me)?|gesamt|average|mean):?\s*")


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
    found = next(iter([i for i in named if i in spanning] or named or spanning))
    if not named and all(_NUMBER.fullmatch(rows[found][j]) for j in filled[found]):
        raise ValueError(f"{label} starts with a row of numbers. It needs a header that names its columns.")
    return found


class Grid(File):
    separator = ""

    @abstractmethod
    def _cells(self, numeric: Collection[int]) -> Iterator[Piece]:
        """Every column, as text unless it is one of `numeric` and holds nothing but plain numbers."""

    def sample(self) -> Piece:
        for piece in self._cells(()):
            if len(piece.frame):
                return piece._replace(frame=piece.frame.head(max(20, 50_000 // piece.frame.width)))
        raise ValueError(f"{self.label} has a header, and no rows below it.")

    def pieces(self, columns: Sequence[int], numeric: Collection[int]) -> Iterator[Piece]:
        last = None
        for piece in self._cells(numeric):
            if not len(piece.frame):
                continue
            last, stored = piece, piece.frame.get_columns()
            if self.decimal is None and any(stored[j].dtype == pl.String for j in numeric):
                self._find_decimal(stored, numeric)
            mark = self.decimal or "."
            found = [
                as_numbers(stored[j], self.names[j], mark, piece.locate) if j in numeric else stored[j] for j in columns
            ]
            yield piece._replace(frame=pl.DataFrame(found))
        if last is not None:
            _refuse_totals(last)

    def _find_decimal(self, stored: list[pl.Series], numeric: Collection[int]) -> None:
        """Columns that are not read may show the mark too."""
        texts = [
            c for j, c in enumerate(stored) if c.dtype == pl.String and (j in numeric or kind_of(c[:100]) == "number")
        ]
        self.decimal = decimal_mark(pl.DataFrame(texts), self.separator, self.label)

    def _as_piece(self, rows: Sequence[tuple[int, Sequence[str]]], place: Callable[[int], str], share: float) -> Piece:
        """`place` words a row's number. Blank rows are left out, unless they are the only column's missing values."""
        width, named = len(self.names), max(j for j, name in enumerate(self.names) if name) + 1
        kept = [(number, row) for number, row in rows if width == 1 or any(map(str.strip, row))]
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
    for column in last.frame:
        if (
            column.dtype == pl.String
            and _TOTAL.fullmatch(column[-1] or "")
            and (column == column[-1]).sum() == 1 < len(column)
        ):
            raise ValueError(
                f"The last row, at {last.locate(len(column) - 1)}, is labelled {column[-1]!r}, "
                "so it is not data. Remove it."
            )
