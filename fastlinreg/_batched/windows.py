"""A fit for each window of some rows in memory: see _kernels/c/windows.h."""

from typing import NamedTuple

import numpy as np

from .._base import Array, Indices
from .._data.blocks import Block, Spans as RoundedSpans
from .._data.readers import ArrayReader
from .._kernels import many
from .._kernels.keys import arranged
from .._runtime import Progress, for_each, stop_if_interrupted, thread_count
from .._solvers import costs
from .results import Results
from .rows import check, complete
from .spans import Spans, as_numbers

_TASK_COST = 2e6  # nanoseconds
_MAX_HALF_LIVES = 1075  # after which float64 has no weight left


class Series(NamedTuple):
    """Rows with their groups and times. The first `n_old` have had their fits, and only fill the others' windows."""

    rows: Block
    codes: Indices | None
    n_groups: int
    times: Array | None
    n_old: int = 0


class Windows:
    """Positions count the rows once each group's are together. The fit of the first new row goes to `first_place`."""

    def __init__(self, results: Results, series: Series, spans: Spans, rounded: RoundedSpans, first_place: int) -> None:
        self._results, self._series, self._solver = results, series, results.solver(rounded)
        self._place_of_first, n = first_place - series.n_old, series.rows.n_rows
        self._bounds: Indices = np.array([0, n])
        self._order: Indices | None = None
        if series.codes is not None:
            self._bounds, self._order = arranged(series.codes, series.n_groups)
        self._rows = many.Rows(series.rows.table(), self._order)
        self._span, self._half_life = spans.in_units_of(series.times)
        times = series.times if series.times is None or self._order is None else series.times[self._order]
        self._times = None if times is None else as_numbers(times)
        # The positions at which new rows' windows stop, unless all the rows are new.
        self._stops = np.flatnonzero(self._rows_at(np.arange(n)) >= series.n_old) + 1 if series.n_old else None
        self._require_ordered_times()

    def fit(self, progress: Progress) -> None:
        cuts, hard = self._cuts(), list[tuple[int, int]]()

        def fit_some(index: int) -> None:
            stops = self._stops_between(cuts[index], cuts[index + 1])
            starts, places, n_reported = self._starts(stops), self._places(stops), 0

            def poll(n_done: int) -> None:
                nonlocal n_reported
                stop_if_interrupted()
                progress.advance(max(n_done - n_reported, 0))
                n_reported = max(n_done, n_reported)

            def solve(some: slice | Indices, precise: bool) -> Array:
                ranges = starts[some], stops[some], places[some]
                return self._solver.windows(self._rows, ranges, precise, self._times, self._half_life, poll)

            left = self._results.in_stages(solve, places)
            hard.extend(zip(starts[left].tolist(), stops[left].tolist(), strict=True))
            poll(len(stops))

        # Threads that wrote side by side would wait for the same new pages.
        turns = np.argsort(np.arange(len(cuts) - 1) % -(-(len(cuts) - 1) // thread_count()), kind="stable").tolist()
        for_each(lambda turn: fit_some(turns[turn]), len(turns))
        check(self._series.rows, self._rows.flaws, skips_gaps=self._results.problem.skips_gaps)
        progress = Progress("Fitting hard windows", len(hard))
        for start, stop in hard:
            self._fit_alone(start, stop)
            progress.advance(1)

    def latest(self) -> Series:
        """The rows of each group's last window."""
        stops = np.unique(self._bounds)[1:]
        lengths, (rows, codes, n_groups, times, _) = stops - self._starts(stops), self._series
        kept = self._rows_at(np.arange(lengths.sum()) + (stops - lengths.cumsum()).repeat(lengths))
        return Series(
            rows.take(kept), None if codes is None else codes[kept], n_groups, None if times is None else times[kept]
        )

    def _rows_at(self, positions: Indices) -> Indices:
        return positions if self._order is None else self._order[positions]

    def _places(self, stops: Indices) -> Indices:
        if self._order is None:
            return stops + (self._place_of_first - 1)
        return self._order[stops - 1] + self._place_of_first

    def _stops_between(self, first: int, end: int) -> Indices:
        return np.arange(first + 1, end + 1) if self._stops is None else self._stops[first:end]

    def _starts(self, stops: Indices) -> Indices:
        return many.window_starts(stops, self._bounds, self._times, self._span)

    def _cuts(self) -> list[int]:
        """Each task first sums a whole window, so one of long windows takes more of them."""
        schema, cuts, n = self._results.schema, [0], self._series.rows.n_rows - self._series.n_old
        fewest = max(64, int(_TASK_COST / costs.window_fit(schema.n_features, schema.n_targets)))
        while cuts[-1] < n:
            stop = self._stops_between(cuts[-1], cuts[-1] + 1)
            cuts.append(min(n, cuts[-1] + max(fewest, int(stop[0] - self._starts(stop)[0]) // 2)))
        return cuts

    def _require_ordered_times(self) -> None:
        if (times := self._times) is None or (given := self._series.times) is None:
            return
        if times.dtype.kind == "f" and (is_infinite := np.isinf(given)).any():
            raise ValueError(f"on holds infinity at row {is_infinite.argmax() + self._place_of_first}.")
        goes_back = times[1:] < times[:-1]
        goes_back[self._bounds[(self._bounds > 0) & (self._bounds < len(times))] - 1] = False
        if (before := np.flatnonzero(goes_back)).size:
            position = before[np.argmin(self._rows_at(before + 1))]
            earlier, later = self._rows_at(position + np.arange(2))
            where = " in its group" * (self._series.codes is not None)
            raise ValueError(
                f"on goes backwards at row {later + self._place_of_first}, to {given[later]} from {given[earlier]}"
                f"{where}. Sort the rows by on first."
            )

    def _fit_alone(self, start: int, stop: int) -> None:
        factors, place = None, self._places(np.array([stop])).item()
        if (half_life := self._half_life) is not None:
            is_whole = self._times is None or self._times.dtype.kind != "f"
            reach = _MAX_HALF_LIVES * half_life
            recent = many.window_starts(np.array([stop]), self._bounds, self._times, reach + is_whole)
            start = max(start, int(recent[0]))
            times = np.arange(start, stop) if self._times is None else self._times[start:stop]
            factors = np.exp2((times - times[-1]) / half_life)
        rows = complete(self._series.rows, self._rows_at(np.arange(start, stop)), factors)
        if rows.weights().any():
            self._results.fit_alone(place, ArrayReader(rows))
        else:
            self._results.leave_unfitted(place)
