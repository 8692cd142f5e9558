"""The one way in to the Lasso and the elastic net. Functions and estimators only adapt its arguments and results."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._base import Floats, warn
from ..._data.readers import Reader
from ..._models import Fit, Path
from ..._runtime import blas_threads, require_memory
from ..least_squares import fit_ridge
from ..plan import Shape, first_answer
from ..problem import AlphaGrid, Effort, LassoProblem, Models, RidgeProblem, as_fit, as_path, stack
from .data import GramData, LassoData, RowData
from .path import followers, lasso_alphas

SOLVERS: dict[str, Callable[[Reader, RidgeProblem], LassoData]] = {
    "gram": lambda reader, problem: GramData(reader.sums(), problem),
    "working_set": lambda reader, problem: RowData.of(reader.collect(), problem),
}


class LassoFit(NamedTuple):
    """A Fit, and for each target what scikit-learn's estimators also report."""

    fit: Fit
    n_iter: list[int]
    duality_gaps: Floats  # in the objective's units, if they were wanted


def fit_lasso(
    reader: Reader, problem: LassoProblem, effort: Effort, w0: Floats | None = None, prepared: LassoData | None = None
) -> LassoFit:
    """The caller warns if it has not converged. `prepared` saves reading the rows, if that has been done."""
    k, alpha = reader.schema.n_targets, problem.alpha * problem.penalises_any
    if alpha == 0 or (problem.l1_ratio == 0 and problem.penalty_factor is None):
        fit, _ = fit_ridge(reader, problem.unpenalised._replace(alpha=alpha, mean_loss=True), effort)
        return LassoFit(fit, [fit.n_iter or 0] * k, np.zeros(k))
    data = prepared or _read(reader, problem)
    stats, models, gaps = data.stats, list[Models](), np.full(k, np.nan)
    with blas_threads(1):
        for i, follower in enumerate(followers(data, problem, effort)):
            if w0 is not None:
                coef = np.ldexp(w0[i], stats.scaling.features - stats.scaling.targets[i]) * stats.varies
                follower.warm_start(coef.clip(0) if problem.unpenalised.positive else coef, alpha)
            models.append(follower.models([alpha]))
            if effort.want_duality_gap:
                gaps[i] = follower.duality_gap(alpha) / stats.weight
    n_iter = [model.n_iter or 0 for model in models]
    return LassoFit(as_fit(stack(models), reader), n_iter, stats.scaling.unscale_targets(gaps, power=2))


def fit_lasso_path(reader: Reader, problem: LassoProblem, effort: Effort, grid: AlphaGrid) -> Path:
    schema, size = reader.schema, grid.size
    require_memory(2 * size * schema.n_targets * schema.n_features, f"A path of {size:,} alphas", "Use fewer.")
    data = _read(reader, problem)
    with blas_threads(1):
        alphas = lasso_alphas(data, problem, effort, grid)
        models = [follower.models(alphas.tolist()) for follower in followers(data, problem, effort)]
    warn_unless_optimal(all(model.converged for model in models), effort)
    path = as_path(models, alphas, schema)
    if alphas[-1] == 0:  # the minimum-norm solution, which is not the path's limit
        fit, _ = fit_ridge(reader, problem.unpenalised, effort)
        path.coefs[alphas == 0], path.intercepts[alphas == 0] = fit.coef, fit.intercept
    return path


def warn_unless_optimal(converged: bool, effort: Effort) -> None:
    if not converged:
        warn(
            f"The optimality conditions were not met within max_iter={effort.max_iter}, so the coefficients "
            "may be far off. Raise max_iter, tol or alpha.",
            effort.convergence_warning,
        )


def _read(reader: Reader, problem: LassoProblem) -> LassoData:
    return first_answer(SOLVERS, Shape.of(reader), problem, reader, problem.unpenalised)
