"""Ordinary least squares and ridge: the public functions."""

from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from .._data.entry import open_data, schema_of
from .._data.memory import require_memory
from .._data.moments import Moments
from .._data.options import flag, non_negative
from .._data.reader import ArrayReader, Reader
from .._data.sums import summarise
from .._types import Floats
from .._warnings import ConvergenceWarning
from .alphas import check_alpha, count_or_grid, one_for_each, ridge_grid
from .conjugate import solve_if_quick
from .input_rounding import warn_of_rounding, without_rounding
from .jobs import Job, Options
from .report import Models, as_fit, in_user_units, solve_targets, stack, warn_if_short
from .results import Fit, Path
from .route import Route
from .routing import blas_policy, iterations_worth_trying, routes
from .short_way import is_plain, plain_fit
from .tall import Tall


def ols(
    X: Any,
    y: Any = None,
    *,
    sample_weight: Any = None,
    fit_intercept: bool = True,
    positive: bool = False,
    rcond: float | None = None,
    refine: bool | Literal["auto"] = "auto",
) -> Fit:
    """Minimise sum_i s_i (y_i - w'x_i - b)^2. Where many w do, return the shortest.

    Up to a condition number of 1e10, the coefficients are within 1e-10 of the exact solution.
    `error_estimate` says how close this fit is, and an `AccuracyWarning` is raised past 1e-6.

    Parameters
    ----------
    X, y
        An n x d array, sparse matrix or table, and n or n x k labels. Or a Source or Moments, alone.
    sample_weight
        The weights s, which act as repeats.
    fit_intercept
        Whether to fit b. It is outside the norm that "shortest" refers to.
    positive
        Allow no negative coefficient.
    rcond
        Drop the singular values of the centred, scaled columns below this share of the largest.
        By default, only what rounding in the stored values could explain is dropped.
    refine
        "auto" reads the rows again where the promise needs it, or where that costs next to nothing.
        True always does. False never does, whatever the accuracy.
    """
    if not isinstance(refine, str):
        refine = flag("refine", refine)
    elif refine != "auto":
        raise ValueError(f'refine must be "auto", True or False, not {refine!r}.')
    options = Options(flag("fit_intercept", fit_intercept), flag("positive", positive), refine=refine)
    if rcond is not None:
        options.rcond = non_negative("rcond", rcond)
        if options.rcond >= 1:
            raise ValueError(f"rcond must be below 1, not {rcond}: that would drop every direction.")
        if positive:
            raise ValueError("rcond cannot be combined with positive=True. Leave one of them out.")
    return _fit(open_data(X, y, sample_weight), 0.0, options)


def ridge(
    X: Any,
    y: Any = None,
    *,
    alpha: ArrayLike = 1.0,
    sample_weight: Any = None,
    fit_intercept: bool = True,
    standardize: bool = False,
    positive: bool = False,
) -> Fit:
    """Minimise sum_i s_i (y_i - w'x_i - b)^2 + alpha |w|^2, as accurately as `ols`.

    `alpha` is a number, or one for each target. With `standardize`, the penalty applies to the
    coefficients of features scaled to variance 1 (ddof=0), and `coef` is still in the user's units.
    The other arguments are those of `ols`.
    """
    options = Options.checked(fit_intercept, positive=positive, standardize=standardize)
    alphas = check_alpha(alpha)
    return _fit(penalisable(open_data(X, y, sample_weight)), alphas, options)


