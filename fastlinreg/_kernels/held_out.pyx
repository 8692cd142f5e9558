# cython: boundscheck=False, wraparound=False
"""Sums of squared errors over rows and over targets, in one sweep."""

import numpy as np

ctypedef fused number:
    float
    double


def squared_errors(const double[:, ::1] Y, const number[:, :, ::1] fitted, const double[:, ::1] factors):
    """The errors are factors[i, a] (Y[i, t] - fitted[i, a, t])^2. Return their sums over i, and over t.

    A row whose first factor is 0 is not read.
    """
    cdef Py_ssize_t n = fitted.shape[0], m = fitted.shape[1], k = fitted.shape[2], i, a, t
    if Y.shape[0] != n or Y.shape[1] != k or factors.shape[0] != n or factors.shape[1] != m:
        raise ValueError("the shapes do not match")
    sums = np.zeros((m, k)), np.zeros((n, m)), np.zeros(k + 3)
    cdef double[:, ::1] by_target = sums[0], by_row = sums[1]
    cdef double[::1] errors = sums[2]
    cdef double factor, residual, even, odd
    with nogil:
        for i in range(n):
            if factors[i, 0] == 0:
                continue
            if k == 1:  # then it is the loop over alphas that vectorises
                for a in range(m):
                    residual = Y[i, 0] - (&fitted[i, 0, 0])[a]
                    by_row[i, a] = factors[i, a] * residual * residual
                    (&by_target[0, 0])[a] += by_row[i, a]
                continue
            for a in range(m):
                factor, even, odd = factors[i, a], 0, 0
                for t in range(k):
                    residual = Y[i, t] - fitted[i, a, t]
                    errors[t] = factor * residual * residual
                    by_target[a, t] += errors[t]
                for t in range(0, k, 4):  # so that no addition waits for the last
                    even += errors[t] + errors[t + 1]
                    odd += errors[t + 2] + errors[t + 3]
                by_row[i, a] = even + odd
    return sums[:2]
