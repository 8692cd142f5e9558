"""Cross-validation: the public functions."""

from typing import Any

from numpy.typing import ArrayLike

from .._base import flag
from .._models import CrossValidation, Fit
from .._solvers.lasso import warn_unless_optimal
from .._solvers.least_squares import fit_ridge
from .._solvers.problem import AlphaGrid, Effort, LassoProblem, RidgeProblem
from .entry import hold_out, validate_lasso
from .folds import CV_KINDS, open_folds
from .scoring import Rule, across_folds, check_rule, choose, choose_for_each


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
        A number of contiguous folds, a fold id for each row, the name of a column of X that
        holds such ids, a scikit-learn splitter, or (train, test) pairs of row numbers.
    rule
        "min" takes the alpha of least error. "1se" takes the largest within one standard error of it
        (Breiman, Friedman, Olshen and Stone, 1984).
    The other arguments are those of `lasso_path`. `standardize` is redone in each fold.
    """
    unpenalised = RidgeProblem.checked(0.0, fit_intercept, positive=positive, standardize=standardize)
    grid, effort = AlphaGrid.checked(alphas, eps), Effort.iterative(tol, max_iter)
    check_rule(rule)
    reader, folds = open_folds(X, y, sample_weight, cv)
    if folds is None:
        raise TypeError(f"cv must be {CV_KINDS}, not None.")
    problem = LassoProblem.checked(unpenalised, 0.0, l1_ratio, penalty_factor, reader.schema)
    result = validate_lasso(reader, folds, [problem], effort, grid, rule)
    warn_unless_optimal(result.converged and result.refit.fit.converged, effort)
    return CrossValidation(result.problem.alpha, result.alphas[0], *across_folds(result.errors[0]), result.refit.fit)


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
    alpha_per_target: bool = False,
) -> CrossValidation[Fit]:
    """Choose ridge's alpha by its error on held-out rows, and fit all the rows with it.

    `cv=None` is leave-one-out, in closed form. It treats weights as precisions: the error is the
    mean of weight times squared residual, over the rows of positive weight. It standardises once.
    Other values of `cv`, and `rule`, are as for `lasso_cv`; `alphas` is as for `ridge_path`.
    With `alpha_per_target`, each column of y gets its own alpha, and the result's `alpha` is an array of them.
    """
    problem, grid = RidgeProblem.checked(0.0, fit_intercept, standardize=standardize), AlphaGrid.checked(alphas)
    check_rule(rule)
    flag("alpha_per_target", alpha_per_target)
    (reader, folds), effort = open_folds(X, y, sample_weight, cv), Effort(extra_refinement=False)
    held_out = hold_out(reader, folds, problem, effort)
    by_target, standard_errors = held_out.errors_by_target(alphas := held_out.stats.ridge_alphas(grid))
    mse = by_target.mean(axis=1)
    if alpha_per_target and not reader.schema.y_is_vector:
        alpha: Any = choose_for_each(held_out, reader, alphas, by_target, rule)
    else:
        alpha = float(alphas[choose(mse, standard_errors, rule)])
    fit, _ = fit_ridge(reader, problem._replace(alpha=alpha), effort, held_out.solver)
    return CrossValidation(alpha, alphas, mse, standard_errors, fit)
