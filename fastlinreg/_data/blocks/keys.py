"""The keys of groups: the distinct values of some side columns."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._base import Array, Indices
from ..._kernels.keys import first_seen, numbered
from .side import Side


class Keys(NamedTuple):
    """Each column has a value for each group. Text is held as Python's strings."""

    columns: Sequence[Array]

    @property
    def size(self) -> int:
        return len(self.columns[0])

    def take(self, groups: Indices) -> "Keys":
        return Keys([column[groups] for column in self.columns])

    def sorted(self) -> tuple["Keys", Indices]:
        """These in order, and each one's place there."""
        if len(self.columns) == 1 and self.columns[0].dtype != object:
            order = self.columns[0].argsort()
        else:
            order = np.lexsort([_ranks(column) for column in reversed(self.columns)])
        places = np.empty_like(order)
        places[order] = np.arange(self.size)
        return self.take(order), places

    def as_array(self) -> Array:
        """With several columns, each key is a tuple."""
        if len(self.columns) == 1:
            return self.columns[0]
        return np.fromiter(self.hashable(), object, self.size)

    def hashable(self) -> list[Any]:
        each = [list(column) if column.dtype.kind in "mM" else column.tolist() for column in self.columns]
        return each[0] if len(each) == 1 else list(zip(*each, strict=True))


def distinct(sides: Sequence[Side]) -> tuple[Indices, Indices]:
    """Number the combinations of these columns' values as they appear. Return each row's, and each one's first row."""
    codes, firsts = first_seen(_comparable(sides[0].values))
    for side in sides[1:]:
        own, count = _renumbered(_comparable(side.values))
        codes, firsts = first_seen(codes * count + own)
    return codes, firsts


def keys_of(sides: Sequence[Side]) -> tuple[Keys, Indices]:
    """The keys as they first appear, and each row's place among them."""
    codes, firsts = distinct(sides)
    return Keys([_comparable(side[firsts].as_array()) for side in sides]), codes


class KeyTable:
    """The keys of rows that come in blocks, numbered as they first appear."""

    def __init__(self, argument: str = "by") -> None:
        self._argument = argument
        self._places: dict[Any, int] = {}
        self._pieces: list[Keys] = []

    def __len__(self) -> int:
        return len(self._places)

    def add(self, keys: Keys) -> Indices:
        if self._pieces:
            keys = Keys(
                [_like(self._argument, *pair) for pair in zip(self._pieces[0].columns, keys.columns, strict=True)]
            )
        n_known, places = len(self), numbered(keys.hashable(), self._places)
        if len(self) > n_known:
            self._pieces.append(keys.take(np.flatnonzero(places >= n_known)))
        return places

    def keys(self) -> Keys:
        return Keys([np.concatenate(parts) for parts in zip(*(keys.columns for keys in self._pieces), strict=True)])


def _comparable(values: Array) -> Array:
    """Equal values then have equal bytes."""
    if values.dtype.kind != "f":
        return values
    return (values.astype(np.float64) if values.itemsize > 8 else values) + 0  # which makes 0 of -0


def _renumbered(values: Array) -> tuple[Indices, int]:
    codes, firsts = first_seen(values)
    return codes, len(firsts)


def _ranks(column: Array) -> Indices:
    if column.dtype != object:
        return np.unique(column, return_inverse=True)[1]
    texts = column.tolist()
    return numbered(texts, {text: i for i, text in enumerate(sorted(set(texts)))})


def _kind(column: Array) -> str:
    return {"O": "text", "M": "times", "m": "durations"}.get(column.dtype.kind, "numbers")


def _like(argument: str, first: Array, column: Array) -> Array:
    if _kind(first) != _kind(column):
        raise ValueError(
            f"{argument} holds {_kind(first)} in some rows, and {_kind(column)} in others. Give it one type."
        )
    is_exact = column.dtype.kind in "mM" and (column.astype(first.dtype) == column).all()
    return column.astype(first.dtype) if is_exact else column  # in two units, a time may have two hashes
