"""Lasso and elastic net: the public functions."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..._data.blas import blas_threads
from ..._data.entry import open_data, schema_of
from ..._data.memory import require_memory
from ..._data.moments import Moments
from ..._data.names import by_feature
from ..._data.options import non_negative, starting_point, whole_number
from ..._data.reader import Reader
from ..._types import Floats
from ..._warnings import ConvergenceWarning, warn
from ..alphas import count_or_grid
from ..jobs import Options
from ..least_squares import fit_linear
from ..report import Models, as_fit, stack
from ..results import Fit, Path
from .objective import Settings
from .path import default_grid, follow, followers
from .problems import Problem, read_problem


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
        The worst violation of the optimality conditions to accept, as a share of alpha. It has a
        floor at the level of rounding.
    max_iter
        The most sweeps of coordinate descent and exact solves, together.
    """
    alpha = non_negative("alpha", alpha)
    options = Options.checked(fit_intercept, positive=positive, standardize=standardize)
    data = open_data(X, y, sample_weight)
    settings = check_settings(data, l1_ratio, penalty_factor, options.positive, tol, max_iter)
    schema = schema_of(data)
    fit = fit_lasso(data, alpha, settings, options, starting_point(w0, schema.coef_shape, schema.feature_names)).fit
    warn_unless(fit.converged, settings)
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
    options = Options.checked(fit_intercept, positive=positive, standardize=standardize)
    (count, grid), eps = count_or_grid(alphas), check_eps(eps)
    data = open_data(X, y, sample_weight)
    settings, schema = check_settings(data, l1_ratio, penalty_factor, options.positive, tol, max_iter), schema_of(data)
    require_memory(2 * count * schema.n_targets * schema.n_features, f"A path of {count:,} alphas", "Use fewer.")

    problem = read_problem(data, options)
    with blas_threads(1):
        grid = default_grid(problem, settings, count, eps) if grid is None else grid
        paths = [
            follow(problem, follower, target, grid.tolist())
            for target, follower in enumerate(followers(problem, settings), schema.n_features)
        ]
    warn_unless(all(path.converged for path in paths), settings)
    if schema.y_is_vector:
        path = Path(grid, paths[0].coef, paths[0].intercept, schema.feature_names)
    else:
        coefs, intercepts = np.stack([p.coef for p in paths], axis=1), np.stack([p.intercept for p in paths], axis=1)
        path = Path(grid, coefs, intercepts, schema.feature_names)
    if grid[-1] == 0:
        shortest, _ = fit_linear(data, 0.0, options)
        path.coefs[grid == 0], path.intercepts[grid == 0] = shortest.coef, shortest.intercept
    return path


class LassoFit(NamedTuple):
    """A Fit, and for each target what scikit-learn's estimators also report."""

    fit: Fit
    n_iter: list[int]
    duality_gaps: Floats  # in the objective's units


def fit_lasso(
    data: Reader | Moments,
    alpha: float,
    settings: Settings,
    options: Options,
    start: Floats | None = None,
    problem: Problem | None = None,
) -> LassoFit:
    """Fit checked data, without warning. `problem` saves reading it, if that has been done."""
    schema, factors = schema_of(data), settings.factors
    unpenalised = alpha == 0 or (factors is not None and not factors.any())
    if unpenalised or (settings.l1_ratio == 0 and factors is None):
        fit, _ = fit_linear(data, 0.0 if unpenalised else alpha, replace(options, mean_loss=True))
        return LassoFit(fit, [fit.n_iter or 0] * schema.n_targets, np.zeros(schema.n_targets))

    problem = problem or read_problem(data, options)
    design, d = problem.design, schema.n_features
    exponents = design.all_exponents()[:-1]
    models: list[Models] = []
    gaps = []
    with blas_threads(1):
        for target, follower in enumerate(followers(problem, settings), d):
            if start is not None:
                coef = np.ldexp(start[target - d], exponents[:d] - exponents[target]) * np.isfinite(design.noise)
                follower.jump(coef.clip(0) if settings.positive else coef, alpha)
            models.append(follow(problem, follower, target, [alpha]))
            gaps.append(follower.duality_gap(alpha) / design.weight)
    with np.errstate(over="ignore"):
        in_units = np.ldexp(gaps, 2 * exponents[d:])
    fit = as_fit(stack(models), data, problem.n_rows)
    return LassoFit(fit, [model.n_iter or 0 for model in models], in_units)


def check_settings(
    data: Reader | Moments, l1_ratio: Any, penalty_factor: Any, positive: bool, tol: Any, max_iter: Any
) -> Settings:
    if non_negative("l1_ratio", l1_ratio) > 1:
        raise ValueError(f"l1_ratio must be from 0 to 1, not {l1_ratio}.")
    factors, d = None, schema_of(data).n_features
    if penalty_factor is not None:
        factors = by_feature("penalty_factor", penalty_factor, schema_of(data).feature_names)
        if factors.shape != (d,):
            raise ValueError(f"penalty_factor must have one value for each of {d} features, not shape {factors.shape}.")
        non_negative("penalty_factor", factors.min())
    return Settings(float(l1_ratio), factors, positive, non_negative("tol", tol), whole_number("max_iter", max_iter))


def check_eps(eps: Any) -> float:
    if not 0 < non_negative("eps", eps) <= 1:
        raise ValueError(f"eps must be above 0 and at most 1, not {eps}.")
    return float(eps)


def warn_unless(converged: bool, settings: Settings, category: type[Warning] = ConvergenceWarning) -> None:
    if not converged:
        warn(
            f"The optimality conditions were not met within max_iter={settings.max_iter}, so the coefficients may be "
            "far off. Raise max_iter, tol or alpha.",
            category,
        )
