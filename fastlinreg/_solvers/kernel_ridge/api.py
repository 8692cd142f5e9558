"""Kernel ridge and the RBF kernel: the public functions."""

from collections.abc import Callable
from typing import Any

from numpy.typing import ArrayLike

from ..._base import Floats, positive
from ..._data.blocks import FeaturePipeline
from ..._data.sources import open_rows, source
from ..._models import features_of
from ..._runtime import require_memory
from ..problem import Effort, check_alpha
from . import tiles
from .arguments import kernel_problem
from .entry import KERNEL_MATRIX, checked_rows, fit_kernel
from .functions import RadialKernel, as_points
from .model import KernelFit


def rbf_kernel(X: Any, Y: Any = None, *, gamma: float | None = None) -> Floats:
    """The matrix of exp(-gamma |x - y|^2) for each row x of X and y of Y, to 1e-12 wherever the points lie.

    Y defaults to X, and gamma to 1 / d.
    """
    chosen, reader = None if gamma is None else positive("gamma", gamma), source(X)._open(once=True)
    reader.require_order(KERNEL_MATRIX)
    points, others = as_points(checked_rows(reader)), None
    if Y is not None:
        try:
            columns = reader.schema.inputs
            if columns.steps:  # Y stands beside X's features, not its raw rows
                columns = FeaturePipeline(reader.schema.n_features, reader.schema.feature_names)
            (reader := features_of(Y, columns)).require_order(KERNEL_MATRIX)
            others = as_points(checked_rows(reader))
        except (TypeError, ValueError) as error:
            raise type(error)(f"Y must be like X, and in its place: {error}") from None
    n, m = points.shape[0], (points if others is None else others).shape[0]
    require_memory(n * m, f"A kernel matrix of {n:,} x {m:,}", "flr.kernels.rbf_matvec multiplies by it in no space.")
    return tiles.matrix(RadialKernel(chosen or 1 / points.shape[1], manhattan=False), points, others)


def kernel_ridge(
    X: Any,
    y: Any = None,
    *,
    alpha: ArrayLike = 1.0,
    gamma: float | None = None,
    kernel: str | Callable[[Any, Any], Any] = "rbf",
    degree: float = 3,
    coef0: float = 1.0,
    fit_intercept: bool = False,
    method: str = "auto",
    n_centers: int | None = None,
    seed: int = 0,
    sample_weight: Any = None,
) -> KernelFit:
    """Minimise sum_i s_i (y_i - f(x_i) - b)^2 + alpha |f|^2 over f = sum_i a_i k(., x_i).

    Without weights or an intercept, a = (K + alpha I)^-1 y.

    Parameters
    ----------
    alpha
        A number, or one for each target.
    kernel, gamma, degree, coef0
        "linear" is x'y, "poly" is (gamma x'y + coef0)^degree, "rbf" is exp(-gamma |x - y|^2) and
        "laplacian" is exp(-gamma |x - y|_1); gamma defaults to 1 / d. With "precomputed", X is the
        kernel matrix. A function takes two matrices of rows or, far more slowly, two rows.
    fit_intercept
        Whether to fit b, which is not penalised.
    method
        "cholesky" and "cg" are exact, and "auto" picks between them. "cg" needs no n x n matrix.
        "nystrom" approximates, with f built on `n_centers` of the rows (1,000 by default), and
        holds no others.
    seed
        For the choice of centres, and of cg's preconditioner.
    """
    problem = kernel_problem(kernel, degree, coef0, fit_intercept, method, n_centers, seed)
    if gamma is not None and callable(kernel):
        raise ValueError("gamma is not passed to a kernel function. Build it in, as with functools.partial.")
    problem = problem._replace(alpha=check_alpha(alpha), gamma=None if gamma is None else positive("gamma", gamma))
    return fit_kernel(open_rows(X, y, sample_weight, "Kernel ridge"), problem, Effort())
