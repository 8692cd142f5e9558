"""Coordinates for weighted rows that leave out the intercept's direction, and so centre them."""

import numpy as np

from ..._base import Floats
from ..._kernels.centring import shift_and_scale
from ..._runtime import mapped, stretches

_VALUES_PER_PANEL, _MIN_PANEL_WIDTH = 2**19, 512


class Reflector:
    """The Householder (1958) reflector H that maps sqrt(weights) to a multiple of e_1, or I without an intercept.

    Centred, weighted columns are orthogonal to sqrt(weights), so row 0 of HX is 0. Dropping it removes the intercept.
    """

    def __init__(self, sqrt_weights: Floats, fit_intercept: bool) -> None:
        self._sqrt_weights = sqrt_weights
        self._normal: Floats | None = None
        if fit_intercept:
            self._normal = sqrt_weights / np.linalg.norm(sqrt_weights)
            self._normal[0] += 1

    def reduce(self, columns: Floats) -> Floats:
        """Columns of n weighted rows, centred, in n - 1 coordinates."""
        return columns if self._normal is None else _reflect(self._normal, columns)[1:]

    def reduce_in_place(self, rows: Floats, means: Floats) -> Floats:
        """The same from unweighted rows with these means. For all but the first row it is only another centre."""
        sqrt_weights, centres = self._sqrt_weights, np.zeros(rows.shape[1])
        if self._normal is not None:
            share = sqrt_weights[0] / (sqrt_weights[0] + np.linalg.norm(sqrt_weights))
            rows, sqrt_weights, centres = rows[1:], sqrt_weights[1:], means + share * (rows[0] - means)
        elif (sqrt_weights == 1).all():
            return rows
        panels = stretches(rows.shape[1], max(_MIN_PANEL_WIDTH, _VALUES_PER_PANEL // max(len(rows), 1)))
        mapped(lambda columns: shift_and_scale(rows[:, columns], centres[columns], sqrt_weights), panels)
        return rows

    def restore(self, columns: Floats) -> Floats:
        """The n rows that such coordinates stand for."""
        return columns if self._normal is None else _reflect(self._normal, np.pad(columns, [(1, 0), (0, 0)]))


def _reflect(normal: Floats, columns: Floats) -> Floats:
    return np.asarray(columns - np.outer(normal / normal[0], normal @ columns))
