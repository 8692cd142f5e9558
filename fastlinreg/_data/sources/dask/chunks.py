"""X's chunks, each with the same rows of y, the weights and any side columns, from one evaluation."""

import sys
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Mapping
from functools import cached_property
from itertools import accumulate, combinations, pairwise
from typing import Any, NamedTuple

import dask
import dask.array
import numpy as np

from ...._base import T
from ...._runtime import MergeTree, stretches
from ...columns.arrays import is_dask
from ...columns.indexes import index_of, warn_of_misalignment
from ...readers import Order
from .order import is_held, lineage_of, order_of, reorderings, unsure_steps
from .tasks import Parcel, as_job, tasks

_MERGED_AT_ONCE = 8  # a power of two, so that the tree is that of merging in pairs


class Chunk(NamedTuple):
    offset: int
    X: Any
    y: Any
    weight: Any
    side: dict[str, Any]


class _Pieces:
    """An argument's rows, as Dask has cut them. A length is NaN until it has been counted."""

    def __init__(self, pieces: list[Any], lengths: list[Any], empty: Any, lineage: Any = None) -> None:
        self.pieces, self.lengths, self.empty, self.lineage = pieces, lengths, empty, lineage
        self.unsure_steps = frozenset() if lineage is None else unsure_steps(lineage)

    @cached_property
    def _offsets(self) -> list[int]:
        """These are valid only once the lengths have been counted."""
        return list(accumulate(self.lengths, initial=0))

    def between(self, start: int, stop: int) -> Any:
        parts = []
        for i in range(bisect_right(self._offsets, start) - 1, bisect_left(self._offsets, stop)):
            piece, (a, b) = self.pieces[i], self._offsets[i : i + 2]
            if a < b:
                parts.append(piece if (start, stop) == (a, b) else _apply(_rows, piece, max(start - a, 0), stop - a))
        return parts[0] if len(parts) == 1 else dask.delayed(_joined, pure=False)(*parts)


