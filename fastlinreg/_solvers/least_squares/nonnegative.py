"""Non-negative least squares, by the active-set method of Lawson and Hanson (1974, chapter 23)."""

import numpy as np
from scipy.optimize import nnls

from ..._base import Floats, Mask
from ..problem import ROUNDING, LinearSystem, Solution
from .escalation import Escalation

_L1_PENALTY = 16 * ROUNDING


def solve_nonnegative(escalation: Escalation, system: LinearSystem) -> list[Solution]:
    """A Solution for each target.

    The factor of the unconstrained system picks the features that are positive, and the
    escalation then solves on those alone.
    """
    factor = escalation.precise_factor(system)
    features = factor.scaled_features()
    Y = factor.lower[len(factor.features) :]
    pending, solutions = {}, {}
    for i, y in enumerate(Y):
        allowed = np.zeros(escalation.stats.d, bool)
        allowed[factor.features] = _support(features, y)
        pending[i] = LinearSystem(system.alpha, system.targets[i : i + 1], allowed)

    while pending:
        solved = escalation.solve(list(pending.values()))
        for (i, restricted), regressions in zip(list(pending.items()), solved, strict=True):
            solution = escalation.finish(regressions)
            if (solution.coef < 0).any():  # a coefficient that only rounding had made positive
                pending[i] = restricted._replace(allowed=solution.coef[0] > 0)
            else:
                solution.method = f"nnls+{solution.method}"
                solutions[i] = solution
                del pending[i]
    return [solutions[i] for i in range(len(Y))]


def _support(features: Floats, y: Floats) -> Mask:
    rank, d = features.shape
    y_norm = np.linalg.norm(y)
    if y_norm == 0:
        return np.zeros(d, bool)
    y, max_iter = y / y_norm, 30 * d
    if rank == d:
        return nnls(features, y, maxiter=max_iter)[0] > 0

    # Dependent features cancel to rounding error, and a huge multiple of that error could improve
    # the fit. An extra row penalises each unit of coefficient by more than the error can gain, which is
    # in proportion to the residual. So the penalty falls with it.
    augmented, residual = np.vstack([features, np.full(d, _L1_PENALTY)]), 1.0
    while True:
        coef = nnls(augmented, np.append(y, -residual), maxiter=max_iter)[0]
        previous, residual = residual, max(float(np.linalg.norm(y - features @ coef)), ROUNDING)
        if residual > previous / 10:
            return coef > 0
