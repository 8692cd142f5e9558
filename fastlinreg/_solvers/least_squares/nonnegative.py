"""Least squares with no negative coefficient, on the accuracy ladder."""

import numpy as np
from scipy.optimize import nnls

from ..._base import Floats, Mask
from ..problem import ROUNDING, LinearSystem, Solution
from .escalation import Escalation

_CHARGE = 16 * ROUNDING


def solve_nonnegative(escalation: Escalation, system: LinearSystem) -> list[Solution]:
    """A Solution for each target.

    The factor of the job without its constraint picks the features that are positive, and the
    ladder then solves on those alone.
    """
    factor = escalation.precise_factor(system)
    features = factor.scaled_features()
    Y = factor.lower[len(factor.features) :]
    pending = {}
    for i, y in enumerate(Y):
        allowed = np.zeros(escalation.stats.d, bool)
        allowed[factor.features] = _support(features, y)
        pending[i] = LinearSystem(system.alpha, system.targets[i : i + 1], allowed)

    solutions = {}
    while pending:
        for (i, restricted), found in zip(list(pending.items()), escalation.solve(list(pending.values())), strict=True):
            solution = escalation.finish(found)
            if (solution.coef < 0).any():  # a coefficient that only rounding had made positive
                pending[i] = restricted._replace(allowed=solution.coef[0] > 0)
            else:
                solution.method = f"nnls+{solution.method}"
                solutions[i] = solution
                del pending[i]
    return [solutions[i] for i in range(len(Y))]


def _support(features: Floats, y: Floats) -> Mask:
    rank, d = features.shape
    length = np.linalg.norm(y)
    if length == 0:
        return np.zeros(d, bool)
    y, limit = y / length, 30 * d
    if rank == d:
        return nnls(features, y, maxiter=limit)[0] > 0

    # Dependent features cancel to rounding noise, and a huge multiple of that noise could improve
    # the fit. An extra row charges each unit of coefficient more than the noise can gain, which is
    # in proportion to the residual. So the charge comes down with it.
    charged, residual = np.vstack([features, np.full(d, _CHARGE)]), 1.0
    while True:
        coef = nnls(charged, np.append(y, -residual), maxiter=limit)[0]
        previous, residual = residual, max(float(np.linalg.norm(y - features @ coef)), ROUNDING)
        if residual > previous / 10:
            return coef > 0
