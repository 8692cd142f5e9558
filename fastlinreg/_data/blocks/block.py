"""A block of rows: what every pass works on."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace

import numpy as np

from ..._base import Array, Floats, Indices, Sparse
from ..._kernels import csr
from ..._kernels.table import DenseTable, SparseTable, Table
from ..columns.arrays import Deferred, Part, place
from .categorical import Coded
from .scaling import Scaling
from .schema import Schema
from .side import Side, concatenate_sides


@dataclass(slots=True)
class Block:
    """Consecutive rows, each with all its parts from one evaluation of the Source, usually as views.

    `x` and `y` are tuples of parts that stand side by side; a sparse `x` is one CSR array, or Coded, instead.
    `side` holds any further columns, such as folds and groups, by the argument that gave them.
    `offset` is the first row's number in this pass. To match rows by it, call `Reader.require_order`.
    """

    schema: Schema
    x: tuple[Part, ...] | Coded | Sparse
    y: tuple[Part, ...]
    weight: Part | None
    n_rows: int
    offset: int = 0
    side: Mapping[str, Side] = field(default_factory=dict)

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.x, tuple)

    @property
    def is_deferred(self) -> bool:
        for part in (self.x if isinstance(self.x, tuple) else getattr(self.x, "parts", ())) + self.y:
            if type(part) is Deferred:
                return True
        return type(self.weight) is Deferred

    def rows(self, start: int, stop: int) -> "Block":
        """Some of the rows, with deferred parts converted. The methods below need that done."""
        rows = slice(start, stop)
        x = tuple([part[rows] for part in self.x]) if isinstance(self.x, tuple) else _sparse_rows(self.x, start, stop)
        weight = None if self.weight is None else self.weight[rows]
        y = tuple([part[rows] for part in self.y])
        return Block(self.schema, x, y, weight, stop - start, self.offset + start, self._side_at(rows))

    def take(self, rows: Indices) -> "Block":
        """A copy of some rows. They lose their numbers."""
        x = tuple(np.asarray(part)[rows] for part in self.x) if isinstance(self.x, tuple) else self.x[rows]
        weight = None if self.weight is None else np.asarray(self.weight)[rows]
        y = tuple(np.asarray(part)[rows] for part in self.y)
        return Block(self.schema, x, y, weight, len(rows), 0, self._side_at(rows))

    def _side_at(self, rows: slice | Array) -> Mapping[str, Side]:
        return self.side and {key: column[rows] for key, column in self.side.items()}

    def table(self) -> Table:
        """[X y] for the kernels."""
        if isinstance(self.x, tuple):
            return DenseTable(self.x + self.y, self.weight)
        return SparseTable(self.matrix(), self.weight)

    def features(self) -> Floats | Sparse:
        """X as one float64 matrix, which may be the caller's own."""
        if not isinstance(self.x, tuple):
            return self.x.to_csr() if isinstance(self.x, Coded) else _as_float64(self.x)
        return self.stored_features().astype(np.float64, copy=False)

    def stored_features(self) -> Array:
        """A dense X as one matrix: the caller's own, of any type, if it is one."""
        assert isinstance(self.x, tuple)
        if len(self.x) == 1 and self.x[0].ndim == 2:
            return np.asarray(self.x[0])
        return _side_by_side(self.x, self.n_rows, self.schema.n_features)

    def dense_features(self) -> Floats:
        X = self.features()
        return X if isinstance(X, np.ndarray) else X.toarray()

    def without_y(self) -> "Block":
        return replace(self, schema=self.schema._replace(n_targets=0), y=(), weight=None)

    def targets(self) -> Floats:
        return _side_by_side(self.y, self.n_rows, self.schema.n_targets)

    def matrix(self) -> Floats | Sparse:
        """[X y] as a new float64 matrix: dense, or canonical CSR."""
        if isinstance(self.x, tuple):
            return _side_by_side(self.x + self.y, self.n_rows, self.schema.n_columns)
        if isinstance(self.x, Coded):
            return self.x.to_csr(self.targets())
        from scipy.sparse import csr_array

        X, (n, p) = self.x, (self.n_rows, self.schema.n_columns)
        index = np.int32 if max(X.nnz + n * self.schema.n_targets, p) < 2**31 else np.int64
        typed = zip((X.data, X.indices, X.indptr), ("f4" if X.dtype == "f4" else "f8", index, index), strict=True)
        values, columns, starts = (np.require(array, kind, ["C", "A"]) for array, kind in typed)
        matrix = csr_array(csr.beside(values, columns, starts, X.shape[1], self.targets()), shape=(n, p))
        matrix.has_canonical_format = X.has_canonical_format
        matrix.sum_duplicates()
        return matrix

    def weights(self) -> Floats:
        return np.ones(self.n_rows) if self.weight is None else np.array(self.weight, dtype=np.float64)

    def holding(self, matrix: Floats | Sparse, weight: Floats | None, side: Mapping[str, Side]) -> "Block":
        """A block like this one, with other rows [X y]."""
        d = self.schema.n_features
        if isinstance(matrix, np.ndarray):
            return Block(self.schema, (matrix[:, :d],), (matrix[:, d:],), weight, len(matrix), self.offset, side)
        return Block(self.schema, matrix[:, :d], (matrix[:, d:].toarray(),), weight, matrix.shape[0], self.offset, side)

    def copy(self) -> "Block":
        side = {key: replace(column, values=column.values.copy()) for key, column in self.side.items()}
        weight = None if self.weight is None else self.weights()
        if isinstance(self.x, tuple | Coded):
            return self.holding(self.matrix(), weight, side)
        return replace(self, x=self.x.copy(), y=(self.targets(),), weight=weight, side=side)

    def with_features(self, columns: Sequence[int], schema: Schema) -> "Block":
        if isinstance(self.x, tuple) and self.x[0].ndim == 1:
            return replace(self, schema=schema, x=tuple(self.x[j] for j in columns))
        picked = self.features()[:, columns]
        return replace(self, schema=schema, x=picked if self.is_sparse else (picked,))

    def with_targets(self, targets: Sequence[int] | Indices, schema: Schema) -> "Block":
        y = tuple(self.y[j] for j in targets) if len(self.y) > 1 else (np.asarray(self.y[0])[:, targets],)
        return replace(self, schema=schema, y=y)

    def safe_scaling(self) -> Scaling:
        """The scaling under which a checked block's sums of squares fit in float64."""
        weights = self.weights()
        sizes = (abs(self.matrix()) * np.sqrt(weights / (weights.max() or 1))[:, None]).max(axis=0)
        sizes = sizes if isinstance(sizes, np.ndarray) else sizes.toarray().ravel()
        return Scaling.for_sizes(sizes, weights.max(), self.schema.n_features)

    def rescaled(self, scaling: Scaling) -> "Block":
        """The rows of positive weight, scaled."""
        weights = self.weights()
        matrix = self.matrix() if weights.all() else self.matrix()[np.flatnonzero(weights)]
        if isinstance(matrix, np.ndarray):
            np.ldexp(matrix, -scaling.columns, out=matrix)
        else:
            matrix.data = np.ldexp(matrix.data, -scaling.columns[matrix.indices])
        return self.holding(matrix, scaling.scale_weights(weights[weights > 0]), self._side_at(weights > 0))

    def is_evidently_sound(self) -> bool:
        """Whether the sums of the values show that `check` would pass."""
        if isinstance(self.x, Coded) or self.is_deferred:
            return False
        arrays = *(self.x if isinstance(self.x, tuple) else (self.x.data,)), *self.y, (weights := self.weights())
        with np.errstate(all="ignore"):
            totals = [
                np.einsum("ij"[: array.ndim] + "->", np.asarray(array)) for array in arrays if array.dtype.kind == "f"
            ]
            return bool(np.isfinite(totals).all() and weights.min(initial=0) >= 0)

    def check(self, *, allow_missing: bool = False) -> None:
        """Raise an error that says where the first unusable value is, if there is one."""
        matrix, schema = self.matrix(), self.schema
        values = matrix if isinstance(matrix, np.ndarray) else matrix.data
        bad = np.isinf(values) if allow_missing else ~np.isfinite(values)
        if bad.any():
            if isinstance(matrix, np.ndarray):
                row, column = divmod(int(bad.argmax()), schema.n_columns)
            else:
                row, column = (int(index[bad.argmax()]) for index in matrix.tocoo().coords)
            name: object
            if column < schema.n_features:
                argument, name = "X", (schema.feature_names or range(schema.n_features))[column]
            else:
                argument, name = "y", None if schema.y_is_vector else schema.target_names[column - schema.n_features]
            where = place((self.offset + row,), name)
            raise ValueError(f"{argument} holds {_describe(matrix[row, column])} {where}. Drop that row or fill it in.")

        weights = self.weights()
        bad = (np.isinf(weights) if allow_missing else ~np.isfinite(weights)) | (weights < 0)
        if bad.any():
            row = int(bad.argmax())
            found = f"{_describe(weights[row])} at row {self.offset + row}"
            raise ValueError(f"sample_weight holds {found}. Weights must be finite and at least 0.")


