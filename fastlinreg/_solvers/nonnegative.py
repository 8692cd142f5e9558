"""Least squares with no negative coefficient, on the accuracy ladder."""

import numpy as np
from scipy.optimize import nnls

from .._types import Floats, Mask
from .design import ROUNDING
from .jobs import Job, Solution
from .ladder import Ladder

_CHARGE = 16 * ROUNDING


def solve_nonnegative(ladder: Ladder, job: Job) -> list[Solution]:
    """A Solution for each target.

    The factor of the job without its constraint picks the features that are positive, and the
    ladder then solves on those alone.
    """
    factor = ladder.precise_factor(job)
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
    rank, d = features.shape
    length = np.linalg.norm(label)
    if length == 0:
        return np.zeros(d, bool)
    label, limit = label / length, 30 * d
    if rank == d:
        return nnls(features, label, maxiter=limit)[0] > 0

    # Dependent features cancel to rounding noise, and a huge multiple of that noise could improve
    # the fit. An extra row charges each unit of coefficient more than the noise can gain, which is
    # in proportion to the residual. So the charge comes down with it.
    charged, residual = np.vstack([features, np.full(d, _CHARGE)]), 1.0
    while True:
        coef = nnls(charged, np.append(label, -residual), maxiter=limit)[0]
        previous, residual = residual, max(float(np.linalg.norm(label - features @ coef)), ROUNDING)
        if residual > previous / 10:
            return coef > 0
