"""Call fastlinreg's loops from your own compiled function: here, a race between LMS step sizes."""

import numba
import numpy as np

import fastlinreg as flr
from fastlinreg.kernels import gd_steps, lms_steps


@numba.njit
def held_out_errors(X, y, step_sizes):
    """Learn from the first half of the rows with each step size, and score on the second."""
    half, errors = len(y) // 2, np.full(len(step_sizes), np.inf)
    for i, step_size in enumerate(step_sizes):
        w = np.zeros(X.shape[1])
        if lms_steps(X[:half], y[:half], w, step_size) == half:  # fewer rows done means that it diverged
            errors[i] = np.mean((y[half:] - X[half:] @ w) ** 2)
    return errors


@numba.njit
def descend(M, b, n_steps):
    w = np.zeros(len(b))
    gd_steps(M, b, w, n_steps)
    return w


random = np.random.default_rng(0)
X = random.standard_normal((20_000, 5))
y = X @ [1, 2, 3, 4, 5] + random.standard_normal(len(X))

step_sizes = np.geomspace(1e-5, 1, 6)
for step_size, error in zip(step_sizes, held_out_errors(X, y, step_sizes), strict=True):
    print(f"LMS with step {step_size:.0e}: " + (f"held-out mse {error:.3f}" if error < np.inf else "diverges"))

operator = flr.gd_operator(X, y, fit_intercept=False)
print("20 steps of descent:", descend(operator.M, operator.b, 20).round(3))
