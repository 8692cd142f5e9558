"""What the text in a cell means: a number, a date, or nothing."""

from collections.abc import Callable, Collection
from typing import Literal, TypeAlias

import polars as pl

from ..._base import folded

Kind: TypeAlias = Literal["number", "number with a unit", "date", "text", "empty", "other"]

MISSING_MARKS = ["", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A"]
_MISSING_NUMBER = [*MISSING_MARKS, "None", "na", "?"]  # as a level, these may mean something
_SPACES = " \u00a0\u202f\u2009'\u2019"  # between thousands, under either decimal mark
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = (
    r"(?i)^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}|\d{4}-(0\d|1[0-2])$|\d\d?:\d\d"
    rf"|\d\d?[- ]{_MONTH}[- ,]+\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}})"
)
_WITH_A_UNIT = (
    r"^([-+\u2212(<>~]?\s?([A-Z]{0,2}\p{Sc})?\s?-?\d[\d.,]*(\s?[^\d\s]{0,8}|\s[^\d\s]{1,7}[23])"
    r"|[A-Z]{3} -?[\d.,]+[.,]\d\d)$"
)
_SURELY_A_QUANTITY = r"[.,]\d|\p{Sc}|%|\(\d"
_MOST_GRADES = 12  # such as "36 months" or "2nd", which are levels


def as_text(column: pl.Series, levels: Collection[str] = ()) -> pl.Series:
    """Without stray spaces, and with nulls for the marks of a missing value, unless they are among `levels`."""
    return _without(column.cast(pl.String), [mark for mark in MISSING_MARKS if not mark or mark not in levels])


def parse(text: pl.Series, decimal: str) -> pl.Series:
    """Numbers, and nulls where the text is none under this decimal mark. `text` has no stray spaces."""
    other = "," if decimal == "." else r"\."
    if decimal == "." and (plain := text.cast(pl.Float64, strict=False)).null_count() == text.null_count():
        return plain
    text, marks = text.str.replace("\u2212", "-", literal=True), f"[{other}{_SPACES}]"
    grouped = text.str.contains(rf"^[-+]?[1-9]\d{{0,2}}({marks}\d{{3}})+([{decimal}]\d*)?$")
    text = text.str.replace_all(marks, "").zip_with(grouped, text)
    if decimal == ",":
        text = text.str.replace(".", "?", literal=True).str.replace(",", ".", literal=True)
    return text.cast(pl.Float64, strict=False)


def as_numbers(column: pl.Series, name: str, decimal: str, locate: Callable[[int], str]) -> pl.Series:
    """A column of any type as numbers. Dates count in days since 1970."""
    if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
        return column
    if column.dtype in (pl.Date, pl.Datetime):
        return _days(column)
    if not _is_text(column):
        raise ValueError(f"Column {name!r} holds values of type {column.dtype}, at {locate(0)}. Leave it out.")
    text = _without(column.cast(pl.String), _MISSING_NUMBER)
    numbers = parse(text, decimal)
    if numbers.null_count() == len(text) > text.null_count():
        numbers = text.str.to_lowercase().replace_strict({"true": 1.0, "false": 0.0}, default=None)
    if numbers.null_count() > text.null_count():
        row = int((numbers.is_null() & text.is_not_null()).arg_max() or 0)
        under_other_mark = parse(text[row : row + 1], "," if decimal == "." else ".").null_count() == 0
        remedy = (
            f"The decimal mark was taken to be {decimal!r}. Correct the cell, or set the decimal option."
            if under_other_mark
            else "Correct or empty the cell, or name the column as categorical."
        )
        raise ValueError(f"Column {name!r} holds {text[row][:40]!r} at {locate(row)}, which is not a number. {remedy}")
    return numbers


def as_days(column: pl.Series, name: str, locate: Callable[[int], str]) -> pl.Series:
    """Only dates that put the year first, since 01/02/2024 is two different days."""
    if not _is_text(column):
        return as_numbers(column, name, ".", locate)
    text = as_text(column)
    iso = (
        text.str.replace(r"^(\d{4})[/.](\d\d?)[/.]", "$1-$2-").str.replace(" ", "T", literal=True).str.strip_suffix("Z")
    )
    days = pl.Series(values=[None] * len(text), dtype=pl.Float64)
    for form in ("%Y-%m-%d", "%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%dT%H:%M", "%Y-%m-%dT%H:%M:%S%.f%:z"):
        if days.null_count() > text.null_count():
            days = days.fill_null(_days(iso.str.to_datetime(form, strict=False, time_unit="us")))
    if (bad := text.is_not_null() & (days.is_null() | ~text.str.contains(r"^\d{4}"))).any():
        row = int(bad.arg_max() or 0)
        raise ValueError(
            f"Column {name!r} holds {text[row][:40]!r} at {locate(row)}. Write dates as 2024-01-31, or leave it out."
        )
    return days


def kind_of(column: pl.Series) -> Kind:
    """By a majority of the cells, so that a stray word among numbers is an error and makes no categorical."""
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        return "number"
    if column.dtype.is_temporal():
        return "date"
    if not _is_text(column):
        return "empty" if column.dtype == pl.Null else "other"
    if column.dtype == pl.String and column.cast(pl.Float64, strict=False).is_finite().sum() > len(column) / 2:
        return "number"
    if (text := _without(column.cast(pl.String), _MISSING_NUMBER).drop_nulls()).is_empty():
        return "empty"
    if text.str.to_lowercase().is_in(["true", "false"]).all():
        return "number"

    def most(test: Callable[[pl.Series], pl.Series]) -> bool:
        return any(2 * test(cells).sum() >= len(cells) for cells in (text, text.unique()))

    if most(lambda cells: parse(cells, ".").fill_null(parse(cells, ",")).is_not_null()):
        return "number"
    if most(lambda cells: cells.str.contains(_DATE)):
        return "date"
    is_quantity = text.n_unique() > _MOST_GRADES or text.str.contains(_SURELY_A_QUANTITY).any()
    return "number with a unit" if is_quantity and most(lambda cells: cells.str.contains(_WITH_A_UNIT)) else "text"


def like_serial_dates(name: str, column: pl.Series) -> bool:
    """Dates that a spreadsheet saved as its own numbers, such as 45322, or that are written 20240131."""
    return (
        "date" in folded(name).split()
        and column.cast(pl.String).str.contains(r"^([2-6]\d{4}|(19|20)\d{6})(\.0)?$").all()
    )


def decimal_evidence(columns: list[pl.Series]) -> tuple[str | None, pl.Series]:
    """The mark that the numbers in some text columns show, if any, and the cells that could have either."""
    cells = pl.concat([pl.Series(dtype=pl.String), *(column.rename("") for column in columns)]).str.strip_chars()
    cells = cells.filter(cells.str.contains("[.,]"))
    with_point, with_comma = parse(cells, ".").is_not_null(), parse(cells, ",").is_not_null()
    for_point, for_comma = (with_point & ~with_comma).sum(), (with_comma & ~with_point).sum()
    mark = None if not (for_point or for_comma) else "." if for_point >= for_comma else ","
    return mark, cells.filter(with_point & with_comma)


def _is_text(column: pl.Series) -> bool:
    return column.dtype in (pl.String, pl.Categorical, pl.Enum)


def _without(text: pl.Series, missing: list[str]) -> pl.Series:
    return text.str.strip_chars().replace(missing, None)


def _days(moments: pl.Series) -> pl.Series:
    return moments.dt.epoch("us") / 86_400_000_000
