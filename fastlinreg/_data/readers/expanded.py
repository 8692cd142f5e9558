"""Rows seen through a feature map, which is applied a piece at a time."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ..blocks import Block, Function, Precision, Step, as_block
from .copying import CopyingReader
from .reader import Reader

_REMEDY = "It must treat each row alone: fit a transformer first, and pass its transform."


class ExpandedReader(CopyingReader):
    def __init__(self, inner: Reader, step: Step, *, allow_missing: bool = False, precision: Precision = 0.0) -> None:
        schema = inner.schema._replace(n_features=step.width, feature_names=step.names, precision=precision)
        schema = schema._replace(pipeline=inner.schema.inputs.then(step))

        def expand(block: Block) -> Block:
            features = _mapped(block, step.apply, allow_missing=allow_missing)
            if features.schema.n_features != step.width:
                raise ValueError(
                    f"The feature map gave {step.width} columns for some rows and {features.schema.n_features} for "
                    f"others. {_REMEDY}"
                )
            return replace(block, schema=schema, x=features.x)

        super().__init__(inner, expand, schema)
        self.is_sparse = step.is_sparse


def trial_features(apply: Function, rows: Block) -> Block:
    """The first rows' features, which must not depend on their neighbours."""
    found, half = _mapped(rows, apply, allow_missing=True), (rows.n_rows + 1) // 2
    whole, alone = found.dense_features(), _mapped(rows.rows(0, half), apply, allow_missing=True).dense_features()
    tolerance = 1e-4 * abs(np.nan_to_num(whole)).max()  # it may work in float32
    if whole.shape[1] != alone.shape[1] or not np.allclose(whole[:half], alone, 0, tolerance, equal_nan=True):
        raise ValueError(f"The feature map gave the same rows different features among other rows. {_REMEDY}")
    return found


def _mapped(block: Block, apply: Callable[[Any, Any], Any], *, allow_missing: bool) -> Block:
    """The block's features after the map. It sees missing values first, since it may fill them in."""
    X, names = block.features(), block.schema.feature_names
    try:
        found = _as_features(apply(X, names), block.n_rows)
    except (ValueError, FloatingPointError):
        block.without_y().check(allow_missing=allow_missing)
        if not isinstance(X, np.ndarray) or not np.isnan(X).any():
            raise
        missing = np.asarray(np.isnan(X).any(axis=1))
        stand_in = np.nan_to_num(X[missing.argmin()])
        found = _as_features(apply(np.where(missing[:, None], stand_in, X), names), block.n_rows)
        return replace(found, x=(np.where(missing[:, None], np.nan, found.dense_features()),))
    features = found.features()
    with np.errstate(over="ignore", invalid="ignore"):
        is_finite = np.isfinite(features.sum())
    if not is_finite:
        block.without_y().check(allow_missing=allow_missing)
        try:
            replace(found, offset=block.offset).check(allow_missing=allow_missing)
        except ValueError as error:
            raise ValueError(f"After the feature map, {error}") from None
    return found


def _as_features(result: Any, n_rows: int) -> Block:
    shape: tuple[int, ...] = getattr(result, "shape", ())
    if len(shape) != 2 or shape[0] != n_rows:
        found = f"shape {shape}" if shape else type(result).__name__
        raise TypeError(f"A feature map must return a 2-D array with a row for each of its {n_rows}, not {found}.")
    return as_block(result).rows(0, n_rows)
