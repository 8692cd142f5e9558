"""The rows of positive weight, grouped by their level of one effect, with only their levels of the others.

Those levels are numbered on, from one effect to the next. Neighbouring rows that agree in all of them are one cell.
"""

cimport numpy as cnp
from libc.stdint cimport int32_t
from libc.string cimport memcmp

from .simd cimport FLR_SUBTRACT_MEAN, FLR_SCHUR, FLR_SPREAD, flr_cells, kernels
from .support cimport contents, doubles, indices

import numpy as np

cnp.import_array()

SCHUR, SPREAD, SUBTRACT_MEAN = FLR_SCHUR, FLR_SPREAD, FLR_SUBTRACT_MEAN


cdef class Cells:
    cdef readonly cnp.ndarray bounds, starts
    cdef cnp.ndarray places, weights
    cdef flr_cells view

    def __init__(self, cnp.ndarray row_bounds, order, codes, sizes, row_weights):
        """`row_bounds` and `order` are from `keys.arranged`. `codes` and `sizes` are those of the other effects."""
        cdef Py_ssize_t n = len(codes[0]), m = len(codes), n_groups = row_bounds.shape[0] - 1, count = 0, g, i, e, row
        self.starts, self.bounds = np.cumsum([0, *sizes]), np.zeros(n_groups + 1, np.intp)
        if self.starts[m] >= 2**31:
            raise ValueError("The effects other than the largest have over 2**31 levels, which is the limit.")
        self.places, self.weights = np.empty((n, m), np.int32), np.empty(n)
        addresses = np.array([<size_t> indices(own) for own in codes], np.uintp)
        cdef const Py_ssize_t **code = <const Py_ssize_t **> contents(addresses, cnp.NPY_UINTP)
        cdef const Py_ssize_t *start = indices(self.starts)
        cdef const Py_ssize_t *row_bound = indices(row_bounds)
        cdef const Py_ssize_t *rows = NULL if order is None else indices(order)
        cdef const double *row_weight = doubles(row_weights)
        cdef Py_ssize_t *bound = indices(self.bounds)
        cdef int32_t *place = <int32_t *> self.places.data
        cdef double *weight = doubles(self.weights)
        self.view = flr_cells(bound, place, weight, m, 0, n_groups)
        with nogil:
            for g in range(n_groups):
                for i in range(row_bound[g], row_bound[g + 1]):
                    row = rows[i] if rows else i
                    weight[count] = row_weight[row] if row_weight else 1
                    for e in range(m):
                        place[e] = start[e] + code[e][row]
                    if count > bound[g] and place[m - 1] == place[-1] and not memcmp(place, place - m, 4 * m):
                        weight[count - 1] += weight[count]
                    elif weight[count] > 0:
                        place, count = place + m, count + 1
                bound[g + 1] = count

    def sweep(self, int task, groups, cnp.ndarray v, cnp.ndarray out):
        """For a slice of the groups: see `sweep_cells` in c/kernels.h."""
        cdef flr_cells some = self.view
        cdef const double *given = doubles(v)
        cdef double *result = doubles(out)
        some.first, some.last = groups.start, groups.stop
        with nogil:
            kernels().sweep_cells(&some, task, given, result, v.shape[1])

    def graph(self, Py_ssize_t effect, Py_ssize_t room=0):
        """The graph in which each group is linked to its levels of one other effect, if it has several.

        Return the diagonal of the Laplacian once the groups are eliminated, the connected component of each level and
        of each group, and the number of links. With `room` for them all, also each link's group, level and weight.
        """
        cdef flr_cells cells = self.view
        cdef Py_ssize_t first = self.starts[effect], size = self.starts[effect + 1] - first, n_links = 0
        cdef Py_ssize_t g, i, level, n_met
        diagonals, of_levels, of_groups = np.zeros(size), np.arange(size), np.zeros(cells.last, np.intp)
        shares, levels_met = np.zeros(size), np.empty(size + 1, np.intp)
        pairs, link_weights = np.empty((room, 2), np.intp), np.empty(room)
        cdef double *diagonal = doubles(diagonals)
        cdef double *share = doubles(shares)
        cdef double *link_weight = doubles(link_weights)
        cdef Py_ssize_t *parent = indices(of_levels)
        cdef Py_ssize_t *component = indices(of_groups)
        cdef Py_ssize_t *met = indices(levels_met)
        cdef Py_ssize_t *pair = indices(pairs)
        cdef double total, inverse
        with nogil:
            for g in range(cells.last):
                n_met, total = 0, 0
                for i in range(cells.bounds[g], cells.bounds[g + 1]):
                    level = met[n_met] = cells.places[i * cells.n_others + effect] - first
                    n_met += share[level] == 0
                    share[level] += cells.weights[i]
                    total += cells.weights[i]
                component[g], inverse = root(parent, met[0]) if n_met else 0, 1 / total
                for i in range(n_met):
                    level = met[i]
                    if n_met > 1:
                        diagonal[level] += share[level] * ((total - share[level]) * inverse)
                        parent[root(parent, level)] = component[g] = root(parent, component[g])
                        if n_links < room:
                            pair[2 * n_links], pair[2 * n_links + 1], link_weight[n_links] = g, level, share[level]
                        n_links += 1
                    share[level] = 0
            for g in range(cells.last):
                component[g] = root(parent, component[g])
            for level in range(size):
                parent[level] = root(parent, level)
        return diagonals, of_levels, of_groups, n_links, pairs, link_weights


cdef inline Py_ssize_t root(Py_ssize_t *parent, Py_ssize_t level) noexcept nogil:
    """Of a disjoint-set forest, with path halving."""
    while parent[level] != parent[parent[level]]:
        parent[level] = parent[parent[level]]
        level = parent[level]
    return parent[level]
