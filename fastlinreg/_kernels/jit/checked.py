"""The Numba half of `flr.kernels`: shapes are checked here, where Python and users' compiled code both pass.

The arrays are float64 with the right number of axes, in any layout.
"""

import math

import numpy as np

from ..._types import Floats
from . import gradient, kernel, lms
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
    model, yardstick = np.zeros(d + 1), np.zeros(2)
    for j in range(d):
        model[j], yardstick[1] = w[j], math.hypot(yardstick[1], w[j])
    X, y = np.ascontiguousarray(X), np.ascontiguousarray(y)
    done = lms.dense_rows(X, y, np.empty(n), model, model[:0], yardstick, 0, 2.0 * step_size, False, 0.0, 0.0)
    copy(model, w, d)
    return done