class Chunks:
    """The chunks that have rows. `unpaired` names the arguments that may come in another order than X does."""

    def __init__(self, X: Any, y: Any, weight: Any, side: Mapping[str, Any]) -> None:
        if X.ndim != 2:
            raise ValueError("X must be 2-D, rows by features, and this Dask collection is not.")
        self._scalar_weight = weight if np.isscalar(weight) else None
        given = {"X": X, "y": y, "sample_weight": None if np.isscalar(weight) else weight, **side}
        given = {name: value for name, value in given.items() if value is not None}
        arrays = {name: value for name, value in given.items() if isinstance(value, dask.array.Array)}
        frames = {name: value for name, value in given.items() if is_dask(value) and name not in arrays}
        lazy, self._joint = _of_arrays(arrays), set[str]()
        if frames:
            found, self._joint = _of_frames(frames)
            lazy |= found
        self._arguments = {name: lazy.get(name) or _in_memory(value) for name, value in given.items()}
        self.unpaired = [name for name, own in self._arguments.items() if own.unsure_steps != lazy["X"].unsure_steps]
        self.empty = _as_chunk(list(given), None, 0, *(pieces.empty for pieces in self._arguments.values()))

    @cached_property
    def are_held(self) -> bool:
        return all(own.lineage is None or is_held(own.lineage) for own in self._arguments.values())

    def order(self) -> Order:
        lineages = [self._arguments[name].lineage for name in ["X", *self.unpaired]]
        return max(order_of(lineage) for lineage in lineages if lineage is not None)

    @cached_property
    def ranges(self) -> list[tuple[int, int]]:
        self._count()
        lengths = self._arguments["X"].lengths
        if not (n := sum(lengths)):
            raise ValueError("X has no rows.")
        for name, pieces in self._arguments.items():
            if sum(pieces.lengths) != n:
                raise ValueError(f"X has {n} rows but {name} has {sum(pieces.lengths)}. They must be the same length.")
        return [(a, b) for a, b in pairwise(accumulate(lengths, initial=0)) if a < b]

    def _count(self) -> None:
        """Find the unknown lengths and, in the same pass, compare the indexes of frames that are unrelated."""
        indexed = [name for name, pieces in self._arguments.items() if index_of(pieces.empty) is not None]
        compared = indexed if "X" in indexed and not self._joint.issuperset(indexed) else []
        names = [name for name, own in self._arguments.items() if name in compared or np.isnan(own.lengths).any()]
        jobs = [[_apply(_measure, part, name in compared) for part in self._arguments[name].pieces] for name in names]
        checksums = {}
        for name, measures in zip(names, dask.compute(*jobs), strict=True):
            self._arguments[name].lengths = lengths = [length for length, _, _ in measures]
            offsets = accumulate(lengths, initial=0)
            of_order = sum(own + 2 * offset * total for (_, total, own), offset in zip(measures, offsets, strict=False))
            checksums[name] = sum(total for _, total, _ in measures) % 2**64, of_order % 2**64
        for name in compared:
            if checksums[name][0] == checksums["X"][0] and checksums[name] != checksums["X"]:
                warn_of_misalignment(name, "Take both from one Dask frame, or join them on the index first.")

    def each(self, function: Callable[[Chunk], Any], job: str | None = None) -> list[Any]:
        """A task for each chunk."""
        names, weight = list(self._arguments), self._scalar_weight
        task = tasks(lambda *parts: function(_as_chunk(names, weight, *parts)), job, len(self.ranges))
        return [task(a, *(pieces.between(a, b) for pieces in self._arguments.values())) for a, b in self.ranges]

    def merged(self, function: Callable[[Chunk], T], merge: Callable[[T, T], T]) -> T:
        """The results of `each`, merged pairwise. Each task costs milliseconds, so one does several levels."""

        def merge_all(*parts: Parcel) -> Parcel:
            tree = MergeTree(merge)
            for index, part in enumerate(parts):
                tree.add(index, part.content)
            return Parcel(tree.total())

        with as_job() as job:
            results = self.each(lambda chunk: Parcel(function(chunk)), job)
            while len(results) > _MERGED_AT_ONCE:
                task = tasks(merge_all, job, len(results) // _MERGED_AT_ONCE)
                results = [task(*results[some]) for some in stretches(len(results), _MERGED_AT_ONCE)]
            total: T = merge_all(*dask.compute(*results)).content
        return total


def _as_chunk(names: list[str], scalar_weight: Any, offset: int, *parts: Any) -> Chunk:
    rest = dict(zip(names, parts, strict=True))
    return Chunk(offset, rest.pop("X"), rest.pop("y", None), rest.pop("sample_weight", scalar_weight), rest)


def _in_memory(value: Any) -> _Pieces:
    value = value if hasattr(value, "iloc") else np.asanyarray(value)
    return _Pieces([value], [len(value)], _rows(value, 0, 0))


def _of_arrays(arrays: Mapping[str, Any]) -> dict[str, _Pieces]:
    """Optimising arrays one at a time would copy the tasks that they share, and run each copy."""
    are_related = any(a.dask.layers.keys() & b.dask.layers.keys() for a, b in combinations(arrays.values(), 2))
    found = {}
    for name, value in arrays.items():
        if value.ndim not in (1, 2) or np.isnan(value.shape[1:]).any():
            raise ValueError(f"{name} must have rows and a known number of columns, but its shape is {value.shape}.")
        whole = value.rechunk({1: -1}) if value.ndim == 2 else value
        pieces = whole.to_delayed(optimize_graph=not (are_related or reorderings(value))).ravel()
        found[name] = _Pieces(list(pieces), list(whole.chunks[0]), np.empty((0, *value.shape[1:]), value.dtype), value)
    return found


def _of_frames(frames: Mapping[str, Any]) -> tuple[dict[str, _Pieces], set[str]]:
    """Their pieces, and the names of those that were optimised as one.

    Alone, each would get a copy of a merge or a shuffle with only its own columns, and its own order.
    """
    lineages = {name: lineage_of(frame) for name, frame in frames.items()}
    steps = [{step._name for step in frame.expr.walk()} for frame in frames.values()]
    are_related = any(a & b for a, b in combinations(steps, 2))
    tuples = _optimised_together(frames) if are_related and set.intersection(*steps) else None
    found = {}
    for i, (name, frame) in enumerate(frames.items()):
        # Unoptimised, related frames still share their steps.
        pieces = [parts[i] for parts in tuples] if tuples else frame.to_delayed(optimize_graph=not are_related)
        found[name] = _Pieces(pieces, [np.nan], frame._meta, lineages[name])
    return found, set(frames) if tuples else set()


def _optimised_together(frames: Mapping[str, Any]) -> list[Any] | None:
    """Their partitions, in tuples. None if they are cut differently, or if the optimiser separates or alters them."""
    first, *others = frames.values()
    if any(other.npartitions != first.npartitions for other in others):
        return None
    options = {"align_dataframes": False, "enforce_metadata": False, "transform_divisions": False}
    try:
        joint = first.map_partitions(_together, *others, meta=first._meta, **options).optimize(fuse=False)
        lineages = joint.expr.dependencies()
        is_unchanged = [_outline(step._meta) for step in lineages] == [_outline(f._meta) for f in frames.values()]
    except Exception:  # some of its rules, such as that for categorize, fail on a step that has two users
        return None
    if not is_unchanged or len({(step.npartitions, unsure_steps(step)) for step in lineages}) > 1:
        return None
    return list(joint.to_delayed())


def _outline(empty: Any) -> object:
    return list(empty.columns) if empty.ndim == 2 else empty.name


def _together(*partitions: Any) -> tuple[Any, ...]:
    return partitions


def _apply(function: Callable[..., Any], piece: Any, *arguments: Any) -> Any:
    """The call is a task if the piece is lazy, and is made at once if it is in memory."""
    return (dask.delayed(function, pure=False) if dask.is_dask_collection(piece) else function)(piece, *arguments)


def _measure(piece: Any, with_index: bool) -> tuple[int, int, int]:
    """Its length, and two checksums of its index: the first ignores the order."""
    if not with_index:
        return int(piece.shape[0]), 0, 0
    hashes = sys.modules["pandas"].util.hash_pandas_object(piece.index).to_numpy()
    return len(hashes), int(hashes.sum()), int((hashes * np.arange(1, 2 * len(hashes), 2, dtype=np.uint64)).sum())


def _rows(piece: Any, start: int, stop: int) -> Any:
    return getattr(piece, "iloc", piece)[start:stop]


def _joined(*parts: Any) -> Any:
    if hasattr(parts[0], "iloc"):
        return sys.modules["pandas"].concat(parts)
    library: Any = np.ma if any(map(np.ma.isMaskedArray, parts)) else np
    return library.concatenate(parts)
