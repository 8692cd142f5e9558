"""Coordinate descent on the columns themselves, for a working set too large for a Gram matrix."""

import numpy as np
from scipy.sparse import csc_array

from ..._base import Floats, Indices
from ..._kernels import descent
from ..._kernels.csc import SparseColumns
from ..plan import suits_dual_newton
from .dual_newton import dual_newton
from .features import Features
from .objective import Terms

_EPOCHS_PER_ROUND = 6


def descend(
    features: Features, y: Floats, columns: Indices, sum_squares: Floats, coef: Floats, terms: Terms, max_iter: int
) -> tuple[int, Floats]:
    """Improve `coef`, of these columns, in place. Return the epochs taken and the residual.

    Near the solution an epoch is a linear map, so its slowest modes can be cancelled: each round
    ends with Anderson extrapolation of its iterates (Bertrand and Massias 2021).
    """
    kernel, everything = SparseColumns(csc_array(features.matrix[:, columns])), np.arange(len(columns))
    means, sqrt_weights = features.means[columns], features.sqrt_weights
    weights, n_iter = sqrt_weights * sqrt_weights, 0

    def residual_of(w: Floats) -> Floats:
        return y - sqrt_weights * (kernel.combine(everything, w) - means @ w)

    def objective(w: Floats, residual: Floats) -> float:
        used = w != 0
        return float(residual @ residual / 2 + terms.l1[used] @ abs(w[used]) + terms.l2 @ (w * w) / 2)

    residual = residual_of(coef)
    if suits_dual_newton(len(sqrt_weights), terms.l2):
        stored = features.matrix[:, columns]
        dense = ((stored if isinstance(stored, np.ndarray) else stored.toarray()) - means) * sqrt_weights[:, None]
        candidate, n_iter = dual_newton(dense, y, residual, terms, max_iter)
        if objective(candidate, its_residual := residual_of(candidate)) < objective(coef, residual):
            coef[:], residual = candidate, its_residual
    while n_iter < max_iter:
        unweighted = np.divide(residual, sqrt_weights, out=np.zeros_like(residual), where=sqrt_weights > 0)
        iterates = [coef.copy()]
        for _ in range(min(_EPOCHS_PER_ROUND, max_iter - n_iter)):
            kernel.epoch(coef, unweighted, weights, means, sum_squares, terms.l1, terms.l2, terms.positive)
            iterates.append(coef.copy())
            n_iter += 1
        residual = residual_of(coef)

        changes = np.diff(iterates, axis=0)
        mix = np.linalg.lstsq((changes[-1] - changes[:-1]).T, changes[-1])[0]
        candidate = coef - mix @ (coef - np.array(iterates[1:-1]).reshape(-1, len(coef)))
        candidate[candidate * coef <= 0] = 0
        if objective(candidate, its_residual := residual_of(candidate)) < objective(coef, residual):
            coef[:], residual = candidate, its_residual

        gradient = kernel.correlate(everything, sqrt_weights * residual) - means * (sqrt_weights @ residual)
        if not descent.violators(coef, gradient, *terms).size:
            break
    return n_iter, residual
