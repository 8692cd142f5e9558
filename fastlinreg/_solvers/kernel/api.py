"""Kernel ridge and the RBF kernel: the public functions."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..._data.block import Block
from ..._data.cutting import check_in_pieces
from ..._data.entry import open_rows, source
from ..._data.memory import require_memory
from ..._data.options import positive
from ..._data.passes import Need
from ..._data.reader import Reader
from ..._data.recipe import Recipe
from ..._data.sums import require_weight
from ..._types import Floats
from ..._warnings import ConvergenceWarning
from ..alphas import check_alpha, one_for_each
from ..predict import features_of
from . import tiles
from .exact import Dual, solve_exact
from .functions import Kernel, Points, Precomputed, Radial, as_points
from .model import KernelFit
from .nystrom import Basis, draw_sample, solve_on_features, warn_if_unrepeatable
from .settings import Settings
from .system import System

_MATRIX = Need("A kernel matrix")


def rbf_kernel(X: Any, Y: Any = None, *, gamma: float | None = None) -> Floats:
    """The matrix of exp(-gamma |x - y|^2) for each row x of X and y of Y, to 1e-12 wherever the points lie.

    Y defaults to X, and gamma to 1 / d.
    """
    chosen, reader = None if gamma is None else positive("gamma", gamma), source(X)._open(once=True)
    reader.require_order(_MATRIX)
    points, others = as_points(checked_rows(reader)), None
    if Y is not None:
        try:
            columns = reader.schema.inputs
            if columns.steps:  # Y stands beside X's features, not its raw rows
                columns = Recipe(reader.schema.n_features, reader.schema.feature_names)
            (reader := features_of(Y, columns)).require_order(_MATRIX)
            others = as_points(checked_rows(reader))
        except (TypeError, ValueError) as error:
            raise type(error)(f"Y must be like X, and in its place: {error}") from None
    n, m = points.shape[0], (points if others is None else others).shape[0]
    require_memory(n * m, f"A kernel matrix of {n:,} x {m:,}", "flr.kernels.rbf_matvec multiplies by it in no space.")
    return tiles.matrix(Radial(chosen or 1 / points.shape[1], manhattan=False), points, others)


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
    settings = Settings(kernel, degree, coef0, fit_intercept, method, n_centers, seed)
    if gamma is not None and callable(kernel):
        raise ValueError("gamma is not passed to a kernel function. Build it in, as with functools.partial.")
    alphas, chosen = check_alpha(alpha), None if gamma is None else positive("gamma", gamma)
    return fit_kernel(open_rows(X, y, sample_weight, "Kernel ridge"), alphas, chosen, settings)


def fit_kernel(
    reader: Reader,
    alpha: float | Floats,
    gamma: float | None,
    settings: Settings,
    convergence: type[Warning] = ConvergenceWarning,
) -> KernelFit:
    alphas = one_for_each(alpha, reader.schema.n_targets)
    if settings.method == "nystrom":
        sample = draw_sample(reader, settings.n_centers, settings.seed)
        basis = Basis(settings.kernel_for(sample.rows, gamma)[0], sample, settings.n_centers, settings.seed)
        basis.warn_if_blurred(float(alphas.min()))
        models = solve_on_features(basis.features(reader), alphas, settings.fit_intercept)
        warn_if_unrepeatable(reader)
        dual = Dual(basis.dual_coef(models.coef), models.intercept, "nystrom", None, True)
        return _as_fit(dual, basis.kernel, basis.centres, reader)

    rows = kernel_rows(reader, settings)
    kernel, points = settings.kernel_for(rows, gamma)
    weights, labels = rows.weights(), rows.labels().T
    kept = np.flatnonzero(weights)
    system = System(kernel, points[kept], np.sqrt(weights[kept]))
    coef, intercept, duals = np.zeros(labels.shape), np.zeros(len(labels)), []
    for value in np.unique(alphas).tolist():
        targets = np.flatnonzero(alphas == value)
        cells = np.ix_(targets, kept)
        duals.append(
            solve_exact(
                system, labels[cells], value, settings.fit_intercept, settings.method, settings.seed, convergence
            )
        )
        coef[cells], intercept[targets] = duals[-1][:2]
    dual = duals[0]._replace(coef=coef, intercept=intercept, converged=all(dual.converged for dual in duals))
    return _as_fit(dual, kernel, points.copy(), reader)


def kernel_rows(reader: Reader, settings: Settings) -> Block:
    """A precomputed kernel's columns stand for its rows, in their order."""
    if settings.kernel == "precomputed":
        reader.require_order(_MATRIX)
    return checked_rows(reader)


def checked_rows(reader: Reader) -> Block:
    rows = reader.collect()
    check_in_pieces(rows)
    require_weight(rows.weights().max(initial=rows.n_rows == 0))
    return rows


def _as_fit(dual: Dual, kernel: Kernel, centers: Points, reader: Reader) -> KernelFit:
    schema, is_precomputed = reader.schema, isinstance(kernel, Precomputed)
    return KernelFit(
        dual_coef=dual.coef[0] if schema.y_is_vector else np.ascontiguousarray(dual.coef.T),
        intercept=dual.intercept.item() if schema.y_is_vector else dual.intercept,
        centers=None if is_precomputed else centers,
        method=dual.method,
        n_iter=dual.n_iter,
        converged=dual.converged,
        n_rows=reader.n_rows,
        feature_names=schema.feature_names,
        _kernel=None if is_precomputed else kernel,
        _inputs=schema.inputs,
    )
