"""Sources: rows that can be read again, and the three ways to read them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np

from .._types import Array, Floats
from . import cutting
from .block import Block, Schema, concatenate
from .options import whole_number
from .pool import MergeTree, for_each
from .recipe import Function, Polynomial, Recipe
from .tables import positions

T = TypeVar("T")
HEAD_ROWS = 16


class Source(ABC):
    """Rows that can be read more than once. Make one with `flr.source`, and pass it in place of X and y."""

    @abstractmethod
    def _open(self, *, once: bool = False) -> "Reader":
        """Start one fit's reading. The rows may change between fits, but not within one.

        `once` promises a single pass, which spares the check of that.
        """

    def polynomial(self, degree: int) -> "Source":
        """These rows with all the monomials of their features, of degree 1 to `degree`, named like "a^2 b".

        They are made a block at a time. A model fitted on them predicts from raw rows.
        """
        from .expansion import ExpandedSource  # which builds on this file

        return ExpandedSource(self, Polynomial(whole_number("degree", degree)))

    def map(self, phi: Callable[[Any], Any]) -> "Source":
        """These rows with phi(X) as their features, such as a fitted scikit-learn transformer's `transform`.

        phi gets a float64 copy of a block of rows, on several threads at once, and must treat each
        row alone. A model fitted on the result predicts from raw rows, and cannot be saved.
        """
        from .expansion import ExpandedSource

        if not callable(phi):
            raise TypeError(f"phi must be a function, such as a transformer's transform, not {type(phi).__name__}.")
        return ExpandedSource(self, Function(phi))

    def _open_for(self, recipe: Recipe, *, labelled: bool) -> "Reader":
        """Start reading the raw columns that a model takes, in its order. Unless `labelled`, no row is left out."""
        return by_name(self._open(once=True), recipe.input_names)

    def _set_aside(self, column: str) -> tuple["Source", Array]:
        """These rows without a column that labels folds or groups, and its values."""
        reader = self._open(once=True)
        if (names := reader.schema.feature_names) is None:
            raise TypeError(f"X has no column names, so {column!r} cannot name one. Pass a label for each row.")
        (j,), others = positions("X", names, [column]), tuple(name for name in names if name != column)
        if not others:
            raise ValueError(f"X has no columns besides {column!r}, which is taken for the labels of its rows.")
        values = reader.map_rows(lambda block: block.with_features([j], block.schema).dense_features()[:, 0].copy())
        return _Narrowed(self, others), values


class _Narrowed(Source):
    def __init__(self, inner: Source, names: tuple[str, ...]) -> None:
        self._inner, self._names = inner, names

    def _open(self, *, once: bool = False) -> "Reader":
        return by_name(self._inner._open(once=once), self._names)


class Reader(ABC):
    """One fit's access to a Source. Solvers are written against its three verbs, wherever the rows are."""

    schema: Schema
    is_sparse: bool

    @property
    @abstractmethod
    def n_rows(self) -> int | None:
        """None until a stream has been read through."""

    @property
    @abstractmethod
    def n_passes(self) -> int: ...

    @abstractmethod
    def reduce(self, summarise: Callable[[Block], T], merge: Callable[[T, T], T], *, as_dense: bool = False) -> T:
        """Summarise each block, and merge the summaries in row order.

        `as_dense` says that sparse rows cost this pass as much as dense ones.
        """

    @abstractmethod
    def map_rows(self, compute: Callable[[Block], Floats]) -> Floats:
        """Compute a result for each row."""

    @abstractmethod
    def blocks(self) -> Iterator[Block]:
        """The rows in order. A block is valid until the next is asked for."""

    @abstractmethod
    def head(self) -> Block:
        """The first few rows, at no cost of a pass."""

    def collect(self) -> Block:
        """All the rows in memory, for solvers that need them at once."""
        return concatenate([block.copy() for block in self.blocks()])


class LocalReader(Reader):
    """Rows that reach this process in batches. Each batch is cut into blocks, which run on threads."""

    n_rows: int | None = None
    n_passes: int = 0

    @abstractmethod
    def _batches(self) -> Iterator[Block]:
        """One pass: at least one batch. Its memory may be reused for the next."""

    def reduce(self, summarise: Callable[[Block], T], merge: Callable[[T, T], T], *, as_dense: bool = False) -> T:
        self.n_passes += 1
        tree = MergeTree(merge)
        for index, batch in enumerate(self._batches()):
            tree.add(index, reduce_rows(batch, summarise, merge, as_dense=as_dense))
        return tree.total()

    def map_rows(self, compute: Callable[[Block], Floats]) -> Floats:
        self.n_passes += 1
        return _stacked([map_pieces(batch, cutting.for_rows(batch), compute) for batch in self._batches()])

    def blocks(self) -> Iterator[Block]:
        self.n_passes += 1
        for batch in self._batches():
            count = cutting.for_rows(batch)
            for index in range(count):
                yield cutting.piece(batch, index, count)


