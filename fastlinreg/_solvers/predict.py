"""Predictions of a linear model, block by block."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._data.block import Block
from .._data.inputs import as_block
from .._data.moments import Moments
from .._data.source import ArrayReader, MappedReader, Reader, Source
from .._data.tables import positions
from .._types import Floats


def predict_linear(X: Any, coef: Floats, intercept: float | Floats, names: tuple[str, ...] | None) -> Floats:
    if isinstance(X, Moments):
        raise TypeError("Moments hold no rows to predict for. Pass the rows themselves.")
    allow_missing = isinstance(X, Source)
    reader = by_name(X._open(once=True), names) if allow_missing else ArrayReader(as_block(X, wanted=names))
    if reader.schema.n_features != coef.shape[-1]:
        raise ValueError(f"X has {reader.schema.n_features} features, but the model was fitted on {coef.shape[-1]}.")

    def predict(block: Block) -> Floats:
        with np.errstate(invalid="ignore", over="ignore"):
            predictions: Floats = block.features() @ coef.T + intercept
        if not np.isfinite(predictions).all():
            unlabelled = replace(block, schema=block.schema._replace(n_targets=0), y=(), weight=None)
            unlabelled.check(allow_missing=allow_missing)
        return predictions

    return reader.map_rows(predict)


def by_name(reader: Reader, wanted: tuple[str, ...] | None) -> Reader:
    names = reader.schema.feature_names
    if names is None or wanted is None or names == wanted:
        return reader
    columns = positions("X", names, wanted)
    schema = reader.schema._replace(n_features=len(wanted), feature_names=wanted)
    return MappedReader(reader, lambda block: block.with_features(columns, schema), schema)
