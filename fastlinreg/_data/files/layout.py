"""What the rows of a table look like, so that a line that is no row can be told from them."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple, Self

from ..._base import folded
from .cells import MISSING_NUMBER
from .format import Format

# These two are read by Polars as well. A remark starts as a comment or a rule does, or has a label and a colon.
REMARK = r"^\s*(#[^A-Z0-9]|[*†]+\s?[^\d\s.,*]|[-=_*`]{3})|[^\d\s]\s?[:\uff1a](\s|$)|\uff1a"
PROSE = rf"{REMARK}|^\s*\(\d+ \w|\w\S*\s+\S+\s+\w"
_NUMBER = re.compile(r"[-+\u2212]?[.,]?\d([\d.,'\u2019\s]*\d)?\.?([eE][-+]?\d+)?")
_PLAIN = re.compile(r"[-.\d]*\d")  # a quick way to rule out prose
_SIGN = re.compile(r"^[-+\u2212]|\s")
_BLANKS = " \t\r\n\xa0\ufeff"


class Row(NamedTuple):
    first: int  # its lines, from 1
    last: int
    cells: list[str]

    @property
    def lines(self) -> range:
        return range(self.first, self.last + 1)

    @property
    def n_filled(self) -> int:
        return sum(map(bool, map(str.strip, self.cells)))

    def has_any(self, folded_names: set[str]) -> bool:
        text = folded(" ".join(self.cells))  # to spare folding each cell of most rows
        return any(name in text for name in folded_names) and not folded_names.isdisjoint(map(folded, self.cells))


def shape_of(cell: str, na_values: Collection[str] = ()) -> str:
    """A value with 0 for each of its numbers, such as "$0" or "0/0/0". Or "word", or "" for a missing value."""
    if (cell := cell.strip()) in MISSING_NUMBER or cell in na_values:
        return ""
    if _NUMBER.fullmatch(cell):
        return "0"
    shape = _SIGN.sub("", _NUMBER.sub("0", cell))
    return shape if "0" in shape and not any(map(str.isalpha, shape)) else "word"


def column_shapes(rows: Sequence[Row], width: int, na_values: Collection[str]) -> dict[int, str]:
    """Of the columns that mostly hold values, and not words."""
    shapes = {}
    full = [row.cells for row in rows if row.n_filled > 1 or width == 1][: max(20, 600 // width)]
    for j in range(width):
        counts = Counter(shape_of(cells[j], na_values) for cells in full if j < len(cells))
        if found := counts.keys() - {"", "word"}:
            usual = max(sorted(found), key=counts.__getitem__)
            if counts[usual] >= counts["word"]:
                shapes[j] = usual
    return shapes


class Layout(NamedTuple):
    header: Row  # on line 0, if the file has none
    titles: Sequence[Row]  # the rows above it, if they were examined
    shapes: dict[int, str]
    n_named: int  # the columns up to the last that has a name
    prose_columns: frozenset[int]  # those whose own cells read like notes
    na_values: Collection[str]
    units_row: tuple[tuple[str, str], ...] = ()  # each column's folded name, and the word below it
    header_advice: str = ""  # for errors, if the header may be below the lines that were examined

    @classmethod
    def of(cls, header: Row, below: Sequence[Row], form: Format, titles: Sequence[Row]) -> Self:
        names = header.cells
        shapes = column_shapes(below, len(names), form.na_values)
        n_named = max((j for j, name in enumerate(names) if name.strip()), default=0) + 1
        layout = cls(header, titles, shapes, n_named, frozenset(), form.na_values)
        leads = [(j, cell, row.cells) for row in below for j, cell in enumerate(row.cells[:2])]
        wordy = [(j, cells) for j, cell, cells in leads if not _PLAIN.fullmatch(cell) and re.search(PROSE, cell)]
        prose = {j for j, cells in wordy if not shapes or layout.fits(cells)}
        return layout._replace(prose_columns=frozenset(prose))

    @property
    def end(self) -> int:
        """The last line before the rows."""
        return self.header.last

    def is_full(self, cells: Sequence[str]) -> bool:
        """Whether it has a field for each column."""
        return (len(cells) >= self.n_named or self.n_named == 1) and not any(
            map(str.strip, cells[len(self.header.cells) :])
        )

    def fits(self, cells: Sequence[str]) -> bool:
        """Whether it has values in most of the columns that hold them."""
        alike = [j < len(cells) and shape_of(cells[j], self.na_values) == shape for j, shape in self.shapes.items()]
        return self.is_full(cells) and 2 * sum(alike) > len(alike)

    def repeats_header(self, cells: Sequence[str]) -> bool:
        names = self.header.cells
        if not self.header.first or len(cells) < self.n_named or not (self.shapes or self.n_named > 1):
            return False
        is_same = all(folded(cell.strip(_BLANKS)) == folded(name) for cell, name in zip(cells, names, strict=False))
        return is_same and any(shape_of(name) == "word" for name in names)

    def repeats_title(self, cells: Sequence[str]) -> bool:
        words = _words(cells)
        return any(words == _words(title.cells) for title in self.titles)

    def is_note(self, cells: Sequence[str], *, is_set_apart: bool) -> bool:
        """Whether it reads as words about the table. `is_set_apart` says that it follows a line that is none."""
        filled = [j for j, cell in enumerate(cells) if cell.strip()]
        lead = cells[filled[0]].strip(_BLANKS)
        if shape_of(lead, self.na_values) != "word" or not (any(map(str.isalpha, lead)) or re.search(REMARK, lead)):
            return False
        if self.repeats_title(cells):
            return True
        is_full, among_values = self.is_full(cells), filled[0] in self.shapes
        stands_out = filled[0] not in self.prose_columns
        is_prose, is_remark = bool(re.search(PROSE, lead)), bool(re.search(REMARK, lead))
        if len(filled) == 1:
            if not is_full:
                return is_set_apart or among_values or (is_prose and stands_out) or is_remark
            if among_values:
                return is_prose or (is_set_apart and self.n_named > 1)
            return bool(self.shapes) and stands_out and (is_remark or (is_prose and is_set_apart))
        # Otherwise it may be a sentence, which the separators have cut up.
        shapes = {j: shape_of(cells[j], self.na_values) for j in filled}
        if is_full and not any(shapes.get(j) == "word" for j in self.shapes):
            return False
        if among_values and is_prose and not re.search(r"\d", lead) and "0" not in list(shapes.values())[2:]:
            return is_remark or is_set_apart or "0" not in shapes.values()
        if not (n_values := sum(shape not in ("", "word") for shape in shapes.values())):
            return (is_remark and (stands_out or not is_full)) or (is_set_apart and (is_prose or not self.header.first))
        is_marked = lead.startswith("# ") or (is_prose and is_set_apart) or (is_remark and not is_full)
        return is_marked and stands_out and n_values < max(len(self.shapes), 2)


def _words(cells: Sequence[str]) -> list[str]:
    return [word for cell in cells if (word := cell.strip(_BLANKS))]
