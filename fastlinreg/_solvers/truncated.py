"""Least squares with some directions of the scaled features dropped, such as the weakest, as `rcond` asks."""

import numpy as np

from .._types import Floats
from .design import Design, worst_ratio
from .jobs import Job, Solution
from .route import ScaledSystem
from .row_space import RowSpace
from .spectral import Metric


def solve_truncated(design: Design, system: ScaledSystem, job: Job, rcond: float) -> tuple[Solution, int, float]:
    """Return the solution, its rank and its condition number."""
    left, values, _ = np.linalg.svd(system.scaled, full_matrices=False)
    rank = int((values > rcond * values[0]).sum())
    gap = values[rank - 1] - (values[rank] if rank < len(values) else 0)
    solution = solve_in_range(design, system, left[:, :rank].T, job, values[0], values[rank - 1], gap)
    return solution, rank, float(values[0] / values[rank - 1])


def solve_in_range(
    design: Design, system: ScaledSystem, basis: Floats, job: Job, largest: float, smallest: float, gap: float
) -> Solution:
    """Fit only the part of the targets that the orthonormal rows of `basis` span.

    `largest` and `smallest` are the singular values there, and `gap` parts them from those that are dropped.
    """
    columns, scaled, labels, targets = system.columns, system.scaled, system.labels, job.targets
    labels, lengths = labels[:, targets - design.d], design.lengths[columns]
    units, _ = design.relative_units(columns)
    (alpha,), excess = Metric(design).penalties(np.array([job.alpha])) if job.alpha else ([0.0], None)
    coef = np.zeros((len(targets), design.d))
    if len(basis):
        coef[:, columns] = RowSpace((basis @ scaled) * (lengths / units)).solve(basis @ labels, alpha)[0] / units

    # The dropped directions are not quite null, so the residual is measured rather than inferred.
    scaled_coef = coef[:, columns] * lengths
    unexplained = design.squares[targets] - (labels * labels).sum(axis=0)
    residual_squares = unexplained + ((labels - scaled @ scaled_coef.T) ** 2).sum(axis=0)
    sizes = np.linalg.norm(scaled_coef, axis=1)
    errors = system.rounding * largest / gap * (sizes + np.nan_to_num(design.lengths[targets]) / smallest)
    error = worst_ratio(errors, sizes) if len(basis) else 0.0
    return Solution(coef, design.intercepts(coef, targets), residual_squares, error, "svd", excess)
