"""Cross-validation: the public functions."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..._data.entry import open_data
from ..._data.folds import Folds, make_folds
from ..._data.moments import Moments
from ..._data.options import flag
from ..._data.source import MappedReader, Reader
from ..._data.tables import positions
from ..alphas import count_or_grid, ridge_grid
from ..design import Options
from ..lasso.api import check_eps, check_settings, fit_lasso, warn_unless
from ..lasso.path import default_grid
from ..least_squares import fit_linear
from ..results import CrossValidation
from ..routing import blas_policy
from .lasso_folds import LassoFolds
from .leave_one_out import leave_one_out
from .ridge_folds import ridge_fold_errors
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
) -> CrossValidation:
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
    options = Options(
        flag("fit_intercept", fit_intercept), flag("positive", positive), flag("standardize", standardize)
    )
    (count, grid), eps = count_or_grid(alphas), check_eps(eps)
    check_rule(rule)
    reader, folds = _with_folds(_open_rows(X, y, sample_weight), cv, X, y)
    settings = check_settings(reader, l1_ratio, penalty_factor, options.positive, tol, max_iter)

    prepared = LassoFolds(reader, folds, options)
    with prepared.whole.blas_policy():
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
) -> CrossValidation:
    """Choose ridge's alpha by its error on held-out rows, and fit all the rows with it.

    `cv=None` is leave-one-out, in closed form. It treats weights as precisions: the error is the
    mean of weight times squared residual, over the rows of positive weight. It standardises once.
    Other values of `cv`, and `rule`, are as for `lasso_cv`; `alphas` is as for `ridge_path`.
    """
    options = Options(flag("fit_intercept", fit_intercept), standardize=flag("standardize", standardize), polish=False)
    count, grid = count_or_grid(alphas)
    check_rule(rule)
    reader = _open_rows(X, y, sample_weight)
    if cv is None:
        prepared = leave_one_out(reader, options)
        grid, route = ridge_grid(prepared.design, count) if grid is None else grid, prepared.route
        with blas_policy(prepared.design):
            by_target, standard_errors = prepared.errors(grid)
        mse = by_target.mean(axis=1)
    else:
        reader, folds = _with_folds(reader, cv, X, y)
        grid, errors, route = ridge_fold_errors(reader, folds, count, grid, options)
        mse, standard_errors = across_folds(errors)
    alpha = float(grid[choose(mse, standard_errors, rule)])
    return CrossValidation(alpha, grid, mse, standard_errors, fit_linear(reader, alpha, options, prepared=route)[0])


def _open_rows(X: Any, y: Any, sample_weight: Any) -> Reader:
    data = open_data(X, y, sample_weight)
    if isinstance(data, Moments):
        raise ValueError("Cross-validation needs the rows, and Moments hold none. Pass the rows, or a Source.")
    return data


def _with_folds(reader: Reader, cv: Any, X: Any, y: Any) -> tuple[Reader, Folds]:
    """The folds, and the rows without the column that labels them, if `cv` names one."""
    names = reader.schema.feature_names
    if not isinstance(cv, str) or names is None:
        return reader, make_folds(cv, reader, X, y)
    (column,) = positions("X", names, [cv])
    others = [j for j in range(len(names)) if j != column]
    if not others:
        raise ValueError(f"X has no columns besides {cv!r}, which cv takes for the fold labels.")
    labels = reader.map_rows(lambda block: _dense_column(block.with_features([column], block.schema).features()))
    schema = reader.schema._replace(n_features=len(others), feature_names=tuple(names[j] for j in others))
    return MappedReader(reader, lambda block: block.with_features(others, schema), schema), make_folds(labels, reader)


def _dense_column(matrix: Any) -> Any:
    return np.array(matrix[:, 0]) if isinstance(matrix, np.ndarray) else matrix.toarray()[:, 0]