def reduce_rows(rows: Block, summarise: Callable[[Block], T], merge: Callable[[T, T], T], *, as_dense: bool) -> T:
    return reduce_pieces(rows, cutting.for_reduce(rows, as_dense=as_dense), summarise, merge)


def reduce_pieces(rows: Block, count: int, summarise: Callable[[Block], T], merge: Callable[[T, T], T]) -> T:
    if count == 1:
        return summarise(rows.rows(0, rows.n_rows) if rows.is_deferred else rows)
    tree = MergeTree(merge)
    for_each(lambda index: tree.add(index, summarise(cutting.piece(rows, index, count))), count)
    return tree.total()


def map_pieces(rows: Block, count: int, compute: Callable[[Block], Floats]) -> Floats:
    """Results go straight into their places, so that they are not all held twice."""
    if count == 1:
        return compute(rows.rows(0, rows.n_rows))
    stacked: dict[None, Floats] = {}

    def place(index: int) -> None:
        piece = cutting.piece(rows, index, count)
        result, start = compute(piece), piece.offset - rows.offset
        if not stacked:  # of two threads here at once, setdefault lets one win
            stacked.setdefault(None, np.empty_like(result, shape=(rows.n_rows, *result.shape[1:])))
        stacked[None][start : start + piece.n_rows] = result

    for_each(place, count)
    return stacked[None]


def _stacked(results: list[Floats]) -> Floats:
    return results[0] if len(results) == 1 else np.concatenate(results)


class ArrayReader(LocalReader):
    def __init__(self, rows: Block) -> None:
        self._rows = rows
        self.schema, self.is_sparse, self.n_rows = rows.schema, rows.is_sparse, rows.n_rows

    def _batches(self) -> Iterator[Block]:
        yield self._rows

    def reduce(self, summarise: Callable[[Block], T], merge: Callable[[T, T], T], *, as_dense: bool = False) -> T:
        self.n_passes += 1
        return reduce_rows(self._rows, summarise, merge, as_dense=as_dense)

    def head(self) -> Block:
        return self._rows.rows(0, min(HEAD_ROWS, self._rows.n_rows))

    def collect(self) -> Block:
        self.n_passes += 1
        return self._rows.rows(0, self._rows.n_rows)


class ArraySource(Source):
    def __init__(self, rows: Block) -> None:
        self._rows = rows

    def _open(self, *, once: bool = False) -> Reader:
        return ArrayReader(self._rows)

    def __repr__(self) -> str:
        return f"<Source of {self._rows.n_rows:,} rows and {self._rows.schema.n_features:,} features>"


class MappedReader(Reader):
    """Another reader's rows, each block transformed as it is read."""

    def __init__(self, inner: Reader, transform: Callable[[Block], Block], schema: Schema) -> None:
        self._inner, self._transform = inner, transform
        self.schema, self.is_sparse = schema, inner.is_sparse

    @property
    def n_rows(self) -> int | None:
        return self._inner.n_rows

    @property
    def n_passes(self) -> int:
        return self._inner.n_passes

    def reduce(self, summarise: Callable[[Block], T], merge: Callable[[T, T], T], *, as_dense: bool = False) -> T:
        transform = self._transform
        return self._inner.reduce(lambda block: summarise(transform(block)), merge, as_dense=as_dense)

    def map_rows(self, compute: Callable[[Block], Floats]) -> Floats:
        transform = self._transform
        return self._inner.map_rows(lambda block: compute(transform(block)))

    def blocks(self) -> Iterator[Block]:
        return map(self._transform, self._inner.blocks())

    def head(self) -> Block:
        return self._transform(self._inner.head())


def by_name(reader: Reader, wanted: tuple[str, ...] | None) -> Reader:
    """The wanted features in their order, if both sides have names."""
    names = reader.schema.feature_names
    if names is None or wanted is None or names == wanted:
        return reader
    columns = positions("X", names, wanted)
    schema = reader.schema._replace(n_features=len(wanted), feature_names=wanted, recipe=None)
    return MappedReader(reader, lambda block: block.with_features(columns, schema), schema)
