"""Ridge's error on each fold, for many alphas."""

import math
from dataclasses import replace

import numpy as np

from ..._data.block import Block
from ..._data.folds import Folds
from ..._data.reader import ArrayReader, Reader
from ..._types import Floats
from ..alphas import ridge_grid
from ..centring import centre
from ..jobs import Job, Options
from ..report import in_user_units, warn_if_short
from ..route import Route
from ..routing import blas_policy, routes, suits_gram
from ..tall import Tall
from .scoring import in_label_units, require_weights
from .summed_folds import SummedFolds

_VALUES_AT_ONCE = 2**23  # coefficients


def ridge_fold_errors(
    reader: Reader, folds: Folds, count: int, alphas: Floats | None, options: Options
) -> tuple[Floats, Floats, Route | None]:
    """Return the alphas, the errors (folds x alphas) averaged over the targets, and a route to reuse."""
    if suits_gram(reader):
        summed = SummedFolds(reader, folds, options)
        whole = Tall(reader.schema.n_features, summed.whole, reader, options)
        alphas = ridge_grid(whole.design, count) if alphas is None else alphas
        with blas_policy(whole.design):
            mse = summed.errors(np.array([summed.ridge(number, alphas) for number in range(folds.count)]))
        return alphas, in_label_units(whole.design, mse).mean(axis=2), whole

    rows = folds.take_in(reader.collect())
    design = centre(rows, options).design  # which also checks the rows while they have their numbers
    alphas = ridge_grid(design, count) if alphas is None else alphas
    with blas_policy(design, rows.n_rows):
        errors = [
            refitted_errors(number, rows, *folds.repeats(number), alphas, options) for number in range(folds.count)
        ]
    return alphas, np.array(errors), None


def refitted_errors(number: int, rows: Block, train: Floats, test: Floats, alphas: Floats, options: Options) -> Floats:
    """One fold's error for each alpha, from a route of its own."""
    train, test = train * rows.weights(), test * rows.weights()
    require_weights(number, train.sum(), test.sum())
    held_out, d = rows.take(np.flatnonzero(test)), rows.schema.n_features
    features, labels = held_out.features(), held_out.labels()
    targets = np.arange(d, rows.schema.n_columns)
    (route,) = routes(ArrayReader(replace(rows, weight=train)), options)

    errors = []
    for some in np.array_split(alphas, math.ceil(len(alphas) / max(1, _VALUES_AT_ONCE // (d * len(targets))))):
        solutions = route.solve([Job(alpha, targets) for alpha in some.tolist()])
        models = in_user_units(route.design, solutions, np.tile(targets, len(some)))
        warn_if_short(models, had_rows=True)
        predictions = (features @ models.coef.T + models.intercept).reshape(len(labels), len(some), -1)
        errors.append(np.average(((labels[:, None] - predictions) ** 2).mean(axis=2), axis=0, weights=test[test > 0]))
    return np.concatenate(errors)
