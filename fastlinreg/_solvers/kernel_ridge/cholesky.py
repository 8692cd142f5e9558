"""Cholesky in place on a KernelMatrix's strips.

LAPACK would need the full square, cannot be interrupted, and indexes it with 32 bits.
"""

import numpy as np
from scipy.linalg import solve_triangular

from ..._base import Floats
from ..._kernels.strips import eliminate, factor_corner
from ..._runtime import blas_threads, for_each, require_memory
from .matrix import KernelMatrix
from .tiles import stretches


def solve_by_cholesky(system: KernelMatrix, alpha: float, right: Floats) -> Floats | None:
    """The rows x with x (B + alpha I) = right, or None if that matrix is not positive definite."""
    require_memory(system.n_stored, f"Cholesky on {system.n:,} rows", 'Use method="cg" or "nystrom".')
    strips, system.strips = system.store(), None  # they are about to be overwritten
    pairs = list(zip(strips, stretches(system.n), strict=True))
    with blas_threads(1):
        for index, top in enumerate(strips):
            if not _factor_column(top, strips[index + 1 :], alpha):
                return None
        x = right.T.copy()
        for strip, rows in pairs:
            x[rows] = _divide(strip[:, rows], x[rows] - strip[:, : rows.start] @ x[: rows.start])
        for strip, rows in reversed(pairs):
            x[rows] = _divide(strip[:, rows], x[rows], transposed=True)
            x[: rows.start] -= strip[:, : rows.start].T @ x[rows]
    return x.T if np.isfinite(x).all() else None


def _factor_column(top: Floats, below: list[Floats], alpha: float) -> bool:
    corner = top[:, -len(top) :]
    corner[np.diag_indices_from(corner)] += alpha
    if is_definite := factor_corner(top):
        for_each(lambda index: eliminate(top, below[index]), len(below))
    return is_definite


def _divide(lower: Floats, right: Floats, *, transposed: bool = False) -> Floats:
    solved = solve_triangular(lower, right, lower=True, trans="T" if transposed else "N", check_finite=False)
    return np.asarray(solved, dtype=np.float64)
