"""Checking penalties, and ridge's default grid of them."""

from numbers import Integral, Real
from typing import Any

import numpy as np

from .._data.columns import as_floats
from .._data.options import non_negative, whole_number
from .._types import Floats
from .design import Design


def check_alpha(alpha: Any) -> float | Floats:
    """One alpha, or one for each target."""
    if isinstance(alpha, Real | str) or alpha is None:
        return non_negative("alpha", alpha)
    alphas = check_alphas("alpha", alpha)
    return alphas.item() if len(alphas) == 1 else alphas


def one_for_each(alpha: float | Floats, n_targets: int) -> Floats:
    if not isinstance(alpha, float) and len(alpha) != n_targets:
        raise ValueError(f"alpha must be one number, or one for each of {n_targets} targets, not {len(alpha)}.")
    return np.full(n_targets, alpha)


def check_alphas(argument: str, values: Any) -> Floats:
    alphas = np.atleast_1d(as_floats(argument, values))
    if alphas.ndim != 1 or not alphas.size:
        raise ValueError(f"{argument} must be a 1-D array of at least one number, but its shape is {alphas.shape}.")
    non_negative(argument, alphas.min())
    return alphas


def count_or_grid(alphas: Any) -> tuple[int, Floats | None]:
    """How many alphas there are, and the alphas in descending order, unless they are left to the data."""
    if isinstance(alphas, Real):
        if not isinstance(alphas, Integral):
            raise TypeError(f"alphas must be a count or an array. For that one alpha, pass [{alphas}].")
        return whole_number("alphas", alphas), None
    grid = np.sort(check_alphas("alphas", alphas))[::-1].copy()
    return len(grid), grid


def ridge_grid(design: Design, count: int) -> Floats:
    live = np.isfinite(design.noise)
    if not live.any():
        return np.geomspace(1e2, 1e-6, count)
    units, exponents = design.units()
    logs = np.log2(design.squares[: design.d][live] / units[live]) - 2 * exponents[live] + design.all_exponents()[-1]
    ends = np.clip([np.logaddexp2.reduce(logs) + np.log2(1e2), logs.min() + np.log2(1e-6)], -1020, 1020)
    return np.exp2(np.linspace(ends[0], ends[1], count))
