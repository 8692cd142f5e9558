"""Readers: the three ways in which a fit reads its rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np

from ..._base import Floats, T
from ..._runtime import MergeTree, for_each, require_memory
from ..blocks import Block, Schema, Spans, concatenate, partition, report_rounding
from ..moments import Sums, has_many_targets, merge_sums, sums_for_fit, sums_of
from .passes import Fingerprint, Need, Order, Passes

_HEAD_ROWS = 16
# Two being merged and their total, a kernel's work space, and a solver's factors.
_MATRICES_AT_ONCE = 6


class Reader(ABC):
    """One fit's access to a Source. Solvers use only `reduce`, `map_rows` and `blocks`, wherever the rows are."""

    schema: Schema
    is_sparse: bool
    n_rows: int | None = None  # None until a stream has been read through
    n_passes: int = 0
    n_dropped: int = 0  # the rows that a whole pass has left out for their missing values
    has_rows = True  # False for Moments, which can give only `sums`
    is_local = True  # whether `blocks` moves no rows between processes
    known_sums: Sums | None = None  # once a pass has yielded them
    passes: Passes | None = None  # None for rows in memory, which cannot change between passes
    share_read: float = 0.0  # of the current pass, if that is known before its rows are counted
    rounding: float = 0.0  # after a pass: the error of the values' conversion to float64, relative to their range

    @property
    def keeps_order(self) -> bool:
        """Whether that is known without reading the rows."""
        return self.passes is None or self.passes.order == Order.KEPT

    def require_order(self, need: Need) -> None:
        """Call before a pass that depends on the order. It then raises or warns unless the order is confirmed."""
        if self.passes is not None:
            self.passes.require_order(need)

    @abstractmethod
    def reduce(self, summarise: Callable[[Block], T], merge: Callable[[T, T], T], *, as_dense: bool = False) -> T:
        """Summarise each block, and merge the summaries in row order.

        `as_dense` says that sparse rows cost this pass as much as dense ones.
        """

    @abstractmethod
    def map_rows(self, compute: Callable[[Block], Floats], each: Sequence[int] = ()) -> Floats:
        """Compute a result of shape `each` for each row."""

    @abstractmethod
    def blocks(self) -> Iterator[Block]:
        """The rows in order. A block is valid until the next is asked for."""

    @abstractmethod
    def head(self) -> Block:
        """The first few rows, at no cost of a pass."""

    def precise(self) -> "Reader":
        """For refinement: rows that were computed and rounded also carry their `REMAINDERS`."""
        return self

    def sums(self, *, for_fit: bool = False) -> Sums:
        """The result of the Gram pass, which is made only once. A fit may not need all of it: see `sums_for_fit`."""
        known = self.known_sums
        if known is None or (known.target_squares is not None and self.has_rows and not for_fit):
            d, p = self.schema.n_features, self.schema.n_columns
            is_part = for_fit and has_many_targets(d, p - d, self.is_sparse)
            needed = _MATRICES_AT_ONCE * p * (d if is_part else p)
            require_memory(needed, f"The moments of {p:,} columns", "Use fewer columns.")
            summarise = sums_for_fit if is_part else sums_of
            known = self.known_sums = self.reduce(
                partial(_sparse_sums, summarise) if self.is_sparse else summarise, merge_sums
            )
        return known

    def collect(self) -> Block:
        """All the rows in memory, for solvers that need them at once."""
        return concatenate([block.copy() for block in self.blocks()])


def _sparse_sums(summarise: Callable[[Block], Sums], rows: Block) -> Sums:
    """Rows that are narrow or nearly full are quicker when made dense, a piece at a time."""
    if not (count := partition.for_densifying(rows)):
        return summarise(rows)
    return reduce_pieces(rows, count, lambda part: summarise(replace(part, x=(part.dense_features(),))), merge_sums)


class CheckedReader(Reader):
    """Rows that are computed anew for each pass, so the passes are compared with each other."""

    passes: Passes
    _needs_spans: bool  # until the first pass of a fit has ended

    @abstractmethod
    def _checksum_pass(self) -> Fingerprint:
        """A pass that only reads the rows."""

    def _end_pass(self, found: Fingerprint, spans: Spans) -> None:
        self.passes.record(found, self.n_rows)
        self.n_rows = found.n_rows
        self.passes.confirm_order(self._checksum_pass)
        if self._needs_spans:
            self._needs_spans, self.rounding = False, report_rounding(spans, self.schema)


