"""A small dense problem, as a stack of one for the small solver: _kernels/c/small.h."""

from ..._data.moments import sums_of
from ..._data.readers import Reader
from ..._kernels.small import SmallSolver
from ..._models import Fit
from ..linalg import MAX_STEPS
from ..plan import refinement_goal, thresholds
from ..problem import GUARANTEE, MAX_PLAIN_ALPHA, ROUNDING, STORED_ERROR, ColumnStats, Effort, RidgeProblem, Triangle
from .escalation import MIN_RSS_SHARE
from .input_rounding import has_large_terms, input_error

SMALL_SOLVER = SmallSolver(ROUNDING, STORED_ERROR, MIN_RSS_SHARE, MAX_STEPS)


def fit_small(reader: Reader, problem: RidgeProblem, effort: Effort) -> tuple[Fit, Triangle | None] | None:
    """Return None if the problem needs scaling or rank decisions, or the error estimate exceeds the guarantee."""
    alpha, has_intercept, limits = problem.alpha, problem.fit_intercept, thresholds()
    d, k, names, y_is_vector, _, pipeline, precision = reader.schema
    if effort.refine != "auto":
        return None
    if reader.has_rows:
        table = (rows := reader.collect()).table()
        reader.known_sums = sums = reader.known_sums or sums_of(rows, table)  # they are one block
    else:
        table, sums = None, reader.sums()
    n, _, weight, means, products, scaling, _, _, target_squares = sums
    assert isinstance(alpha, float)
    alpha *= weight if problem.mean_loss else 1
    if not (scaling.is_identity and alpha < MAX_PLAIN_ALPHA and target_squares is None):
        return None
    goal = refinement_goal((n or 0) * (d + k) * k, limits) if effort.extra_refinement else GUARANTEE
    tolerances = goal, limits.max_contraction, input_error(precision) if precision else 2 * STORED_ERROR
    coef, intercept, mse, r2, error, rank, n_steps, cond, lower = SMALL_SOLVER.solve_one(
        weight, means, products, d, alpha, table, y_is_vector, has_intercept, tolerances,
        effort.want_rank, effort.want_singular_values,
    )  # fmt: skip
    if error > GUARANTEE or (precision and alpha and has_large_terms(coef, ColumnStats.of(sums, problem))):
        return None
    method = "cholesky+refinement" if n_steps else "cholesky"
    fit = Fit(  # keywords would cost a tiny fit a tenth of its time
        coef, intercept, mse, r2, n, names, method, reader.n_passes + n_steps, rank if cond else None, cond,
        error + reader.rounding, None, True, 0, None, None, pipeline, None, has_intercept,
    )  # fmt: skip
    return fit, None if lower is None else Triangle(lower if rank == d else lower[:, lower.diagonal() > 0])
