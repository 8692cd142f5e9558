"""The columns of pandas, Polars and Arrow tables, read in place. None of the three is imported."""

import re
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, Literal

import numpy as np

from ..._base import Array
from .arrays import Columns, Deferred, NotNumericError, Part, from_array
from .indexes import UNNAMED_INDEX, recorded_index
from .names import pick

ColumnReader = Callable[[str, Any, str | None], Part]
_MAX_ROWS_COPIED = 1000


def from_table(argument: str, value: Any, wanted: Sequence[str] | None = None) -> Columns | None:
    """The columns of a table or a series; None for anything else. `wanted` picks named columns."""
    if library_of(value) == "pandas" and (matrix := _one_matrix(value)) is not None:
        picked, names = pick(argument, value.columns.tolist(), wanted)
        if picked == list(range(matrix.shape[1])):
            return Columns((matrix,), matrix.shape, names)
    if (table := open_table(value)) is not None:
        columns, n_rows, read = table
        picked, names = pick(argument, [label for label, _ in columns], wanted, stored_index(value))
        parts = tuple(read(argument, columns[j][1], columns[j][0]) for j in picked)
        return Columns(parts, (n_rows, len(picked)), names)
    if _is(value, "polars", "LazyFrame"):
        remedy = f"Pass flr.scan({argument}, target=...), or call its collect() first."
        raise TypeError(f"{argument} is a LazyFrame. {remedy}")
    if _is(value, "pandas", "Series"):
        read = _pandas_column
    elif _is(value, "polars", "Series"):
        read = _polars_column
    elif _is(value, "pyarrow", "Array", "ChunkedArray"):
        read = _arrow_column
    else:
        return None
    return Columns((read(argument, value, None),), (len(value),))


def _one_matrix(frame: Any) -> Array | None:
    """A pandas table of floats of one type, if it is one array or is small. Its columns take 20 microseconds each."""
    kinds = set(frame.dtypes.tolist())
    if len(kinds) != 1 or not isinstance(kind := kinds.pop(), np.dtype) or kind not in (np.float64, np.float32):
        return None
    is_view = len(frame) <= _MAX_ROWS_COPIED or np.shares_memory(frame.iloc[:1].to_numpy(), frame.iloc[:1].to_numpy())
    return np.asarray(frame.to_numpy()) if is_view else None


def open_table(value: Any) -> tuple[list[tuple[Any, Any]], int, ColumnReader] | None:
    """A table's labelled columns, its length and the way to read a column as numbers; None for anything else."""
    library = library_of(value)
    if library == "pandas":
        return list(value.items()), len(value), _pandas_column
    if library == "polars":
        return list(zip(value.columns, value, strict=True)), len(value), _polars_column
    if library == "pyarrow":
        return list(zip(value.schema.names, value.columns, strict=True)), len(value), _arrow_column
    return None


def column_labels(table: Any) -> list[Any]:
    """There are none for anything but a table."""
    library = library_of(table)
    if library == "pandas":
        return list(table.columns.tolist())  # iterating is far slower
    return [] if library is None else list(table.schema.names if library == "pyarrow" else table.columns)


def column_names(table: Any) -> list[str]:
    return [*map(str, column_labels(table))]


def stored_index(table: Any) -> list[str]:
    """The columns of an Arrow or Polars table that hold pandas' index, unless they are all that it has."""
    if hasattr(table, "iloc") or (library := library_of(table)) is None:
        return []
    names = column_names(table)
    recorded = recorded_index(table.schema.pandas_metadata if library == "pyarrow" else None)
    index = [name for name in names if name in recorded or UNNAMED_INDEX.fullmatch(name)]
    return index if len(index) < len(names) else []


def stored_types(table: Any) -> list[str]:
    """NumPy's nearest to the type of each column."""
    columns = open_table(table)
    return [_stored_type(c.dtype if hasattr(c, "dtype") else c.type) for _, c in columns[0]] if columns else []


def text_kind(column: Any) -> Literal["text", "category"] | None:
    """A category is declared to be one by its type."""
    if _is(column, "pandas", "Series"):
        if column.dtype == "category" or str(column.dtype).startswith("dictionary"):
            return "category"
        return "text" if sys.modules["pandas"].api.types.infer_dtype(column) == "string" else None
    kind = str(getattr(column, "type", None) or column.dtype).lower()
    if kind.startswith(("categorical", "enum", "dictionary")):
        return "category"
    return "text" if kind in ("string", "large_string", "string_view") else None


