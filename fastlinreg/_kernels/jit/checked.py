"""The Numba half of `flr.kernels`: shapes are checked here, where Python and users' compiled code both pass.

The arrays are float64 with the right number of axes, in any layout.
"""

import math

import numpy as np

from ..._base.types import Floats
from . import gradient, kernel, lms, radial
from .lanes import copy


@kernel
def gd_steps(M: Floats, b: Floats, w: Floats, n_steps: int) -> None:
    d = len(w)
    if M.shape != (d, d) or len(b) != d:
        raise ValueError("gd_steps: M must be d x d, where b and w have length d.")
    if n_steps < 0:
        raise ValueError("gd_steps: n_steps must be at least 0.")
    moved = w.copy()
    gradient.affine_steps(np.ascontiguousarray(M), np.ascontiguousarray(b), moved, n_steps)
    copy(moved, w, d)


@kernel
def lms_steps(X: Floats, y: Floats, w: Floats, step_size: float) -> int:
    n, d = X.shape
    if len(y) != n or len(w) != d:
        raise ValueError("lms_steps: X must be n x d, where y has length n and w has length d.")
    if not 0 <= step_size < math.inf:
        raise ValueError("lms_steps: step_size must be finite and at least 0.")
    model, no_lag, gauges, rule = np.zeros(d + 1), np.zeros(0), np.zeros(3), np.zeros(5)
    rule[lms.GAIN] = 2 * step_size
    for j in range(d):
        model[j], gauges[lms.START_NORM] = w[j], math.hypot(gauges[lms.START_NORM], w[j])
    done = lms.dense_rows(np.ascontiguousarray(X), np.ascontiguousarray(y), np.empty(n), model, no_lag, gauges, rule, 0)
    copy(model, w, d)
    return done


@kernel
def _check_points(X: Floats, Y: Floats, gamma: float) -> None:
    if X.shape[1] != Y.shape[1]:
        raise ValueError("X and Y must have the same number of columns.")
    if not 0 < gamma < math.inf:
        raise ValueError("gamma must be finite and above 0.")


@kernel
def rbf_block(X: Floats, Y: Floats, gamma: float, out: Floats) -> None:
    _check_points(X, Y, gamma)
    if out.shape != (len(X), len(Y)):
        raise ValueError("rbf_block: out must have a row for each row of X, and a column for each row of Y.")
    contiguous = np.ascontiguousarray(out)
    radial.block(np.ascontiguousarray(X), np.ascontiguousarray(Y), float(gamma), False, contiguous, 0, 0)
    if contiguous.ctypes.data != out.ctypes.data:
        for i in range(len(X)):
            copy(contiguous[i], out[i], len(Y))


@kernel
def rbf_matvec(X: Floats, Y: Floats, gamma: float, v: Floats, out: Floats) -> None:
    _check_points(X, Y, gamma)
    if len(v) != len(Y) or len(out) != len(X):
        raise ValueError("rbf_matvec: v must have a value for each row of Y, and out for each row of X.")
    V = v.copy().reshape(1, len(v))
    found, _ = radial.products(np.ascontiguousarray(X), np.ascontiguousarray(Y), float(gamma), False, V, V[:0])
    copy(found[0], out, len(X))
