"""The eigendecomposition of a KernelMatrix: every alpha at once, and an answer where Cholesky has none."""

import numpy as np

from ..._base import Floats
from ..._runtime import interruptibly, require_memory
from ..problem import EPS
from .matrix import KernelMatrix

_QUICK = 1500  # rows that take under a second


class Spectrum:
    def __init__(self, system: KernelMatrix, purpose: str, remedy: str) -> None:
        n, system.strips = system.n, None
        require_memory(5 * n * n, f"{purpose} on {n:,} rows", remedy)
        matrix = system.whole()
        self.values, self.vectors = (
            np.linalg.eigh(matrix) if n < _QUICK else interruptibly(lambda: np.linalg.eigh(matrix))
        )
        self.rounding_floor = 4 * EPS * np.sqrt(n) * float(abs(self.values).max())
        # A kernel computed in float32 is no mistake.
        self.is_indefinite = bool(self.values[0] < -1e-6 * abs(self.values).max())

    def inverses(self, alphas: Floats) -> Floats:
        """1 / (eigenvalue + alpha), with a column for each alpha, and 0 where rounding would decide it."""
        shifted = self.values[:, None] + alphas
        return 1 / np.where(abs(shifted) > self.rounding_floor, shifted, np.inf)
