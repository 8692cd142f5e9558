"""The folds of a cross-validation, and the one pass that summarises them all."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from inspect import signature
from itertools import accumulate, pairwise
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np

from .._base import Array, Floats
from .._data.blocks import Block, Side
from .._data.moments import Moments, Sums, merge_sums, sums_of
from .._data.readers import Need, Reader
from .._data.sources import SideColumns, Source, as_source, by_position, length_error, open_rows
from .._runtime import require_memory

_BY_NAME = "Or put each row's fold in a column, and pass its name as cv."
CV_KINDS = "a number of folds, a fold id for each row or a splitter"
_Parts: TypeAlias = dict[Any, Sums]


class Folds(ABC):
    """Pairs of training and test rows. They are built from parts, whose Sums one pass yields."""

    count: int  # for folds given by id, known only once the rows have been read

    @abstractmethod
    def repeats(self, fold: int, block: Block) -> tuple[Floats, Floats]:
        """After `read_sums` or `take_in`: how often each row is in a fold's training set, and in its test set."""

    @abstractmethod
    def _split(self, block: Block) -> Iterator[tuple[Any, Block]]:
        """The block's rows in each part."""

    @abstractmethod
    def _assemble(self, parts: _Parts) -> tuple[Sums, list[tuple[Sums, Sums]]]: ...

    def read_sums(self, reader: Reader) -> tuple[Sums, list[tuple[Sums, Sums]]]:
        """The Sums of all the rows, and of each fold's training and test rows, in the same units."""
        _require_memory(self.count, reader.schema.n_columns)
        parts = reader.reduce(self._summarise, _merge_parts)
        whole, pairs = self._assemble(parts)
        reader.known_sums = whole
        return whole, [(train.in_units(whole.scaling), test.in_units(whole.scaling)) for train, test in pairs]

    def take_in(self, rows: Block) -> Block:
        """For a solver that has gathered the rows, in place of `read_sums`."""
        return rows

    def test_rows(self, block: Block) -> Iterator[tuple[int, Block]]:
        """After `read_sums`: the block's rows in each fold's test set."""
        return self._split(block)

    def _summarise(self, block: Block) -> _Parts:
        try:
            return {key: sums_of(part) for key, part in self._split(block)}
        except ValueError:
            block.check()  # a part's rows have lost their numbers
            raise


class _Partition(Folds):
    """Each row is tested once, and trained on in every other fold. The parts are the test sets."""

    def _assemble(self, parts: _Parts) -> tuple[Sums, list[tuple[Sums, Sums]]]:
        # Subtracting a fold from the whole would cancel digits, so the others are merged.
        tests = [parts[fold] for fold in range(self.count)]
        up_to = list(accumulate(tests, merge_sums))
        onward = list(accumulate(reversed(tests), merge_sums))[::-1]
        trains = [reduce(merge_sums, up_to[:i][-1:] + onward[i + 1 : i + 2]) for i in range(self.count)]
        return up_to[-1], list(zip(trains, tests, strict=True))


