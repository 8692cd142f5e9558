"""The first two rungs of the ladder, for a plain problem: dense rows in one block, one target, and full rank.

The general route would spend several times as long on its own bookkeeping as on such a fit. This
calls the same kernels in the same order, so the answer is the same to the bit, and declines all else.
"""

import numpy as np

from .._data.block import Block
from .._data.cutting import is_one_block
from .._data.reader import ArrayReader
from .._data.sums import Sums
from .._kernels import gram, residuals, triangular
from .._kernels.extremes import singular_range
from .._kernels.regressions import Regressions, contraction
from .design import EPS, MAX_PLAIN_ALPHA, PROMISE, ROUNDING, STORED_ERROR
from .input_rounding import total_rounding
from .jobs import Options
from .ladder import CANCELLED, MAX_CONTRACTION, goal_for
from .refine import MAX_STEPS
from .results import Fit

# The BLAS keeps matrices of this size on one thread without being told.
_MAX_FEATURES = 60


def is_plain(reader: ArrayReader, options: Options) -> bool:
    rows, d = reader.rows, reader.schema.n_features
    return (
        options.refine == "auto"
        and not (options.positive or options.standardize or options.rcond is not None)
        and rows.schema.y_is_vector
        and d <= min(_MAX_FEATURES, rows.n_rows - 1)
        and not (rows.is_sparse or rows.is_deferred or reader.rounding)
        and is_one_block(rows.n_rows, d + 1)
    )


def plain_fit(rows: Block, sums: Sums, alpha: float, fit_intercept: bool) -> Fit | None:
    d, weight = rows.schema.n_features, sums.weight
    if sums.exponents is not None or not weight or alpha >= MAX_PLAIN_ALPHA:
        return None
    products, target = sums.gram(centred=fit_intercept), np.array([d], np.intp)
    shift, remainder, squares, lengths, noise = gram.describe(
        weight, sums.means, sums.products.diagonal(), d, fit_intercept, STORED_ERROR
    )

    penalty, scale = None, lengths[:d]
    root, order = triangular.pivoted_cholesky(products, None, noise, ROUNDING, target)
    largest, smallest = singular_range(root, order, scale)
    if root.shape[1] < d or contraction(ROUNDING, largest, smallest, False) > MAX_CONTRACTION:
        return None
    cond = largest / smallest
    if (precision := rows.schema.precision) and smallest <= total_rounding(lengths[:d], shift[:d], weight, precision):
        return None  # the general route examines what may be only the input's rounding
    if alpha:
        penalty, scale = np.full(d, alpha), np.sqrt(squares[:d] + alpha)
        root, order = triangular.pivoted_cholesky(products, penalty, noise, ROUNDING, target)
        largest, smallest = singular_range(root, order, scale, roughly=True)

    found = Regressions(weight, squares, remainder, root, order, 0, penalty, scale, largest, smallest, ROUNDING, False)
    goal = goal_for(rows.n_rows * (d + 1))
    if found.needs_rows(goal, CANCELLED):
        table, spreads = rows.table(), lengths / weight**0.5
        while found.step(residuals.measure(table, shift, target, found.coef, spreads), goal):
            if found.n_steps == MAX_STEPS:
                break
    if (error := found.worst_error()) > PROMISE:
        return None

    coef, intercept = residuals.narrow(found.coef, target, shift)
    left, total = max(found.residual_squares.item(), 0.0), squares.item(d)
    return Fit(
        coef=coef[0],
        intercept=intercept.item(),
        mse=left / weight,
        r2=1 - left / total if total else 1.0,
        n_rows=rows.n_rows,
        feature_names=rows.schema.feature_names,
        method="cholesky+refinement" if found.n_steps else "cholesky",
        n_passes=1 + found.n_steps,
        rank=d,
        cond=cond,
        error_estimate=error + EPS,
        n_iter=None,
        converged=True,
        _recipe=rows.schema.recipe,
        _has_intercept=fit_intercept,
    )
