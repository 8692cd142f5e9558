"""Predictions from raw rows, block by block."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._data.block import Block
from .._data.expansion import ExpandedReader
from .._data.inputs import as_block
from .._data.moments import Moments
from .._data.recipe import Recipe
from .._data.source import ArrayReader, Reader, Source
from .._types import Floats


def predict_linear(X: Any, coef: Floats, intercept: float | Floats, recipe: Recipe | None) -> Floats:
    return predict(X, recipe or Recipe(coef.shape[-1], None), lambda block: block.features() @ coef.T + intercept)


def predict(X: Any, recipe: Recipe, model: Callable[[Block], Floats]) -> Floats:
    """Apply `model` to each block of features. A missing value is an error, unless X is a Source."""
    allow_missing = isinstance(X, Source)

    def checked(block: Block) -> Floats:
        with np.errstate(invalid="ignore", over="ignore"):
            predictions = model(block)
        if not np.isfinite(predictions).all():
            block.unlabelled().check(allow_missing=allow_missing)
        return predictions

    return features_of(X, recipe).map_rows(checked)


def fitted_and_labels(rows: Source, recipe: Recipe, model: Callable[[Block], Floats]) -> tuple[Floats, Floats]:
    """For one target, on the rows that have both."""
    reader = features_of(rows, recipe, labelled=True)

    def pair(block: Block) -> Floats:
        with np.errstate(invalid="ignore", over="ignore"):
            fitted = model(block)
        if reader.schema.n_targets != 1 or fitted.shape[1:] not in ((), (1,)):
            raise ValueError("This needs a model of one target, and its labels y.")
        return np.column_stack([fitted, block.labels()])

    pairs = np.asarray(reader.map_rows(pair))
    fitted, labels = pairs[np.isfinite(pairs).all(axis=1)].T
    return fitted, labels


def features_of(X: Any, recipe: Recipe, *, labelled: bool = False) -> Reader:
    if isinstance(X, Moments):
        raise TypeError("Moments hold no rows to predict for. Pass the rows themselves.")
    reader = (
        X._open_for(recipe, labelled=labelled)
        if isinstance(X, Source)
        else ArrayReader(as_block(X, wanted=recipe.input_names))
    )
    if reader.schema.n_features != recipe.n_inputs:
        raw = ", before its feature map" if recipe.steps else ""
        raise ValueError(
            f"X has {reader.schema.n_features} features, but the model was fitted on {recipe.n_inputs}{raw}."
        )
    for step in recipe.steps:
        reader = ExpandedReader(reader, step, allow_missing=isinstance(X, Source))
    return reader
