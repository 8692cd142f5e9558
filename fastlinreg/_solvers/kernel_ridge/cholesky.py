"""Blocked left-looking Cholesky, in place on the strips of a kernel matrix.

LAPACK would need the full square, cannot be interrupted, and indexes it with 32 bits.
"""

from functools import partial

import numpy as np
from scipy.linalg import solve_triangular

from ..._base import Floats
from ..._kernels.strips import eliminate, factor_corner
from ..._runtime import blas_threads, mapped, require_memory
from .matrix import KernelMatrix
from .tiles import stretches

_solve_lower = partial(solve_triangular, lower=True, check_finite=False)


def solve_by_cholesky(B: KernelMatrix, alpha: float, right: Floats) -> Floats | None:
    """The rows x with x (B + alpha I) = right, or None if that matrix is not positive definite."""
    require_memory(B.n_stored, f"Cholesky on {B.n:,} rows", 'Use method="cg" or "nystrom".')
    strips, B.strips = B.store(), None  # they are about to be overwritten
    pairs = list(zip(strips, stretches(B.n), strict=True))
    with blas_threads(1):
        for index, (strip, rows) in enumerate(pairs):
            strip[:, rows][np.diag_indices(len(strip))] += alpha
            if not factor_corner(strip):
                return None
            mapped(partial(eliminate, strip), strips[index + 1 :])
        x = right.T.copy()
        for strip, rows in pairs:
            x[rows] = _solve_lower(strip[:, rows], x[rows] - strip[:, : rows.start] @ x[: rows.start])
        for strip, rows in reversed(pairs):
            x[rows] = _solve_lower(strip[:, rows], x[rows], trans="T")
            x[: rows.start] -= strip[:, : rows.start].T @ x[rows]
    return x.T if np.isfinite(x).all() else None
