"""Predictions from raw rows, block by block."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from .._base import Floats
from .._data.blocks import Block, FeaturePipeline
from .._data.columns.arrays import is_dask
from .._data.encoding import read_for
from .._data.moments import Moments
from .._data.readers import ArrayReader, ExpandedReader, Need, Reader
from .._data.sources import Source, as_source

Predictor: TypeAlias = tuple[Reader, Callable[[Block], Floats]]  # rows, and what predicts a block of them
_MAX_VALUES_AT_ONCE = 2**14  # setting up a pass takes longer than predicting from so few
PREDICTING = Need("Matching predictions with their rows", "Or predict for one batch or partition at a time.")


def predict_linear(X: Any, coef: Floats, intercept: float | Floats, pipeline: FeaturePipeline | None) -> Floats:
    is_plain = pipeline is None and type(X) is np.ndarray and X.dtype.char in "fd" and X.ndim == 2
    if is_plain and 0 < X.size <= _MAX_VALUES_AT_ONCE and X.shape[1] == coef.shape[-1]:
        with np.errstate(invalid="ignore", over="ignore"):
            predictions: Floats = X.dot(coef.T.astype(np.float64, copy=False)) + intercept
            if math.isfinite(predictions.sum()):
                return predictions
    pipeline = pipeline or FeaturePipeline(coef.shape[-1], None)
    return predict(X, pipeline, lambda block: block.features() @ coef.T + intercept, coef.shape[:-1])


def predict(X: Any, pipeline: FeaturePipeline, model: Callable[[Block], Floats], each: tuple[int, ...]) -> Floats:
    """Apply `model` to each block of features. A missing value is an error, unless X is a Source."""
    reader = features_of(X, pipeline)
    reader.require_order(PREDICTING)
    return reader.map_rows(checked_model(model, allow_missing=isinstance(X, Source)), each)


def checked_model(model: Callable[[Block], Floats], *, allow_missing: bool) -> Callable[[Block], Floats]:
    """Bad values show in the predictions, so the rows are scanned only then."""

    def checked(block: Block) -> Floats:
        with np.errstate(invalid="ignore", over="ignore"):
            predictions = model(block)
        if not np.isfinite(predictions).all():
            block.without_y().check(allow_missing=allow_missing)
        return predictions

    return checked


def fitted_and_observed(reader: Reader, model: Callable[[Block], Floats]) -> tuple[Floats, Floats]:
    """For one target."""

    def pair(block: Block) -> Floats:
        block.check()
        fitted = model(block)
        if reader.schema.n_targets != 1 or fitted.shape[1:] not in ((), (1,)):
            raise ValueError("This needs a model of one target, and its y.")
        return np.column_stack([fitted, block.targets()])

    pairs = np.asarray(reader.map_rows(pair, (2,)))
    return pairs[:, 0], pairs[:, 1]


def features_of(X: Any, pipeline: FeaturePipeline, *, with_y: bool = False) -> Reader:
    if isinstance(X, Moments):
        raise TypeError("Moments hold no rows to predict for. Pass the rows themselves.")
    if isinstance(X, Source) or is_dask(X):
        reader = as_source(X)._open_for(pipeline, with_y=with_y)
    else:
        reader = ArrayReader(read_for(pipeline, X))
    if (d := reader.schema.n_features) != pipeline.n_encoded:
        raw = ", before its feature map" if pipeline.steps else ""
        raise ValueError(f"X has {d} features, but the model was fitted on {pipeline.n_encoded}{raw}.")
    for step in pipeline.steps:
        reader = ExpandedReader(reader, step, allow_missing=isinstance(X, Source) and not with_y)
    return reader