def sparse_table(value: Any, wanted: Sequence[str] | None) -> tuple[Any, tuple[str, ...] | None] | None:
    """A pandas table of sparse columns as a SciPy matrix, and its names; None for anything else."""
    if not (_is(value, "pandas", "DataFrame") and value.shape[1]):
        return None
    if not all(getattr(dtype, "fill_value", None) == 0 for dtype in value.dtypes.tolist()):
        return None
    picked, names = pick("X", list(value.columns), wanted)
    columns = value.iloc[:, picked]
    if len({dtype.subtype for dtype in columns.dtypes.tolist()}) > 1:  # pandas finds no type for bool beside float
        columns = columns.astype(sys.modules["pandas"].SparseDtype(np.float64, 0))
    return columns.sparse.to_coo(), names


def library_of(table: object) -> str | None:
    if type(table) is np.ndarray:
        return None
    kinds = [("pandas", "DataFrame"), ("polars", "DataFrame"), ("pyarrow", "Table", "RecordBatch")]
    return next((kind[0] for kind in kinds if _is(table, *kind)), None)


def numeric_columns(table: Any) -> list[Any]:
    names, index = [], stored_index(table)
    for name in column_labels(table):
        with suppress(NotNumericError):
            from_table("table", table[name])
            names.append(name)
    return [name for name in names if name not in index]


def _is(value: object, module: str, *classes: str) -> bool:
    return any(isinstance(value, getattr(sys.modules.get(module), name, ())) for name in classes)


def _refuse(argument: str, column: str | None, kind: object, first_rows: Any) -> NotNumericError:
    where = argument if column is None else f"column {column!r} of {argument}"
    example = "".join(f" (row 0 is {repr(value)[:40]})" for value in first_rows)
    return NotNumericError(f"{where} holds {kind} values{example}. Encode it as numbers, or leave it out.")


def _pandas_column(argument: str, series: Any, name: str | None) -> Part:
    if isinstance(series.dtype, np.dtype):
        return from_array(argument, series.to_numpy(), name)
    numeric = sys.modules["pandas"].api.types.is_numeric_dtype(series.dtype) and series.dtype.kind != "c"
    if not (numeric or series.dtype.kind == "b"):
        raise _refuse(argument, name, series.dtype, series.iloc[:1])
    values, stored = series.array, _stored_type(series.dtype)
    return Deferred((len(values),), stored, lambda rows: np.asarray(values[rows].to_numpy(np.float64, na_value=np.nan)))


def _polars_column(argument: str, series: Any, name: str | None) -> Part:
    polars = sys.modules["polars"]
    if not (series.dtype.is_numeric() or series.dtype in (polars.Boolean, polars.Null)):
        raise _refuse(argument, name, series.dtype, series.head(1))
    in_place = series.dtype in (polars.Float64, polars.Float32, polars.Int64, polars.Int32)
    if in_place and series.n_chunks() == 1 and not series.null_count():
        return from_array(argument, series.to_numpy(), name)

    def read(rows: slice) -> Array:
        chunks = [chunk.cast(polars.Float64).to_numpy() for chunk in series[rows].get_chunks()]
        return chunks[0] if len(chunks) == 1 else np.concatenate([np.empty(0), *chunks])

    return Deferred((len(series),), _stored_type(series.dtype), read)


def _arrow_column(argument: str, array: Any, name: str | None) -> Part:
    types = sys.modules["pyarrow"].types
    numeric = (types.is_floating, types.is_integer, types.is_boolean, types.is_decimal, types.is_null)
    if not any(is_kind(array.type) for is_kind in numeric):
        raise _refuse(argument, name, array.type, array[:1].to_pylist())
    plain = types.is_floating(array.type) or types.is_integer(array.type)
    if plain and getattr(array, "num_chunks", 1) == 1 and not array.null_count:
        return from_array(argument, array.to_numpy(), name)
    stored = _stored_type(array.type)
    return Deferred((len(array),), stored, lambda rows: np.asarray(array[rows].cast("float64", safe=False)))


@lru_cache(64)
def _stored_type(dtype: Any) -> str:
    """NumPy's nearest to a library's own type, as far as its precision goes. Arrow's "float" has 32 bits."""
    name = str(dtype).lower()
    kinds = {"f2": "halffloat|float16", "f4": r"float32|^float\b", "i8": "int64|int128|decimal"}
    return next((kind for kind, pattern in kinds.items() if re.search(pattern, name)), "f8")
