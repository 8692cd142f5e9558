from typing import Any, TypeAlias

from .._base import Floats, Indices
from .table import Table

_Tolerances: TypeAlias = tuple[float, float, float]  # goal, max_contraction and input_error

class SmallSolver:
    def __init__(self, rounding: float, stored_error: float, min_rss_share: float, max_steps: int) -> None: ...
    def solve(
        self,
        weights: Floats,
        means: Floats,
        products: Floats,
        d: int,
        alphas: Floats | None,
        rows: Table | None,
        bounds: Indices | None,
        has_intercept: bool,
        tolerances: _Tolerances,
        want_cond: bool,
    ) -> tuple[Floats, Floats, Floats, Floats, Floats, Floats, Floats, Floats | None]: ...
    def solve_one(
        self,
        weight: float,
        means: Floats,
        products: Floats,
        d: int,
        alpha: float,
        rows: Table | None,
        y_is_vector: bool,
        has_intercept: bool,
        tolerances: _Tolerances,
        want_cond: bool,
        want_factor: bool,
    ) -> tuple[Floats, Any, Any, Any, float, int, int, float | None, Floats | None]: ...
