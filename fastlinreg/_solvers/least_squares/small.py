"""Cholesky, then iterative refinement if needed, for a small dense problem of full rank with one target.

TallSolver would spend several times as long on its bookkeeping as on such a fit. This calls the same
kernels in the same order, so the answer is the same to the bit.
"""

import numpy as np

from ..._data.moments import sums_of
from ..._data.readers import Reader
from ..._kernels import gram, residuals, triangular
from ..._kernels.extremes import singular_range
from ..._kernels.regressions import Regressions, contraction
from ..._models import Fit
from ..linalg import MAX_STEPS
from ..plan import refinement_goal, thresholds
from ..problem import EPS, GUARANTEE, MAX_PLAIN_ALPHA, ROUNDING, STORED_ERROR, Effort, RidgeProblem, Triangle
from .escalation import MIN_RSS_SHARE
from .input_rounding import total_rounding


def fit_small(reader: Reader, problem: RidgeProblem, effort: Effort) -> tuple[Fit, Triangle | None] | None:
    """Return None if the problem needs scaling or rank decisions, or the error estimate exceeds the guarantee."""
    assert isinstance(problem.alpha, float)
    schema, limits, rows = reader.schema, thresholds(), reader.collect() if reader.has_rows else None
    sums = reader.known_sums = reader.sums() if rows is None else sums_of(rows)  # they are one block
    d, weight, centred = schema.n_features, sums.weight, problem.fit_intercept
    alpha = problem.alpha * weight if problem.mean_loss else problem.alpha
    if effort.refine != "auto" or not (sums.scaling.is_identity and weight and alpha < MAX_PLAIN_ALPHA):
        return None
    products, target = sums.gram(centred=centred), np.array([d], np.intp)
    shift, remainder, sum_squares, norms, floor = gram.column_stats(
        weight, sums.means, sums.products.diagonal(), d, centred, STORED_ERROR
    )
    penalty, scale = None, norms[:d]
    lower, order = triangular.pivoted_cholesky(products, None, floor, ROUNDING, target)
    largest, smallest = singular_range(lower, order, scale)
    if lower.shape[1] < d or contraction(ROUNDING, largest, smallest, False) > limits.max_contraction:
        return None
    if schema.precision and smallest <= total_rounding(scale, shift[:d], weight, schema.precision):
        return None  # the weakest direction may be only the input's rounding
    cond, triangle = largest / smallest, Triangle(lower[:d]) if effort.want_singular_values else None
    if alpha:
        penalty, scale = np.full(d, alpha), np.sqrt(sum_squares[:d] + alpha)
        lower, order = triangular.pivoted_cholesky(products, penalty, floor, ROUNDING, target)
        largest, smallest = singular_range(lower, order, scale, roughly=True)
    regression = Regressions(
        weight, sum_squares, remainder, centred, lower, order, 0, penalty, scale, largest, smallest, ROUNDING, False
    )
    goal = refinement_goal((sums.n_rows or 0) * (d + 1), limits) if effort.extra_refinement else GUARANTEE
    if rows is not None and regression.needs_rows(goal, MIN_RSS_SHARE):
        table, spreads = rows.table(), norms / weight**0.5
        while regression.step(residuals.measure(table, shift, target, regression.coef, spreads), goal):
            if regression.n_steps == MAX_STEPS:
                break
    if (error := regression.worst_error()) > GUARANTEE:
        return None
    coef, intercept = residuals.narrow(regression.coef, target, shift)
    rss, total = max(regression.rss.item(), 0.0), sum_squares.item(d)
    mse, r2, is_vector = rss / weight, 1 - rss / total if total else 1.0, schema.y_is_vector
    fit = Fit(
        coef=coef[0] if is_vector else coef,
        intercept=intercept.item() if is_vector else intercept,
        mse=mse if is_vector else np.array([mse]),
        r2=r2 if is_vector else np.array([r2]),
        n_rows=sums.n_rows,
        feature_names=schema.feature_names,
        method="cholesky+refinement" if regression.n_steps else "cholesky",
        n_passes=reader.n_passes + regression.n_steps,
        rank=d,
        cond=cond,
        error_estimate=error + EPS + reader.rounding,
        n_iter=None,
        converged=True,
        _pipeline=schema.pipeline,
        _has_intercept=centred,
    )
    return fit, triangle
