"""How far an LMS run drifts when its rows are changed."""

import operator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base import Floats, positive
from .._data.sources import open_rows
from .._kernels.jit.drift import follow
from .._runtime import require_memory
from .._solvers.online.filter import LEARNING_ONLINE
from .._solvers.online.least_mean_squares import LMS
from .._stored import public
from .perturbation import Perturbation


@public
@dataclass(frozen=True, slots=True, eq=False, match_args=False)
class LMSSensitivity:
    """The result of `flr.lms_sensitivity`.

    Attributes
    ----------
    terms
        n x d: what each row's change adds to its update, at the changed run's coefficients.
    drift, bound
        After each row: the distance between the two runs, and the sum of the terms' norms so far.
        The bound is infinite from the first row with step_size |x|^2 > 1.
    """

    terms: Floats
    drift: Floats
    bound: Floats


def lms_sensitivity(X: Any, y: Any = None, *, step_size: float, dX: Any = None, dy: Any = None) -> LMSSensitivity:
    """Compare plain LMS from w = 0, without an intercept, on X and y and on X + dX and y + dy."""
    step, reader = positive("step_size", step_size), open_rows(X, y, None, "LMS")
    schema, n = reader.schema, reader.n_rows or reader.reduce(lambda block: block.n_rows, operator.add)
    if schema.n_targets > 1:
        raise ValueError(f"lms_sensitivity takes one target at a time, and y has {schema.n_targets}.")
    require_memory(n * schema.n_features, f"The terms of {n:,} rows", "Use fewer rows.")
    reader.require_order(LEARNING_ONLINE)
    perturbation = Perturbation(reader, X, dX, dy)
    for blocks in reader.blocks(), map(perturbation.applied, reader.blocks()):
        LMS(step, fit_intercept=False)._learn(schema, blocks)  # for its errors: bad values, or divergence

    terms, drift, growth = np.empty((n, schema.n_features)), np.empty(n), np.empty(n)
    w, gap = np.zeros((2, schema.n_features))
    for block in reader.blocks():
        rows = slice(block.offset, block.offset + block.n_rows)
        x, Y, dx, dY = map(np.ascontiguousarray, (block.dense_features(), block.targets(), *perturbation.of(block)))
        follow(x, Y.ravel(), dx, dY.ravel(), 2 * step, w, gap, terms[rows], drift[rows], growth[rows])
    return LMSSensitivity(terms, drift, np.cumsum(growth))
