"""All that the choice of a solver depends on in the data."""

from typing import NamedTuple

from ..._data.columns.arrays import is_sparse
from ..._data.readers import ArrayReader, Reader

_UNKNOWN_ROWS, _UNKNOWN_ENTRIES_PER_ROW = 10**6, 10


class Shape(NamedTuple):
    n_rows: int | None  # None for Moments, and for a stream that is known to be taller than wide
    n_features: int
    n_targets: int = 1
    is_sparse: bool = False
    in_memory: bool = False
    n_entries: int | None = None  # of a sparse matrix in memory
    has_rows: bool = True
    itemsize: int = 8  # bytes in a stored value
    n_alphas: int = 1
    n_folds: int = 0

    @staticmethod
    def of(reader: Reader) -> "Shape":
        schema = reader.schema
        is_held, entries = type(reader) is ArrayReader, None
        if is_held and reader.is_sparse and is_sparse(x := reader.rows.x):  # type: ignore[attr-defined]
            entries = x.nnz
        n = reader.n_rows if reader.has_rows else None
        size = 4 if schema.precision else 8
        fields = n, schema.n_features, schema.n_targets, reader.is_sparse, is_held, entries, reader.has_rows, size, 1, 0
        return tuple.__new__(Shape, fields)  # the constructor takes a twentieth of a tiny fit

    @property
    def n(self) -> int:
        """The rows, or a guess."""
        return self.n_rows or _UNKNOWN_ROWS

    @property
    def entries(self) -> int:
        """The stored values, or a guess."""
        if self.n_entries is not None:
            return self.n_entries
        return self.n * (min(_UNKNOWN_ENTRIES_PER_ROW, self.n_features) if self.is_sparse else self.n_features)

    @property
    def n_systems(self) -> int:
        return self.n_targets * self.n_alphas
