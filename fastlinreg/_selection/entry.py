"""The ways in to cross-validating ridge and the Lasso. Functions and estimators only adapt them."""

import sys
from collections.abc import Callable, Sequence
from itertools import repeat
from typing import NamedTuple

import numpy as np

from .._base import Floats
from .._data.readers import Reader
from .._runtime import blas_threads
from .._solvers.lasso import LassoFit, fit_lasso, lasso_alphas
from .._solvers.plan import Shape, first_answer
from .._solvers.problem import AlphaGrid, Effort, LassoProblem, RidgeProblem, ValidationProblem
from .folds import Folds
from .lasso_folds import GramLassoFolds, LassoFolds, RowLassoFolds
from .leave_one_out_tall import TallLeaveOneOut
from .leave_one_out_wide import WideLeaveOneOut
from .ridge_folds import GramRidgeFolds, RefittedRidgeFolds
from .scoring import HeldOut, Rule, across_folds, choose

_HELD_OUT: dict[str, Callable[..., HeldOut]] = {
    "tall": TallLeaveOneOut,
    "wide": WideLeaveOneOut,
    "gram": GramRidgeFolds,
    "refit": RefittedRidgeFolds,
}
_LASSO_FOLDS: dict[str, Callable[..., LassoFolds]] = {"gram": GramLassoFolds, "working_set": RowLassoFolds}


def hold_out(reader: Reader, folds: Folds | None, problem: RidgeProblem, effort: Effort) -> HeldOut:
    """Read the rows, ready to score ridge at any alphas. Without folds, it is leave-one-out."""
    validation, of_folds = ValidationProblem(problem, folds.count if folds else None), [folds] if folds else []
    return first_answer(_HELD_OUT, Shape.of(reader), validation, reader, *of_folds, problem, effort)


class LassoValidation(NamedTuple):
    problem: LassoProblem  # the chosen one, with its alpha
    refit: LassoFit  # to all the rows
    alphas: Floats  # candidates x alphas
    errors: Floats  # candidates x folds x alphas
    converged: bool  # in every fold


def validate_lasso(
    reader: Reader, folds: Folds, candidates: Sequence[LassoProblem], effort: Effort, grid: AlphaGrid, rule: Rule
) -> LassoValidation:
    """The candidates differ only in their l1_ratio, and share one pass over the rows."""
    n_folds = folds.count or sys.maxsize  # labels are not counted until the rows are read
    shape = Shape.of(reader)._replace(n_alphas=max(grid.size, 2), n_folds=n_folds)
    prepared = first_answer(_LASSO_FOLDS, shape, candidates[0], reader, folds, candidates[0].unpenalised)
    with blas_threads(1):
        alphas = np.array([lasso_alphas(prepared.whole, problem, effort, grid) for problem in candidates])
        errors, converged = zip(*map(prepared.errors, alphas, candidates, repeat(effort)), strict=True)
    curves = [across_folds(own) for own in errors]
    best = int(np.argmin([mse.min() for mse, _ in curves]))
    problem = candidates[best]._replace(alpha=float(alphas[best, choose(*curves[best], rule)]))
    refit = fit_lasso(reader, problem, effort, prepared=prepared.whole)
    return LassoValidation(problem, refit, alphas, np.array(errors), all(converged))
