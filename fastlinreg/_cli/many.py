"""`fastlinreg fit` with --by or --window: many fits, written as a table."""

import json
import math
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from .._base import printable
from .._batched.api import grouped, rolling
from .._data.sources import Named, Source
from .._models import Fits
from .._storage.archive import write_archive
from .._storage.atomic import replacing
from .._storage.records import to_record
from .fit_options import FitCommand
from .terminal import progress, show, standard_output, write_all

_ROWS_AT_ONCE = 50_000
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def fit_many(rows: Source, command: FitCommand, figure: Any, outputs: ExitStack) -> None:
    with progress():
        fits = _fitted(rows, command)
        if command.plot:
            from .. import plot

            plot.coefficients(fits, ax=figure.subplots())
            file = outputs.enter_context(replacing(command.plot))
            figure.savefig(file, format=Path(command.plot).suffix[1:].lower() or "png", dpi=120)
            file.flush()
    if command.out:
        file, suffix = outputs.enter_context(replacing(command.out)), Path(command.out).suffix.lower()
        if suffix == ".csv":
            _write_csv(fits.to_frame(), file.write)
        elif suffix == ".parquet":
            fits.to_frame().write_parquet(file)
        else:
            write_archive(to_record(fits), file)
        file.flush()
    if command.as_json:
        _write_json(fits.to_frame())
    elif command.out or standard_output().isatty():
        show(repr(fits) + "\nFor the whole table, add --out fits.csv, or redirect the output." * (not command.out))
    else:
        _write_csv(fits.to_frame(), partial(write_all, standard_output()))


def _fitted(rows: Source, command: FitCommand) -> Fits:
    options: dict[str, Any] = {"by": command.by and Named(command.by), "fit_intercept": not command.no_intercept}
    options |= {"alpha": command.alpha} if command.model == "ridge" else {"std_err": True}
    options |= {} if command.min_rows is None else {"min_rows": command.min_rows}
    if not command.has_windows:
        return grouped(rows, **options)
    window = None if command.window == "all" else command.window
    return rolling(rows, window=window, half_life=command.half_life, on=command.on, **options)


def _inert(text: str) -> str:
    """Users' text must be no formula to a spreadsheet, and no command to a terminal."""
    return f"'{printable(text)}" if text.startswith(_FORMULA_STARTS) else printable(text)


def _write_csv(table: pl.DataFrame, write: Callable[[bytes], object]) -> None:
    for name in table.select(pl.col(pl.String)).columns:
        changes = {text: _inert(text) for text in table[name].unique() if _inert(text) != text}
        table = table.with_columns(table[name].replace(changes)) if changes else table
    header = pl.DataFrame([list(map(_inert, table.columns))], orient="row")
    write(header.write_csv(include_header=False).encode())
    for part in table.iter_slices(_ROWS_AT_ONCE):
        write(part.fill_nan(None).write_csv(include_header=False).encode())


def _write_json(table: pl.DataFrame) -> None:
    """A list with an object for each fit. JSON has no NaN."""

    def line(row: dict[str, Any]) -> str:
        finite = {name: None if isinstance(x, float) and not math.isfinite(x) else x for name, x in row.items()}
        return json.dumps(finite, default=str)

    for number, part in enumerate(table.iter_slices(_ROWS_AT_ONCE)):
        show(("," if number else "[\n") + ",\n".join(map(line, part.iter_rows(named=True))))
    show("]")
