"""CSV and its relatives. Polars parses each chunk, and the csv module takes those that are at all irregular."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from ..readers import prefetched
from .file import Piece
from .header import ROWS_EXAMINED, Grid, header_row
from .text import Text

_SEPARATORS = "\t;|,"  # a comma may be part of a number, so it loses a tie
_FEWEST_LINES_EXAMINED = 8
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\r?\n')


class Delimited(Grid):
    def __init__(
        self, path: Path, expected: Collection[str], separator: str | None, decimal: str | None, encoding: str | None
    ) -> None:
        self.label, self.decimal = repr(str(path)), decimal
        self._text = Text(path, self.label, encoding)
        chunks, start = self._text.chunks(), ""
        while start.count("\n") < _FEWEST_LINES_EXAMINED and (chunk := next(chunks, None)):
            start += self._text.decoded(chunk[0])
        if start.count("\0") > len(start) / 50 or start[:200].count("\0") > 2:
            raise ValueError(
                f"{self.label} is not a kind of file that can be read: CSV, TSV, Parquet, Arrow IPC or xlsx."
            )
        hint = _EXCEL_HINT.match(start)
        self.separator = separator or (hint[1] if hint else max(_SEPARATORS, key=partial(_regularity, start)))
        rows = _top_rows(start, self.separator)
        at = header_row([row for _, row in rows], expected, self.label)
        self._header_lines = rows[at][0]
        self._set_names(rows[at][1])

    def _cells(self, numeric: Collection[int]) -> Iterator[Piece]:
        as_text = {str(j): pl.String for j in range(len(self.names))}
        as_numbers = {name: pl.Float64 if j in numeric else pl.String for j, name in enumerate(as_text)}
        try_numbers = bool(numeric)
        for index, (chunk, share) in enumerate(prefetched(self._body()) if numeric else self._body()):
            frame = None
            # Polars would take 1.234 for a decimal under either mark, so it gets only what cannot be misread.
            if try_numbers and (self.decimal == "." or b"." not in chunk):
                frame = self._parsed(chunk, as_numbers)
                try_numbers = frame is not None
            if frame is None:
                frame = self._parsed(chunk, as_text)
            if frame is None and not chunk.isascii():
                frame = self._parsed(self._text.decoded(chunk).encode(), as_text)
            if frame is None:
                yield self._parsed_slowly(chunk, index, share)
            else:
                yield Piece(frame, partial(self._locate, index), share)

    def _body(self) -> Iterator[tuple[bytes, float]]:
        to_skip = self._header_lines
        for chunk, share in self._text.chunks():
            if to_skip:
                lines = chunk.splitlines(keepends=True)
                chunk, to_skip = b"".join(lines[to_skip:]), max(to_skip - len(lines), 0)
            if chunk:
                yield chunk, share

    def _parsed(self, chunk: bytes, schema: Mapping[str, Any]) -> pl.DataFrame | None:
        """None unless every line is a full row. All columns are read, since Polars overlooks extra fields otherwise."""
        separator = self.separator.encode()
        if separator == b" " or (b'"' in chunk and separator + b' "' in chunk):
            return None
        try:
            frame = pl.read_csv(chunk, has_header=False, separator=self.separator, schema=schema)
        except pl.exceptions.PolarsError:
            return None
        if b'"' in chunk and any(self._may_hide_rows(column) for column in frame if column.dtype == pl.String):
            return None
        last = frame.to_series(-1)
        ends_blank = last.null_count() or (last.dtype == pl.String and (last.str.strip_chars() == "").any())
        if ends_blank and frame.width > 1:
            blank = pl.all_horizontal(pl.all().cast(pl.String).str.strip_chars().fill_null("") == "")
            suspects = frame.filter(frame.to_series(0).cast(pl.String).str.strip_chars().fill_null("") == "")
            if chunk.count(separator) != (frame.width - 1) * len(frame) or len(suspects.filter(blank)):
                return None
        return frame

    def _may_hide_rows(self, column: pl.Series) -> bool:
        n_separators = column.filter(column.str.contains("\n", literal=True)).str.count_matches(
            self.separator, literal=True
        )
        return (n_separators >= len(self.names) - 1).any()

    def _parsed_slowly(self, chunk: bytes, index: int, share: float) -> Piece:
        rows = list(self._rows(chunk, index))
        return self._as_piece(rows, partial(self._place, index), share)

    def _rows(self, chunk: bytes, index: int) -> Iterator[tuple[int, list[str]]]:
        """Each with the line of the chunk on which it starts, from 0."""
        lines = io.StringIO(self._text.decoded(chunk), newline="").readlines()
        reader, line = _reader(lines, self.separator), 0
        try:
            for row in reader:
                spanned = lines[line : reader.line_num]
                if spanned[1:] and all(text.count(self.separator) == len(self.names) - 1 > 0 for text in spanned):
                    raise csv.Error  # each line is a whole row, so the quote is a stray
                yield line, row
                line = reader.line_num
        except csv.Error:
            raise ValueError(f"A double quote at {self._place(index, line)} is not closed in its row.") from None

    def _locate(self, index: int, row: int) -> str:
        chunk, _ = next(islice(self._body(), index, None))
        return self._place(index, next(islice(self._rows(chunk, index), row, None))[0])

    def _place(self, index: int, line: int) -> str:
        """Lines are counted only once there is an error to report."""
        earlier = sum(len(chunk.splitlines()) for chunk, _ in islice(self._body(), index))
        return f"line {self._header_lines + earlier + line + 1} of {self.label}"


def _reader(lines: Iterable[str], separator: str) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _top_rows(text: str, separator: str) -> list[tuple[int, list[str]]]:
    """Each with the number of its last line."""
    reader, rows = _reader(io.StringIO(text, newline=""), separator), []
    with suppress(csv.Error):
        for row in islice(reader, ROWS_EXAMINED):
            rows.append((reader.line_num, row))
    return rows


def _regularity(text: str, separator: str) -> int:
    """The most rows that this separator cuts into the same number of fields."""
    rows = [row for _, row in _top_rows(text, separator) if len(row) > 1]
    is_split_into_words = any(letter.isalpha() for row in rows for cell in row for letter in cell)
    if not is_split_into_words and any(map(str.isalpha, text[:100])):
        return 0  # it splits only numbers such as 1,5, under a header of one name
    return max(Counter(map(len, rows)).values(), default=0)
