"""Arguments such as `groups` and `cv`, which give a label for each row or name a column, as side columns."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..._base import Indices, warn
from ..blocks import Block, Side
from ..columns.arrays import is_dask, without_dictionary
from ..columns.indexes import warn_if_misaligned
from ..readers import ArrayReader, MappedReader, Need, Order, Reader
from .base import Source

MAX_SIDE_COLUMNS = 10  # of one argument: clustering in k ways sums 2**k terms


def side_columns_of(argument: str, value: Any, rows: Source) -> dict[str, Any]:
    """The columns of an argument that may be a list of them, by the keys under which blocks will carry them."""
    if not (isinstance(value, list | tuple) and value and _lists_columns(value, rows)):
        return {argument: value}
    if len(value) > MAX_SIDE_COLUMNS:
        raise ValueError(
            f"{argument} lists {len(value):,} columns, and the limit is {MAX_SIDE_COLUMNS}. A label for each row must "
            "be a number or text."
        )
    return {f"{argument}[{i}]": column for i, column in enumerate(value)}


def _lists_columns(entries: Any, rows: Source) -> bool:
    if not all(isinstance(entry, str) for entry in entries):
        return all(isinstance(entry, str) or _is_column(entry) for entry in entries)
    if len(set(entries)) < len(entries) and len(entries) > MAX_SIDE_COLUMNS:
        return False
    names, n_rows = rows._outline()
    return len(entries) != n_rows and not set(names).isdisjoint(entries)


def _is_column(entry: Any) -> bool:
    return hasattr(entry, "__len__") and not isinstance(entry, bytes) and getattr(entry, "ndim", 1) > 0


class SideColumns:
    """`source` reads the side columns that it can with its rows. `attach` adds the others, by position."""

    def __init__(self, rows: Source, columns: Mapping[str, Any]) -> None:
        self.keys, (self.source, others) = list(columns), rows._with_side(columns)
        warn_if_misaligned(rows._table(), **others)
        self._others = {argument: Side(coded_labels(argument, value)) for argument, value in others.items()}

    def attach(self, reader: Reader) -> Reader:
        return by_position(reader, self._others) if self._others else reader


def by_position(reader: Reader, side: Mapping[str, Side]) -> Reader:
    """The same rows, with side columns that were given apart from them."""
    attached = _ByPosition(reader, side)
    attached.require_length()
    if isinstance(reader, ArrayReader):
        return ArrayReader(replace(reader.rows, side={**reader.rows.side, **side}), reader.rounding)
    subject = f"Matching {' and '.join(side)} with X by position"
    reader.require_order(Need(subject, "Or put the labels in a column, and pass its name."))
    return attached


class _ByPosition(MappedReader):
    def __init__(self, inner: Reader, side: Mapping[str, Side]) -> None:
        def attach(block: Block) -> Block:
            rows = slice(block.offset, block.offset + block.n_rows)
            for argument, column in side.items():
                if len(column) < rows.stop:
                    raise length_error(argument, len(column), "more")
            return replace(block, side={**block.side, **{key: column[rows] for key, column in side.items()}})

        super().__init__(inner, attach, inner.schema)
        self._side = side

    def require_length(self) -> None:
        for argument, column in self._side.items():
            if self.n_rows not in (None, len(column)):
                raise length_error(argument, len(column), self.n_rows)

    def reduce(self, *arguments: Any, **options: Any) -> Any:
        result = super().reduce(*arguments, **options)
        self.require_length()
        return result

    def collect(self) -> Block:
        rows = self._inner.collect()
        self.require_length()
        return self._transform(rows)


def length_error(argument: str, n_labels: int, n_rows: object) -> ValueError:
    return ValueError(f"{argument} has a label for each of {n_labels} rows, but there are {n_rows}.")


def coded_labels(argument: str, value: Any) -> Indices:
    """Each row's label as its place among the sorted labels."""
    if is_dask(value):
        value = computed(argument, value)
    if getattr(value, "nlevels", 1) > 1:
        value = _pairs(argument, value)
    labels = np.asarray(without_dictionary(value))
    if labels.ndim != 1:
        found = f"their shape is {labels.shape}" if labels.ndim else f"it is a {type(value).__name__}"
        raise ValueError(f"{argument}'s labels must be 1-D, but {found}.")
    try:
        if (missing := (labels != labels) | np.ma.getmask(value)).any():
            raise ValueError(f"{argument} has no label at row {int(missing.argmax())}.")
        return np.unique(labels, return_inverse=True)[1]
    except TypeError:
        raise TypeError(f"{argument}'s labels must be all numbers or all text, with none missing.") from None


def _pairs(argument: str, index: Any) -> Any:
    """A MultiIndex's rows, numbered in their sorted order. NaN if a level is missing, which its tuple would hide."""
    if argument == "groups":
        warn(
            f"groups is a MultiIndex, so each combination of its {index.nlevels} levels is one cluster. To cluster in "
            "several ways, pass a list: groups=[index.get_level_values(0), index.get_level_values(1)].",
            UserWarning,
        )
    return np.where((np.array(index.codes) < 0).any(axis=0), np.nan, index.factorize(sort=True)[0])


def computed(argument: str, collection: Any) -> Any:
    from .dask.order import lineage_of, order_of

    if order_of(lineage_of(collection)) == Order.OPEN:
        finding = f"{argument} is matched with X by position, and Dask leaves the order of its rows open."
        warn(f"{finding} Put the labels in a column of X, and pass its name.", UserWarning)
    return collection.compute()
