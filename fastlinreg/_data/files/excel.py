"""The first sheet of a workbook. It is read whole, which its limit of a million rows allows."""

from collections.abc import Collection, Iterator

import polars as pl

from ..._base import require
from ..._runtime import notice
from .cells import decimal_evidence
from .entries import Entry
from .format import Format
from .grid import Grid
from .header import ROWS_EXAMINED
from .layout import Row
from .piece import Origin, Piece
from .rows import RowFilter


class Spreadsheet(Grid):
    kind = "a workbook"

    def __init__(self, entry: Entry, form: Format) -> None:
        super().__init__(Origin(entry.label, "row"), form)
        calamine = require("python_calamine", "excel")
        try:
            with entry.path().open("rb") as file:
                book = calamine.CalamineWorkbook.from_filelike(file)
                sheets = [(name, sheet) for name in book.sheet_names if (sheet := book.get_sheet_by_name(name)).height]
                self._sheet = sheets[0][1].to_python(skip_empty_area=False) if sheets else []
        except calamine.CalamineError as error:
            raise ValueError(f"{self.label} is not a workbook that can be read: {error}") from None
        if len(sheets) > 1:
            notice(f"{self.label} has {len(sheets)} sheets, and only the first, {sheets[0][0]!r}, is read.")
        self._find_table(list(self._rows(self._lines_passed_over, ROWS_EXAMINED, ())))
        self.header_advice = self.layout.header_advice

    def shown_decimal(self) -> str | None:
        """Only numbers that were typed as text have a mark."""
        top = self._sheet[self.layout.end :][:ROWS_EXAMINED]
        typed = [cell for row in top for cell in row if isinstance(cell, str)]
        return decimal_evidence([pl.Series(typed, dtype=pl.String)], with_units=False)[0]

    def _first_rows(self, n: int) -> pl.DataFrame:
        return self._row_filter().piece(self._rows(self.layout.end, n, ()), 1.0).frame

    def _cells(self, numeric: Collection[int], row_filter: RowFilter) -> Iterator[Piece]:
        yield row_filter.piece(self._rows(self.layout.end, len(self._sheet), numeric), 1.0)

    def _rows(self, start: int, n: int, numeric: Collection[int]) -> Iterator[Row]:
        for number, row in enumerate(self._sheet[start : start + n], start + 1):
            is_header = numeric and self.layout.repeats_header([*map(_as_text, row)])
            yield Row(number, number, [_as_text(cell, j in numeric and not is_header) for j, cell in enumerate(row)])


def _as_text(cell: object, is_parsed: bool = False) -> str:
    """A number that will be parsed again gets every digit and no mark, so that it is the same under either."""
    if not isinstance(cell, float):
        return str(cell)
    if not is_parsed:
        return repr(cell).removesuffix(".0")
    digits, _, exponent = f"{cell:.16e}".partition("e")
    return f"{digits.replace('.', '')}e{int(exponent) - 16}"
