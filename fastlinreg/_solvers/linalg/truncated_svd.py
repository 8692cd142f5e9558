"""Least squares with some directions of the scaled features dropped, as by the truncated SVD (Hansen, 1987)."""

import numpy as np

from ..._base import Floats
from ..problem import ColumnStats, LinearSystem, ScaledData, Solution, worst_ratio
from .eigen import PenaltyScaling
from .row_space import RowSpace


def solve_truncated(
    stats: ColumnStats, data: ScaledData, system: LinearSystem, rcond: float
) -> tuple[Solution, tuple[int, float]]:
    """Return the solution, and the rank and condition number of what is kept."""
    left, values, _ = np.linalg.svd(data.scaled, full_matrices=False)
    rank = int((values > rcond * values[0]).sum())
    return solve_in_range(stats, data, system, left[:, :rank].T, values), (rank, float(values[0] / values[rank - 1]))


def solve_in_range(
    stats: ColumnStats, data: ScaledData, system: LinearSystem, basis: Floats, values: Floats
) -> Solution:
    """Fit only the part of the targets that the orthonormal rows of `basis` span.

    `values` has the singular values there, and then any that are dropped. The error grows as the gap between
    the two sets closes (Wedin, 1972).
    """
    columns, scaled, targets, rank = data.columns, data.scaled, system.targets, len(basis)
    Y, norms = data.Y[:, targets - stats.d], stats.norms[columns]
    units, _ = stats.relative_units(columns)
    (alpha,), excess = PenaltyScaling(stats).penalties(np.array([system.alpha])) if system.alpha else ([0.0], None)
    coef = np.zeros((len(targets), stats.d))
    if rank:
        coef[:, columns] = RowSpace((basis @ scaled) * (norms / units)).solve(basis @ Y, alpha)[0] / units

    # The dropped directions are not quite null, so the residual is measured rather than inferred.
    scaled_coef = coef[:, columns] * norms
    unexplained = stats.sum_squares[targets] - (Y * Y).sum(axis=0)
    rss = unexplained + ((Y - scaled @ scaled_coef.T) ** 2).sum(axis=0)
    sizes = np.linalg.norm(scaled_coef, axis=1)
    smallest = values[rank - 1]
    gap = smallest - (values[rank] if 0 < rank < len(values) else 0)
    errors = data.rounding * values[0] / gap * (sizes + np.nan_to_num(stats.norms[targets]) / smallest)
    error = worst_ratio(errors, sizes) if rank else 0.0
    return Solution(coef, stats.intercepts(coef, targets), rss, error, "svd", excess)
