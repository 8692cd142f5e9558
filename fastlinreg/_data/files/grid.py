"""Cells of text as people lay them out, in a delimited file or a spreadsheet."""

from abc import abstractmethod
from collections.abc import Collection, Iterator, Sequence

import polars as pl

from .file import File
from .header import find_layout
from .layout import Row
from .piece import Piece
from .rows import RowFilter
from .totals import TotalsCheck


class Grid(File):
    _checked_for_totals: frozenset[int] = frozenset()  # columns

    @abstractmethod
    def _cells(self, numeric: Collection[int], row_filter: RowFilter) -> Iterator[Piece]:
        """Every column, as text unless it is one of `numeric` and holds nothing but plain numbers."""

    @property
    def _lines_passed_over(self) -> int:
        """Before the search for the header starts."""
        return 0 if self.form.header == "auto" else max(self.form.header - 1, 0)

    def _find_table(self, top: Sequence[Row]) -> None:
        self._set_names(max((row.cells for row in top), key=len, default=[]))  # to refuse too many at once
        self.layout = find_layout(top, self.form, self.origin)
        self.header_line = self.layout.header.first
        self._set_names(self.layout.header.cells)

    def _row_filter(self) -> RowFilter:
        return RowFilter(self.layout, self.origin, is_for_predicting=self.form.is_for_predicting)

    def _first_rows(self, n: int) -> pl.DataFrame:
        frames = (piece.frame.head(n) for piece in self._cells((), self._row_filter()))
        return next((frame for frame in frames if len(frame)), self._row_filter().end().frame)

    def _pieces(self, columns: Sequence[int], numeric: Collection[int]) -> Iterator[Piece]:
        def converted(piece: Piece) -> Piece:
            stored = piece.frame.get_columns()
            return self._converted(piece, {j: stored[j] for j in columns}, numeric)

        row_filter, totals = self._row_filter(), None
        if not (self.form.is_for_predicting or self._checked_for_totals.issuperset(numeric)):
            labels = [j for j, name in enumerate(self.names[: self.n_stored]) if name and j not in self.layout.shapes]
            totals = TotalsCheck({at: self.names[j] for at, j in enumerate(columns) if j in numeric}, labels)
        yield converted(row_filter.start())
        for piece in self._cells(numeric, row_filter):
            found = converted(piece)
            if totals is not None and len(piece.frame):
                found = found._replace(is_finite=totals.add(found, piece))
            yield found
        if totals is not None:
            totals.finish()
            self._checked_for_totals = frozenset(numeric)
        yield converted(row_filter.end())
