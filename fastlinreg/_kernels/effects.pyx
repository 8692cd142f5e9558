"""Fixed effects, row by row. A `table` is levels x 2 x width: each level's values as double-doubles."""

cimport cython
cimport numpy as cnp

from .simd cimport flr_effect, kernels
from .support cimport accumulate, contents, doubles, indices

import numpy as np

cnp.import_array()

cdef enum:
    MAX_EFFECTS = 16


cdef flr_effect checked(cnp.ndarray rows, cnp.ndarray codes, cnp.ndarray table) except *:
    cdef const Py_ssize_t *code = indices(codes)
    cdef size_t most = 0
    cdef Py_ssize_t i, n = rows.shape[0]
    if codes.shape[0] != n or table.shape[2] != rows.shape[1] or rows.shape[1] % 2:
        raise ValueError("the rows, codes and table do not match")
    with nogil:
        for i in range(n):
            most = max(most, <size_t> code[i])
    if n and most >= <size_t> table.shape[0]:
        raise ValueError("a code is out of bounds")
    return flr_effect(code, doubles(table))


def subtract(cnp.ndarray rows, codes, tables, remainders=None):
    """Take each row's levels from it, in place, with one rounding. `remainders` gets what that leaves out."""
    cdef flr_effect[MAX_EFFECTS] effects
    cdef Py_ssize_t m = len(tables), e
    cdef double *values = doubles(rows)
    cdef double *rest = doubles(remainders)
    if m > MAX_EFFECTS:
        raise ValueError("there are too many effects")
    for e in range(m):
        effects[e] = checked(rows, codes[e], tables[e])
    with nogil:
        kernels().subtract_effects(values, rest, rows.shape[0], rows.shape[1], effects, m)


def add_by_level(cnp.ndarray rows, weights, codes, table):
    """Add each row, times its weight, to its level."""
    cdef flr_effect effect = checked(rows, codes, table)
    cdef const double *values = doubles(rows)
    cdef const double *weight = doubles(weights)
    with nogil:
        kernels().add_by_level(values, weight, rows.shape[0], rows.shape[1], &effect)


def add_rows(double[:, ::1] sums, const Py_ssize_t[::1] codes, const double[:, :] rows, const double[::1] factors):
    """Add each row, times its factor, to its code's sums, in plain float64. It trusts the codes, as do those below."""
    cdef Py_ssize_t i, j
    with nogil, cython.boundscheck(False), cython.wraparound(False):
        for i in range(rows.shape[0]):
            for j in range(rows.shape[1]):
                sums[codes[i], j] += factors[i] * rows[i, j]


def add_to_table(cnp.ndarray table, cnp.ndarray values, scales):
    """Add levels x columns of numbers, each times its column's scale."""
    cdef Py_ssize_t width = table.shape[2], j
    cdef double *level = doubles(table)
    cdef const double *value = doubles(values)
    cdef const double *scale = doubles(scales)
    cdef double[2] total
    with nogil:
        for _ in range(table.shape[0]):
            for j in range(values.shape[1]):
                total[0], total[1] = level[j], level[width + j]
                accumulate(total, value[j] * scale[j], 0)
                level[j], level[width + j] = total[0], total[1]
            level, value = level + 2 * width, value + values.shape[1]


def totals(tables):
    """Their sum, rounded to levels x width."""
    cdef Py_ssize_t n = tables[0].shape[0], width = tables[0].shape[2], m = len(tables), i, j, part
    result, addresses = np.empty((n, width)), np.array([<size_t> doubles(own) for own in tables], np.uintp)
    cdef const double **table = <const double **> contents(addresses, cnp.NPY_UINTP)
    cdef double *out = doubles(result)
    cdef double[2] total
    with nogil:
        for i in range(n):
            for j in range(2 * i * width, (2 * i + 1) * width):
                total[0], total[1] = table[0][j], table[0][j + width]
                for part in range(1, m):
                    accumulate(total, table[part][j], table[part][j + width])
                out[j - i * width] = total[0] + total[1]
    return result


def level_weights(cnp.ndarray codes, weights, Py_ssize_t n_levels):
    """As `np.bincount`, which holds the GIL."""
    totals = np.zeros(n_levels)
    cdef const Py_ssize_t *code = indices(codes)
    cdef const double *weight = doubles(weights)
    cdef double *total = doubles(totals)
    cdef Py_ssize_t i
    with nogil:
        for i in range(codes.shape[0]):
            total[code[i]] += weight[i] if weight else 1
    return totals


def singletons(codes, sizes, weights):
    """The rows of positive weight that are alone in a level, or come to be as those go (Correia, 2015)."""
    cdef Py_ssize_t n = len(codes[0]), m = len(codes), n_waiting = 0, n_found = 0, e, i, level, row
    cdef const Py_ssize_t *code[MAX_EFFECTS]
    cdef Py_ssize_t[MAX_EFFECTS] start
    cdef Py_ssize_t n_levels = sum(sizes)
    if m > MAX_EFFECTS:
        raise ValueError("there are too many effects")
    for e in range(m):
        code[e], start[e] = indices(codes[e]), sum(sizes[:e])
    # A level's count, and the exclusive or of its rows' numbers: once the count is 1, that is the row.
    tallies, waiting, found = np.zeros((n_levels, 2), np.intp), np.empty(n_levels, np.intp), np.empty(n_levels, np.intp)
    cdef Py_ssize_t *tally = indices(tallies)
    cdef Py_ssize_t *stack = indices(waiting)
    cdef Py_ssize_t *dropped = indices(found)
    cdef const double *weight = doubles(weights)
    with nogil:
        for i in range(n):
            for e in range(m if not weight or weight[i] > 0 else 0):
                level = start[e] + code[e][i]
                tally[2 * level] += 1
                tally[2 * level + 1] ^= i
        for level in range(n_levels):
            if tally[2 * level] == 1:
                stack[n_waiting], n_waiting = level, n_waiting + 1
        while n_waiting:
            n_waiting -= 1
            if tally[2 * stack[n_waiting]] != 1:
                continue
            row = tally[2 * stack[n_waiting] + 1]
            dropped[n_found], n_found = row, n_found + 1
            for e in range(m):
                level = start[e] + code[e][row]
                tally[2 * level] -= 1
                tally[2 * level + 1] ^= row
                if tally[2 * level] == 1:
                    stack[n_waiting], n_waiting = level, n_waiting + 1
    return found[:n_found].copy()
