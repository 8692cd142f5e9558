"""Turning an argument into columns of numbers, without copying it."""

import os
import sys
from collections.abc import Callable
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..._base import Array, Floats, Sparse
from ..._kernels import csr
from ..._kernels.table import NATIVE_TYPES


class NotNumericError(TypeError, ValueError):
    """Text among numbers is a wrong type to some callers and a wrong value to others."""


EXACT_INTEGERS = 2**53  # float64 rounds those past it
LONG_INTEGERS = frozenset(np.dtype(order + kind) for order in "<>" for kind in ("i8", "u8"))
_INSTEAD_OF_TEXT = {
    "X": " For a file, pass flr.scan(path, target=...).",
    "y": " Pass the column itself, not its name, and leave it out of X.",
}


class Deferred:
    """Columns that the kernels cannot read in place. They are converted a block of rows at a time.

    `dtype` is the nearest to the type that they are stored in.
    """

    def __init__(self, shape: tuple[int, ...], dtype: Any, read: Callable[[slice], Array]) -> None:
        self.shape, self.ndim, self.dtype, self._read = shape, len(shape), np.dtype(dtype), read

    def __getitem__(self, rows: slice) -> Array:
        return self._read(rows)


Part: TypeAlias = Array | Deferred


class Columns(NamedTuple):
    """An argument as 1-D and 2-D parts that stand side by side."""

    parts: tuple[Part, ...]
    shape: tuple[int, ...]
    names: tuple[str, ...] | None = None


def is_sparse(value: object) -> bool:
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(value))


def is_dask(value: object) -> bool:
    return type(value).__module__.startswith(("dask.", "dask_expr."))


def from_sparse(argument: str, matrix: Any) -> Sparse:
    """A CSR array, which shares the caller's memory if that is CSR already."""
    from scipy.sparse import csr_array

    if matrix.dtype.kind not in "biuf":
        raise NotNumericError(f"{argument} is a sparse matrix of {matrix.dtype}. Only real numbers can be fitted.")
    rows = csr_array(matrix)
    # SciPy checks neither when a matrix is built from its arrays, and the kernels index with them.
    kind = np.result_type(rows.indices, rows.indptr)
    columns, starts = (np.require(array, kind, ["C", "A"]) for array in (rows.indices, rows.indptr))
    is_valid, is_canonical = csr.survey(columns, starts, rows.shape[-1])
    if not is_valid:
        raise ValueError(f"{argument} is a malformed sparse matrix: its indices do not fit its shape, {rows.shape}.")
    rows.has_canonical_format = is_canonical
    if rows.dtype.kind == "b" and not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()  # True twice is still True
    return rows


def from_array(argument: str, value: Any, column: str | None = None) -> Part:
    """Numbers from anything that NumPy reads. `column` names a table's column in messages."""
    if type(value) is np.ndarray and value.dtype in NATIVE_TYPES:
        return value
    if isinstance(value, Deferred):
        return value
    if isinstance(value, list | tuple) and any(issubclass(kind, np.ma.MaskedArray) for kind in set(map(type, value))):
        value = [np.ma.filled(np.ma.asarray(row, dtype=object), np.nan) for row in value]  # NumPy would drop the masks
    if isinstance(value, np.ma.MaskedArray) and value.ndim and np.ma.is_masked(value):
        mask = np.ma.getmaskarray(value)
        data = from_array(argument, value.filled(0) if value.dtype.kind == "O" else value.data, column)
        return Deferred(value.shape, data.dtype, lambda rows: np.where(mask[rows], np.nan, data[rows]))
    if is_dask(value):
        raise TypeError(f"{argument} is a Dask collection, and this needs it in memory. Call its compute() first.")
    try:
        array = np.asarray(value := without_dictionary(value))
    except ValueError as error:
        raise ValueError(f"{argument} is not rectangular: its rows must all have the same length.") from error

    if array.dtype == np.float64 and isinstance(value, list | tuple) and has_long_integers(array):
        array = array.astype(object)  # NumPy has made floats of any integers among floats
    if array.dtype in NATIVE_TYPES:
        return array
    if array.dtype.kind in "iuf":
        if not array.ndim:
            return array.astype(float)
        return Deferred(array.shape, array.dtype, lambda rows: array[rows].astype(np.float64))
    if array.ndim == 0 and not isinstance(value, Real | Decimal):
        advice = _INSTEAD_OF_TEXT.get(argument, "") if isinstance(value, str | os.PathLike) else ""
        found = type(value).__name__
        raise TypeError(f"{argument} must be an array, a table or a list of numbers, not {found}.{advice}")
    if array.dtype.kind in "OUS":
        # NumPy makes text of a whole list if one entry is text, which would hide that entry.
        return _from_objects(argument, np.asarray(value, dtype=object), column)
    if array.dtype.kind == "c" and array.size:
        index = np.unravel_index(np.argmax(array.imag != 0), array.shape)
        raise NotNumericError(f"{argument} holds complex numbers: {array[index]} {place(index, column)}. Use reals.")
    where = f"column {column!r} of {argument}" if column else argument
    raise NotNumericError(f"{where} holds values of type {array.dtype}. Convert them to numbers first.")


