"""A random vector that shows how small the eigenvalues of a matrix can be, if it rides along in conjugate gradients.

It solves A x = 0 from a Gaussian start. Its part along an eigenvector shrinks only once the iteration has found
that eigenvalue, so when x has vanished, none lies much below the least Ritz value. The chance that one does is about
the size of what is left (Kuczynski and Wozniakowski, 1992). If x stops short of 0, it is a null vector.
"""

import math
from collections.abc import Callable

import numpy as np

from ..._base import Floats, Mask
from ..._kernels.conjugate import Iteration
from ..._kernels.extremes import tridiagonal_extremes

_MAX_LEFT = 1e-7
_MIN_NULL_ENTRY = 1e-6
_MIN_RELATIVE_RESIDUAL = 1e-14
_MIN_CLEAR_EIGENVALUE = 1e-6
_MAX_NULL_SINGULAR_VALUE = 2e-11


class Probe:
    """It takes the last lane. Eigenvalues and norms are under the preconditioner."""

    def __init__(self, iteration: Iteration, normal: Floats | None) -> None:
        self._iteration, self._scales = iteration, np.sqrt(iteration.inverse_diagonal[:, -1])
        start = np.random.default_rng(0).standard_normal(len(self._scales))
        if normal is not None:
            normal = normal * self._scales
            start -= normal * (normal @ start / (normal @ normal))
        iteration.solution[:, -1] = start * self._scales
        self._records, self._floor = np.empty((0, 2)), _MIN_RELATIVE_RESIDUAL * math.sqrt(start @ start)
        self.largest = self.least = 1.0
        self.goal, self._is_stuck = _MAX_LEFT / 10, False  # for the residual's norm

    def record(self, records: Floats) -> None:
        """The steps of conjugate gradients give Lanczos's tridiagonal matrix (Saad, 2003, section 6.7.3)."""
        own = records[~np.isnan(records[:, 0, -1]), :, -1]
        if len(own):
            self._records = np.vstack([self._records, own])
            steps, ratios = self._records.T
            diagonal = 1 / steps
            diagonal[1:] += ratios[:-1] / steps[:-1]
            self.largest, self.least = tridiagonal_extremes(diagonal, np.sqrt(ratios) / steps)
        # What is still left at the first goal is followed down to the rounding.
        first = max(self.least * _MAX_LEFT / 10, self._floor)
        self._is_stuck |= bool(self._iteration.rho[-1] <= first**2 and not self.has_vanished())
        self.goal = self._floor if self._is_stuck else first

    @property
    def is_finished(self) -> bool:
        return bool(self._iteration.rho[-1] <= self.goal**2)

    def has_vanished(self) -> bool:
        return bool(np.linalg.norm(self._iteration.solution[:, -1] / self._scales) <= _MAX_LEFT)

    def null_support(self, image_norm: Callable[[Floats], float]) -> Mask | None:
        """Once it is finished: the unknowns that depend on each other. None unless they clearly do."""
        left = self._iteration.solution[:, -1]
        if self.least < _MIN_CLEAR_EIGENVALUE:
            return None
        of_rounding, size = 4 * self._floor / math.sqrt(self.least), float(np.linalg.norm(left / self._scales))
        if image_norm(left) > min(of_rounding, _MAX_NULL_SINGULAR_VALUE * size):
            return None
        support: Mask = abs(left) > _MIN_NULL_ENTRY * self._scales
        return support if support.any() else None
