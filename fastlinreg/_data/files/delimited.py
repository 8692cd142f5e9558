"""CSV and its relatives. Polars parses each chunk, and the csv module takes the parts that are at all irregular."""

import csv
from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from .entries import Entry
from .format import Format
from .grid import Grid
from .layout import Row
from .piece import CONTINUED, Origin, Piece
from .rows import RowFilter
from .separator import find_separator, lines_of, row_reader, top_rows
from .text import Text

_FEWEST_LINES_EXAMINED = 8
_PARSED_AT_ONCE = 2


class Delimited(Grid):
    kind = "text"

    def __init__(self, entry: Entry, form: Format) -> None:
        super().__init__(Origin(entry.label), form)
        self._text = Text(entry, form)
        chunks, start = self._chunks_after(self._lines_passed_over, 1), ""
        while start.count("\n") < _FEWEST_LINES_EXAMINED and (chunk := next(chunks, None)):
            start += chunk[0].decode()
        if start.count("\0") > len(start) / 50 or start[:200].count("\0") > 2:
            raise ValueError(
                f"{self.label} is not a kind of file that can be read: CSV, TSV, Parquet, Arrow IPC, xlsx or ZIP."
            )
        self.separator = self.numbers.separator = form.separator or find_separator(start, form)
        self._is_aligned = self.separator == " " and form.separator is None
        self._find_table(top_rows(start, self.separator, self._lines_passed_over, is_aligned=self._is_aligned))
        self.header_advice = self.layout.header_advice

    @property
    def encoding(self) -> str | None:
        return self._text.encoding

    def _cells(self, numeric: Collection[int], row_filter: RowFilter) -> Iterator[Piece]:
        as_text = {str(j): pl.String for j in range(self.n_stored)}
        as_numbers = {name: pl.Float64 if j in numeric else pl.String for j, name in enumerate(as_text)}
        try_numbers, done = bool(numeric), self.layout.end

        def with_numbers(chunk: bytes) -> pl.DataFrame | None:
            # Polars would take 1.234 for a decimal under either mark, so it gets only what cannot be misread.
            is_safe = try_numbers and (self.numbers.decimal == "." or b"." not in chunk)
            return self._parsed(chunk, as_numbers) if is_safe else None

        def quickly(chunk: bytes, share: float, frame: pl.DataFrame | None) -> Piece | None:
            nonlocal try_numbers
            if frame is None and (frame := self._parsed(chunk, as_text)) is not None and row_filter.accepts(frame):
                try_numbers = False  # it would fail again, on the same sort of cell
            elif frame is None or not row_filter.accepts(frame):
                return None
            return self._numbered(frame, done + 1, share, may_span_lines=b'"' in chunk)

        chunks = self._chunks_after(done, self.n_stored)
        for chunk, share, frame in _ahead(with_numbers, chunks) if numeric else ((*pair, None) for pair in chunks):
            whole = quickly(chunk, share, frame)
            for part in [chunk] if whole else self._text.parts(chunk):
                if piece := whole or (quickly(part, share, with_numbers(part)) if len(part) < len(chunk) else None):
                    done += len(piece.frame) + len(piece.skipped.get(CONTINUED, ()))
                else:
                    rows = list(self._rows(part, done))
                    piece, done = row_filter.piece(rows, share), rows[-1].last
                yield piece

    def _chunks_after(self, n_lines: int, n_columns: int) -> Iterator[tuple[bytes, float]]:
        for chunk, share in self._text.chunks(n_columns):
            if n_lines:
                lines = chunk.splitlines(keepends=True)
                chunk, n_lines = b"".join(lines[n_lines:]), max(n_lines - len(lines), 0)
            if chunk:
                yield chunk, share

    def _parsed(self, chunk: bytes, schema: Mapping[str, Any]) -> pl.DataFrame | None:
        """None unless every line is a full row. All columns are read, since Polars overlooks extra fields otherwise."""
        separator, quote = self.separator.encode(), '"' if b'"' in chunk else None  # parsing is quicker without one
        if separator == b" " or chunk.startswith((b"\n", b"\r")) or (quote and separator + b' "' in chunk):
            return None
        try:
            frame = pl.read_csv(chunk, has_header=False, separator=self.separator, quote_char=quote, schema=schema)
        except (pl.exceptions.PolarsError, OSError):  # text that starts with x^ is taken for zlib's, and so corrupt
            return None
        if quote and any(self._may_hide_rows(column) for column in frame if column.dtype == pl.String):
            return None
        last = frame.to_series(-1)
        if last.null_count() or (last.dtype == pl.String and (last.str.strip_chars() == "").any()):
            blank = pl.all_horizontal(pl.all().cast(pl.String).str.strip_chars().fill_null("") == "")
            first = frame.to_series(0)
            suspects = frame.filter(
                first.str.strip_chars().fill_null("") == "" if first.dtype == pl.String else first.is_null()
            )
            if chunk.count(separator) != (frame.width - 1) * len(frame) or len(suspects.filter(blank)):
                return None
        return frame.rechunk()  # so that fits read it in place

    def _may_hide_rows(self, column: pl.Series) -> bool:
        n_separators = column.filter(column.str.contains("\n", literal=True)).str.count_matches(
            self.separator, literal=True
        )
        return (n_separators >= self.n_stored - 1).any()

    def _numbered(self, frame: pl.DataFrame, first: int, share: float, *, may_span_lines: bool) -> Piece:
        piece = Piece(frame, range(first, first + len(frame)), self.origin, share)
        texts = [column for column in frame if may_span_lines and column.dtype == pl.String]
        breaks = sum(
            (column.str.count_matches("\n", literal=True).fill_null(0).to_numpy() for column in texts),
            np.zeros(len(frame) if texts else 0, np.intp),
        )
        if not breaks.any():
            return piece
        lines = first + np.cumsum(breaks + 1) - breaks - 1
        continued = np.setdiff1d(np.arange(first, lines[-1] + breaks[-1] + 1), lines, assume_unique=True)
        return piece._replace(lines=lines, skipped={CONTINUED: continued.tolist()})

    def _rows(self, chunk: bytes, lines_before: int) -> Iterator[Row]:
        lines = list(lines_of(chunk.decode(), is_aligned=self._is_aligned))
        reader, done = row_reader(lines, self.separator), 0
        try:
            for cells in reader:
                spanned = lines[done : reader.line_num]
                if spanned[1:] and all(text.count(self.separator) == self.n_stored - 1 > 0 for text in spanned):
                    raise csv.Error  # each line is a whole row, so the quote is a stray
                yield Row(lines_before + done + 1, lines_before + reader.line_num, cells)
                done = reader.line_num
        except csv.Error:
            where = self.origin.at(lines_before + done + 1)
            raise ValueError(f"A double quote at {where} is not closed in its row.") from None


def _ahead(
    parse: Callable[[bytes], pl.DataFrame | None], chunks: Iterator[tuple[bytes, float]]
) -> Iterator[tuple[bytes, float, pl.DataFrame | None]]:
    """Each chunk with its frame. Polars starts and ends a parse on one core, so a second one fills the others."""
    with ThreadPoolExecutor(_PARSED_AT_ONCE, "fastlinreg") as pool:
        submitted = ((chunk, share, pool.submit(parse, chunk)) for chunk, share in chunks)
        pending = deque(islice(submitted, _PARSED_AT_ONCE))
        while pending:
            pending.extend(islice(submitted, 1))
            chunk, share, frame = pending.popleft()
            yield chunk, share, frame.result()
