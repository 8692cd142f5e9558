"""Least squares with no negative coefficient, on the accuracy ladder."""

import numpy as np
from scipy.optimize import nnls

from .._types import Floats, Mask
from .design import ROUNDING, Job, Solution
from .factor import Factor
from .ladder import Ladder

# A feature must beat this gradient, relative to the label's length, to get a coefficient.
_THRESHOLD = 16 * ROUNDING


def solve_nonnegative(ladder: Ladder, job: Job, factor: Factor) -> list[Solution]:
    """A Solution for each target, given the factor of the job without its constraint.

    The factor picks the features that are positive, and the ladder then solves on those alone.
    """
    features = factor.scaled_features()
    labels = factor.root[len(factor.features) :]
    pending = {}
    for i, label in enumerate(labels):
        allowed = np.zeros(ladder.design.d, bool)
        allowed[factor.features] = _support(features, label)
        pending[i] = Job(job.alpha, job.targets[i : i + 1], allowed)

    solutions = {}
    while pending:
        for (i, restricted), found in zip(list(pending.items()), ladder.climb(list(pending.values())), strict=True):
            solution = ladder.finish(found)
            if (solution.coef < 0).any():  # a coefficient that only rounding had made positive
                pending[i] = restricted._replace(allowed=solution.coef[0] > 0)
            else:
                solution.method = f"nnls+{solution.method}"
                solutions[i] = solution
                del pending[i]
    return [solutions[i] for i in range(len(labels))]


def _support(features: Floats, label: Floats) -> Mask:
    length = np.linalg.norm(label)
    if length == 0:
        return np.zeros(features.shape[1], bool)
    # The extra row charges _THRESHOLD for each unit of coefficient. Without it, dependent
    # features could cancel to rounding noise, and a huge multiple of that noise improve the fit.
    charged = np.vstack([features, np.full(features.shape[1], _THRESHOLD)])
    return nnls(charged, np.append(label / length, -1), maxiter=30 * features.shape[1])[0] > 0
