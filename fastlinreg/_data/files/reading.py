"""One pass over the files: the wanted columns under the wanted names, with or without their incomplete rows."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import reduce
from operator import or_
from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from ..._runtime import report
from ..readers import prefetched
from .cells import MISSING_MARKS, as_days, as_text
from .file import File
from .grid import Grid
from .piece import Piece
from .totals import TotalsCheck

Role: TypeAlias = Literal["number", "date", "levels", "key"]


def read(
    files: Sequence[File], roles: Mapping[str, Role], activity: str, known: Mapping[str, Collection[str]] | None = None
) -> Iterator[Piece]:
    """Columns are matched by name in each file. The next piece is read while this one is in use.

    Text such as "NA" is a level if a model's `known` levels hold it or, with no model, if the file has real nulls.
    A piece may have no rows, and only skipped lines.
    """

    def pieces() -> Iterator[Piece]:
        totals = _check_across(files, roles)
        for number, (file, columns) in enumerate(zip(files, places, strict=True)):
            numeric = {j for j, role in zip(columns, roles.values(), strict=True) if role == "number"}
            for piece in file.pieces(columns, numeric):
                frame = piece.frame
                frame.columns = list(roles)
                for name, role in roles.items():
                    if role == "date":
                        frame = frame.with_columns(as_days(frame[name], name, piece.locate).alias(name))
                    elif role == "levels" and frame[name].dtype in (pl.String, pl.Categorical, pl.Enum):
                        levels = known[name] if known else MISSING_MARKS if file.has_types else ()
                        frame = frame.with_columns(as_text(frame[name], levels))
                    elif role == "key" and not file.has_types and frame[name].dtype == pl.String:
                        frame = frame.with_columns(as_text(frame[name]))
                found = piece._replace(frame=frame, share=(number + piece.share) / len(files), file=number)
                if totals is not None and len(frame):
                    totals.add(found, found)
                yield found
        if totals is not None:
            totals.finish()

    places = [[file.find(name) for name in roles] for file in files]
    for piece in prefetched(pieces()):
        report(activity, piece.share)
        yield piece


def _check_across(files: Sequence[File], roles: Mapping[str, Role]) -> TotalsCheck | None:
    """Each file looks for its own totals, but one may also hold the total of them all."""
    numeric = {at: name for at, (name, role) in enumerate(roles.items()) if role == "number"}
    if len(files) < 2 or not numeric or files[0].form.is_for_predicting:
        return None
    if not all(isinstance(file, Grid) for file in files):
        return None
    labels = [at for at, role in enumerate(roles.values()) if role in ("levels", "key")]
    return TotalsCheck(numeric, labels, is_across_files=True)


def gaps(piece: Piece, names: Collection[str]) -> dict[str, pl.Series]:
    """For those columns that have a missing value, a mask of its rows. Infinity is an error."""
    masks = {}
    for name in names:
        column = piece.frame[name]
        if not piece.is_finite and column.dtype.is_float() and not math.isfinite(column.sum()):
            if (infinite := column.is_infinite()).any():
                where = piece.locate(int(infinite.arg_max() or 0))
                raise ValueError(f"Column {name!r} holds infinity at {where}. Correct or empty the cell.")
            column = column.fill_nan(None)
        if column.null_count():
            masks[name] = column.is_null()
    return masks


def without(piece: Piece, masks: Collection[pl.Series]) -> Piece:
    if not masks:
        return piece
    is_kept = ~reduce(or_, masks)
    return piece._replace(frame=piece.frame.filter(is_kept), lines=piece.lines_of(np.flatnonzero(is_kept.to_numpy())))
