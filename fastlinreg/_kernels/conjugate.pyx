# cython: boundscheck=False, wraparound=False
"""Conjugate gradients on the products of a sparse matrix's rows, or of its columns: see c/conjugate.h."""

cimport numpy as cnp
from libc.stdint cimport INT32_MAX, int32_t, int64_t
from libc.string cimport memcpy

from .simd cimport flr_cg, flr_cg_loops, flr_entry, kernels
from .support cimport contents, doubles, indices, line_start, prefetch, zeros

from functools import partial

import numpy as np

cnp.import_array()

cdef extern from "team.h" nogil:
    ctypedef struct flr_team:
        pass

    void team_form(flr_team *)
    void team_offer(flr_team *, Py_ssize_t)
    void team_finish(flr_team *)
    void team_dismiss(flr_team *)
    Py_ssize_t team_claim(flr_team *, int is_leader)

cdef enum:
    AHEAD = 24
    ENTRIES_PER_TURN = 1 << 27  # Ctrl-C is seen only between turns

ctypedef fused index:
    int32_t
    int64_t


cdef const flr_cg_loops *loops_for(Py_ssize_t n_systems) noexcept:
    return kernels().cg_few if n_systems <= kernels().cg_few.lanes else kernels().cg_many


def width_for(Py_ssize_t n_systems):
    """The number of systems to solve at once."""
    return loops_for(n_systems).lanes


