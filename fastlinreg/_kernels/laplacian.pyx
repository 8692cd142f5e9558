"""Approximate Cholesky of a graph's Laplacian (Kyng and Sachdeva, 2016; Gao, Kyng and Spielman, 2023).

Eliminating a vertex joins its neighbours in a clique. Here a random tree with the same expectation stands in for that,
so the edges never grow in number. Vertices of low degree go first, and up to degree 2 the step is exact.
"""

cimport numpy as cnp
from libc.stdint cimport uint64_t
from libc.stdlib cimport qsort

from .support cimport doubles, indices

import numpy as np

cnp.import_array()

cdef enum:
    NONE = -1


# Edge e has the halves 2e and 2e + 1, one in each end's linked list. A dead edge has weight 0.
cdef struct Graph:
    Py_ssize_t *target  # of each half,
    Py_ssize_t *following  # and the next in its list
    double *weight
    Py_ssize_t *head  # of each vertex's list
    Py_ssize_t *degree
    Py_ssize_t *seen  # for each neighbour of the pivot, the half that leads to it
    uint64_t random


cdef struct Neighbour:
    double weight
    double rest  # the weight of those after it
    Py_ssize_t half


cdef class ApproximateCholesky:
    """L D L', with L's columns in the order of elimination. Its seed is fixed."""

    cdef cnp.ndarray order, pivots, ends, rows, shares

    def __init__(self, Py_ssize_t n, cnp.ndarray pairs, weights):
        """The edges' ends and weights are overwritten."""
        cdef Py_ssize_t n_halves = 2 * pairs.shape[0], half, limit = 1, n_done = 0, before, i, vertex
        links, neighbours = np.empty(n_halves, np.intp), np.empty((n, sizeof(Neighbour)), np.uint8)
        lists = np.full((3, n), NONE, np.intp)
        lists[1] = 0
        cdef Graph graph = Graph(
            indices(pairs), indices(links), doubles(weights), indices(lists[0]), indices(lists[1]), indices(lists[2]), 1
        )
        cdef Neighbour *found = <Neighbour *> cnp.PyArray_DATA(neighbours)
        self.order, self.pivots, self.ends = np.arange(n), np.zeros(n), np.zeros(n + 1, np.intp)
        self.rows, self.shares = np.empty(0, np.intp), np.empty(0)
        cdef Py_ssize_t *order = indices(self.order)
        cdef Py_ssize_t *end = indices(self.ends)
        cdef double *pivot = doubles(self.pivots)
        cdef Py_ssize_t room = 0
        with nogil:
            for half in range(n_halves):
                attach(&graph, half, graph.target[half ^ 1])
            while n_done < n:
                before = n_done
                for i in range(before, n):
                    vertex = order[i]
                    if graph.degree[vertex] > limit:
                        continue
                    if end[n_done] + limit > room:
                        room = max(2 * room, n_halves) + limit
                        with gil:
                            self.rows, self.shares = np.resize(self.rows, room), np.resize(self.shares, room)
                    order[i], order[n_done] = order[n_done], vertex
                    end[n_done + 1] = end[n_done] + eliminate(
                        &graph, vertex, found, pivot + n_done,
                        <Py_ssize_t *> self.rows.data + end[n_done], <double *> self.shares.data + end[n_done],
                    )
                    n_done += 1
                if 8 * (n_done - before) <= n - before:
                    limit += 1 + limit // 4

    def solve(self, cnp.ndarray b):
        """In place, for each column. The last vertex of each connected component is held at 0."""
        cdef Py_ssize_t n = self.order.shape[0], width = b.shape[1], i, at, c
        cdef const Py_ssize_t *order = indices(self.order)
        cdef const Py_ssize_t *end = indices(self.ends)
        cdef const Py_ssize_t *row = indices(self.rows)
        cdef const double *share = doubles(self.shares)
        cdef const double *pivot = doubles(self.pivots)
        cdef double *x = doubles(b)
        cdef double *own
        cdef double inverse
        with nogil:
            for i in range(n):
                own = x + order[i] * width
                for at in range(end[i], end[i + 1]):
                    for c in range(width):
                        x[row[at] * width + c] += share[at] * own[c]
            for i in range(n - 1, -1, -1):
                own, inverse = x + order[i] * width, 1 / pivot[i] if pivot[i] else 0
                for c in range(width):
                    own[c] *= inverse
                for at in range(end[i], end[i + 1]):
                    for c in range(width):
                        own[c] += share[at] * x[row[at] * width + c]


cdef inline void attach(Graph *graph, Py_ssize_t half, Py_ssize_t vertex) noexcept nogil:
    graph.following[half], graph.head[vertex] = graph.head[vertex], half
    graph.degree[vertex] += 1


cdef int lighter_first(const void *a, const void *b) noexcept nogil:
    cdef const Neighbour *p = <const Neighbour *> a
    cdef const Neighbour *q = <const Neighbour *> b
    return (p.weight > q.weight) - (p.weight < q.weight) or (p.half > q.half) - (p.half < q.half)


cdef Py_ssize_t eliminate(
    Graph *graph, Py_ssize_t vertex, Neighbour *found, double *pivot, Py_ssize_t *rows, double *shares
) noexcept nogil:
    """Write the vertex's column, and return its length."""
    cdef Py_ssize_t half = graph.head[vertex], count = 0, other, i, low, high
    cdef double total = 0, drawn
    while half != NONE:
        if graph.weight[half >> 1] > 0:
            other = graph.target[half]
            if graph.seen[other] == NONE:
                graph.seen[other], found[count], count = count, Neighbour(0, 0, half), count + 1
            else:
                graph.degree[other] -= 1
            found[graph.seen[other]].weight += graph.weight[half >> 1]
            graph.weight[half >> 1] = 0
        half = graph.following[half]
    qsort(found, count, sizeof(Neighbour), lighter_first)
    for i in range(count - 1, -1, -1):
        found[i].rest = total
        total += found[i].weight
    pivot[0] = total
    for i in range(count):
        rows[i], shares[i] = graph.target[found[i].half], found[i].weight / total
        graph.seen[rows[i]] = NONE

    # Each neighbour's edge is turned toward a heavier neighbour, drawn in proportion to its weight.
    for i in range(count - 1):
        graph.random = graph.random * 6364136223846793005ULL + 1442695040888963407ULL
        drawn, low, high = (graph.random >> 11) * 2.0 ** -53 * found[i].rest, i + 1, count - 1
        while low < high:
            if found[(low + high) // 2].rest <= drawn:
                high = (low + high) // 2
            else:
                low = (low + high) // 2 + 1
        half = found[i].half
        graph.target[half ^ 1], graph.weight[half >> 1] = rows[low], shares[i] * found[i].rest
        attach(graph, half, rows[low])
    if count:
        graph.degree[rows[count - 1]] -= 1
    return count
