"""Dask arrays and DataFrames as a Source. A pass is a task for each chunk, and their results merge as a tree."""

import sys
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import accumulate, pairwise
from typing import Any, TypeVar

import cloudpickle
import dask
import dask.array
import numpy as np

from .._types import Array, Floats
from . import cutting
from .blas import blas_threads
from .block import Block
from .columns import is_dask
from .encoding import Coding, RawTable, Survey, column_labels, read_for
from .levels import numbered
from .reader import HEAD_ROWS, Reader, map_pieces, reduce_rows
from .recipe import Recipe
from .source import EncodingSource
from .stream import checksum, require_unchanged
from .threads import threads

T = TypeVar("T")


class _Parcel:
    """A value that Dask does not look into. It travels as one string, since Dask's own buffers may be misaligned."""

    def __init__(self, content: Any) -> None:
        self.content = content

    def __getstate__(self) -> bytes:
        return bytes(cloudpickle.dumps(self.content))

    def __setstate__(self, state: bytes) -> None:
        self.content = cloudpickle.loads(state)


def _run(function: _Parcel, *arguments: Any) -> Any:
    with threads(1), blas_threads(1):  # Dask supplies the parallelism
        return function.content(*arguments)


def _tasks(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function is one node of the graph, and is not copied for each task."""
    return partial(dask.delayed(_run, pure=False), dask.delayed(_Parcel(function), pure=False, traverse=False))


class _Pieces:
    """An argument's rows, as Dask has cut them. A length is NaN until it has been counted."""

    lengths: list[Any]

    def __init__(self, argument: str, value: Any) -> None:
        if not is_dask(value):
            value = value if hasattr(value, "iloc") else np.asanyarray(value)
            self.pieces, self.lengths, self.empty = [value], [len(value)], _rows(value, 0, 0)
        elif isinstance(value, dask.array.Array):
            if value.ndim not in (1, 2) or np.isnan(value.shape[1:]).any():
                raise ValueError(
                    f"{argument} must have rows and a known number of columns, but its shape is {value.shape}."
                )
            value = value.rechunk({1: -1}) if value.ndim == 2 else value
            self.pieces, self.lengths = list(value.to_delayed().ravel()), list(value.chunks[0])
            self.empty = np.empty((0, *value.shape[1:]), value.dtype)
        else:
            self.pieces, self.lengths, self.empty = value.to_delayed(), [np.nan], value._meta

    def between(self, start: int, stop: int) -> Any:
        bounds = pairwise(accumulate(self.lengths, initial=0))
        parts = [
            piece if (start, stop) == (a, b) else _cut(piece, max(start - a, 0), stop - a)
            for piece, (a, b) in zip(self.pieces, bounds, strict=True)
            if max(a, start) < min(b, stop)
        ]
        return parts[0] if len(parts) == 1 else dask.delayed(_joined, pure=False)(*parts)


def _cut(piece: Any, start: int, stop: int) -> Any:
    return (dask.delayed(_rows, pure=False) if dask.is_dask_collection(piece) else _rows)(piece, start, stop)


def _rows(piece: Any, start: int, stop: int) -> Any:
    return getattr(piece, "iloc", piece)[start:stop]


def _joined(*parts: Any) -> Any:
    return sys.modules["pandas"].concat(parts) if hasattr(parts[0], "iloc") else np.concatenate(parts)


class _Chunks:
    """X's chunks that have rows, each with the same rows of y and the weights."""

    def __init__(self, X: Any, y: Any, weight: Any) -> None:
        if X.ndim != 2:
            raise ValueError("X must be 2-D, rows by features, and this Dask collection is not.")
        self._scalar_weight = weight if np.isscalar(weight) else None
        given = {"X": X, "y": y, "sample_weight": None if np.isscalar(weight) else weight}
        self._arguments = {name: None if value is None else _Pieces(name, value) for name, value in given.items()}
        self.empty = [None if pieces is None else pieces.empty for pieces in self._arguments.values()]

    @cached_property
    def ranges(self) -> list[tuple[int, int]]:
        present = {name: pieces for name, pieces in self._arguments.items() if pieces is not None}
        unknown = [pieces for pieces in present.values() if np.isnan(pieces.lengths).any()]
        counted = dask.compute(*([dask.delayed(_length)(piece) for piece in pieces.pieces] for pieces in unknown))
        for pieces, lengths in zip(unknown, counted, strict=True):
            pieces.lengths = lengths
        if not (n := sum(present["X"].lengths)):
            raise ValueError("X has no rows.")
        for name, pieces in present.items():
            if sum(pieces.lengths) != n:
                raise ValueError(f"X has {n} rows but {name} has {sum(pieces.lengths)}. They must be the same length.")
        return [(a, b) for a, b in pairwise(accumulate(present["X"].lengths, initial=0)) if a < b]

    def each(self, function: Callable[..., Any]) -> list[Any]:
        """A task for each chunk, which calls function(offset, X, y, weight)."""
        task, (X, y, weight) = _tasks(function), self._arguments.values()
        assert X is not None
        return [
            task(a, X.between(a, b), y and y.between(a, b), weight.between(a, b) if weight else self._scalar_weight)
            for a, b in self.ranges
        ]

    def merged(self, function: Callable[..., T], merge: Callable[[T, T], T]) -> T:
        """The results of `each`, merged pairwise on the workers."""
        results = self.each(lambda *chunk: _Parcel(function(*chunk)))
        task = _tasks(lambda a, b: _Parcel(merge(a.content, b.content)))
        while len(results) > 1:
            results = [*map(task, results[::2], results[1::2]), *results[len(results) // 2 * 2 :]]
        total: T = results[0].compute().content
        return total


def _length(piece: Any) -> int:
    return int(piece.shape[0])


class DaskSource(EncodingSource):
    def __init__(self, X: Any, y: Any, weight: Any, coding: Coding) -> None:
        self._arrays, self._coding = (X, y, weight), coding

    def _open(self, *, once: bool = False) -> Reader:
        chunks, coding = _Chunks(*self._arrays), self._coding
        survey = RawTable(empty := chunks.empty[0], aside=coding.aside).survey(coding)
        if survey.counts or object in list(getattr(empty, "dtypes", [])):
            survey = chunks.merged(lambda _, X, *rest: RawTable(X, aside=coding.aside).survey(coding), Survey.merged)
        return DaskReader(chunks, survey.recipe(coding), allow_missing=False, verify=not once)

    def _open_for(self, recipe: Recipe, *, labelled: bool) -> Reader:
        return DaskReader(_Chunks(*self._arrays), recipe, allow_missing=not labelled, verify=labelled)

    def _labels(self, column: str) -> Array:
        chunks = _Chunks(self._arrays[0], None, None)
        return numbered(dask.compute(*chunks.each(lambda _, X, *rest: column_labels(X, column))))

    def __repr__(self) -> str:
        return f"<Source of {self._arrays[0].npartitions:,} Dask chunks>"


class DaskReader(Reader):
    n_rows: int = 0
    n_passes: int = 0

    def __init__(self, chunks: _Chunks, recipe: Recipe, *, allow_missing: bool, verify: bool) -> None:
        self._chunks, self._verify = chunks, verify
        self._read = partial(_as_block, recipe, allow_missing)
        self._fingerprint: tuple[int, int] | None = None
        empty = self._read(0, *chunks.empty)
        self.schema, self.is_sparse, self.n_rows = empty.schema, empty.is_sparse, chunks.ranges[-1][1]

    def __getstate__(self) -> None:
        """A solver's pass may hold its reader, and must not take the whole graph to every worker."""

    def reduce(self, summarise: Callable[[Block], T], merge: Callable[[T, T], T], *, as_dense: bool = False) -> T:
        read, verify = self._read, self._verify

        def of_chunk(*chunk: Any) -> tuple[T, int, int]:
            rows = read(*chunk)
            return reduce_rows(rows, summarise, merge, as_dense=as_dense), rows.n_rows, checksum(rows) if verify else 0

        self.n_passes += 1
        result, n_rows, total = self._chunks.merged(
            of_chunk, lambda a, b: (merge(a[0], b[0]), a[1] + b[1], a[2] + b[2])
        )
        self._fingerprint = require_unchanged(self._fingerprint or (self.n_rows, total % 2**64), n_rows, total)
        return result

    def map_rows(self, compute: Callable[[Block], Floats], each: Sequence[int] = ()) -> Floats:
        """A Dask array, which is not computed yet."""
        read = self._read

        def of_chunk(*chunk: Any) -> Floats:
            rows = read(*chunk)
            return map_pieces(rows, cutting.for_rows(rows), compute, each)

        parts = zip(self._chunks.each(of_chunk), self._chunks.ranges, strict=True)
        stacked: Floats = dask.array.concatenate(
            [dask.array.from_delayed(part, (b - a, *each), float) for part, (a, b) in parts]
        )
        return stacked

    def blocks(self) -> Iterator[Block]:
        self.n_passes += 1
        for task in self._chunks.each(lambda *chunk: chunk):
            yield from cutting.pieces(self._read(*task.compute()))

    def head(self) -> Block:
        read = self._read

        def first_rows(*chunk: Any) -> Block:
            rows = read(*chunk)
            return rows.rows(0, min(HEAD_ROWS, rows.n_rows)).copy()

        head: Block = self._chunks.each(first_rows)[0].compute()
        return head


def _as_block(recipe: Recipe, allow_missing: bool, offset: int, X: Any, y: Any, weight: Any) -> Block:
    rows = read_for(recipe, X, y, weight, allow_missing=allow_missing, offset=offset)
    rows.offset = offset
    return rows
