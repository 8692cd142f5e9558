"""Checking X, y and weights against each other. Their values are checked by the first pass."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from ..._base import Array
from ..columns.arrays import Columns, Part, from_array, from_sparse, is_sparse
from ..columns.dataframes import from_table, sparse_table
from .block import Block
from .pipeline import FeaturePipeline, Names
from .precision import epsilon_of, precision_of
from .schema import Schema

_FLOATS = {np.dtype(kind): epsilon_of(kind) for kind in (np.float64, np.float32)}


def as_block(X: Any, y: Any = None, sample_weight: Any = None, *, wanted: Sequence[str] | None = None) -> Block:
    """All the rows as one block. If X has named columns, `wanted` picks and orders them."""
    names: tuple[str, ...] | None
    if type(X) is not np.ndarray and is_sparse(X):
        x, shape, names = from_sparse("X", X), X.shape, None
    elif type(X) is not np.ndarray and (table := sparse_table(X, wanted)):
        x, shape, names = from_sparse("X", table[0]), table[0].shape, table[1]
    else:
        x, shape, names = _columns("X", X, wanted)
    if len(shape) != 2:
        if shape == (0,):
            raise ValueError("X has no rows.")
        remedy = " Reshape your data: X.reshape(-1, 1) for one feature, X.reshape(1, -1) for one row."
        raise ValueError(f"X must be 2-D, rows by features, but its shape is {shape}.{remedy * (len(shape) == 1)}")
    return block_with_y(x, shape, names, y, sample_weight)


def float_block(X: Array, y: Any, sample_weight: Any) -> Block | None:
    """`as_block` for well-formed arrays of floats, in half the time, which a tiny fit notices. None for any others."""
    if type(y) is not np.ndarray or (schema := _float_schema(X.shape[1:], y.shape[1:], X.dtype, y.dtype)) is None:
        return None
    if not (y.ndim and len(y) == (n := len(X)) > 0):
        return None
    return Block(schema, (X,), (y,), None if sample_weight is None else as_weights(sample_weight, n), n, 0, {})


@lru_cache(64)
def _float_schema(x_row: tuple[int, ...], y_row: tuple[int, ...], x_type: Any, y_type: Any) -> Schema | None:
    if not (x_type in _FLOATS and y_type in _FLOATS and len(x_row) == 1 and len(y_row) <= 1 and all(x_row + y_row)):
        return None
    return Schema(x_row[0], k := y_row[0] if y_row else 1, None, not y_row, range(k), None, _FLOATS[x_type])


def block_with_y(
    x: Any, shape: tuple[int, ...], names: Names, y: Any, sample_weight: Any, pipeline: FeaturePipeline | None = None
) -> Block:
    n_rows, n_features = shape
    if n_features == 0:
        raise ValueError(f"X has no columns: its shape is {shape}.")

    targets = Columns((), (n_rows, 0)) if y is None else _targets(y, n_rows)
    y_is_vector = len(targets.shape) == 1
    n_targets = 1 if y_is_vector else targets.shape[1]
    schema = Schema(
        n_features, n_targets, names, y_is_vector, targets.names or range(n_targets), pipeline, precision_of(x)
    )
    return Block(schema, x, targets.parts, None if sample_weight is None else as_weights(sample_weight, n_rows), n_rows)


def _columns(argument: str, value: Any, wanted: Sequence[str] | None = None) -> Columns:
    if type(value) is not np.ndarray and (table := from_table(argument, value, wanted)) is not None:
        return table
    part = from_array(argument, value)
    return Columns((part,), part.shape)


def _targets(y: Any, n_rows: int) -> Columns:
    targets = _columns("y", y.toarray() if type(y) is not np.ndarray and is_sparse(y) else y)
    if len(targets.shape) not in (1, 2) or targets.shape[1:] == (0,):
        raise ValueError(f"y must be 1-D, or 2-D with a column for each target, but its shape is {targets.shape}.")
    if targets.shape[0] != n_rows:
        raise ValueError(f"X has {n_rows} rows but y has {targets.shape[0]}. They must be the same length.")
    return targets


def as_weights(sample_weight: Any, n_rows: int) -> Part:
    parts, shape, _ = _columns("sample_weight", sample_weight)
    if shape == ():
        return np.broadcast_to(np.asarray(parts[0]), n_rows)
    if shape != (n_rows,):
        raise ValueError(f"sample_weight must be 1-D with one weight for each of {n_rows} rows, not of shape {shape}.")
    return parts[0]
