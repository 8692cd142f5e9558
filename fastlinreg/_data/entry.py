"""The forms that data may take, and the public functions that accept them."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .batches import BatchReader, BatchSource
from .block import Block, Schema
from .inputs import as_block
from .moments import Moments
from .source import ArrayReader, ArraySource, Reader, Source
from .sums import read_sums, require_weight


def source(X: Any, y: Any = None, *, sample_weight: Any = None) -> Source:
    """Wrap rows as a Source, which fits and `predict` take in place of X and y.

    X is an array, a sparse matrix or a numeric table, which the Source refers to and does not copy.
    Or it is a function, each call of which yields the same rows in batches: `(X, y)` or
    `(X, y, weight)`. A fit holds one batch at a time, and calls the function once for each pass.
    """
    if isinstance(X, Source):
        _require_alone("a Source", y, sample_weight)
        return X
    if callable(X):
        _require_alone("a function of batches", y, sample_weight)
        return BatchSource(X)
    return ArraySource(_rows(X, y, sample_weight))


def moments(X: Any, y: Any = None, sample_weight: Any = None) -> Moments:
    """The Moments of some rows, from one pass.

    X is anything that a fit takes, or an iterator of `(X, y)` or `(X, y, weight)` batches.
    """
    data: Reader | Moments
    if isinstance(X, Iterator):
        _require_alone("an iterator of batches", y, sample_weight)
        data = _labelled(BatchReader(lambda: X, once=True))
    else:
        data = open_data(X, y, sample_weight, once=True)
    if isinstance(data, Moments):
        return data
    sums = read_sums(data)
    require_weight(sums.weight)
    return Moments(data.schema, sums)


def open_data(X: Any, y: Any, sample_weight: Any, *, once: bool = False) -> Reader | Moments:
    """The data for a fit, in whichever form it was given."""
    if type(X) is not np.ndarray:
        if isinstance(X, Moments):
            _require_alone("Moments", y, sample_weight)
            return X
        if isinstance(X, Source):
            _require_alone("a Source", y, sample_weight)
            return _labelled(X._open(once=once))
    return _labelled(ArrayReader(_rows(X, y, sample_weight)))


def open_rows(X: Any, y: Any, sample_weight: Any, purpose: str) -> Reader:
    data = open_data(X, y, sample_weight)
    if isinstance(data, Moments):
        raise ValueError(f"{purpose} needs the rows, and Moments hold none. Pass the rows, or a Source.")
    return data


def open_labelled(X: Any, y: Any, sample_weight: Any, labels: Any, purpose: str) -> tuple[Reader, Any]:
    """The rows, and the labels of their folds or groups. If `labels` names a column, that is taken out of the rows."""
    if not isinstance(labels, str) or isinstance(X, Moments):
        return open_rows(X, y, sample_weight, purpose), labels
    rest, values = source(X, y, sample_weight=sample_weight)._set_aside(labels)
    return open_rows(rest, None, None, purpose), values


def schema_of(data: Reader | Moments) -> Schema:
    return data._schema if isinstance(data, Moments) else data.schema


def _rows(X: Any, y: Any, sample_weight: Any) -> Block:
    if type(X) is not np.ndarray and (isinstance(X, Iterator) or callable(X)):
        raise TypeError(
            "X cannot be an iterator or a bare function, since a fit may read its rows more than once. "
            "Pass flr.source(f), where each call of f yields the batches, or flr.moments(iterator) for one pass."
        )
    if isinstance(X, Moments):
        raise TypeError("Moments hold no rows, and this needs them.")
    rows = as_block(X, y, sample_weight)
    if rows.n_rows == 0:
        raise ValueError("X has no rows.")
    return rows


def _labelled(reader: Reader) -> Reader:
    if reader.schema.n_targets == 0:
        raise ValueError("y is missing. Pass the labels as y, or put them in the Source.")
    return reader


def _require_alone(form: str, y: object, sample_weight: object) -> None:
    if y is not None or sample_weight is not None:
        argument = "sample_weight" if y is None else "y"
        raise TypeError(f"{argument} must be left out when X is {form}, which carries its own labels and weights.")
