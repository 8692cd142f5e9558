"""An array or a table as a Source."""

from typing import Any

import numpy as np

from .._types import Array
from .encoding import Coding, column_labels, read_for, read_table
from .levels import numbered
from .reader import ArrayReader, Reader
from .recipe import Recipe
from .source import EncodingSource


class MemorySource(EncodingSource):
    def __init__(self, X: Any, y: Any, weight: Any, coding: Coding) -> None:
        self._arrays, self._coding = (X, y, weight), coding

    def _open(self, *, once: bool = False) -> Reader:
        return open_arrays(*self._arrays, self._coding)

    def _open_for(self, recipe: Recipe, *, labelled: bool) -> Reader:
        return ArrayReader(read_for(recipe, *self._arrays, allow_missing=not labelled))

    def _labels(self, column: str) -> Array:
        return numbered([column_labels(self._arrays[0], column)])

    def __repr__(self) -> str:
        n, d = np.shape(self._arrays[0])
        return f"<Source of {n:,} rows and {d:,} features>"


def open_arrays(X: Any, y: Any, weight: Any, coding: Coding) -> Reader:
    rows = read_table(X, y, weight, coding)
    if rows.n_rows == 0:
        raise ValueError("X has no rows.")
    return ArrayReader(rows)
