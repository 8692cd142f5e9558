"""Least squares with some directions of the scaled features dropped, such as the weakest, as `rcond` asks."""

import numpy as np

from ..._base import Floats
from ..problem import ColumnStats, LinearSystem, ScaledData, Solution, worst_ratio
from .eigen import PenaltyScaling
from .row_space import RowSpace


def solve_truncated(
    stats: ColumnStats, data: ScaledData, system: LinearSystem, rcond: float
) -> tuple[Solution, int, float]:
    """Return the solution, its rank and its condition number."""
    left, values, _ = np.linalg.svd(data.scaled, full_matrices=False)
    rank = int((values > rcond * values[0]).sum())
    gap = values[rank - 1] - (values[rank] if rank < len(values) else 0)
    solution = solve_in_range(stats, data, left[:, :rank].T, system, values[0], values[rank - 1], gap)
    return solution, rank, float(values[0] / values[rank - 1])


def solve_in_range(
    stats: ColumnStats,
    data: ScaledData,
    basis: Floats,
    system: LinearSystem,
    largest: float,
    smallest: float,
    gap: float,
) -> Solution:
    """Fit only the part of the targets that the orthonormal rows of `basis` span.

    `largest` and `smallest` are the singular values there, and `gap` parts them from those that are dropped.
    """
    columns, scaled, Y, targets = data.columns, data.scaled, data.Y, system.targets
    Y, norms = Y[:, targets - stats.d], stats.norms[columns]
    units, _ = stats.relative_units(columns)
    (alpha,), excess = PenaltyScaling(stats).penalties(np.array([system.alpha])) if system.alpha else ([0.0], None)
    coef = np.zeros((len(targets), stats.d))
    if len(basis):
        coef[:, columns] = RowSpace((basis @ scaled) * (norms / units)).solve(basis @ Y, alpha)[0] / units

    # The dropped directions are not quite null, so the residual is measured rather than inferred.
    scaled_coef = coef[:, columns] * norms
    unexplained = stats.sum_squares[targets] - (Y * Y).sum(axis=0)
    rss = unexplained + ((Y - scaled @ scaled_coef.T) ** 2).sum(axis=0)
    sizes = np.linalg.norm(scaled_coef, axis=1)
    errors = data.rounding * largest / gap * (sizes + np.nan_to_num(stats.norms[targets]) / smallest)
    error = worst_ratio(errors, sizes) if len(basis) else 0.0
    return Solution(coef, stats.intercepts(coef, targets), rss, error, "svd", excess)
