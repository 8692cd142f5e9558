"""The eigendecomposition of a kernel matrix: every alpha at once, and an answer where Cholesky has none."""

import numpy as np

from ..._base import Floats
from ..._runtime import interruptibly, require_memory
from ..problem import EPS
from .matrix import KernelMatrix

_MIN_INTERRUPTIBLE_ROWS = 1500  # fewer take under a second


class Spectrum:
    def __init__(self, B: KernelMatrix, purpose: str, remedy: str) -> None:
        n, B.strips = B.n, None
        require_memory(5 * n * n, f"{purpose} on {n:,} rows", remedy)
        matrix, eigh = B.whole(), np.linalg.eigh
        self.values, self.vectors = eigh(matrix) if n < _MIN_INTERRUPTIBLE_ROWS else interruptibly(lambda: eigh(matrix))
        self.rounding_floor = 4 * EPS * np.sqrt(n) * float(abs(self.values).max())
        # A kernel computed in float32 is no mistake.
        self.is_indefinite = bool(self.values[0] < -1e-6 * abs(self.values).max())

    def inverses(self, alphas: Floats) -> Floats:
        """1 / (eigenvalue + alpha), with a column for each alpha, and 0 where rounding would decide it."""
        shifted = self.values[:, None] + alphas
        return 1 / np.where(abs(shifted) > self.rounding_floor, shifted, np.inf)
