"""Finding the header among the first rows of a delimited file or a spreadsheet."""

import re
from collections import Counter
from collections.abc import Sequence

from ..._base import count, folded, listed, option
from ..._runtime import notice
from .format import Format
from .layout import Layout, Row, column_shapes, shape_of
from .piece import Origin

ROWS_EXAMINED = 200
_YEAR = re.compile(r"(1[89]|2[01])\d\d")


def find_layout(rows: Sequence[Row], form: Format, origin: Origin) -> Layout:
    """With a `header` that is given, `rows` start there."""
    filled = [row for row in rows if row.n_filled]
    if form.header not in ("auto", False) and not (rows and rows[0].n_filled):
        raise ValueError(f"{option('header', form.header)} names {origin.at(int(form.header))}, which holds nothing.")
    advice = _header_advice(rows, form, origin)
    if not filled:
        raise ValueError(f"{origin.label} {'starts blank' if advice else 'is empty'}.{advice}")
    if form.header is False:
        return _without_header(filled, form, origin)
    if form.header != "auto":
        return _with_units(Layout.of(filled[0], filled[1:], form, []), filled[1:], form, origin)
    at = _likeliest(filled, form)
    layout = Layout.of(filled[at], filled[at + 1 :], form, [row for row in rows if row.first < filled[at].first])
    data = [row for row in filled[:at] if layout.fits(row.cells)]
    if _is_like_data(filled[at], filled[at + 1 :], form, origin):
        line = [*data, filled[at]][0].first
        raise ValueError(
            f"The row at {origin.at(line)} looks like data, and the file needs a header. If it has none, "
            f"set {option('header', False)}, which names the columns 0, 1 and so on. If that row is the header, set "
            f"{option('header', line)}.{advice}"
        )
    if data:
        raise ValueError(
            f"The row at {origin.at(data[0].first)} looks like data, and is above the header at {origin.unit} "
            f"{filled[at].first}. Move the header to the top or, to skip all that is above it, set "
            f"{option('header', filled[at].first)}.{advice}"
        )
    return _with_units(layout._replace(header_advice=advice), filled[at + 1 :], form, origin)


def _header_advice(rows: Sequence[Row], form: Format, origin: Origin) -> str:
    """For when the search ended before the file did, and met none of the names that the user gave."""
    wanted = set(map(folded, form.expected))
    if form.header != "auto" or len(rows) < ROWS_EXAMINED or any(row.has_any(wanted) for row in rows):
        return ""
    return (
        f" Only the first {rows[-1].last} {origin.unit}s were examined for the header. If it is lower down, give its "
        f"{origin.unit} in {option('header')}."
    )


def _with_units(layout: Layout, below: Sequence[Row], form: Format, origin: Origin) -> Layout:
    """A row of different words over the columns of numbers, such as "kg" and "cm", is part of the header."""
    if not below or (row := below[0]).first != layout.end + 1 or len(row.cells) != len(layout.header.cells):
        return layout
    words = {folded(name): cell.strip() for name, cell in zip(layout.header.cells, row.cells, strict=True)}
    if form.is_for_predicting:  # any other words are a row, which needs its place among the results
        fitted = dict(form.remembered.units_row if form.remembered else ())
        shared = fitted.keys() & words.keys()
        cells = {words[name] for name in shared} - {""}
        are_units = bool(cells) and all(words[name] == fitted[name] for name in shared)
    else:
        cells = {row.cells[j].strip() for j in layout.shapes if shape_of(row.cells[j], layout.na_values)}
        are_words = all(shape_of(cell) == "word" and not any(map(str.isdecimal, cell[:1])) for cell in cells)
        are_units = len(below) >= 3 and len(cells) >= 2 and are_words
    if not are_units or layout.repeats_header(row.cells):
        return layout
    notice(f"The words at {origin.at(row.first)} are taken as part of the header: {listed(sorted(cells))}.")
    return layout._replace(header=layout.header._replace(last=row.last), units_row=tuple(sorted(words.items())))


def _likeliest(rows: Sequence[Row], form: Format) -> int:
    """The first row that spans the table, and so is no title; of those, the first with a name that the user gave."""
    usual = _usual([row.n_filled for row in rows])
    spanning = [i for i, row in enumerate(rows) if row.n_filled >= (usual - 1 if usual > 2 else usual)]
    wanted = set(map(folded, form.expected))
    named = [i for i, row in enumerate(rows) if 2 * row.n_filled >= usual and row.has_any(wanted)]
    only_words = [
        i for i in named if rows[i].n_filled >= usual and not any(shape_of(cell) == "0" for cell in rows[i].cells)
    ]
    return (only_words or named or spanning)[0]


def _usual(sizes: Sequence[int]) -> int:
    """The size that accounts for the most cells."""
    counts = Counter(sizes)
    return max(counts, key=lambda size: (counts[size] * size, size))


def _without_header(rows: Sequence[Row], form: Format, origin: Origin) -> Layout:
    width = _usual([len(row.cells) for row in rows])
    names = [str(j) for j in range(width)]
    if form.remembered and (fitted_width := form.remembered.unnamed_columns):
        if width > 1 and [cell.strip() for cell in rows[0].cells] == names:
            notice(
                f"The numbers at {origin.at(rows[0].first)} are taken as data, since the model's files had no header. "
                f"If they are names, set {option('header', rows[0].first)}."
            )
        features = sorted(filter(str.isdecimal, form.expected), key=int)
        if form.is_for_predicting and width == len(features):
            names = features
        if width != fitted_width:
            notice(
                f"{origin.label} has {count(width, 'column')}, and the model's files had {fitted_width}. "
                f"They are taken to be {listed(names)}, in that order."
            )
    return Layout.of(Row(0, 0, names), rows, form, [])


def _is_like_data(row: Row, below: Sequence[Row], form: Format, origin: Origin) -> bool:
    """Whether it has values, and no names, where the rows below it have values."""
    shapes = column_shapes(below or [row], len(row.cells), form.na_values)
    own = {j: shape_of(row.cells[j], form.na_values) for j in shapes}
    alike = [j for j in shapes if own[j] == shapes[j]]
    if not alike:
        return False
    others = [other.cells for other in below if len(other.cells) == len(row.cells) and other.cells != row.cells]
    if any(own[j] not in ("", shapes[j]) for j in shapes):  # a name, unless it is a slip in a row of data
        words = [j for j, cell in enumerate(row.cells) if j not in shapes and cell.strip()]
        return bool(words) and all(any(cells[j] == row.cells[j] for cells in others) for j in words)
    columns = [[cells[j].strip() for cells in others] for j in alike]
    if others and _are_numbered([row.cells[j].strip() for j in alike], columns):
        notice(
            f"The numbers at {origin.at(row.first)} are taken as names. "
            f"If they are data, set {option('header', False)}."
        )
        return False
    return True


def _are_numbered(names: Sequence[str], columns: Sequence[Sequence[str]]) -> bool:
    """Whether these are years, or pandas' 0, 1, 2, above columns that hold nothing of the sort."""
    cells = [cell for column in columns for cell in column]
    if all(map(_YEAR.fullmatch, names)) and len(set(names)) == len(names):
        return 2 * sum(bool(_YEAR.fullmatch(cell)) for cell in cells) < len(columns[0])
    return len(names) > 1 and list(names) == [str(j) for j in range(len(names))] and not any(map(str.isdigit, cells))