def concatenate(blocks: Sequence[Block]) -> Block:
    """One block from several, sparse if any of them is."""
    if len(blocks) == 1:
        return blocks[0]
    matrices = [block.matrix() for block in blocks]
    weights = np.concatenate([block.weights() for block in blocks])
    side = {key: concatenate_sides([block.side[key] for block in blocks]) for key in blocks[0].side}
    if not any(block.is_sparse for block in blocks):
        return blocks[0].holding(np.concatenate(matrices), weights, side)
    from scipy.sparse import csr_array, vstack

    return blocks[0].holding(vstack([csr_array(matrix) for matrix in matrices], format="csr"), weights, side)


def _sparse_rows(matrix: Sparse, start: int, stop: int) -> Sparse:
    """As matrix[start:stop], but as a view."""
    if isinstance(matrix, Coded):
        return matrix[start:stop]
    starts = matrix.indptr[start : stop + 1]
    entries = slice(starts[0], starts[-1])
    rows = type(matrix)((stop - start, matrix.shape[1]), dtype=matrix.dtype)
    rows.data, rows.indices, rows.indptr = matrix.data[entries], matrix.indices[entries], starts - starts[0]
    rows.has_canonical_format = matrix.has_canonical_format
    return rows


def _as_float64(matrix: Sparse) -> Sparse:
    """SciPy's own conversion also copies the indices, and sorts them."""
    if matrix.dtype == np.float64:
        return matrix
    converted = copy(matrix)
    converted.data = matrix.data.astype(np.float64)
    return converted


def _side_by_side(parts: Sequence[Part], n_rows: int, width: int) -> Floats:
    # Copying in the order that the first part has is several times faster than transposing.
    by_rows = bool(parts) and parts[0].ndim == 2 and np.asarray(parts[0]).strides[1] == np.asarray(parts[0]).itemsize
    matrix = np.empty((n_rows, width), order="C" if by_rows else "F")
    start = 0
    for part in parts:
        columns: Array = np.asarray(part)
        columns = columns[:, None] if columns.ndim == 1 else columns
        matrix[:, start : start + columns.shape[1]] = columns
        start += columns.shape[1]
    return matrix


def _describe(value: float) -> str:
    if np.isfinite(value):
        return f"the negative value {value}"
    return "NaN or a missing value" if np.isnan(value) else "infinity"
