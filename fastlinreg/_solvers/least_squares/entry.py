"""The one way in to least squares and ridge. Functions and estimators only adapt its arguments and results."""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np

from ..._base import T
from ..._data.readers import Reader, occupied
from ..._models import Fit, Path
from ..._runtime import require_memory
from ..plan import Shape, blas_policy, first_answer, has_successor
from ..problem import AlphaGrid, Effort, LinearSolver, RidgeProblem, StalledError, Triangle, alpha_per_target
from ..problem.unscale import as_fit, as_path, warn_if_inaccurate, widened
from .input_rounding import solve_checking_rounding
from .small import fit_small
from .tall import TallSolver

# The Triangle is there if singular values were wanted, and the solver was direct.
RidgeFit: TypeAlias = tuple[Fit, Triangle | None]
_Maker: TypeAlias = Callable[[Reader, RidgeProblem, Effort, Shape], LinearSolver]
_USUAL_EFFORT = Effort()


def fit_ridge(
    reader: Reader, problem: RidgeProblem, effort: Effort = _USUAL_EFFORT, prepared: LinearSolver | None = None
) -> RidgeFit:
    """`prepared` is a solver that has already read and factored these rows."""
    if not isinstance(problem.alpha, float):
        alphas = alpha_per_target(problem.alpha, reader.schema.n_targets)
        problem = problem._replace(alpha=alphas if np.ptp(alphas) else alphas.item(0))
    if prepared is not None:
        return _fit_with(reader, problem, effort, prepared)
    if not effort.want_singular_values and (narrowed := occupied(reader)):
        narrow, columns = narrowed
        return widened(fit_ridge(narrow, problem, effort)[0], columns, reader.schema), None
    return first_answer(SOLVERS, Shape.of(reader), problem, reader, problem, effort)


def fit_ridge_path(reader: Reader, problem: RidgeProblem, grid: AlphaGrid) -> Path:
    schema, count = reader.schema, grid.size
    require_memory(3 * count * schema.n_targets * schema.n_features, f"A path of {count:,} alphas", "Use fewer.")

    def follow(solver: LinearSolver) -> Path:
        alphas = solver.stats.ridge_alphas(grid)
        with blas_policy(schema.n_features, solver.n_rows):
            solve = partial(LinearSolver.path, alphas=alphas)
            _, models = solve_checking_rounding(solver, solve, reader, problem._replace(alpha=alphas))
        warn_if_inaccurate(models, had_rows=reader.has_rows)
        return as_path([models], alphas, schema)

    return with_linear_solver(reader, problem, _USUAL_EFFORT, count, follow)


def with_linear_solver(
    reader: Reader, problem: RidgeProblem, effort: Effort, n_alphas: int, use: Callable[[LinearSolver], T]
) -> T:
    """Call `use` with each of the plan's solvers for so many alphas, until one does not stall."""
    shape = Shape.of(reader)._replace(n_alphas=n_alphas)
    solvers: dict[str, Callable[[], T | None]] = {"small": lambda: None}  # which takes one alpha
    solvers |= {name: partial(_attempt, make, reader, problem, effort, shape, use) for name, make in _MAKERS.items()}
    return first_answer(solvers, shape, problem)


def _attempt(
    make: _Maker, reader: Reader, problem: RidgeProblem, effort: Effort, shape: Shape, use: Callable[[LinearSolver], T]
) -> T | None:
    try:
        return use(make(reader, problem, effort, shape))
    except StalledError:
        return None


def _fit_by(make: _Maker, reader: Reader, problem: RidgeProblem, effort: Effort) -> RidgeFit | None:
    return _attempt(make, reader, problem, effort, Shape.of(reader), partial(_fit_with, reader, problem, effort))


def _fit_with(reader: Reader, problem: RidgeProblem, effort: Effort, solver: LinearSolver) -> RidgeFit:
    with blas_policy(solver.stats.d, solver.n_rows):
        solve = partial(LinearSolver.models, alpha=problem.alpha)
        solver, models = solve_checking_rounding(solver, solve, reader, problem)
        rank, cond = solver.conditioning(want_cond=effort.want_cond) if effort.want_rank else (None, None)
        triangle = solver.triangle() if effort.want_singular_values else None
    had_rows = reader.has_rows and effort.refine is not False
    warn_if_inaccurate(models, had_rows=had_rows, convergence=effort.convergence_warning)
    return as_fit(models, reader, rank, cond), triangle


def _wide(reader: Reader, problem: RidgeProblem, effort: Effort, shape: Shape) -> LinearSolver:
    from .wide import WideSolver  # a tall fit need not wait for these modules

    return WideSolver(reader, problem, effort, may_stall=has_successor("wide", shape, problem))


def _cg(reader: Reader, problem: RidgeProblem, effort: Effort, shape: Shape) -> LinearSolver:
    from .cg import CgSolver

    return CgSolver(reader, problem, effort, shape)


def _lsmr(reader: Reader, problem: RidgeProblem, effort: Effort, shape: Shape) -> LinearSolver:
    from .lsmr import LsmrSolver  # scipy.sparse and scipy.optimize are slow to import

    return LsmrSolver(reader, problem, effort, shape)


_MAKERS: dict[str, _Maker] = {
    "tall": lambda reader, problem, effort, _: TallSolver(reader, problem, effort),
    "wide": _wide,
    "cg": _cg,
    "lsmr": _lsmr,
}
# Each takes (reader, problem, effort), and returns None if it cannot bound its error.
SOLVERS: dict[str, Callable[[Reader, RidgeProblem, Effort], RidgeFit | None]] = {
    "small": fit_small,
    **{name: partial(_fit_by, make) for name, make in _MAKERS.items()},
}
