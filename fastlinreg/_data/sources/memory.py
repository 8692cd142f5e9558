"""An array or a table as a Source."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._runtime import notice
from ..blocks import Block, FeaturePipeline, report_rounding, spans_of
from ..columns.dataframes import column_labels, column_names, from_table, library_of
from ..columns.indexes import warn_if_misaligned
from ..encoding import Coding, named_side, read_for, read_table
from ..readers import ArrayReader, Reader
from .base import EncodingSource


class MemorySource(EncodingSource):
    def __init__(self, X: Any, y: Any, weight: Any, coding: Coding) -> None:
        self._arrays, self._coding = (X, y, weight), coding

    def _open(self, *, once: bool = False) -> Reader:
        X, y, weight = self._arrays
        coding = self._coding.for_table(X)
        reader = reader_to_fit(nonempty(read_table(X, y, weight, coding)), X, y, weight)
        coding.explain()
        return reader

    def _open_for(self, pipeline: FeaturePipeline, *, with_y: bool) -> Reader:
        rows = read_for(pipeline, *self._arrays, allow_missing=not with_y)
        rows.side = named_side(self._arrays[0], self._coding.side)
        return reader_to_fit(rows, *self._arrays) if with_y else ArrayReader(rows)

    def _outline(self) -> tuple[Sequence[str], int | None]:
        X = self._arrays[0]
        return column_names(X), len(X) if library_of(X) else None

    def _table(self) -> Any:
        return self._arrays[0]

    def __repr__(self) -> str:
        n, d = np.shape(self._arrays[0])
        return f"<Source of {n:,} rows and {d:,} features>"


def reader_to_fit(rows: Block, X: Any, y: Any, weight: Any) -> ArrayReader:
    """It warns if the arguments that the rows were made from have misaligned indexes, or values that are rounded."""
    if type(X) is not np.ndarray:
        warn_if_misaligned(X, y=y, sample_weight=weight)
        if type(y) is not np.ndarray and rows.schema.feature_names:
            _note_target_among_features(rows, X, y)
    return ArrayReader(rows, report_rounding(spans_of(rows), rows.schema))


def _note_target_among_features(rows: Block, X: Any, y: Any) -> None:
    """The name alone is not enough, since a shifted or scaled column keeps it."""
    is_vector, features = rows.schema.y_is_vector, set(rows.schema.feature_names or ())
    for name in [getattr(y, "name", None)] if is_vector else rows.schema.target_names:
        is_shared = isinstance(name, str) and name in features
        if is_shared and name in column_labels(X) and (is_vector or name in column_labels(y)):
            feature, target = from_table("X", X[name]), from_table("y", y if is_vector else y[name])
            if feature and target and np.array_equal(feature.parts[0][:], target.parts[0][:], equal_nan=True):
                notice(f"X holds the target, {name!r}, which then explains itself. Leave it out of X.")
                return


def nonempty(rows: Block) -> Block:
    if rows.n_rows == 0:
        raise ValueError("X has no rows.")
    return rows
