"""What the text in a cell means: a number, a date, or nothing."""

import re
from collections.abc import Callable, Collection, Sequence
from typing import Literal, TypeAlias

import polars as pl

from ..._base import folded, option
from .units import common_unit, is_coded, without_any_unit

Kind: TypeAlias = Literal["number", "number with a unit", "date", "text", "empty", "other"]

MISSING_MARKS = ["", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A"]
MISSING_NUMBER = [*MISSING_MARKS, "None", "na", "?"]  # as a level, these may mean something
MICROSECONDS_IN_A_DAY = 86_400_000_000
_SPACES = " \u00a0\u202f\u2009'\u2019"  # between thousands, under either decimal mark
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_WHOLE_MONTH = (  # beside a bare number, a month's first letters would also fit "Market 12"
    "(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?|(nov|dec)(ember)?)"
)
_WORD, _DAY, _YEAR = r"\p{L}{3,}\.?", r"\d\d?(st|nd|rd|th|er|\.)?", r"(19|20)\d\d"
_COMPACT = rf"{_YEAR}(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])"
_DATES = [
    r"\d{4}[-/.年년] ?\d\d?[-/.月월] ?\d\d?",
    r"\d\d?[-/.] ?\d\d?[-/.] ?\d{2,4}",
    r"\d{4}(-(0\d|1[0-2])$|-?W\d\d(-?\d)?$|年\d\d?月)",
    rf"({_WHOLE_MONTH}\.?[-/ ,'\u2019]*({_YEAR}|\d\d)|({_YEAR}|\d\d?)[-/ ]?{_WHOLE_MONTH})$",
    rf"((0?[1-9]|1[0-2])[-/]{_YEAR}|{_YEAR}/(0[1-9]|1[0-2]))$",
    r"\d\d?:\d\d",
    rf"{_COMPACT}[-T_ ]\d\d",
    rf"\d\d?[-/ ]?{_MONTH}[-/ ,]*\d{{2,4}}",
    rf"{_DAY}[-/ ](de )?{_WORD}[-/ ,]+(de )?{_YEAR}",  # with the month in any language
    rf"{_MONTH}\.? +{_DAY},? (\d{{4}}|\d\d:)",
    rf"{_WORD} {_DAY}, {_YEAR}",
]
_DATE = rf"(?i)^({'|'.join(_DATES)})|^\p{{L}}{{2,}}\.?,? ({'|'.join(_DATES[:2] + _DATES[7:])})"  # after a weekday too
_CURRENCY = r"\p{Sc}|\b(USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|kr|zł|Kč)\b"
_WITH_A_UNIT = (
    rf"^([-+\u2212(<>~]?\s?([A-Z]{{0,3}}({_CURRENCY})|%)?\s?-?\d([\d.,]|[{_SPACES}]\d{{3}})*"
    r"(\s?[^\d\s]{0,8}|\s[^\d\s]{1,7}[23])"
    rf"|\p{{L}}{{1,3}}\.? -?[\d.,{_SPACES}]+[.,]\d{{2,3}})$"
)
_SURELY_A_QUANTITY = rf"[.,]\d|{_CURRENCY}|%|\(\d"
_NAMES_OF_DATES = ("day", "when", "datum", "fecha", "dato", "дата", "日付", "日期")
_MOST_GRADES = 12  # such as "36 months" or "2nd", which are levels
_MOST_NA_VALUES_ADVISED = 5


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


def number_text(column: pl.Series) -> pl.Series:
    """The cells of a column that should hold numbers: without stray spaces, and with nulls for what is missing."""
    return _without(column.cast(pl.String), MISSING_NUMBER)


def as_numbers(
    column: pl.Series, name: str, decimal: str, locate: Callable[[int], str], na_values: Sequence[str] = ()
) -> pl.Series:
    """A column of any type as numbers. Dates count in days since 1970. `na_values` are those that are already set."""
    if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
        return column
    if column.dtype in (pl.Date, pl.Datetime):
        return _days(column)
    if not is_text(column):
        raise ValueError(f"Column {name!r} holds values of type {column.dtype}, at {locate(0)}. Leave it out.")
    text = number_text(column)
    numbers = parse(text, decimal)
    if numbers.null_count() == len(text) > text.null_count():
        numbers = text.str.to_lowercase().replace_strict({"true": 1.0, "false": 0.0}, default=None)
    if numbers.null_count() > text.null_count():
        is_bad = numbers.is_null() & text.is_not_null()
        row, other = int(is_bad.arg_max() or 0), "," if decimal == "." else "."
        if parse(text[row : row + 1], other).null_count() == 0:
            remedy = (
                f"The decimal mark was taken to be {decimal!r}. Correct the cell or, if the whole file has the other "
                f"mark, set {option('decimal', other)}."
            )
        else:
            remedy = remedy_for_words(text.filter(is_bad), na_values)
        raise ValueError(f"Column {name!r} holds {text[row][:40]!r} at {locate(row)}, which is not a number. {remedy}")
    return numbers


def remedy_for_words(cells: pl.Series, na_values: Sequence[str]) -> str:
    words = cells.unique(maintain_order=True).to_list()
    if len(words) > _MOST_NA_VALUES_ADVISED or max(map(len, words)) > 40:
        return "Correct or empty such cells."
    return f"Correct the cell or, if it marks a missing value, set {option('na_values', [*na_values, *words])}."


def without_na_values(column: pl.Series, na_values: Sequence[str], decimal: str | None = None) -> pl.Series:
    """With nulls for the user's own marks. A mark that is a number stands for it in any spelling."""
    if not na_values:
        return column
    marks = pl.Series(na_values)
    # A mark that was given as a number has a point, whatever the file has.
    numbers = marks.cast(pl.Float64, strict=False).fill_null(_in_any_spelling(marks, decimal)).drop_nulls().drop_nans()
    if is_text(column):
        text = column.cast(pl.String).str.strip_chars()
        if len(numbers):
            cells = text.unique()
            marks = pl.concat([marks, cells.filter(_in_any_spelling(cells, decimal).is_in(numbers.implode()))])
        is_marked = text.is_in(marks.implode())
    elif column.dtype.is_numeric():
        kind = pl.Float32 if column.dtype == pl.Float32 else pl.Float64
        is_marked = column.cast(kind).is_in(numbers.cast(kind).implode())
    else:
        return column
    return column.clear(len(column)).zip_with(is_marked.fill_null(False), column) if is_marked.any() else column


def _in_any_spelling(text: pl.Series, decimal: str | None) -> pl.Series:
    """The decimal mark settles only what could be read both ways."""
    own, other = (",", ".") if decimal == "," else (".", ",")
    return parse(text, own).fill_null(parse(text, other))


def as_days(column: pl.Series, name: str, locate: Callable[[int], str]) -> pl.Series:
    return _days(_as_times(column, name, locate, "us")) if is_text(column) else as_numbers(column, name, ".", locate)


def as_instants(column: pl.Series, name: str, decimal: str, locate: Callable[[int], str]) -> pl.Series:
    """Text as integers, other numbers or times, with every digit."""
    text = as_text(column)
    if (integers := text.str.replace(r"\.00?$", "").cast(pl.Int64, strict=False)).null_count() == text.null_count():
        return integers
    if kind_of(text.head(100)) == "number":
        return as_numbers(text, name, decimal, locate)
    return _as_times(text, name, locate, "ns" if text.str.contains(r"\.\d{7}").any() else "us")


def _as_times(column: pl.Series, name: str, locate: Callable[[int], str], unit: Literal["us", "ns"]) -> pl.Series:
    """Only dates that put the year first, since 01/02/2024 is two different days."""
    text = as_text(column)
    iso = text.str.replace(r"^(\d{4})[/.](\d\d?)[/.]", "$1-$2-").str.replace(" ", "T", literal=True)
    iso = iso.str.replace(r"^(\d{4})(\d\d)(\d\d)T(\d\d):?(\d\d):?(\d\d)", "$1-$2-${3}T$4:$5:$6").str.strip_suffix("Z")
    times = pl.Series(values=[None] * len(text), dtype=pl.Datetime(unit))
    for form in ("%Y-%m-%d", "%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%dT%H:%M", "%Y-%m-%dT%H:%M:%S%.f%:z"):
        if times.null_count() > text.null_count():
            times = times.fill_null(iso.str.to_datetime(form, strict=False, time_unit=unit).dt.replace_time_zone(None))
    if (bad := text.is_not_null() & (times.is_null() | ~text.str.contains(r"^\d{4}"))).any():
        row = int(bad.arg_max() or 0)
        raise ValueError(
            f"Column {name!r} holds {text[row][:40]!r} at {locate(row)}. Write dates as 2024-01-31, or leave it out."
        )
    return times


def kind_of(column: pl.Series, n_cells: int | None = None) -> Kind:
    """By a majority of the cells, so that a stray word among numbers is an error and makes no categorical.

    If `column` has each value only once, `n_cells` says how many cells they fill.
    """
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        return "number"
    if column.dtype.is_temporal():
        return "date"
    if not is_text(column):
        return "empty" if column.dtype == pl.Null else "other"
    if column.dtype == pl.String and column.cast(pl.Float64, strict=False).is_finite().sum() > len(column) / 2:
        return "number"
    if (text := _without(column.cast(pl.String), MISSING_NUMBER).drop_nulls()).is_empty():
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
    if not is_quantity and 2 * text.n_unique() > (n_cells or len(text)):  # grades would repeat
        is_quantity = bool(common_unit(text))
    if is_quantity and most(lambda cells: cells.str.contains(_WITH_A_UNIT)):
        may_be_levels = text.n_unique() <= _MOST_GRADES and not text.str.contains(_CURRENCY).any()
        return "text" if may_be_levels and is_coded(text) else "number with a unit"
    return "text"


def like_serial_dates(name: str, column: pl.Series) -> bool:
    """Dates that a spreadsheet saved as its own numbers, such as 45322, or that are written 20240131."""
    if (first := column.drop_nulls().head(1)).is_empty() or not re.match(r"\s*\d{5}", str(first[0])):
        return False
    text = number_text(column).drop_nulls()
    is_named_so = "date" in folded(name).split() or folded(name) in _NAMES_OF_DATES
    if is_named_so and text.str.contains(r"^([2-6]\d{4}|(19|20)\d{6})(\.0)?$").all():
        return True
    return text.n_unique() > 2 and text.str.contains(rf"^{_COMPACT}(([01]\d|2[0-3])([0-5]\d){{1,2}})?(\.0)?$").all()


def decimal_evidence(columns: list[pl.Series], *, with_units: bool = True) -> tuple[str | None, pl.Series]:
    """The mark that the numbers in some text columns show, if any, and the cells that could have either."""
    cells = pl.concat([pl.Series(dtype=pl.String), *(column.rename("") for column in columns)]).str.strip_chars()
    cells = cells.filter(cells.str.contains("[.,]"))
    if with_units and cells.cast(pl.Float64, strict=False).has_nulls():
        cells = without_any_unit(cells)
    with_point, with_comma = parse(cells, ".").is_not_null(), parse(cells, ",").is_not_null()
    for_point, for_comma = (with_point & ~with_comma).sum(), (with_comma & ~with_point).sum()
    mark = None if not (for_point or for_comma) else "." if for_point >= for_comma else ","
    return mark, cells.filter(with_point & with_comma)


def is_text(column: pl.Series) -> bool:
    return column.dtype in (pl.String, pl.Categorical, pl.Enum)


def _without(text: pl.Series, missing: list[str]) -> pl.Series:
    return text.str.strip_chars().replace(missing, None)


def _days(moments: pl.Series) -> pl.Series:
    return moments.dt.epoch("us") / MICROSECONDS_IN_A_DAY
