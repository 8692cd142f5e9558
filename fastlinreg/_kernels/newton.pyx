"""The exact minimiser among coefficients with given signs, for the objective of descent.pyx.

With the signs fixed the objective is a quadratic, so a Newton step solves it however correlated the columns are, as in
Osborne, Presnell and Turlach (2000). Along a path the support changes little, so its Cholesky factor is updated.
"""

cimport numpy as cnp
from libc.math cimport copysign, hypot, sqrt
from libc.string cimport memmove
from scipy.linalg.cython_blas cimport dtpsv

from .support cimport doubles, indices, zeros

import numpy as np

cnp.import_array()

# The diagonal is increased by this fraction. If the support's columns are dependent, the step then runs
# far along their null vector, lowering the objective, until a coefficient reaches 0 and leaves.
cdef double DAMPING = 1e-14


cdef inline Py_ssize_t row_start(Py_ssize_t i) noexcept nogil:
    return i * (i + 1) // 2


cdef class SupportFactor:
    """The packed lower Cholesky factor of G + diag(l2), on `members` in the order that they joined."""

    cdef cnp.ndarray packed, members, ridges
    cdef int size

    def __cinit__(self):
        self.packed, self.members, self.ridges = zeros(0), np.empty(0, np.intp), zeros(0)

    def n_reusable(self, coef, l2):
        """How many members the next step could keep."""
        cdef const Py_ssize_t *member = indices(self.members)
        cdef const double *w = doubles(coef)
        cdef const double *new_ridge = doubles(l2)
        cdef const double *ridge = doubles(self.ridges)
        cdef Py_ssize_t i, kept = 0
        for i in range(self.size):
            if ridge[i] != new_ridge[member[i]]:
                return 0
            kept += w[member[i]] != 0
        return kept

    def step(self, cnp.ndarray gram, cnp.ndarray coef, gradient, l1, l2, bint positive):
        """Move `coef` to the minimiser, dropping each coefficient that would change sign on the way."""
        if self.n_reusable(coef, l2) <= self.size // 2:
            self.size = 0
        self.update(gram, coef, l2)

        cdef cnp.ndarray space = zeros(5 * self.size)
        cdef double *neg_gradient = doubles(space)
        cdef double *sign = neg_gradient + self.size
        cdef double *move = sign + self.size
        cdef double *work = move + self.size
        cdef double *factor = doubles(self.packed)
        cdef double *ridge = doubles(self.ridges)
        cdef Py_ssize_t *member = indices(self.members)
        cdef double *w = doubles(coef)
        cdef const double *g = doubles(gradient)
        cdef const double *lasso = doubles(l1)
        cdef double fraction
        cdef Py_ssize_t i, j, leaving
        cdef int one = 1
        with nogil:
            for i in range(self.size):
                j = member[i]
                sign[i] = copysign(1, w[j]) if positive or lasso[j] > 0 else 0  # 0: free to cross
                neg_gradient[i] = g[j] - ridge[i] * w[j] - lasso[j] * sign[i]
            while self.size:
                memmove(move, neg_gradient, self.size * sizeof(double))
                dtpsv(b"U", b"T", b"N", &self.size, factor, move, &one)
                dtpsv(b"U", b"N", b"N", &self.size, factor, move, &one)
                fraction, leaving = 1, -1
                for i in range(self.size):
                    if sign[i] * (w[member[i]] + fraction * move[i]) < 0:
                        fraction, leaving = -w[member[i]] / move[i], i
                for i in range(self.size):
                    j = member[i]
                    w[j] += fraction * move[i]
                    if i == leaving or sign[i] * w[j] < 0:
                        w[j] = 0
                    neg_gradient[i] *= 1 - fraction
                if leaving < 0:
                    break
                for i in range(leaving, self.size - 1):
                    neg_gradient[i], sign[i] = neg_gradient[i + 1], sign[i + 1]
                self.size = remove(factor, member, ridge, self.size, leaving, work)

    cdef update(self, cnp.ndarray gram, cnp.ndarray coef, l2):
        """Make the members the support of `coef`."""
        is_new = coef != 0
        cdef Py_ssize_t total = np.count_nonzero(is_new), room, ld = gram.shape[1], i, j, k
        is_new[self.members[: self.size]] = False
        cdef cnp.ndarray joining = np.flatnonzero(is_new), space = zeros(2 * self.size)
        if total > self.members.shape[0]:
            room = min(2 * total, ld)
            self.packed = np.append(self.packed, zeros(row_start(room) - self.packed.shape[0]))
            self.members, self.ridges = np.resize(self.members, room), np.resize(self.ridges, room)

        cdef double *factor = doubles(self.packed)
        cdef double *ridge = doubles(self.ridges)
        cdef double *work = doubles(space)
        cdef Py_ssize_t *member = indices(self.members)
        cdef const Py_ssize_t *new = indices(joining)
        cdef const double *matrix = doubles(gram)
        cdef const double *w = doubles(coef)
        cdef const double *new_ridge = doubles(l2)
        cdef double *row
        cdef double pivot
        cdef int one = 1
        with nogil:
            for i in reversed(range(self.size)):
                if w[member[i]] == 0:
                    self.size = remove(factor, member, ridge, self.size, i, work)
            for k in range(total - self.size):
                j, row = new[k], factor + row_start(self.size)
                for i in range(self.size):
                    row[i] = matrix[j * ld + member[i]]
                dtpsv(b"U", b"T", b"N", &self.size, factor, row, &one)
                pivot = matrix[j * ld + j] + new_ridge[j]
                for i in range(self.size):
                    pivot -= row[i] * row[i]
                # A pivot below 0 shows how large the rounding is, and must stay above it.
                row[self.size] = sqrt(max(pivot, -pivot) + DAMPING * matrix[j * ld + j])
                member[self.size], ridge[self.size] = j, new_ridge[j]
                self.size += 1


cdef int remove(double *factor, Py_ssize_t *member, double *ridge, int size, Py_ssize_t k, double *work) noexcept nogil:
    """Delete row k, restore the triangle by Givens rotations, and return the size. `work` holds 2 size numbers."""
    cdef double *cosine = work
    cdef double *sine = work + size
    cdef const double *old
    cdef double *new
    cdef double bulge, entry, norm
    cdef Py_ssize_t i, j
    for i in range(k + 1, size):
        old, new = factor + row_start(i), factor + row_start(i - 1)
        bulge = old[k]
        memmove(new, old, k * sizeof(double))
        for j in range(k + 1, i):
            entry = old[j]
            new[j - 1] = cosine[j] * entry + sine[j] * bulge
            bulge = cosine[j] * bulge - sine[j] * entry
        norm = hypot(old[i], bulge)
        cosine[i], sine[i], new[i - 1] = old[i] / norm, bulge / norm, norm
        member[i - 1], ridge[i - 1] = member[i], ridge[i]
    return size - 1
