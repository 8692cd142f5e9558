"""A fit for each group of rows that are in memory. They are read in place, through their order."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from .._base import Indices
from .._data.blocks import Block, Keys, check_in_pieces, keys_of, spans_of
from .._data.readers import ArrayReader, Reader
from .._kernels import many
from .._kernels.keys import arranged
from .._runtime import Progress, for_each
from .._solvers import costs
from .._solvers.plan import thresholds
from .results import ManyProblem, Results
from .rows import check, complete, dense, require_space
from .summed_groups import fit_summed_groups

_TASK_COST = 5e5  # nanoseconds


def fit_groups(reader: Reader, by: Sequence[str], problem: ManyProblem) -> tuple[Results, Keys]:
    if not isinstance(reader, ArrayReader):
        return fit_summed_groups(reader, by, problem)
    rows, d = reader.rows, reader.schema.n_features
    keys, codes = keys_of([rows.side[name] for name in by])
    if rows.is_sparse and keys.size * d < rows.n_rows:  # their sums are then smaller than the rows made dense
        return fit_summed_groups(reader, by, problem)
    results = Results(rows.schema, problem, keys.size)
    (bounds, order), (keys, places) = arranged(codes, keys.size), keys.sorted()
    del codes
    check(rows, Groups(results, rows, order, bounds, places).fit(), skips_gaps=problem.skips_gaps)
    return results, keys


class Groups:
    """Group i has rows `bounds[i]` to `bounds[i + 1]` of the order, and its fit goes to `places[i]`."""

    def __init__(self, results: Results, rows: Block, order: Indices | None, bounds: Indices, places: Indices) -> None:
        self._results, self._solver, self._order = results, results.solver(spans_of(rows)), order
        self._block, self._ranges = dense(rows), (bounds[:-1], bounds[1:], places)
        self._rows = many.Rows(self._block.table(), order)
        self._d, self._k = rows.schema.n_features, rows.schema.n_targets

    def fit(self) -> int:
        """Return the rows' flaws. If those are faults, the fits are left unfinished."""
        skips_gaps, n_groups = self._results.problem.skips_gaps, len(self._ranges[0])
        if self._d > thresholds().max_lane_features:
            try:
                check_in_pieces(self._block, allow_missing=skips_gaps)
            except ValueError:
                return many.INVALID
            hard = np.arange(n_groups)
        else:
            require_space(self._block.schema)
            hard = self._fit_in_lanes()
        flaws = self._rows.flaws
        if hard.size and not (flaws & many.INVALID or (flaws & many.MISSING and not skips_gaps)):
            progress = Progress("Fitting hard groups", len(hard))
            for group in hard.tolist():
                self._fit_alone(group)
                progress.advance(1)
        return flaws

    def _fit_in_lanes(self) -> Indices:
        starts, stops, _ = self._ranges
        of_row, of_fit = costs.summed_row(self._d, self._k), costs.lane_fit(self._d, self._k)
        most_rows = max(int(_TASK_COST / of_row), 4 * self._d)
        is_long = stops - starts > 2 * most_rows
        short = np.flatnonzero(~is_long)
        spent = np.cumsum((stops - starts)[short] * of_row + of_fit)
        cuts = spent.searchsorted(np.arange(0, spent[-1], max(_TASK_COST, 16 * of_fit))) if short.size else short
        tasks = [short[a:b] for a, b in pairwise([*cuts.tolist(), len(short)])]
        hard, progress = [short[:0]] * len(tasks), Progress("Fitting", int(stops[-1]))

        def fit_some(index: int) -> None:
            starts, stops, places = (values[tasks[index]] for values in self._ranges)
            left = self._results.in_stages(
                lambda some, precise: self._solver.groups(
                    self._rows, (starts[some], stops[some], places[some]), precise
                ),
                places,
            )
            hard[index] = tasks[index][left]
            progress.advance(int((stops - starts).sum()))

        for_each(fit_some, len(tasks))
        return np.concatenate([*hard, self._fit_long(np.flatnonzero(is_long), most_rows, progress)])

    def _fit_long(self, groups: Indices, most_rows: int, progress: Progress) -> Indices:
        """Pieces of these groups are summed apart, so that threads share even one."""
        d, k, size = self._d, self._k, many.summary_size(self._d, self._k)

        def solve(some: slice | Indices, precise: bool) -> Indices:
            starts, stops, places = (values[groups[some]] for values in self._ranges)
            cuts = [[*range(a, b, most_rows), b] for a, b in zip(starts.tolist(), stops.tolist(), strict=True)]
            pieces = np.array([(a, b, 0, group) for group, own in enumerate(cuts) for a, b in pairwise(own)], np.intp)
            parts, summaries = np.zeros((len(pieces), size)), np.zeros((len(places), size))

            def add(index: int) -> None:
                start, stop, first, _ = pieces[index, :, None]
                many.add_rows(parts[index, None], d, k, self._rows, (start, stop, first), precise)
                progress.advance(int(stop[0] - start[0]))

            for_each(add, len(pieces))
            many.add_summaries(summaries, d, k, parts, pieces[:, 3].copy())
            return self._solver.summed(summaries, places, precise)

        return groups[self._results.in_stages(solve, self._ranges[2][groups])] if groups.size else groups

    def _fit_alone(self, group: int) -> None:
        start, stop, place = (int(values[group]) for values in self._ranges)
        rows = complete(self._block, np.arange(start, stop) if self._order is None else self._order[start:stop])
        if rows.n_rows >= self._results.problem.min_rows and rows.weights().any():
            self._results.fit_alone(place, ArrayReader(rows), rows.n_rows)
        else:
            self._results.leave_unfitted(place, rows.n_rows)
