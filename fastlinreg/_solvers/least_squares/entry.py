"""The one way in to least squares and ridge. Functions and estimators only adapt its arguments and results."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import TypeAlias

import numpy as np

from ..._data.readers import Reader
from ..._models import Fit, Path
from ..._runtime import require_memory
from ..plan import Shape, blas_policy, first_answer
from ..problem import AlphaGrid, Effort, LinearSolver, RidgeProblem, Triangle, alpha_per_target
from ..problem.unscale import as_fit, as_path, stack, warn_if_inaccurate
from .cg import fit_by_cg
from .input_rounding import solve_checking_rounding
from .small import fit_small
from .tall import tall_solvers

# The Triangle is there if singular values were wanted, and the solver was direct.
RidgeFit: TypeAlias = tuple[Fit, Triangle | None]
_USUAL_EFFORT = Effort()


def fit_ridge(
    reader: Reader, problem: RidgeProblem, effort: Effort = _USUAL_EFFORT, prepared: LinearSolver | None = None
) -> RidgeFit:
    """`prepared` is a solver that has already read and factored these rows."""
    if not isinstance(problem.alpha, float):
        alphas = alpha_per_target(problem.alpha, reader.schema.n_targets)
        problem = problem._replace(alpha=alphas if np.ptp(alphas) else alphas.item(0))
    if prepared is not None:
        return _fit_with(lambda *_: [prepared], reader, problem, effort)
    return first_answer(SOLVERS, Shape.of(reader), problem, reader, problem, effort)


def fit_ridge_path(reader: Reader, problem: RidgeProblem, grid: AlphaGrid) -> Path:
    schema, count, alphas, groups = reader.schema, grid.size, None, []
    require_memory(3 * count * schema.n_targets * schema.n_features, f"A path of {count:,} alphas", "Use fewer.")
    for solver in linear_solvers(reader, problem, _USUAL_EFFORT):
        alphas = solver.stats.ridge_alphas(grid) if alphas is None else alphas
        with blas_policy(schema.n_features, solver.n_rows):
            solve = partial(LinearSolver.path, alphas=alphas)
            groups.append(solve_checking_rounding(solver, solve, reader, problem._replace(alpha=alphas))[1])
    warn_if_inaccurate(stack(groups), had_rows=reader.has_rows)
    assert alphas is not None
    return as_path(groups, alphas, schema)


def linear_solvers(reader: Reader, problem: RidgeProblem, effort: Effort) -> Iterable[LinearSolver]:
    """The plan's solver for any number of alphas: one for all the targets, or one for each group of them in turn."""
    solvers = dict.fromkeys(SOLVERS, lambda *_: None) | _LINEAR_SOLVERS  # the others take a single alpha
    return first_answer(solvers, Shape.of(reader), problem, reader, problem, effort)


def _fit_with(
    make: Callable[..., Iterable[LinearSolver]], reader: Reader, problem: RidgeProblem, effort: Effort
) -> RidgeFit:
    groups, start, rank, cond, triangle = [], 0, None, None, None
    for solver in make(reader, problem, effort):
        stop = start + len(solver.stats.scaling.targets)
        own = problem if isinstance(problem.alpha, float) else problem._replace(alpha=problem.alpha[start:stop])
        with blas_policy(solver.stats.d, solver.n_rows):
            solver, models = solve_checking_rounding(solver, partial(LinearSolver.models, alpha=own.alpha), reader, own)
            if start == 0 and effort.want_rank:
                rank, cond = solver.conditioning()
            if start == 0 and effort.want_singular_values:
                triangle = solver.triangle()
        groups.append(models)
        start = stop
    models = stack(groups)
    had_rows = reader.has_rows and effort.refine is not False
    warn_if_inaccurate(models, had_rows=had_rows, convergence=effort.convergence_warning)
    return as_fit(models, reader, rank, cond), triangle


def _wide(reader: Reader, problem: RidgeProblem, effort: Effort) -> list[LinearSolver]:
    from .wide import WideSolver  # a tall fit need not wait for its modules

    return [WideSolver(reader, problem, effort)]


def _lsmr(reader: Reader, problem: RidgeProblem, effort: Effort) -> list[LinearSolver]:
    from .lsmr import LsmrSolver  # scipy.sparse and scipy.optimize are slow to import

    return [LsmrSolver(reader, problem, effort)]


_LINEAR_SOLVERS: dict[str, Callable[..., Iterable[LinearSolver]]] = {
    "tall": tall_solvers,
    "wide": _wide,
    "lsmr": _lsmr,
}
# Each takes (reader, problem, effort), and returns None if it cannot bound its error within the guarantee.
SOLVERS: dict[str, Callable[[Reader, RidgeProblem, Effort], RidgeFit | None]] = {
    "small": fit_small,
    "cg": fit_by_cg,
    **{name: partial(_fit_with, make) for name, make in _LINEAR_SOLVERS.items()},
}
