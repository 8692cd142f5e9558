"""Cross-validation: the public functions."""

from typing import Any

from numpy.typing import ArrayLike

from ..._data.blas import blas_threads
from ..._data.folds import Folds, open_folds
from ..._data.options import flag
from ..._data.reader import Reader
from ..._types import Floats
from ..alphas import count_or_grid, ridge_grid
from ..jobs import Options
from ..lasso.api import check_eps, check_settings, fit_lasso, warn_unless
from ..lasso.path import default_grid
from ..least_squares import fit_linear
from ..results import CrossValidation, Fit
from ..route import Route
from ..routing import blas_policy
from .feature_side import FromFeatureSide
from .lasso_folds import LassoFolds
from .leave_one_out import LeaveOneOut
from .ridge_folds import ridge_fold_errors
from .row_side import FromRowSide
from .scoring import Rule, across_folds, check_rule, choose


def lasso_cv(
    X: Any,
    y: Any = None,
    *,
    alphas: ArrayLike = 100,
    eps: float = 1e-3,
    cv: Any = 5,
    rule: Rule = "min",
    l1_ratio: float = 1.0,
    penalty_factor: ArrayLike | None = None,
    sample_weight: Any = None,
    fit_intercept: bool = True,
    standardize: bool = False,
    positive: bool = False,
    tol: float = 1e-6,
    max_iter: int = 100_000,
) -> CrossValidation[Fit]:
    """Choose the Lasso's alpha by its error on held-out rows, and fit all the rows with it.

    On tall data, every fold and alpha comes from one pass over the rows.

    Parameters
    ----------
    cv
        A number of contiguous folds, a fold label for each row, the name of a column of X that
        holds such labels, a scikit-learn splitter, or (train, test) pairs of row numbers.
    rule
        "min" takes the alpha of least error. "1se" takes the largest within one standard error of it.

    The other arguments are those of `lasso_path`. `standardize` is redone in each fold.
    """
    options = Options.checked(fit_intercept, positive=positive, standardize=standardize)
    (count, grid), eps = count_or_grid(alphas), check_eps(eps)
    check_rule(rule)
    reader, folds = open_folds(X, y, sample_weight, cv)
    if folds is None:
        raise TypeError("cv must be a number of folds, a label for each row or a splitter, not None.")
    settings = check_settings(reader, l1_ratio, penalty_factor, options.positive, tol, max_iter)

    prepared = LassoFolds(reader, folds, options)
    with blas_threads(1):
        grid = default_grid(prepared.whole, settings, count, eps) if grid is None else grid
        errors, converged = prepared.errors(grid, settings)
    mse, standard_errors = across_folds(errors)
    alpha = float(grid[choose(mse, standard_errors, rule)])
    fit = fit_lasso(reader, alpha, settings, options, problem=prepared.whole).fit
    warn_unless(converged and fit.converged, settings)
    return CrossValidation(alpha, grid, mse, standard_errors, fit)


def ridge_cv(
    X: Any,
    y: Any = None,
    *,
    alphas: ArrayLike = 100,
    cv: Any = None,
    rule: Rule = "min",
    sample_weight: Any = None,
    fit_intercept: bool = True,
    standardize: bool = False,
) -> CrossValidation[Fit]:
    """Choose ridge's alpha by its error on held-out rows, and fit all the rows with it.

    `cv=None` is leave-one-out, in closed form. It treats weights as precisions: the error is the
    mean of weight times squared residual, over the rows of positive weight. It standardises once.
    Other values of `cv`, and `rule`, are as for `lasso_cv`; `alphas` is as for `ridge_path`.
    """
    options = Options(flag("fit_intercept", fit_intercept), standardize=flag("standardize", standardize), polish=False)
    count, grid = count_or_grid(alphas)
    check_rule(rule)
    reader, folds = open_folds(X, y, sample_weight, cv)
    grid, mse, standard_errors, route = ridge_errors(reader, folds, count, grid, options)
    alpha = float(grid[choose(mse, standard_errors, rule)])
    return CrossValidation(alpha, grid, mse, standard_errors, fit_linear(reader, alpha, options, prepared=route)[0])


def ridge_errors(
    reader: Reader, folds: Folds | None, count: int, grid: Floats | None, options: Options
) -> tuple[Floats, Floats, Floats, Route | None]:
    """The alphas, their held-out errors with standard errors, and any route that the final fit can reuse."""
    if folds is not None:
        grid, errors, route = ridge_fold_errors(reader, folds, count, grid, options)
        return grid, *across_folds(errors), route
    prepared = leave_one_out(reader, options)
    grid = ridge_grid(prepared.design, count) if grid is None else grid
    with blas_policy(prepared.design, reader.n_rows):
        by_target, standard_errors = prepared.errors(grid)
    return grid, by_target.mean(axis=1), standard_errors, prepared.route


def leave_one_out(reader: Reader, options: Options) -> LeaveOneOut:
    if reader.n_rows is not None and reader.n_rows <= reader.schema.n_features + 1:
        return FromRowSide(reader.collect(), options)
    return FromFeatureSide(reader, options)
