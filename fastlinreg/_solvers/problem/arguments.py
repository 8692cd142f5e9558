"""Checks of the arguments that several models take."""

from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from ..._base import Floats, non_negative, whole_number
from ..._data.columns.arrays import as_floats
from ..._data.columns.names import by_feature
from ..._data.readers import Reader


def check_alpha(alpha: Any) -> float | Floats:
    """One alpha, or one for each target."""
    if isinstance(alpha, float | Real | str) or alpha is None:
        return non_negative("alpha", alpha)
    alphas = check_alphas("alpha", alpha)
    return alphas.item() if len(alphas) == 1 else alphas


def alpha_per_target(alpha: float | Floats, n_targets: int) -> Floats:
    if not isinstance(alpha, float) and len(alpha) != n_targets:
        raise ValueError(f"alpha must be one number, or one for each of {n_targets} targets, not {len(alpha)}.")
    return np.full(n_targets, alpha)


def check_alphas(argument: str, values: Any) -> Floats:
    alphas = np.atleast_1d(as_floats(argument, values))
    if alphas.ndim != 1 or not alphas.size:
        raise ValueError(f"{argument} must be a 1-D array of at least one number, but its shape is {alphas.shape}.")
    non_negative(argument, alphas.min())
    return alphas


class AlphaGrid(NamedTuple):
    """The `alphas` argument of a path or a cross-validation."""

    size: int
    given: Floats | None  # in descending order. None leaves them to the data
    eps: float  # the Lasso's least alpha over its largest

    @staticmethod
    def checked(alphas: Any, eps: Any = 1.0) -> "AlphaGrid":
        if not 0 < non_negative("eps", eps) <= 1:
            raise ValueError(f"eps must be above 0 and at most 1, not {eps}.")
        if isinstance(alphas, Real):
            if not isinstance(alphas, Integral):
                raise TypeError(f"alphas must be a count or an array. For that one alpha, pass [{alphas}].")
            return AlphaGrid(whole_number("alphas", alphas), None, float(eps))
        given = np.sort(check_alphas("alphas", alphas))[::-1].copy()
        return AlphaGrid(len(given), given, float(eps))


def starting_point(w0: object, shape: tuple[int, ...], names: tuple[str, ...] | None) -> Floats | None:
    """w0 as k x d. `shape` is that of the coefficients."""
    if w0 is None:
        return None
    start = by_feature("w0", w0, names if len(shape) == 1 else None)
    if start.shape != shape:
        raise ValueError(f"w0 must have the shape of coef, {shape}, not {start.shape}.")
    return start.reshape(-1, shape[-1])


def require_row_count(reader: Reader) -> Reader:
    if not reader.has_rows and reader.n_rows is None:
        raise ValueError(
            "Ridge weighs alpha against sums over the rows, so it needs their count. Give from_covariance an n."
        )
    return reader
