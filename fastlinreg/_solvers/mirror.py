"""Coordinates for weighted rows that leave out the intercept's direction, and so centre them."""

import numpy as np

from .._types import Floats


class Mirror:
    """The reflection that takes the roots of the weights onto the first row, which centred columns then leave empty.

    Without an intercept it changes nothing.
    """

    def __init__(self, roots: Floats, fit_intercept: bool) -> None:
        self._normal: Floats | None = None
        if fit_intercept:
            self._normal = roots / np.linalg.norm(roots)
            self._normal[0] += 1

    def reduce(self, columns: Floats) -> Floats:
        """Columns of n weighted rows, centred, in n - 1 coordinates."""
        return columns if self._normal is None else _reflect(self._normal, columns)[1:]

    def restore(self, columns: Floats) -> Floats:
        """The n rows that such coordinates stand for."""
        return columns if self._normal is None else _reflect(self._normal, np.pad(columns, [(1, 0), (0, 0)]))


def _reflect(normal: Floats, columns: Floats) -> Floats:
    return np.asarray(columns - np.outer(normal / normal[0], normal @ columns))
