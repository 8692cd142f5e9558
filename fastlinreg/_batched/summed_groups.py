"""A fit for each group of any Source, from one pass that keeps a summary for each key.

The summaries are in double-double, so they serve both stages of the small solver.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from .._base import Indices
from .._data.blocks import (
    Block,
    GroupIndex,
    Keys,
    KeyTable,
    Schema,
    Spans,
    concatenate,
    keys_of,
    merge_spans,
    partition,
    spans_of,
)
from .._data.readers import ArrayReader, MappedReader, Reader
from .._kernels import many
from .._kernels.keys import arranged
from .._runtime import Progress, for_each, require_memory, stretches
from .._solvers import costs
from .results import ManyProblem, Results
from .rows import check, complete, dense, require_space

_TASK_COST = 1e6  # nanoseconds
_MAX_VALUES_GATHERED = 2**23  # of the rows of hard groups, in one pass


class Summaries:
    """One for each key so far."""

    def __init__(self, schema: Schema) -> None:
        self._d, self._k = schema.n_features, schema.n_targets
        self.keys, self._values = KeyTable(), np.zeros((0, many.summary_size(self._d, self._k)))
        self.rounded: Spans = None

    @property
    def values(self) -> np.ndarray:
        return self._values[: len(self.keys)]

    def add(self, block: Block, by: Sequence[str], skips_gaps: bool) -> "Summaries":
        self.rounded = merge_spans(self.rounded, spans_of(block))
        is_copied = block.is_sparse or block.is_deferred
        for piece in partition.pieces(block, partition.for_copies(block.n_rows, self._d + self._k) if is_copied else 1):
            if piece.n_rows:
                check(piece, self._add_dense(dense(piece), by), skips_gaps=skips_gaps)
        return self

    def merged(self, other: "Summaries") -> "Summaries":
        """Neither is changed, since Dask may run a task again."""
        total = Summaries.__new__(Summaries)
        vars(total).update(vars(self), keys=KeyTable(), _values=np.zeros((0, self._values.shape[1])))
        total.rounded = merge_spans(self.rounded, other.rounded)
        for part in self, other:
            if len(part.keys):
                places = total._places(part.keys.keys())
                many.add_summaries(total._values, self._d, self._k, np.require(part.values, None, ["C", "A"]), places)
        return total

    def _places(self, keys: Keys) -> Indices:
        places, (room, size) = self.keys.add(keys), self._values.shape
        if (n := len(self.keys)) > room:
            what = f"The sums of {n:,} groups of {self._d:,} features"
            require_memory(n * size, what, "Use fewer groups or features.")
            self._values.resize((max(n, room + room // 8), size), refcheck=False)
        return places

    def _add_dense(self, block: Block, by: Sequence[str]) -> int:
        keys, codes = keys_of([block.side[name] for name in by])
        (bounds, order), places = arranged(codes, keys.size), self._places(keys)
        rows = many.Rows(block.table(), order)
        cost = costs.PRECISE_FACTOR * costs.summed_row(self._d, self._k) * (block.n_rows + 16 * keys.size)
        tasks = stretches(keys.size, max(1, int(keys.size * _TASK_COST / cost)))

        def add(index: int) -> None:
            ranges = bounds[:-1][tasks[index]], bounds[1:][tasks[index]], places[tasks[index]]
            many.add_rows(self._values, self._d, self._k, rows, ranges, True)

        for_each(add, len(tasks))
        return rows.flaws


def fit_summed_groups(reader: Reader, by: Sequence[str], problem: ManyProblem) -> tuple[Results, Keys]:
    require_space(schema := reader.schema)
    if reader.is_local:
        summed = Summaries(schema)
        for block in reader.blocks():
            summed.add(block, by, problem.skips_gaps)
    else:
        summed = reader.reduce(lambda block: Summaries(schema).add(block, by, problem.skips_gaps), Summaries.merged)
    keys, places = summed.keys.keys().sorted()
    results, values = Results(schema, problem, keys.size), np.require(summed.values, None, ["C", "A"])
    solver, (d, k) = results.solver(summed.rounded), (schema.n_features, schema.n_targets)
    tasks = stretches(keys.size, max(16, int(_TASK_COST / costs.lane_fit(d, k))))
    hard, progress = [places[:0]] * len(tasks), Progress("Fitting", len(tasks))

    def solve(index: int) -> None:
        own, at = values[tasks[index]], places[tasks[index]]
        left = results.in_stages(lambda some, precise: solver.summed(own[some], at[some], precise), at)
        hard[index] = tasks[index].start + left
        progress.advance(1)

    for_each(solve, len(tasks))
    groups = np.concatenate(hard)
    _fit_hard_groups(reader, by, results, keys, places[groups], many.rows_summed(values, d, k)[groups])
    return results, keys


def _fit_hard_groups(
    reader: Reader, by: Sequence[str], results: Results, keys: Keys, places: Indices, lengths: np.ndarray
) -> None:
    """Their rows are gathered, as many as fit at a time. A group that is too long for that has passes of its own."""
    sizes = lengths * (reader.schema.n_columns + 2)
    for place in places[sizes > _MAX_VALUES_GATHERED].tolist():
        alone = MappedReader(reader, partial(_rows_of, by, GroupIndex(keys.take(np.array([place])))), reader.schema)
        alone.is_sparse = False
        results.fit_alone(place, alone)
    places, sizes = places[sizes <= _MAX_VALUES_GATHERED], sizes[sizes <= _MAX_VALUES_GATHERED]
    turns, progress = sizes.cumsum() // _MAX_VALUES_GATHERED, Progress("Fitting hard groups", len(places))
    for turn in np.unique(turns):
        own = places[turns == turn]
        gather = partial(_rows_by_group, by, GroupIndex(keys.take(own)))
        for group, parts in reader.reduce(gather, _joined).items():
            results.fit_alone(int(own[group]), ArrayReader(concatenate(parts)))
            progress.advance(1)


def _rows_by_group(by: Sequence[str], wanted: GroupIndex, block: Block) -> dict[int, list[Block]]:
    keys, codes = keys_of([block.side[name] for name in by])
    groups, (bounds, order) = wanted.places(keys), arranged(codes, keys.size)
    order, found = np.arange(block.n_rows) if order is None else order, dict[int, list[Block]]()
    for code in np.flatnonzero(groups >= 0).tolist():
        rows = dense(replace(block, side={}).take(order[bounds[code] : bounds[code + 1]]))
        found[int(groups[code])] = [complete(rows, np.arange(rows.n_rows))]
    return found


def _joined(a: dict[int, list[Block]], b: dict[int, list[Block]]) -> dict[int, list[Block]]:
    return {group: a.get(group, []) + b.get(group, []) for group in a | b}


def _rows_of(by: Sequence[str], key: GroupIndex, block: Block) -> Block:
    """A block must have a row, so one of no weight stands in for none."""
    rows = _rows_by_group(by, key, block).get(0)
    if rows and rows[0].n_rows:
        return rows[0]
    return block.holding(np.zeros((1, block.schema.n_columns)), np.zeros(1), {})
