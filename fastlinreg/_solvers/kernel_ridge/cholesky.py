"""Cholesky, in place on the strips of a kernel matrix.

LAPACK would need the full square, cannot be interrupted, and indexes it with 32 bits.
"""

import numpy as np

from ..._base import Floats
from ..._kernels.strips import substitute_strip
from ..._runtime import blas_threads, mapped, require_memory
from ..linalg.cholesky import factor_strips
from .matrix import KernelMatrix
from .tiles import stretches

_MIN_TARGETS_PER_TASK, _MIN_WORK_PER_TASK = 128, 2**23


def solve_by_cholesky(B: KernelMatrix, alpha: float, right: Floats) -> Floats | None:
    """The rows x with x (B + alpha I) = right, or None if that matrix is not positive definite."""
    require_memory(B.n_stored, f"Cholesky on {B.n:,} rows", 'Use method="cg" or "nystrom".')
    strips, B.strips = B.store(), None  # they are about to be overwritten
    pairs, x = list(zip(strips, stretches(B.n), strict=True)), np.array(right, order="C")
    for strip, rows in pairs:
        strip[:, rows].flat[:: len(strip) + 1] += alpha
    parts = [x[some] for some in stretches(len(x), max(_MIN_TARGETS_PER_TASK, _MIN_WORK_PER_TASK // B.n**2))]
    if not factor_strips(strips, parts):
        return None

    def substitute_back(part: Floats) -> None:
        for strip in reversed(strips):
            substitute_strip(strip, part)

    with blas_threads(1):
        mapped(substitute_back, parts)
    return x if np.isfinite(x).all() else None
