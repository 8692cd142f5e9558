"""Ordinary least squares and ridge: the public functions."""

from typing import Any, Literal

from numpy.typing import ArrayLike

from ..._base import flag, non_negative
from ..._data.sources import open_data
from ..._models import Fit, Path
from ..problem import AlphaGrid, Effort, RidgeProblem, require_row_count
from .entry import fit_ridge, fit_ridge_path

_AUTO, _LEAST_SQUARES = "auto", RidgeProblem()


def ols(
    X: Any,
    y: Any = None,
    *,
    sample_weight: Any = None,
    fit_intercept: bool = True,
    positive: bool = False,
    rcond: float | None = None,
    refine: bool | Literal["auto"] = "auto",
    absorb: Any = None,
) -> Fit:
    """Minimise sum_i s_i (y_i - w'x_i - b)^2. Where many w do, return the minimum-norm one.

    Up to a condition number of 1e10, the coefficients are within 1e-10 of the exact solution.
    `error_estimate` says how close this fit is, and an `AccuracyWarning` is raised past 1e-6.

    Parameters
    ----------
    X, y
        An n x d array, sparse matrix or table, and n or n x k targets. Or a Source or Moments, alone.
    sample_weight
        The weights s, which act as repeats.
    fit_intercept
        Whether to fit b. It does not count towards the norm that is minimised.
    positive
        Allow no negative coefficient.
    rcond
        Drop the singular values of the centred, scaled columns below this share of the largest.
        By default, only what rounding in the stored values could explain is dropped.
    refine
        "auto" reads the rows again where the accuracy guarantee needs it, or where that costs next to
        nothing. True always does. False never does, whatever the accuracy.
    absorb
        A level for each row, the name of a column of X that holds them, or a list of either. Each level gets
        an effect of its own, as from a dummy, with no limit on their number. They are in `Fit.effects`.
    """
    if fit_intercept is True and positive is False and rcond is None and refine is _AUTO and absorb is None:
        return fit_ridge(open_data(X, y, sample_weight), _LEAST_SQUARES)[0]  # a tiny fit would notice the checks
    if not isinstance(refine, str):
        refine = flag("refine", refine)
    elif refine != "auto":
        raise ValueError(f'refine must be "auto", True or False, not {refine!r}.')
    if rcond is not None:
        if (rcond := non_negative("rcond", rcond)) >= 1:
            raise ValueError(f"rcond must be below 1, not {rcond}: that would drop every direction.")
        if positive:
            raise ValueError("rcond cannot be combined with positive=True. Leave one of them out.")
    problem = RidgeProblem(0.0, flag("fit_intercept", fit_intercept), flag("positive", positive), False, rcond)
    if absorb is not None:
        return _with_effects(X, y, sample_weight, absorb, problem, Effort(refine))
    return fit_ridge(open_data(X, y, sample_weight), problem, Effort(refine))[0]


def ridge(
    X: Any,
    y: Any = None,
    *,
    alpha: ArrayLike = 1.0,
    sample_weight: Any = None,
    fit_intercept: bool = True,
    standardize: bool = False,
    positive: bool = False,
    absorb: Any = None,
) -> Fit:
    """Minimise sum_i s_i (y_i - w'x_i - b)^2 + alpha |w|^2, as accurately as `ols`.

    `alpha` is a number, or one for each target. With `standardize`, the penalty applies to the
    coefficients of features scaled to variance 1 (ddof=0), and `coef` is still in the user's units.
    The other arguments are those of `ols`. Absorbed effects are not penalised.
    """
    problem = RidgeProblem.checked(alpha, fit_intercept, positive=positive, standardize=standardize)
    if absorb is not None:
        return _with_effects(X, y, sample_weight, absorb, problem, Effort())
    return fit_ridge(require_row_count(open_data(X, y, sample_weight)), problem)[0]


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
    squared norms, where the coefficients are near 0, down to 1e-6 times the least of them.
    """
    problem, grid = RidgeProblem.checked(0.0, fit_intercept, standardize=standardize), AlphaGrid.checked(alphas)
    return fit_ridge_path(require_row_count(open_data(X, y, sample_weight)), problem, grid)


def _with_effects(*arguments: Any) -> Fit:
    from .absorbed import fit_absorbed  # other fits need not wait for these modules

    return fit_absorbed(*arguments)
