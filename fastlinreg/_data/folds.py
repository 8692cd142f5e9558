"""The folds of a cross-validation, and the one pass that summarises them all."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from functools import reduce
from itertools import accumulate, pairwise
from numbers import Integral
from typing import Any

import numpy as np

from .._types import Array, Floats, Indices
from .block import Block
from .entry import open_labelled
from .memory import require_memory
from .reader import Reader
from .sums import Sums, merge, summarise


class Folds(ABC):
    """Pairs of training and test rows. They are built from parts, whose Sums one pass yields."""

    count: int
    n_rows: int

    @abstractmethod
    def repeats(self, fold: int) -> tuple[Floats, Floats]:
        """How often each row is in a fold's training set, and in its test set."""

    @abstractmethod
    def _cut(self, block: Block) -> Iterator[tuple[int, Block]]:
        """The block's rows in each part."""

    @abstractmethod
    def _assemble(self, parts: dict[int, Sums]) -> tuple[Sums, list[tuple[Sums, Sums]]]: ...

    def read_sums(self, reader: Reader) -> tuple[Sums, list[tuple[Sums, Sums]]]:
        """The Sums of all the rows, and of each fold's training and test rows, in the same units."""
        p = reader.schema.n_columns
        require_memory((4 * self.count + 6) * p * p, f"The moments of {self.count:,} folds", "Use fewer folds.")
        parts = reader.reduce(self._summarise, _merge_parts)
        self.require_rows(reader.n_rows)
        whole, pairs = self._assemble(parts)
        if any(part.exponents is not None for part in parts.values()):
            pairs = [(train.in_units(whole.exponents), test.in_units(whole.exponents)) for train, test in pairs]
        return whole, pairs

    def test_rows(self, block: Block) -> Iterator[tuple[int, Block]]:
        """The block's rows in each fold's test set."""
        return self._cut(block)

    def require_rows(self, n_rows: int | None) -> None:
        if n_rows != self.n_rows:
            found = "more" if n_rows is None else n_rows
            raise ValueError(f"cv has a label for each of {self.n_rows} rows, but there are {found}.")

    def _summarise(self, block: Block) -> dict[int, Sums]:
        if block.offset + block.n_rows > self.n_rows:
            self.require_rows(None)
        try:
            return {key: summarise(part) for key, part in self._cut(block)}
        except ValueError:
            block.check()  # a part's rows have lost their numbers
            raise


class _Partition(Folds):
    """Each row is tested once, and trained on in every other fold. The parts are the test sets."""

    def _assemble(self, parts: dict[int, Sums]) -> tuple[Sums, list[tuple[Sums, Sums]]]:
        # Subtracting a fold from the whole would cancel digits, so the others are merged.
        tests = [parts[fold] for fold in range(self.count)]
        up_to = list(accumulate(tests, merge))
        onward = list(accumulate(reversed(tests), merge))[::-1]
        trains = [reduce(merge, up_to[:i][-1:] + onward[i + 1 : i + 2]) for i in range(self.count)]
        return up_to[-1], list(zip(trains, tests, strict=True))