class LocalReader(Reader):
    """Rows that reach this process in batches. Each batch is cut into blocks, which run on threads."""

    @abstractmethod
    def _batches(self) -> Iterator[Block]:
        """One pass: at least one batch. Its memory may be reused for the next."""

    def reduce(self, summarise: Callable[[Block], T], merge: Callable[[T, T], T], *, as_dense: bool = False) -> T:
        self.n_passes += 1
        tree = MergeTree(merge)
        for index, batch in enumerate(self._batches()):
            tree.add(index, reduce_rows(batch, summarise, merge, as_dense=as_dense))
        return tree.total()

    def map_rows(self, compute: Callable[[Block], Floats], each: Sequence[int] = ()) -> Floats:
        self.n_passes += 1
        results = [map_pieces(batch, partition.for_rows(batch), compute, each) for batch in self._batches()]
        return results[0] if len(results) == 1 else np.concatenate(results)

    def blocks(self) -> Iterator[Block]:
        self.n_passes += 1
        for batch in self._batches():
            yield from partition.pieces(batch)


def reduce_rows(rows: Block, summarise: Callable[[Block], T], merge: Callable[[T, T], T], *, as_dense: bool) -> T:
    return reduce_pieces(rows, partition.for_reduce(rows, as_dense=as_dense), summarise, merge)


def head_of(rows: Block) -> Block:
    return rows.rows(0, min(_HEAD_ROWS, rows.n_rows))


def fingerprint(rows: Block, with_checksums: bool) -> Fingerprint:
    def of_block(block: Block) -> Fingerprint:
        return Fingerprint(block.n_rows, *block.table().checksums(block.offset))

    if not with_checksums:
        return Fingerprint(rows.n_rows)
    return reduce_rows(rows, of_block, Fingerprint.merged, as_dense=False)


def reduce_pieces(rows: Block, count: int, summarise: Callable[[Block], T], merge: Callable[[T, T], T]) -> T:
    if count == 1:
        return summarise(rows.rows(0, rows.n_rows) if rows.is_deferred else rows)
    tree = MergeTree(merge)
    for_each(lambda index: tree.add(index, summarise(partition.piece(rows, index, count))), count)
    return tree.total()


def map_pieces(rows: Block, count: int, compute: Callable[[Block], Floats], each: Sequence[int]) -> Floats:
    """Results go straight into their places, so that they are not all held twice."""
    if count == 1:
        return compute(rows.rows(0, rows.n_rows))
    results = np.empty((rows.n_rows, *each))

    def place(index: int) -> None:
        piece = partition.piece(rows, index, count)
        results[piece.offset - rows.offset :][: piece.n_rows] = compute(piece)

    for_each(place, count)
    return results


class ArrayReader(LocalReader):
    def __init__(self, rows: Block, rounding: float = 0.0) -> None:
        self.rows, self.rounding = rows, rounding
        self.schema, self.is_sparse, self.n_rows = rows.schema, type(rows.x) is not tuple, rows.n_rows

    def _batches(self) -> Iterator[Block]:
        yield self.rows

    def reduce(self, summarise: Callable[[Block], T], merge: Callable[[T, T], T], *, as_dense: bool = False) -> T:
        self.n_passes += 1
        return reduce_rows(self.rows, summarise, merge, as_dense=as_dense)

    def head(self) -> Block:
        return head_of(self.rows)

    def collect(self) -> Block:
        self.n_passes += 1
        return self.rows.rows(0, self.rows.n_rows) if self.rows.is_deferred else self.rows


class SumsReader(Reader):
    """Moments, or a fold's training set, in the place of their rows."""

    has_rows = is_sparse = False

    def __init__(self, schema: Schema, sums: Sums) -> None:
        self.schema, self.known_sums, self.n_rows = schema, sums, sums.n_rows

    def _refuse(self, *arguments: Any, **options: Any) -> Any:
        raise TypeError("Moments hold no rows, and this needs them.")

    reduce = map_rows = blocks = head = _refuse


class MappedReader(Reader):
    """Another reader's rows, each block transformed as it is read."""

    n_rows: Any = property(attrgetter("_inner.n_rows"))
    n_passes: Any = property(attrgetter("_inner.n_passes"))
    n_dropped: Any = property(attrgetter("_inner.n_dropped"))
    is_local: Any = property(attrgetter("_inner.is_local"))
    share_read: Any = property(attrgetter("_inner.share_read"))
    rounding: Any = property(attrgetter("_inner.rounding"))

    def __init__(self, inner: Reader, transform: Callable[[Block], Block], schema: Schema) -> None:
        self._inner, self._transform = inner, transform
        self.schema, self.is_sparse, self.passes = schema, inner.is_sparse, inner.passes

    def reduce(self, summarise: Callable[[Block], T], merge: Callable[[T, T], T], *, as_dense: bool = False) -> T:
        transform = self._transform
        return self._inner.reduce(lambda block: summarise(transform(block)), merge, as_dense=as_dense)

    def map_rows(self, compute: Callable[[Block], Floats], each: Sequence[int] = ()) -> Floats:
        transform = self._transform
        return self._inner.map_rows(lambda block: compute(transform(block)), each)

    def blocks(self) -> Iterator[Block]:
        return map(self._transform, self._inner.blocks())

    def head(self) -> Block:
        return self._transform(self._inner.head())