def _from_objects(argument: str, cells: Array, column: str | None) -> Part:
    numbers = np.empty(cells.shape)
    pandas_missing = getattr(sys.modules.get("pandas"), "NA", None)
    for index, cell in np.ndenumerate(cells):
        if isinstance(cell, float | int | Real | Decimal | np.bool_):
            try:
                numbers[index] = cell
            except OverflowError:
                numbers[index] = np.inf
        elif cell is None or cell is pandas_missing or cell is np.ma.masked:
            numbers[index] = np.nan
        else:
            shown = repr(cell) if len(repr(cell)) <= 40 else repr(cell)[:37] + "..."
            raise NotNumericError(
                f"{argument} holds {shown} {place(index, column)}, which is "
                f"{'text' if isinstance(cell, str | bytes) else 'of type ' + type(cell).__name__}, "
                "not a real number. Encode it as numbers, or leave it out."
            )
    is_rounded = numbers.ndim and has_long_integers(numbers) and not all(isinstance(c, float) for c in cells.flat)
    return from_integers(numbers) if is_rounded else numbers


def has_long_integers(numbers: Floats) -> bool:
    """Whether some are the size of a 64-bit integer that float64 would round."""
    sizes = abs(numbers)
    return bool(((sizes >= EXACT_INTEGERS) & (sizes <= 2.0**64)).any())


def from_integers(numbers: Floats) -> Deferred:
    """Floats that were rounded from integers, marked as such."""
    return Deferred(numbers.shape, np.int64, numbers.__getitem__)


def place(index: tuple[Any, ...], column: object = None) -> str:
    """Where a cell is, in words. Rows and columns count from 0."""
    if column is None and len(index) > 1:
        column = int(index[1])
    return f"at row {index[0]}" + ("" if column is None else f", column {column!r}")


def without_dictionary(column: Any) -> Any:
    """Arrow's dictionaries decoded, in a table too, since NumPy reads the nulls of a chunked one as values."""
    if hasattr(type(column), "set_column"):
        return column.from_arrays([*map(without_dictionary, column.columns)], column.schema.names)
    if not (hasattr(type(column), "type") and hasattr(column.type, "index_type")):
        return column
    arrow, values = sys.modules["pyarrow"], column.type.value_type
    if str(values).endswith("_view"):  # which Arrow cannot look up
        values = arrow.large_string() if str(values) == "string_view" else arrow.large_binary()
        column = column.cast(arrow.dictionary(column.type.index_type, values))
    return column.cast(values)


def as_floats(argument: str, value: object) -> Floats:
    """A small argument as a new, finite float64 array."""
    part = from_array(argument, value)
    array = np.array(part[:] if part.ndim else part, dtype=np.float64, order="C")
    if not np.isfinite(array).all():
        raise ValueError(f"{argument} must be finite, but it holds {array[~np.isfinite(array)][0]}.")
    return array


def from_stack(argument: str, value: object) -> Array:
    """Numbers with any number of axes, which are copied only if the kernels cannot read them."""
    part = from_array(argument, value)
    return part[:] if isinstance(part, Deferred) else part