def ridge_path(
    X: Any,
    y: Any = None,
    *,
    alphas: ArrayLike = 100,
    sample_weight: Any = None,
    fit_intercept: bool = True,
    standardize: bool = False,
) -> Path:
    """`ridge` for many alphas, which share their passes over the rows.

    `alphas` is an array, or a count for a geometric grid: from 100 times the sum of the features'
    squared lengths, where the coefficients are near 0, down to 1e-6 times the least of them.
    """
    options = Options.checked(fit_intercept, standardize=standardize)
    count, grid = count_or_grid(alphas)
    data = penalisable(open_data(X, y, sample_weight))
    schema = schema_of(data)
    require_memory(3 * count * schema.n_targets * schema.n_features, f"A path of {count:,} alphas", "Use fewer.")

    groups = []
    for route in routes(data, options):
        grid = ridge_grid(route.design, count) if grid is None else grid
        solve = partial(_solve_path, alphas=grid)
        with blas_policy(route.design, route.n_rows):
            groups.append(solve(route))
            if schema.precision and without_rounding(route, groups[-1], solve, data, is_penalised=bool(grid.all())):
                warn_of_rounding()
    warn_if_short(stack(groups), had_rows=isinstance(data, Reader))

    assert grid is not None
    coefs = np.concatenate([group.coef.reshape(count, -1, schema.n_features) for group in groups], axis=1)
    intercepts = np.concatenate([group.intercept.reshape(count, -1) for group in groups], axis=1)
    target = 0 if schema.y_is_vector else slice(None)
    return Path(grid, coefs[:, target], intercepts[:, target], schema.feature_names)


def _solve_path(route: Route, alphas: Floats) -> Models:
    targets = route.design.targets
    solutions = route.solve([Job(alpha, targets) for alpha in alphas.tolist()])
    return in_user_units(route.design, solutions, np.tile(targets, len(alphas)))


def _fit(data: Reader | Moments, alpha: float | Floats, options: Options) -> Fit:
    if not (isinstance(data, ArrayReader) and isinstance(alpha, float) and is_plain(data, options)):
        return fit_linear(data, alpha, options)[0]
    sums, data.n_passes = summarise(data.rows), 1
    fit = plain_fit(data.rows, sums, alpha, options.fit_intercept)
    return fit or fit_linear(data, alpha, options, prepared=Tall(data.schema.n_features, sums, data, options))[0]


def fit_linear(
    data: Reader | Moments,
    alpha: float | Floats,
    options: Options,
    convergence: type[Warning] = ConvergenceWarning,
    prepared: Route | None = None,
) -> tuple[Fit, list[Route]]:
    """Fit checked data. The routes are returned too, for estimators that report more than a Fit does.

    `prepared` saves reading the data, if that has been done.
    """
    if not isinstance(alpha, float):
        alpha = one_for_each(alpha, schema_of(data).n_targets)
    elif alpha and prepared is None and (patience := iterations_worth_trying(data, options)):
        assert isinstance(data, Reader)
        if (quick := solve_if_quick(data.collect(), alpha, options, patience)) is not None:
            return as_fit(quick, data, data.n_rows), []
    groups, taken, start, rank, cond = [], [], 0, None, None
    for route in routes(data, options) if prepared is None else [prepared]:
        stop = start + len(route.design.squares) - route.design.d
        with blas_policy(route.design, route.n_rows):
            route, models = _solve(route, alpha if isinstance(alpha, float) else alpha[start:stop], data, options)
            groups.append(models)
            if start == 0 and options.describe:
                rank, cond = route.conditioning()
        taken.append(route)
        start = stop

    models = stack(groups)
    had_rows = not isinstance(data, Moments) and options.refine is not False
    warn_if_short(models, had_rows=had_rows, convergence=convergence)
    return as_fit(models, data, route.n_rows, rank, cond), taken


def _solve(route: Route, alpha: float | Floats, data: Reader | Moments, options: Options) -> tuple[Route, Models]:
    """The models, and the route that gave them."""
    models, precision = solve_targets(route, alpha), schema_of(data).precision
    if not precision or models.method == "svd":  # the user's own cut-off has dropped the weakest directions
        return route, models
    solve = partial(solve_targets, alpha=alpha)
    if reduced := without_rounding(route, models, solve, data, is_penalised=bool(np.all(alpha))):
        if options.drop_rounding and not options.positive:
            return reduced
        warn_of_rounding()
    return route, models


def penalisable(data: Reader | Moments) -> Reader | Moments:
    if isinstance(data, Moments) and data.n is None:
        raise ValueError(
            "Ridge weighs alpha against sums over the rows, so it needs their count. Give from_covariance an n."
        )
    return data
