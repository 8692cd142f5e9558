"""The one way in to the Lasso and the elastic net. Functions and estimators only adapt its arguments and results."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ..._base import Floats, warn
from ..._data.readers import Reader, occupied
from ..._models import Fit, Path
from ..._runtime import blas_threads, require_memory
from ..least_squares import fit_ridge
from ..plan import Shape, first_answer, has_successor, suits_plain_descent
from ..problem import AlphaGrid, Effort, LassoProblem, RidgeProblem, as_fit, as_path, widened
from .data import GramData, LassoData, RowData
from .objective import Level, duality_gaps
from .path import PathFollower, as_models, followers, lasso_alphas
from .plain_descent import descend_plainly

SOLVERS: dict[str, Callable[[Reader, RidgeProblem], LassoData]] = {
    "gram": lambda reader, problem: GramData(reader.sums(for_fit=True), problem),
    "working_set": lambda reader, problem: RowData.of(reader.collect(), problem),
}

_MAX_RESUMED_SUPPORT = 512  # Newton steps would shed a larger one's wrong members too slowly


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
    problem = problem._replace(alpha=alpha)
    if prepared is None and problem.penalty_factor is None and (narrowed := occupied(reader)):
        narrow, columns = narrowed
        own = fit_lasso(narrow, problem, effort, None if w0 is None else w0[:, columns])
        return own._replace(fit=widened(own.fit, columns, reader.schema))

    def solve(name: str, read: Callable[[Reader, RidgeProblem], LassoData]) -> LassoFit | None:
        data = read(reader, problem.unpenalised)
        return _fit(data, reader, problem, effort, w0, may_give_up=has_successor(name, shape, problem))

    if prepared is not None:
        found = _fit(prepared, reader, problem, effort, w0, may_give_up=False)
        assert found is not None
        return found
    shape = Shape.of(reader)
    return first_answer({name: partial(solve, name, read) for name, read in SOLVERS.items()}, shape, problem)


def _fit(
    data: LassoData, reader: Reader, problem: LassoProblem, effort: Effort, w0: Floats | None, *, may_give_up: bool
) -> LassoFit | None:
    """Plain descent, and then the exact solver for each target that it leaves unsolved."""
    stats, alpha, targets = data.stats, problem.alpha, data.stats.targets
    coef, rss, gaps = np.zeros((len(targets), stats.d)), np.empty(len(targets)), np.full(len(targets), np.nan)
    n_iter, levels, converged = np.zeros(len(targets), np.intp), np.full(len(targets), np.inf), True
    with blas_threads(1):
        if w0 is None and stats.scaling.is_identity and (may_give_up or suits_plain_descent(data.size)):
            terms = Level(data.penalty(stats.d, problem), alpha, effort.tol).terms()
            coef, gradient, rss, n_iter, levels = descend_plainly(data, terms, effort.max_iter // 2)
            if may_give_up and levels.any():
                return None
            gaps = duality_gaps(terms, coef, gradient, rss) if effort.want_duality_gap else gaps
        for i in np.flatnonzero(levels).tolist():
            follower = PathFollower(data, stats.d + i, problem, effort)
            if w0 is not None:
                start = np.ldexp(w0[i], stats.scaling.features - stats.scaling.targets[i])
                follower.warm_start(start.clip(0) if problem.unpenalised.positive else start, alpha)
            elif 0 < np.count_nonzero(coef[i]) <= _MAX_RESUMED_SUPPORT:
                follower.resume(coef[i].copy(), levels[i] * alpha)
            n_iter[i], is_optimal = follower.solve_at(alpha)
            follower.warn_if_unresolved(alpha)
            coef[i], rss[i], converged = follower.solver.coef, follower.solver.rss(), converged and is_optimal
            if effort.want_duality_gap:
                gaps[i] = follower.duality_gap(alpha)
    fit = as_fit(as_models(data, coef, rss, targets, int(n_iter.max()), converged), reader)
    return LassoFit(fit, n_iter.tolist(), stats.scaling.unscale_targets(gaps / stats.weight, power=2))


def fit_lasso_path(
    reader: Reader, problem: LassoProblem, effort: Effort, grid: AlphaGrid, log: list[tuple[int, float]] | None = None
) -> Path:
    schema, size = reader.schema, grid.size
    require_memory(2 * size * schema.n_targets * schema.n_features, f"A path of {size:,} alphas", "Use fewer.")
    shape = Shape.of(reader)._replace(n_alphas=max(size, 2))
    data = first_answer(SOLVERS, shape, problem, reader, problem.unpenalised)
    with blas_threads(1):
        alphas = lasso_alphas(data, problem, effort, grid)
        models = [follower.models(alphas.tolist(), log) for follower in followers(data, problem, effort)]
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
