"""Rows in memory, or a stream of them, as Series for their windows to be fitted."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._base import Array, Indices
from .._data.blocks import (
    Block,
    Keys,
    KeyTable,
    Spans as RoundedSpans,
    concatenate,
    keys_of,
    merge_spans,
    partition,
    spans_of,
)
from .._data.readers import ArrayReader, Reader
from .._kernels.many import INVALID
from .._runtime import Progress
from .results import ManyProblem, Results
from .rows import check, dense, require_space
from .spans import Spans, times_of
from .windows import Series, Windows

_MIN_VALUES_AT_ONCE = 2**20  # of a stream


class Rolled(NamedTuple):
    """The fits, the groups' keys, and each row's group and time."""

    results: Results
    keys: Keys | None
    codes: Indices | None
    times: Array | None


def fit_windows(reader: Reader, by: Sequence[str], has_times: bool, spans: Spans, problem: ManyProblem) -> Rolled:
    require_space(reader.schema)
    results = Results(reader.schema, problem, reader.n_rows or 0)
    if not isinstance(reader, ArrayReader):
        stream = _Stream(results, by, has_times, spans)
        for block in _checked_pieces(reader, problem.skips_gaps):
            stream.add(block)
        return stream.finished()
    rows = reader.rows
    keys, codes = keys_of([rows.side[name] for name in by]) if by else (None, None)
    times = times_of(rows.side["on"]).copy() if has_times else None
    series = Series(dense(rows), codes, keys.size if keys else 1, times)
    Windows(results, series, spans, spans_of(rows), 0).fit(Progress("Fitting", rows.n_rows))
    return Rolled(results, keys, codes, times)


class _Stream:
    """It keeps the rows of each group's latest window. It gathers as many new ones, so that those cost little."""

    def __init__(self, results: Results, by: Sequence[str], has_times: bool, spans: Spans) -> None:
        self._results, self._by, self._has_times, self._spans = results, by, has_times, spans
        self._keys, self._waiting = KeyTable(), list[Series]()
        self._codes, self._times = list[Indices | None](), list[Array | None]()
        self._n_old = self._n_new = self._n_done = 0
        self._rounded: RoundedSpans = None

    def add(self, block: Block) -> None:
        self._rounded, codes = merge_spans(self._rounded, spans_of(block)), None
        if self._by:
            keys, codes = keys_of([block.side[name] for name in self._by])
            codes = self._keys.add(keys)[codes]
        self._codes.append(codes)
        self._times.append(times_of(block.side["on"]).copy() if self._has_times else None)
        self._waiting.append(Series(replace(dense(block), side={}).copy(), codes, 0, self._times[-1]))
        self._n_new += block.n_rows
        if self._n_new >= max(self._n_old, _MIN_VALUES_AT_ONCE // block.schema.n_columns):
            self._waiting = [latest := self._fit_waiting().latest()]
            self._n_old = latest.rows.n_rows

    def finished(self) -> Rolled:
        if self._n_new:
            self._fit_waiting()
        return Rolled(
            self._results, self._keys.keys() if self._by else None, _joined(self._codes), _joined(self._times)
        )

    def _fit_waiting(self) -> Windows:
        self._results.grow_to(max(self._n_done + self._n_new, len(self._results)))
        rows, codes, _, times, _ = zip(*self._waiting, strict=True)
        series = Series(concatenate(rows), _joined(codes), max(len(self._keys), 1), _joined(times), self._n_old)
        self._waiting, rows = [], ()
        windows = Windows(self._results, series, self._spans, self._rounded, self._n_done)
        windows.fit(Progress("Fitting", None))
        self._n_done, self._n_new = self._n_done + self._n_new, 0
        return windows


def _joined(parts: Sequence[Array | None]) -> Array | None:
    return None if parts[0] is None else np.concatenate([part for part in parts if part is not None])


def _checked_pieces(reader: Reader, skips_gaps: bool) -> Iterator[Block]:
    """Here the rows still have their numbers."""
    for block in reader.blocks():
        if not block.is_evidently_sound():
            check(block, INVALID, skips_gaps=skips_gaps)
        count = partition.for_cache(block.n_rows, block.schema.n_columns) if block.is_sparse else 1
        yield from partition.pieces(block, count) if block.n_rows else ()
