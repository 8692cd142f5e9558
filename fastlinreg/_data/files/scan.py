"""`flr.scan`."""

import codecs
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any, Literal

from ..._base import flag, listed, option
from ..encoding import Coding, column_list, reference_levels
from ..sources import Source
from .column_types import Request
from .file_source import FileSource
from .format import Format


def scan(
    paths: Any,
    *,
    target: str | Sequence[str] | None = None,
    features: Sequence[str] | None = None,
    weight: str | None = None,
    categorical: Sequence[str] | None = None,
    drop_first: bool = False,
    missing: Literal["drop", "error", "level"] = "drop",
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header: int | Literal["auto"] = "auto",
    na_values: str | float | Sequence[str | float] | None = None,
    reference: Mapping[str, Any] | None = None,
) -> Source:
    """Files as a Source, which streams them at each pass: CSV or TSV (also gzipped), Parquet, Arrow IPC or xlsx.

    Every line is fitted, counted as dropped, reported as skipped, or the cause of an error. What is
    left out or assumed is said in notices, to the logger "fastlinreg", and in full by `describe()`.

    Parameters
    ----------
    paths
        A file, a pattern, a folder or a ZIP archive; a list of them; or a Polars LazyFrame. Columns are
        matched by name. Folders named key=value, within a folder or an archive, add a column.
    target, weight
        The columns of the targets and the sample weights. Predicting needs neither.
    features
        By default every other column, except dates and text that looks like an identifier. A date
        that is named counts in days since 1970.
    categorical, drop_first, reference
        As in `flr.source`.
    missing
        Whether a row with a missing value is dropped and counted, or is an error. With "level", a gap
        in a categorical column is a level of its own, and one among numbers drops its row.
    separator, decimal, encoding
        Of text files. By default they are found from the text.
    header
        Its line, counted from 1. With False there is none, and the columns are named "0", "1" and so on.
    na_values
        More marks of a missing value, such as "." or -999.
    """
    if missing not in ("drop", "error", "level"):
        raise ValueError(f'missing must be "drop", "error" or "level", not {missing!r}.')
    if separator is not None and not (
        isinstance(separator, str) and len(separator.encode()) == 1 and separator not in '"\r\n'
    ):
        raise ValueError(f"separator must be one character, such as ',' or ';', not {separator!r}.")
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ',', not {decimal!r}.")
    try:
        "".encode(codecs.lookup(encoding or "utf-8").name)
    except LookupError:
        raise ValueError(
            f"encoding must name a text encoding, such as 'utf-8' or 'cp1252', not {encoding!r}."
        ) from None
    if not isinstance(weight, str | None):
        raise TypeError(f"weight must be a column's name, not {weight!r}.")

    named = None if features is None else _names("features", features)
    request = Request(_names("target", target), named, weight, _names("categorical", categorical), missing=missing)
    chosen = reference_levels(reference)
    _names("reference", list(chosen))
    coding = Coding(reference="all" if flag("drop_first", drop_first) else "none", chosen=chosen)
    form = Format(separator, decimal, encoding, _header(header), _na_values(na_values), request.targets + (named or ()))
    return FileSource(paths, form, request, coding, isinstance(target, str))


def _names(argument: str, value: Any) -> tuple[str, ...]:
    names = column_list(argument, value)
    if not all(isinstance(name, str) and name.strip() for name in names):
        raise TypeError(f"{argument} must name columns, not {value!r}.")
    if repeated := [name for name, times in Counter(names).items() if times > 1]:
        raise ValueError(f"{argument} names {listed(repeated)} more than once.")
    return names


def _header(value: Any) -> int | Literal["auto"]:
    if value is False:
        return False
    if isinstance(value, str) and value == "auto":
        return "auto"
    if isinstance(value, Integral) and value is not True and int(value) >= 1:
        return int(value)
    raise ValueError(
        f"The header cannot be {value!r}. Give its line, counted from 1, as in {option('header', 1)}. For a file "
        f"that has none, set {option('header', False)}."
    )


def _na_values(value: Any) -> tuple[str, ...]:
    """One mark may stand alone."""
    if value is None:
        return ()
    marks = list(value) if isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping) else [value]
    if not all(isinstance(mark, str | Real) and not isinstance(mark, bool) for mark in marks):
        raise TypeError(f'na_values must be a list of text or numbers, such as [".", -999], not {value!r}.')
    return tuple(dict.fromkeys(str(mark).strip() for mark in marks))
