"""Many fits, c/groups.h and c/windows.h, on arrays.

`ranges` is (starts, stops, places). Each call that fits returns an outcome for each range.
"""

cimport numpy as cnp
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memset

from .simd cimport (
    FLR_DECLINED, FLR_INACCURATE, FLR_INVALID, FLR_MISSING, flr_clock, flr_layout, flr_layout_of, flr_many,
    flr_ranges, flr_rows, kernels,
)
from .support cimport contents, doubles, indices
from .table cimport DenseTable

import numpy as np

cnp.import_array()

DECLINED, INACCURATE, MISSING, INVALID = FLR_DECLINED, FLR_INACCURATE, FLR_MISSING, FLR_INVALID


def summary_size(d, k):
    return flr_layout_of(d, k).size


def rows_summed(summaries, d, k):
    """The number of rows in each summary."""
    cdef flr_layout layout = flr_layout_of(d, k)
    return summaries[:, layout.n_origin + layout.n_products]


cdef class Rows:
    """A table's rows in some order, which is trusted. `flaws` gathers those of the rows that have been read."""

    cdef DenseTable table
    cdef cnp.ndarray order
    cdef readonly int flaws

    def __init__(self, DenseTable table not None, cnp.ndarray order):
        if order is not None and len(order) != table.n_rows:
            raise ValueError("the order does not match the rows")
        self.table, self.order = table, order

    cdef flr_rows view(self, Py_ssize_t p) except *:
        if self.table.n_columns != p:
            raise ValueError("the rows do not match the fits")
        cdef flr_rows rows
        rows.table, rows.order, rows.flaws = &self.table.view, NULL if self.order is None else indices(self.order), 0
        return rows


cdef const Py_ssize_t *checked(cnp.ndarray values, Py_ssize_t n, Py_ssize_t end) except NULL:
    """n values from 0 to below `end`."""
    cdef const Py_ssize_t *value = indices(values)
    cdef Py_ssize_t i, outside = 0
    if values.shape[0] != n:
        raise ValueError("the ranges differ in length")
    with nogil:
        for i in range(n):
            outside |= value[i] | (end - 1 - value[i])
    if outside < 0:
        raise ValueError("a range or a place is out of bounds")
    return value


cdef flr_ranges ranges_of(tuple ranges, Rows rows, Py_ssize_t n_places) except *:
    cdef Py_ssize_t n = len(ranges[0]), end = rows.table.n_rows + 1
    return flr_ranges(n, checked(ranges[0], n, end), checked(ranges[1], n, end), checked(ranges[2], n, n_places))


cdef flr_many many_of(Py_ssize_t d, Py_ssize_t k, bint precise) noexcept:
    cdef flr_many many
    memset(&many, 0, sizeof(many))
    many.layout, many.solver.n_features, many.solver.n_targets, many.precise = flr_layout_of(d, k), d, k, precise
    return many


cdef double *summaries_of(cnp.ndarray summaries, const flr_many *many) except NULL:
    if summaries.ndim != 2 or summaries.shape[1] != many.layout.size:
        raise ValueError("the summaries do not match the fits")
    return doubles(summaries)


def add_rows(summaries, Py_ssize_t d, Py_ssize_t k, Rows rows, tuple ranges, bint precise):
    """Add each range of rows to the summary at its place. A summary of no rows is zeros."""
    cdef flr_many many = many_of(d, k, precise)
    cdef flr_rows view = rows.view(d + k)
    cdef flr_ranges groups = ranges_of(ranges, rows, len(summaries))
    cdef double *to = summaries_of(summaries, &many)
    cdef int status
    with nogil:
        status = kernels().sum_groups(&many, &view, &groups, to)
    rows.flaws |= view.flaws
    if status:
        raise MemoryError


def add_summaries(summaries, Py_ssize_t d, Py_ssize_t k, others, places):
    cdef flr_many many = many_of(d, k, True)
    cdef Py_ssize_t n = len(others)
    cdef const Py_ssize_t *place = checked(places, n, len(summaries))
    cdef const double *other = summaries_of(others, &many)
    cdef double *to = summaries_of(summaries, &many)
    cdef int status
    with nogil:
        status = kernels().merge_groups(&many, other, n, place, to)
    if status:
        raise MemoryError


cdef int call_back(void *context, Py_ssize_t n_done) noexcept with gil:
    """The context is a list that holds the function. What that raises is appended."""
    try:
        (<list> context)[0](n_done)
    except BaseException as error:
        (<list> context).append(error)
        return -1
    return 0


