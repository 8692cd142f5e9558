"""The first sheet of a workbook. It is read whole, which its limit of a million rows allows."""

from collections.abc import Collection, Iterator
from pathlib import Path

import polars as pl

from ..._base import require
from ..._runtime import notice
from .cells import decimal_evidence
from .file import Piece
from .header import ROWS_EXAMINED, Grid, header_row


class Spreadsheet(Grid):
    def __init__(self, path: Path, expected: Collection[str], decimal: str | None) -> None:
        calamine, self.label, self.decimal = require("python_calamine", "excel"), repr(str(path)), decimal
        try:
            with path.open("rb") as file:
                book = calamine.CalamineWorkbook.from_filelike(file)
                sheets = [(name, sheet) for name in book.sheet_names if (sheet := book.get_sheet_by_name(name)).height]
                cells = sheets[0][1].to_python(skip_empty_area=False) if sheets else []
        except calamine.CalamineError as error:
            raise ValueError(f"{self.label} is not a workbook that can be read: {error}") from None
        if len(sheets) > 1:
            notice(f"{self.label} has {len(sheets)} sheets, and only the first, {sheets[0][0]!r}, is read.")
        at = header_row([[*map(_as_text, row)] for row in cells[:ROWS_EXAMINED]], expected, self.label)
        self._set_names([*map(_as_text, cells[at])])
        self._rows = list(enumerate(cells))[at + 1 :]

    def shown_decimal(self) -> str | None:
        """Only numbers that were typed as text have a mark."""
        typed = [cell for _, row in self._rows[:ROWS_EXAMINED] for cell in row if isinstance(cell, str)]
        return decimal_evidence([pl.Series(typed, dtype=pl.String)])[0]

    def _first_rows(self, n: int) -> pl.DataFrame:
        return self._piece(self._rows[:n], ()).frame

    def _cells(self, numeric: Collection[int]) -> Iterator[Piece]:
        yield self._piece(self._rows, numeric)

    def _piece(self, rows: list[tuple[int, list[object]]], numeric: Collection[int]) -> Piece:
        texts = [(number, [_as_text(cell, j in numeric) for j, cell in enumerate(row)]) for number, row in rows]
        return self._as_piece(texts, lambda row: f"row {row + 1} of {self.label}", 1.0)


def _as_text(cell: object, is_parsed: bool = False) -> str:
    """A number that will be parsed again gets every digit and no mark, so that it is the same under either."""
    if not isinstance(cell, float):
        return str(cell)
    if not is_parsed:
        return repr(cell).removesuffix(".0")
    digits, _, exponent = f"{cell:.16e}".partition("e")
    return f"{digits.replace('.', '')}e{int(exponent) - 16}"
