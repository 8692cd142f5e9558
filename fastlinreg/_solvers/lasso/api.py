"""Lasso and elastic net: the public functions."""

from typing import Any

from numpy.typing import ArrayLike

from ..._data.sources import open_data
from ..._models import Fit, Path
from ..problem import AlphaGrid, Effort, LassoProblem, RidgeProblem, starting_point
from .entry import fit_lasso, fit_lasso_path, warn_unless_optimal


def lasso(
    X: Any,
    y: Any = None,
    *,
    alpha: float = 1.0,
    l1_ratio: float = 1.0,
    penalty_factor: ArrayLike | None = None,
    sample_weight: Any = None,
    fit_intercept: bool = True,
    standardize: bool = False,
    positive: bool = False,
    w0: ArrayLike | None = None,
    tol: float = 1e-6,
    max_iter: int = 100_000,
) -> Fit:
    """Minimise sum_i s_i (y_i - w'x_i - b)^2 / (2 sum s) + alpha sum_j p_j (r |w_j| + (1 - r) w_j^2 / 2).

    The answer meets the optimality conditions for every feature, or a `ConvergenceWarning` says
    that it does not. Several targets are fitted independently. With no penalty at all this is
    `ols`, and with `l1_ratio=0` it is `ridge`.

    Parameters
    ----------
    X, y, sample_weight, fit_intercept, standardize, positive
        As for `ridge`.
    l1_ratio
        r above: 1 for the Lasso, less for the elastic net.
    penalty_factor
        p above, one for each feature and not rescaled. 0 leaves a feature unpenalised.
    w0
        Coefficients to start from, shaped like `coef`.
    tol
        The worst violation of the optimality conditions to accept, as a fraction of alpha. It has a
        floor at the level of rounding.
    max_iter
        The most sweeps of coordinate descent and exact solves, together.
    """
    unpenalised = RidgeProblem.checked(0.0, fit_intercept, positive=positive, standardize=standardize)
    effort, reader = Effort.iterative(tol, max_iter), open_data(X, y, sample_weight)
    problem = LassoProblem.checked(unpenalised, alpha, l1_ratio, penalty_factor, schema := reader.schema)
    fit = fit_lasso(reader, problem, effort, starting_point(w0, schema.coef_shape, schema.feature_names)).fit
    warn_unless_optimal(fit.converged, effort)
    return fit


def lasso_path(
    X: Any,
    y: Any = None,
    *,
    alphas: ArrayLike = 100,
    eps: float = 1e-3,
    l1_ratio: float = 1.0,
    penalty_factor: ArrayLike | None = None,
    sample_weight: Any = None,
    fit_intercept: bool = True,
    standardize: bool = False,
    positive: bool = False,
    tol: float = 1e-6,
    max_iter: int = 100_000,
) -> Path:
    """`lasso` for many alphas, each solved from the last, and from one pass over tall data.

    `alphas` is an array, or a count for a geometric grid: from the least alpha at which every
    penalised coefficient is 0, down to `eps` times that. `max_iter` applies to each alpha.
    """
    unpenalised = RidgeProblem.checked(0.0, fit_intercept, positive=positive, standardize=standardize)
    grid, effort = AlphaGrid.checked(alphas, eps), Effort.iterative(tol, max_iter)
    reader = open_data(X, y, sample_weight)
    problem = LassoProblem.checked(unpenalised, 0.0, l1_ratio, penalty_factor, reader.schema)
    return fit_lasso_path(reader, problem, effort, grid)
