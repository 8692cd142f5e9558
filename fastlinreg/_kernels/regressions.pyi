from .._base.types import Floats, Indices

def contraction(rounding: float, largest: float, smallest: float, is_qr: bool) -> float: ...

class Regressions:
    columns: Indices
    coef: Floats
    start: Floats
    rss: Floats
    errors: Floats
    sizes: Floats
    n_steps: int
    n_open: int
    def __init__(
        self,
        weight: float,
        sum_squares: Floats,
        remainder: Floats,
        has_intercept: bool,
        lower: Floats,
        order: Indices,
        n_dependent: int,
        penalty: Floats | None,
        scale: Floats,
        largest: float,
        smallest: float,
        rounding: float,
        is_qr: bool,
        start: Floats,
        fitted_norms: Floats,
    ) -> None: ...
    def worst_error(self) -> float: ...
    def needs_rows(self, goal: float, min_rss_ratio: float) -> bool: ...
    def round_dependencies(self, shift: Floats) -> None: ...
    def step(self, sums: Floats, goal: float) -> bool: ...