class _Contiguous(_Partition):
    def __init__(self, count: int, n_rows: int) -> None:
        if count < 2:
            raise ValueError(f"cv must be at least 2 folds, not {count}.")
        if count > n_rows:
            raise ValueError(f"cv asks for {count} folds, but there are only {n_rows} rows (n_samples={n_rows}).")
        self.count, self.n_rows = count, n_rows
        self._starts = [i * (n_rows // count) + min(i, n_rows % count) for i in range(count + 1)]

    def repeats(self, fold: int) -> tuple[Floats, Floats]:
        test = np.zeros(self.n_rows)
        test[self._starts[fold] : self._starts[fold + 1]] = 1
        return 1 - test, test

    def _cut(self, block: Block) -> Iterator[tuple[int, Block]]:
        for fold, ends in enumerate(pairwise(self._starts)):
            start, stop = (min(max(end - block.offset, 0), block.n_rows) for end in ends)
            if start < stop:
                yield fold, block.rows(start, stop)


class _Labelled(_Partition):
    def __init__(self, labels: Any) -> None:
        self._labels = coded_labels("cv", labels)
        self.count, self.n_rows = int(self._labels.max(initial=-1)) + 1, len(self._labels)
        if self.count < 2:
            raise ValueError("cv's labels must name at least 2 folds.")

    def repeats(self, fold: int) -> tuple[Floats, Floats]:
        test = (self._labels == fold).astype(np.float64)
        return 1 - test, test

    def _cut(self, block: Block) -> Iterator[tuple[int, Block]]:
        labels = self._labels[block.offset : block.offset + block.n_rows]
        for fold in np.unique(labels).tolist():
            yield fold, block.take(np.flatnonzero(labels == fold))


class _Listed(Folds):
    """Any sets of rows: they may overlap, repeat rows or leave some out. Each is a part, and so is the whole."""

    def __init__(self, repeats: list[Array]) -> None:
        self._repeats, self.count, self.n_rows = repeats, len(repeats) // 2, len(repeats[0])

    def repeats(self, fold: int) -> tuple[Floats, Floats]:
        return self._repeats[2 * fold].astype(np.float64), self._repeats[2 * fold + 1].astype(np.float64)

    def _cut(self, block: Block) -> Iterator[tuple[int, Block]]:
        yield -1, block
        for key, repeats in enumerate(self._repeats):
            own = repeats[block.offset : block.offset + block.n_rows]
            if own.any():
                yield key, block if (own == 1).all() else block.take(np.repeat(np.arange(block.n_rows), own))

    def test_rows(self, block: Block) -> Iterator[tuple[int, Block]]:
        return ((key // 2, rows) for key, rows in self._cut(block) if key > 0 and key % 2)

    def _assemble(self, parts: dict[int, Sums]) -> tuple[Sums, list[tuple[Sums, Sums]]]:
        return parts[-1], [(parts[2 * fold], parts[2 * fold + 1]) for fold in range(self.count)]


def open_folds(X: Any, y: Any, sample_weight: Any, cv: Any) -> tuple[Reader, Folds | None]:
    """The rows of a cross-validation, and its folds unless `cv` is None."""
    reader, cv = open_labelled(X, y, sample_weight, cv, "Cross-validation")
    return reader, None if cv is None else make_folds(cv, reader, X, y)


def make_folds(cv: Any, reader: Reader, X: Any = None, y: Any = None) -> Folds:
    """`cv` is a number, labels, a scikit-learn splitter or (train, test) pairs. A splitter is shown X and y."""
    if isinstance(cv, Integral) and not isinstance(cv, bool):
        return _Contiguous(int(cv), _count(reader))
    if isinstance(cv, str | bytes) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise TypeError(f"cv must be a number of folds, a label for each row or a splitter, not {cv!r}.")
    if hasattr(cv, "split"):
        n_rows = _count(reader)
        return _from_pairs(cv.split(np.zeros((n_rows, 1), bool) if y is None else X, y), n_rows)
    entries = cv if hasattr(cv, "__array__") else list(cv)
    first = next(iter(entries), None) if isinstance(entries, list | np.ndarray) else None
    if isinstance(first, tuple | list | np.ndarray) and len(first) == 2:
        return _from_pairs(entries, _count(reader))
    folds = _Labelled(entries)
    if reader.n_rows is not None:
        folds.require_rows(reader.n_rows)
    return folds


def coded_labels(argument: str, value: Any) -> Indices:
    """Each row's label as its place among the sorted labels."""
    labels = np.asarray(value)
    if labels.ndim != 1:
        raise ValueError(f"{argument}'s labels must be 1-D, but their shape is {labels.shape}.")
    try:
        if (labels != labels).any():
            raise ValueError(f"{argument} has no label at row {int((labels != labels).argmax())}.")
        return np.unique(labels, return_inverse=True)[1]
    except TypeError:
        raise TypeError(f"{argument}'s labels must be all numbers or all text, with none missing.") from None


def _count(reader: Reader) -> int:
    return reader.reduce(lambda block: block.n_rows, operator.add) if reader.n_rows is None else reader.n_rows


def _from_pairs(pairs: Iterable[Any], n_rows: int) -> Folds:
    repeats = [_repeats(rows, n_rows) for train, test in pairs for rows in (train, test)]
    if not repeats:
        raise ValueError("cv gave no folds.")
    trains, tests = repeats[::2], repeats[1::2]
    labels, times_tested = np.zeros(n_rows, np.int32), np.zeros(n_rows, np.int64)
    for fold, test in enumerate(tests):
        labels[test > 0] = fold
        times_tested += test
    is_partition = (times_tested == 1).all() and all((a == 1 - b).all() for a, b in zip(trains, tests, strict=True))
    return _Labelled(labels) if is_partition else _Listed(repeats)


def _repeats(rows: Any, n_rows: int) -> Array:
    try:
        counts = np.bincount(np.arange(n_rows)[np.asarray(rows)], minlength=n_rows) if len(rows) else np.zeros(1)
    except (IndexError, TypeError, ValueError):
        raise ValueError(f"cv's folds must be arrays of row numbers below {n_rows}.") from None
    if not counts.any():
        raise ValueError("cv gave a fold with no training rows or no test rows.")
    return counts.astype(np.min_scalar_type(counts.max()))


def _merge_parts(a: dict[int, Sums], b: dict[int, Sums]) -> dict[int, Sums]:
    return a | {key: merge(a[key], part) if key in a else part for key, part in b.items()}