cdef class Lines:
    """M, as lines of entries in order of length. A line of one entry adds only to `lone_squares`.

    `diagonal` is that of M'M, if the lines are columns.
    `runs` lists each part's runs of lines: their start, their end and their length.
    """

    cdef readonly cnp.ndarray diagonal, lone_squares
    cdef Py_ssize_t n_entries
    cdef cnp.ndarray entries, runs

    def __init__(self, matrix, row_scales, column_scales, bint by_columns, Py_ssize_t n_parts):
        """The lines are the rows of a canonical CSR matrix, or its columns. Columns whose scale is 0 are left out."""
        if max(matrix.shape) > INT32_MAX:
            raise ValueError(f"An iterative solver takes at most {INT32_MAX:,} rows or columns.")
        places = np.cumsum(column_scales != 0, dtype=np.intp) - 1
        m = matrix.shape[0] if by_columns else places[len(places) - 1] + 1
        self.diagonal, self.lone_squares = zeros(m), zeros(m)
        lengths = count_entries(matrix.indices, matrix.indptr, column_scales, by_columns)
        totals = np.bincount(lengths, minlength=2)
        totals *= np.arange(len(totals))
        ends = np.cumsum(totals)
        self.n_entries = ends[len(ends) - 1]
        self.entries = np.empty(self.n_entries * sizeof(flr_entry), np.uint8)
        fill(self, matrix.data, matrix.indices, matrix.indptr, row_scales, column_scales, places, by_columns,
             line_starts(lengths, ends - totals))
        self.add_squares(ends[1], self.n_entries if by_columns else 0)

        (present,) = totals[2:].nonzero()
        sizes, starts = present + 2, (ends - totals)[present + 2]
        cuts = ends[1] + np.arange(n_parts + 1)[:, None] * (self.n_entries - ends[1]) // n_parts
        cuts = starts + (cuts - starts).clip(0, totals[sizes]) // sizes * sizes
        self.runs = np.empty((n_parts, len(sizes), 3), np.intp)
        self.runs[:, :, 0], self.runs[:, :, 1], self.runs[:, :, 2] = cuts[:n_parts], cuts[1:], sizes

    cdef add_squares(self, Py_ssize_t n_lone, Py_ssize_t n_entries):
        cdef const flr_entry *entry = <flr_entry *> contents(self.entries, cnp.NPY_UINT8)
        cdef double *diagonal = doubles(self.diagonal)
        cdef double *lone = doubles(self.lone_squares)
        cdef Py_ssize_t at, m = self.diagonal.shape[0]
        with nogil:
            for at in range(n_lone):
                lone[entry[at].twice_index // 2] += entry[at].value * entry[at].value
            memcpy(diagonal, lone, m * sizeof(double))
            for at in range(n_lone, n_entries):
                diagonal[entry[at].twice_index // 2] += entry[at].value * entry[at].value


def count_entries(const index[::1] columns, const index[::1] starts, cnp.ndarray scales, bint by_columns):
    cdef Py_ssize_t n = starts.shape[0] - 1, i, at
    cdef bint has_all = scales.all()
    cdef cnp.ndarray lengths = np.zeros(scales.shape[0] if by_columns else n, np.intp)
    cdef Py_ssize_t *length = indices(lengths)
    cdef const double *scale = doubles(scales)
    with nogil:
        for at in range(starts[n] if by_columns else 0):
            length[columns[at]] += 1
        for i in range(0 if by_columns else n):
            length[i] = starts[i + 1] - starts[i]
            for at in range(starts[i], starts[i] if has_all else starts[i + 1]):
                length[i] -= scale[columns[at]] == 0
    return lengths * (scales != 0) if by_columns else lengths


cdef cnp.ndarray line_starts(cnp.ndarray lengths, cnp.ndarray by_length):
    """A counting sort."""
    cdef cnp.ndarray result = np.empty_like(lengths)
    cdef const Py_ssize_t *length = indices(lengths)
    cdef Py_ssize_t *start = indices(result)
    cdef Py_ssize_t *free = indices(by_length)
    cdef Py_ssize_t i
    for i in range(lengths.shape[0]):
        start[i] = free[length[i]]
        free[length[i]] += length[i]
    return result


def fill(
    Lines lines, const double[::1] values, const index[::1] columns, const index[::1] starts, row_scales,
    column_scales, places, bint by_columns, next_free,
):
    cdef flr_entry *entry = <flr_entry *> contents(lines.entries, cnp.NPY_UINT8)
    cdef const double *of_row = doubles(row_scales)
    cdef const double *of_column = doubles(column_scales)
    cdef const Py_ssize_t *place = indices(places)
    cdef Py_ssize_t *free = indices(next_free)
    cdef Py_ssize_t n = starts.shape[0] - 1, last = starts[n] - 1, i, j, at, to
    with nogil:
        for i in range(n):
            to = 0 if by_columns else free[i]
            for at in range(starts[i], starts[i + 1]):
                j = columns[at]
                if of_column[j] == 0:
                    continue
                if by_columns:
                    prefetch(entry + free[columns[min(at + AHEAD, last)]])
                    to, free[j] = free[j], free[j] + 1
                entry[to].value = values[at] * of_row[i] * of_column[j]
                entry[to].twice_index = 2 * (i if by_columns else place[j])
                to += 1


cdef class Iteration:
    """The state of flr_cg, for as many systems as there are `alphas`, which `width_for` has given.

    Its arrays have a column for each. `for_each` runs tasks on threads, which share the parts of each sweep.
    """

    cdef readonly cnp.ndarray solution, residual, inverse_diagonal, rho
    cdef readonly Py_ssize_t n_steps
    cdef cnp.ndarray direction, products
    cdef Lines lines
    cdef object arrays, for_each
    cdef const flr_cg_loops *loops
    cdef flr_cg cg
    cdef flr_team team
    cdef bint has_leader, is_open
    cdef const flr_entry *entries
    cdef const Py_ssize_t *runs
    cdef Py_ssize_t n_runs

    def __init__(self, Lines lines, cnp.ndarray alphas, downdate, normal, for_each):
        cdef Py_ssize_t m = lines.diagonal.shape[0], width = alphas.shape[0], n_parts = lines.runs.shape[0]
        self.loops = loops_for(width)
        if width != self.loops.lanes or any(len(v) != m for v in (downdate, normal) if v is not None):
            raise ValueError("the systems do not fit the vectors or the lines")
        cdef cnp.ndarray space = zeros((4 + n_parts) * m * width + 8)
        cdef Py_ssize_t skip = line_start(doubles(space)) - doubles(space)
        vectors = space[skip : skip + (4 + n_parts) * m * width].reshape(4 + n_parts, m, width)
        self.solution, self.residual, self.inverse_diagonal, self.direction = vectors[:4]
        self.products, self.rho = vectors[4:], zeros(width)
        self.lines, self.for_each, self.arrays = lines, for_each, (alphas, downdate, normal)
        self.entries = <flr_entry *> contents(lines.entries, cnp.NPY_UINT8)
        self.runs, self.n_runs = indices(lines.runs), lines.runs.shape[1]
        self.cg = flr_cg(
            m, n_parts, doubles(lines.lone_squares), doubles(downdate), doubles(normal), doubles(alphas),
            doubles(self.inverse_diagonal), doubles(self.solution), doubles(self.residual), doubles(self.direction),
            doubles(self.products), doubles(self.rho),
        )

    def start(self, right, at=None):
        """Set the residuals to the right-hand sides, less the matrix times `at`, and begin a new Krylov space."""
        if at is not None:
            self.direction[:] = at
            for part in range(self.cg.n_parts):
                self.sweep(part)
        self.residual[:] = right
        self.loops.start(&self.cg, at is not None)

    def run(self, goals, Py_ssize_t max_steps):
        """Step until each rho is at most its goal. Return steps x 2 x systems: the lengths, and the ratios of rhos."""
        cdef cnp.ndarray records = np.empty((max_steps, 2, self.loops.lanes))
        cdef Py_ssize_t before = self.n_steps, turn = max(1, ENTRIES_PER_TURN // (self.lines.n_entries + self.cg.m))
        self.is_open = (self.rho > goals).any()
        while self.is_open and (done := self.n_steps - before) < max_steps:
            team_form(&self.team)
            self.has_leader = False
            self.for_each(partial(self.take_part, goals, records[done : done + turn]), self.cg.n_parts)
        return records[: self.n_steps - before]

    def take_part(self, goals, cnp.ndarray records, _task):
        """The first thread to come leads, for as many steps as there are records."""
        cdef const double *goal = doubles(goals)
        cdef double *record = doubles(records)
        cdef Py_ssize_t n_steps = records.shape[0], done = 0
        cdef bint is_leader = not self.has_leader
        self.has_leader = True
        with nogil:
            while is_leader and self.is_open and done < n_steps:
                team_offer(&self.team, self.cg.n_parts)
                self.take_sweeps(True)
                self.is_open = self.loops.step(&self.cg, goal, record + 2 * done * self.loops.lanes)
                done += 1
            if is_leader:
                team_dismiss(&self.team)
            else:
                self.take_sweeps(False)
        self.n_steps += done

    cdef void take_sweeps(self, bint is_leader) noexcept nogil:
        cdef Py_ssize_t number = team_claim(&self.team, is_leader)
        while number >= 0:
            self.sweep(number % self.cg.n_parts)
            team_finish(&self.team)
            number = team_claim(&self.team, is_leader)

    cdef void sweep(self, Py_ssize_t part) noexcept nogil:
        cdef double *products = self.cg.products + part * self.cg.m * self.loops.lanes
        self.loops.sweep(
            self.entries, self.runs + 3 * self.n_runs * part, self.n_runs, self.cg.direction, products, self.cg.m
        )
