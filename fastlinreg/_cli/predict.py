"""`fastlinreg predict`. Its output is numbers under a fixed header, so a spreadsheet finds no formula in it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from .._base import count
from .._data.files.entries import located
from .._data.files.scan import scan
from .._data.moments import Moments
from .._data.sources import Source
from .._models import Fit, Fits, checked_model, features_of
from .._runtime import notice
from .._storage import load
from .._storage.atomic import replacing
from .terminal import progress, reporting, require_distinct, standard_output, write_all

_NOT_CSV = (".parquet", ".arrow", ".ipc", ".feather", ".xlsx", ".xls", ".gz", ".zip", ".json")


def run(model: str, files: tuple[str, ...], out: str | None, **of_scan: Any) -> None:
    with reporting():
        paths, fitted = [path for path, _ in located(files)], load(model)
        require_distinct([out], [model, *paths])
        if out and Path(out).suffix.lower() in _NOT_CSV:
            raise ValueError(f"predict writes CSV, so {out!r} would be misnamed. End it in .csv.")
        if isinstance(fitted, Fits) and not (fitted._labels.kind == "windows" or fitted._labels.are_keys_named):
            raise ValueError(f"{model!r} holds fits whose groups were no named column, so a table cannot choose one.")
        if isinstance(fitted, Fit) and fitted._effects and not fitted._effects.are_named:
            raise ValueError(f"{model!r} holds effects of no named column, so a table cannot give their levels.")
        if isinstance(fitted, Moments) or getattr(fitted, "_taps", None) or getattr(fitted, "_schema", True) is None:
            raise ValueError(f"{model!r} holds {fitted!r}, which cannot predict from the rows of a table.")
        rows = scan(files, **of_scan)
        if out:
            with replacing(out) as file, progress():
                _write(fitted, rows, file.write)
        else:
            with progress(is_wanted=not standard_output().isatty()):
                _write(fitted, rows, partial(write_all, standard_output()))


def _write(fitted: Any, rows: Source, write: Callable[[bytes], object]) -> None:
    if isinstance(fitted, Fits):
        reader, apply = fitted._predictor(rows)
    elif isinstance(fitted, Fit):
        reader, model = fitted._predictor(rows)
        apply = checked_model(model, allow_missing=True)
    else:
        reader, apply = features_of(rows, fitted._inputs), checked_model(fitted._model, allow_missing=True)
    n_missing = 0
    for block in reader.blocks():
        values = apply(block).reshape(block.n_rows, -1)
        names = ["prediction"] if values.shape[1] == 1 else [f"prediction_{j}" for j in range(values.shape[1])]
        write(pl.from_numpy(values, names, orient="row").write_csv(include_header=block.offset == 0).encode())
        n_missing += int(np.isnan(values[:, 0]).sum())
    if isinstance(fitted, Fits):
        fitted._require_length(reader.n_rows)
    if n_missing:
        cause = "a missing feature" + " or no fit" * isinstance(fitted, Fits)
        cause += " or level, or an unseen one," * bool(getattr(fitted, "effects", None))
        notice(f"{count(n_missing, 'row')} with {cause} got NaN.")