class _Contiguous(_Partition):
    def __init__(self, count: int, n_rows: int) -> None:
        if count < 2:
            raise ValueError(f"cv must be at least 2 folds, not {count}.")
        if count > n_rows:
            raise ValueError(f"cv asks for {count} folds, but there are only {n_rows} rows (n_samples={n_rows}).")
        self.count = count
        self._starts = [i * (n_rows // count) + min(i, n_rows % count) for i in range(count + 1)]

    def repeats(self, fold: int, block: Block) -> tuple[Floats, Floats]:
        rows = block.offset + np.arange(block.n_rows)
        test = ((self._starts[fold] <= rows) & (rows < self._starts[fold + 1])).astype(np.float64)
        return 1 - test, test

    def _split(self, block: Block) -> Iterator[tuple[int, Block]]:
        for fold, ends in enumerate(pairwise(self._starts)):
            start, stop = (min(max(end - block.offset, 0), block.n_rows) for end in ends)
            if start < stop:
                yield fold, block.rows(start, stop)


class _ById(_Partition):
    """Each row carries its fold's id, as the side column "cv"."""

    _fold_of_id: dict[str | None, int]

    def __init__(self, count: int = 0) -> None:
        self.count = count

    def repeats(self, fold: int, block: Block) -> tuple[Floats, Floats]:
        codes, ids = block.side["cv"].labels()
        test = np.array([self._fold_of_id.get(fold_id) == fold for fold_id in ids], np.float64)[codes]
        return 1 - test, test

    def take_in(self, rows: Block) -> Block:
        self._number_folds(rows.side["cv"].labels().counts())
        return rows

    def test_rows(self, block: Block) -> Iterator[tuple[int, Block]]:
        return ((self._fold_of_id[fold_id], rows) for fold_id, rows in self._split(block))

    def _split(self, block: Block) -> Iterator[tuple[str | None, Block]]:
        column = block.side["cv"]
        distinct = Side(np.unique(column.values), column.texts)
        _require_memory(len(distinct), block.schema.n_columns)
        codes, ids = distinct.labels()
        for value, code in zip(distinct.values, codes.tolist(), strict=True):
            yield ids[code], block.take(np.flatnonzero(column.values == value))

    def _assemble(self, parts: _Parts) -> tuple[Sums, list[tuple[Sums, Sums]]]:
        self._number_folds(parts)
        return super()._assemble({self._fold_of_id[fold_id]: part for fold_id, part in parts.items()})

    def _number_folds(self, ids: Iterable[str]) -> None:
        """Shorter ids come first, which sorts whole numbers by value."""
        self._fold_of_id = {fold_id: i for i, fold_id in enumerate(sorted(ids, key=lambda text: (len(text), text)))}
        self.count = len(self._fold_of_id)
        if self.count < 2:
            raise ValueError("cv's fold ids must name at least 2 folds.")


class _Listed(Folds):
    """Any sets of rows: they may overlap, repeat rows or leave some out. Each is a part, and so is the whole."""

    def __init__(self, repeats: list[Array]) -> None:
        self._repeats, self.count = repeats, len(repeats) // 2

    def repeats(self, fold: int, block: Block) -> tuple[Floats, Floats]:
        train, test = (own[block.offset :][: block.n_rows] for own in self._repeats[2 * fold : 2 * fold + 2])
        return train.astype(np.float64), test.astype(np.float64)

    def _split(self, block: Block) -> Iterator[tuple[int, Block]]:
        if block.offset + block.n_rows > len(self._repeats[0]):
            raise length_error("cv", len(self._repeats[0]), "more")
        yield -1, block
        for key, repeats in enumerate(self._repeats):
            own = repeats[block.offset : block.offset + block.n_rows]
            if own.any():
                yield key, block if (own == 1).all() else block.take(np.repeat(np.arange(block.n_rows), own))

    def test_rows(self, block: Block) -> Iterator[tuple[int, Block]]:
        return ((key // 2, rows) for key, rows in self._split(block) if key > 0 and key % 2)

    def _assemble(self, parts: _Parts) -> tuple[Sums, list[tuple[Sums, Sums]]]:
        return parts[-1], [(parts[2 * fold], parts[2 * fold + 1]) for fold in range(self.count)]


def open_folds(X: Any, y: Any, sample_weight: Any, cv: Any) -> tuple[Reader, Folds | None]:
    """The rows of a cross-validation, and its folds unless `cv` is None."""
    if cv is None or isinstance(X, Moments):
        return open_rows(X, y, sample_weight, "Cross-validation"), None
    return with_folds(cv, as_source(X, y, sample_weight), lambda rows: open_rows(rows, None, None, ""), X, y)


def with_folds(cv: Any, rows: Source, open_: Callable[[Source], Reader], X: Any, y: Any) -> tuple[Reader, Folds]:
    """`cv` is a number, fold ids, a column's name, a splitter or (train, test) pairs. A splitter is shown X and y."""
    is_count = isinstance(cv, Integral) and not isinstance(cv, bool)
    is_splitter = hasattr(cv, "split") and not isinstance(cv, str | bytes)
    if not (is_count or is_splitter):
        if isinstance(cv, bytes) or not isinstance(cv, Iterable):
            raise TypeError(f"cv must be {CV_KINDS}, not {cv!r}.")
        cv = cv if isinstance(cv, str) or hasattr(cv, "__array__") else list(cv)
        first = next(iter(cv), ((), ())) if isinstance(cv, list | np.ndarray) else None  # an empty one has no pairs
        if not (isinstance(first, tuple | list | np.ndarray) and len(first) == 2):
            beside = SideColumns(rows, {"cv": cv})
            return beside.attach(open_(beside.source)), _ById()

    reader = open_(rows)
    n_rows = reader.reduce(lambda block: block.n_rows, operator.add) if reader.n_rows is None else reader.n_rows
    reader.require_order(Need("Cutting contiguous folds" if is_count else "Choosing folds by row number", _BY_NAME))
    if is_count:
        return reader, _Contiguous(int(cv), n_rows)
    if is_splitter:
        groups = {"groups": None} if "groups" in signature(cv.split).parameters else {}
        cv = cv.split(np.zeros((n_rows, 1), bool) if y is None else X, y, **groups)
    return _from_pairs(cv, reader, n_rows)


def _require_memory(count: int, p: int) -> None:
    require_memory((4 * count + 6) * p * p, f"The moments of {count:,} folds", "Use fewer folds.")


def _from_pairs(pairs: Iterable[Any], reader: Reader, n_rows: int) -> tuple[Reader, Folds]:
    repeats = [_repeats(rows, n_rows) for train, test in pairs for rows in (train, test)]
    if not repeats:
        raise ValueError("cv gave no folds.")
    trains, tests = repeats[::2], repeats[1::2]
    ids, times_tested = np.zeros(n_rows, np.int32), np.zeros(n_rows, np.int64)
    for fold, test in enumerate(tests):
        ids[test > 0] = fold
        times_tested += test
    is_partition = (times_tested == 1).all() and all((a == 1 - b).all() for a, b in zip(trains, tests, strict=True))
    if is_partition:
        return by_position(reader, {"cv": Side(ids)}), _ById(len(tests))
    return reader, _Listed(repeats)


def _repeats(rows: Any, n_rows: int) -> Array:
    try:
        counts = np.bincount(np.arange(n_rows)[np.asarray(rows)], minlength=n_rows) if len(rows) else np.zeros(1)
    except (IndexError, TypeError, ValueError):
        raise ValueError(f"cv's folds must be arrays of row numbers below {n_rows}.") from None
    if not counts.any():
        raise ValueError("cv gave a fold with no training rows or no test rows.")
    return counts.astype(np.min_scalar_type(counts.max()))


def _merge_parts(a: _Parts, b: _Parts) -> _Parts:
    parts = a | {key: merge_sums(a[key], part) if key in a else part for key, part in b.items()}
    if len(parts) > len(a) > 0:
        _require_memory(len(parts) // 2, len(next(iter(a.values())).means))
    return parts
