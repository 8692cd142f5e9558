"""Least squares with the weakest directions of the scaled features dropped, as `rcond` asks."""

import numpy as np

from .._types import Floats, Indices
from .design import Design, worst_ratio
from .jobs import Solution
from .row_space import RowSpace


def solve_truncated(
    design: Design, columns: Indices, scaled: Floats, labels: Floats, targets: Indices, rcond: float, rounding: float
) -> tuple[Solution, int, float]:
    """Return the solution, its rank and its condition number.

    `scaled` and `labels` are the unit-length features `columns` and the targets, in any orthonormal
    coordinates, and known to within `rounding`.
    """
    left, values, _ = np.linalg.svd(scaled, full_matrices=False)
    rank = int((values > rcond * values[0]).sum())
    kept, lengths = left[:, :rank].T, design.lengths[columns]
    units, _ = design.relative_units(columns)
    coef = np.zeros((len(targets), design.d))
    coef[:, columns] = RowSpace((kept @ scaled) * (lengths / units)).solve(kept @ labels, 0.0)[0] / units

    # The dropped directions are not quite null, so the residual is measured rather than inferred.
    scaled_coef = coef[:, columns] * lengths
    unexplained = design.squares[targets] - (labels * labels).sum(axis=0)
    residual_squares = unexplained + ((labels - scaled @ scaled_coef.T) ** 2).sum(axis=0)
    gap = values[rank - 1] - (values[rank] if rank < len(values) else 0)
    sizes = np.linalg.norm(scaled_coef, axis=1)
    errors = rounding * values[0] / gap * (sizes + np.nan_to_num(design.lengths[targets]) / values[rank - 1])
    solution = Solution(coef, design.intercepts(coef, targets), residual_squares, worst_ratio(errors, sizes), "svd")
    return solution, rank, float(values[0] / values[rank - 1])
