"""The checked arguments of a kernel fit, and the kernel that they describe."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np

from ..._base import flag, non_negative, whole_number
from ..._data.blocks import Block
from ..problem import KernelProblem
from . import tiles
from .functions import CustomKernel, Kernel, Points, PolynomialKernel, PrecomputedKernel, RadialKernel, as_points
from .matrix import require_symmetric

KERNELS = ("linear", "poly", "rbf", "laplacian", "precomputed")
_DEFAULT_CENTERS = 1000
_METHODS = ("auto", "cholesky", "cg", "nystrom")


def kernel_problem(
    kernel: Any, degree: Any, coef0: Any, fit_intercept: Any, method: Any, n_centers: Any, seed: Any
) -> KernelProblem:
    if not (callable(kernel) or isinstance(kernel, Kernel) or (isinstance(kernel, str) and kernel in KERNELS)):
        raise ValueError(f"kernel must be a function or one of {', '.join(KERNELS)}, not {kernel!r}.")
    if not isinstance(method, str) or method not in _METHODS:
        raise ValueError(f"method must be one of {', '.join(_METHODS)}, not {method!r}.")
    if method == "nystrom" and kernel == "precomputed":
        raise ValueError('method="nystrom" needs the rows themselves, not a precomputed kernel.')
    if not (isinstance(coef0, Real) and math.isfinite(coef0)):
        raise ValueError(f"coef0 must be a finite number, not {coef0!r}.")
    if not (isinstance(seed, Integral) and int(seed) >= 0):
        raise ValueError(f"seed must be a whole number of at least 0, not {seed!r}.")
    degree, fit_intercept = non_negative("degree", degree), flag("fit_intercept", fit_intercept)
    n_centers = _DEFAULT_CENTERS if n_centers is None else whole_number("n_centers", n_centers)
    return KernelProblem(kernel, degree, float(coef0), fit_intercept, method, n_centers, int(seed))


def kernel_for(problem: KernelProblem, rows: Block, *, copy: bool = False) -> tuple[Kernel, Points]:
    """The kernel, and the rows as it takes them."""
    points, kind = as_points(rows, copy=copy and problem.kernel != "precomputed"), problem.kernel
    gamma = 1 / rows.schema.n_features if problem.gamma is None else problem.gamma
    if not isinstance(kind, str):
        return kind if isinstance(kind, Kernel) else CustomKernel.probed(kind, points), points
    if kind == "precomputed":
        return _precomputed(points), np.arange(rows.n_rows)
    if kind == "linear":
        # With an intercept the origin changes no prediction, and one amid the rows saves digits.
        centred = problem.fit_intercept and not rows.is_sparse
        return PolynomialKernel(1.0, 0.0, 1, np.median(points[rows.weights() > 0], axis=0) if centred else None), points
    if kind in ("rbf", "laplacian"):
        return RadialKernel(gamma, kind == "laplacian"), points
    return PolynomialKernel(gamma, problem.coef0, problem.degree), points


def _precomputed(matrix: Points) -> PrecomputedKernel:
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"A precomputed kernel matrix must be square, but the shape of X is {matrix.shape}.")
    for rows in tiles.stretches(matrix.shape[0]):
        require_symmetric(matrix[rows, : rows.stop], matrix[: rows.stop, rows])
    return PrecomputedKernel(matrix)
