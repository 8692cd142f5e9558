"""The first sheet of a workbook. It is read whole, which its limit of a million rows allows."""

from collections.abc import Collection, Iterator
from pathlib import Path

from ..._extras import require
from ..._progress import notice
from .file import Piece
from .grid import ROWS_EXAMINED, Grid, header_row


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
        rows = [[_as_text(cell, decimal or ".") for cell in row] for row in cells]
        at = header_row(rows[:ROWS_EXAMINED], expected, self.label)
        self._set_names(rows[at])
        self._piece = self._as_piece(list(enumerate(rows))[at + 1 :], lambda row: f"row {row + 1} of {self.label}", 1.0)

    def _cells(self, numeric: Collection[int]) -> Iterator[Piece]:
        yield self._piece


def _as_text(cell: object, decimal: str) -> str:
    """A number keeps every digit, under the mark that numbers typed as text are said to have."""
    return repr(cell).removesuffix(".0").replace(".", decimal) if isinstance(cell, float) else str(cell)