cdef class ManySolver:
    """It writes to `results`: coef (m x k x d), intercept, mse, r2, n_rows, rank, std_err and intercept_std_err."""

    cdef flr_many many
    cdef double alpha
    cdef Py_ssize_t n_fits
    cdef object arrays

    def __init__(self, results, double alpha, bint has_intercept, double min_rows, tolerances, least_spreads):
        coef, intercept, mse, r2, n_rows, rank, std_err, intercept_std_err = results
        m, k, d = coef.shape
        shapes = [(m, k, d), *3 * [(m, k)], (m,), (m,), (m, k, d), (m, k), (d + k,)]
        self.arrays = *results, least_spreads
        if any(array is not None and array.shape != shape for array, shape in zip(self.arrays, shapes)):
            raise ValueError("the results do not match")
        self.many, self.alpha, self.n_fits = many_of(d, k, False), alpha, m
        cdef flr_many *many = &self.many
        many.solver.has_intercept, many.solver.alpha = has_intercept, &self.alpha if alpha else NULL
        (
            many.solver.rounding, many.solver.stored_error, many.solver.input_error, many.solver.max_contraction,
            many.solver.goal, many.solver.min_rss_share,
        ) = tolerances
        many.solver.coef, many.solver.intercept = doubles(coef), doubles(intercept)
        many.solver.mse, many.solver.r2 = doubles(mse), doubles(r2)
        many.n_rows, many.rank, many.min_rows = indices(n_rows), indices(rank), min_rows
        many.std_err, many.intercept_std_err = doubles(std_err), doubles(intercept_std_err)
        many.least_spreads = doubles(least_spreads)

    def summed(self, summaries, places, bint precise):
        cdef flr_many many = self.many
        cdef Py_ssize_t n = len(summaries)
        cdef const Py_ssize_t *place = checked(places, n, self.n_fits)
        cdef const double *values = summaries_of(summaries, &many)
        cdef cnp.ndarray outcomes = np.empty(n, np.uint8)
        cdef int status
        many.precise = precise
        with nogil:
            status = kernels().fit_summed(&many, values, n, place, <unsigned char *> outcomes.data)
        if status:
            raise MemoryError
        return outcomes

    def groups(self, Rows rows, tuple ranges, bint precise):
        """The ranges are in ascending order."""
        cdef flr_many many = self.many
        cdef flr_rows view = rows.view(many.layout.p)
        cdef flr_ranges groups = ranges_of(ranges, rows, self.n_fits)
        cdef cnp.ndarray outcomes = np.empty(groups.n, np.uint8)
        cdef int status
        many.precise = precise
        with nogil:
            status = kernels().fit_groups(&many, &view, &groups, <unsigned char *> outcomes.data)
        rows.flaws |= view.flaws
        if status:
            raise MemoryError
        return outcomes

    def windows(self, Rows rows, tuple ranges, bint precise, cnp.ndarray times, half_life, poll):
        """The ranges come from `window_starts`. `poll` is called with the number done, or -1, and may raise."""
        cdef flr_many many = self.many
        cdef flr_rows view = rows.view(many.layout.p)
        cdef flr_ranges windows = ranges_of(ranges, rows, self.n_fits)
        cdef flr_clock clock = clock_of(times, rows.table.n_rows, 1 / half_life if half_life else 0)
        cdef cnp.ndarray outcomes = np.empty(windows.n, np.uint8)
        cdef list context = [poll]
        cdef int status
        many.precise, many.poll, many.context = precise, call_back, <void *> context
        with nogil:
            status = kernels().fit_windows(
                &many, &view, &windows, &clock if clock.rate else NULL, <unsigned char *> outcomes.data
            )
        rows.flaws |= view.flaws
        if status:
            raise context.pop() if context[1:] else MemoryError
        return outcomes


cdef flr_clock clock_of(cnp.ndarray times, Py_ssize_t n, double rate) except *:
    if times is None:
        return flr_clock(rate, NULL, NULL)
    if len(times) != n:
        raise ValueError("the times do not match the rows")
    if times.dtype.kind == "f":
        return flr_clock(rate, NULL, doubles(times))
    return flr_clock(rate, <int64_t *> contents(times, cnp.NPY_INT64), NULL)


cdef inline bint has_left(
    const flr_clock *clock, uint64_t whole_span, double span, Py_ssize_t row, Py_ssize_t now
) noexcept nogil:
    if clock.reals:  # rows that tie with the last stay, even if the span is below the times' rounding
        return clock.reals[row] <= clock.reals[now] - span and clock.reals[row] != clock.reals[now]
    return <uint64_t> clock.integers[now] - <uint64_t> clock.integers[row] >= whole_span


def window_starts(stops, bounds, cnp.ndarray times, span):
    """For ascending stops, the first row within `span` of the last: in time or, with no times, in rows.

    A window stays within the `bounds` of its group. The span is above 0, and is whole unless the times are floats.
    """
    cdef Py_ssize_t n = len(stops), n_rows = bounds[-1], i, start = 0, low, high, now
    cdef const Py_ssize_t *stop = checked(stops, n, n_rows + 1)
    cdef const Py_ssize_t *bound = checked(bounds, len(bounds), n_rows + 1)
    cdef flr_clock clock = clock_of(times, n_rows, 0)
    cdef bint has_times = times is not None
    cdef uint64_t whole_span = 0 if clock.reals else min(span, 2**64 - 1 if has_times else n_rows)
    cdef double real_span = span if clock.reals else 0
    cdef cnp.ndarray starts = np.empty(n, np.intp)
    cdef Py_ssize_t *out = indices(starts)
    if n:
        bound += <Py_ssize_t> max(bounds.searchsorted(stop[0]) - 1, 0)
    with nogil:
        for i in range(n):
            now = stop[i] - 1
            while bound[1] <= now:
                bound += 1
            start = max(start, bound[0])
            if not has_times:
                start = max(start, stop[i] - <Py_ssize_t> whole_span)
            elif has_left(&clock, whole_span, real_span, start, now):
                low, high = start, start + 1  # gallop, since the next start is usually near
                while has_left(&clock, whole_span, real_span, high, now):
                    low, high = high, min(2 * high - start, now)
                while high - low > 1:
                    start = (low + high) // 2
                    low, high = (start, high) if has_left(&clock, whole_span, real_span, start, now) else (low, start)
                start = high
            out[i] = start
    return starts
