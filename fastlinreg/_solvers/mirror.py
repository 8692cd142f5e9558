"""Coordinates for weighted rows that leave out the intercept's direction, and so centre them."""

import numpy as np

from .._types import Floats


class Mirror:
    """The reflection that takes the roots of the weights onto the first row, which centred columns then leave empty.

    Without an intercept it changes nothing.
    """

    def __init__(self, roots: Floats, fit_intercept: bool) -> None:
        self._roots = roots
        self._normal: Floats | None = None
        if fit_intercept:
            self._normal = roots / np.linalg.norm(roots)
            self._normal[0] += 1

    def reduce(self, columns: Floats) -> Floats:
        """Columns of n weighted rows, centred, in n - 1 coordinates."""
        return columns if self._normal is None else _reflect(self._normal, columns)[1:]

    def reduce_in_place(self, rows: Floats, means: Floats) -> Floats:
        """The same from unweighted rows with these means. For all but the first row it is only another centre."""
        roots = self._roots
        if self._normal is not None:
            share = roots[0] / (roots[0] + np.linalg.norm(roots))
            rows, roots, centres = rows[1:], roots[1:], means + share * (rows[0] - means)
            rows -= centres
        if (roots != 1).any():
            rows *= roots[:, None]
        return rows

    def restore(self, columns: Floats) -> Floats:
        """The n rows that such coordinates stand for."""
        return columns if self._normal is None else _reflect(self._normal, np.pad(columns, [(1, 0), (0, 0)]))


def _reflect(normal: Floats, columns: Floats) -> Floats:
    return np.asarray(columns - np.outer(normal / normal[0], normal @ columns))
