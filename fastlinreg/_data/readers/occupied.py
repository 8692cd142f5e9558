"""Sparse rows without their empty columns."""

from dataclasses import replace

import numpy as np

from ..._base import Indices
from ..blocks import Coded
from .reader import ArrayReader, Reader


def occupied(reader: Reader) -> tuple[Reader, Indices] | None:
    """The same rows in only the columns that have entries, and those. None unless most are sure to be empty."""
    if not (reader.is_sparse and isinstance(reader, ArrayReader)) or isinstance(X := reader.rows.x, tuple | Coded):
        return None
    # Unsound rows stay as they are, so that the error names the right column.
    if not 0 < X.nnz < reader.schema.n_features / 2 or not reader.rows.is_evidently_sound():
        return None
    columns, indices = np.unique(X.indices[: X.nnz], return_inverse=True)
    narrow = type(X)((X.data[: X.nnz], indices.astype(X.indices.dtype), X.indptr), (X.shape[0], len(columns)))
    schema = reader.schema._replace(n_features=len(columns), feature_names=None, pipeline=None)
    return ArrayReader(replace(reader.rows, schema=schema, x=narrow), reader.rounding), columns.astype(np.intp)
