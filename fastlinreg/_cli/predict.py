"""`fastlinreg predict`. Its output is numbers under a fixed header, so a spreadsheet finds no formula in it."""

import sys
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import polars as pl

from .._base import count
from .._data.files.opening import expanded
from .._data.files.scan import scan
from .._data.moments import Moments
from .._models import checked_model, features_of
from .._runtime import notice
from .._storage import load
from .._storage.atomic import replacing
from .terminal import reporting, require_distinct

_NOT_CSV = (".parquet", ".arrow", ".ipc", ".feather", ".xlsx", ".xls", ".gz", ".zip", ".json")


def run(
    model: str,
    files: tuple[str, ...],
    out: str | None,
    separator: str | None,
    decimal: str | None,
    encoding: str | None,
) -> None:
    paths, fitted = expanded(files), load(model)
    require_distinct([out], [model, *paths])
    if out and Path(out).suffix.lower() in _NOT_CSV:
        raise ValueError(f"predict writes CSV, so {out!r} would be misnamed. End it in .csv.")
    if isinstance(fitted, Moments) or getattr(fitted, "_taps", None) or getattr(fitted, "_schema", True) is None:
        raise ValueError(f"{model!r} holds {fitted!r}, which cannot predict from the rows of a table.")
    apply, n_missing = checked_model(fitted._model, allow_missing=True), 0

    with (
        reporting(bar=bool(out) or not sys.stdout.isatty()),
        replacing(out) if out else nullcontext(sys.stdout.buffer) as file,
    ):
        rows = scan(paths, separator=separator, decimal=decimal, encoding=encoding)
        for block in features_of(rows, fitted._inputs).blocks():
            values = apply(block).reshape(block.n_rows, -1)
            names = ["prediction"] if values.shape[1] == 1 else [f"prediction_{j}" for j in range(values.shape[1])]
            file.write(pl.from_numpy(values, names, orient="row").write_csv(include_header=block.offset == 0).encode())
            n_missing += int(np.isnan(values[:, 0]).sum())
        if n_missing:
            notice(f"{count(n_missing, 'row')} with a missing feature got NaN.")
