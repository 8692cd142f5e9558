"""Finding what parts the fields of a text file."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from typing import Any

from ..._base import folded
from .format import Format
from .header import ROWS_EXAMINED
from .layout import Row

_SEPARATORS = "\t;|,"  # a comma may be part of a number, so it loses a tie
_WITH_A_DECIMAL_COMMA = re.compile(r"[^\d,]*\d+(\.\d{3})*,\d+([eE][-+]?\d+)?[^\d,]*")
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\r?\n')


def find_separator(text: str, form: Format) -> str:
    """A space stands for any run of spaces and tabs."""
    if hint := _EXCEL_HINT.match(text):
        return hint[1]
    remembered = ((form.remembered and form.remembered.separator) or "").strip(" ")
    rows = {separator: top_rows(text, separator) for separator in _SEPARATORS + remembered}
    scores = {separator: _regularity(found, text) for separator, found in rows.items()}
    best = max(scores, key=scores.__getitem__)
    has_decimal_commas = form.remembered and form.remembered.decimal == "," and remembered != ","
    if form.header is False and has_decimal_commas and best == "," and _is_one_number_each(rows[best]):
        return remembered or ";"
    # Titles and names have spaces too, so these must do what the others cannot.
    if _has_a_name(rows[best], form) and form.header is not False:
        return best
    by_spaces = top_rows(text, " ", is_aligned=True)
    if _has_a_name(by_spaces, form) and form.header == "auto" and 2 * _regularity(by_spaces, text) > scores[best]:
        return " "
    n_filled = sum(row.n_filled > 0 for row in by_spaces)
    return " " if 2 * scores[best] < n_filled < 2 * _regularity(by_spaces, text) else best


def lines_of(text: str, *, is_aligned: bool = False) -> Iterable[str]:
    """In columns that are aligned, spaces around a line set off no field."""
    lines = io.StringIO(text, newline="")
    return (line.replace("\t", " ").strip() + "\n" for line in lines) if is_aligned else lines


def row_reader(lines: Iterable[str], separator: str) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def top_rows(text: str, separator: str, lines_before: int = 0, *, is_aligned: bool = False) -> list[Row]:
    reader, rows, done = row_reader(lines_of(text, is_aligned=is_aligned), separator), [], 0
    with suppress(csv.Error):
        for cells in islice(reader, ROWS_EXAMINED):
            rows.append(Row(lines_before + done + 1, lines_before + reader.line_num, cells))
            done = reader.line_num
    return rows


def _is_one_number_each(rows: Iterable[Row]) -> bool:
    """Whether each row that commas cut up could be a single number, such as 1,5."""
    return all(_WITH_A_DECIMAL_COMMA.fullmatch(",".join(row.cells).strip()) for row in rows if len(row.cells) > 1)


def _has_a_name(rows: Iterable[Row], form: Format) -> bool:
    wanted = set(map(folded, form.expected))
    return any(row.has_any(wanted) for row in rows)


def _regularity(rows: Iterable[Row], text: str) -> int:
    """The most rows that are cut into the same number of fields."""
    split = [row.cells for row in rows if len(row.cells) > 1]
    is_split_into_words = any(letter.isalpha() for cells in split for cell in cells for letter in cell)
    if not is_split_into_words and any(map(str.isalpha, text[:100])):
        return 0  # it splits only numbers such as 1,5, under a header of one name
    return max(Counter(map(len, split)).values(), default=0)
