from typing import Any

import numpy as np

from .._base.types import Floats, Sparse

NATIVE_TYPES: frozenset[np.dtype[Any]]

class Table:
    n_rows: int
    n_columns: int
    def checksums(self, offset: int) -> tuple[int, int]: ...

class DenseTable(Table):
    def __init__(self, parts: tuple[Any, ...], weight: Any) -> None: ...

class SparseTable(Table):
    def __init__(self, matrix: Sparse, weight: Any) -> None: ...
    def times(self, dense: Floats, offset: Floats) -> Floats: ...
