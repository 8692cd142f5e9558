from collections.abc import Callable

from .._base.types import Floats, Sparse

def width_for(n_systems: int) -> int: ...

class Lines:
    diagonal: Floats
    def __init__(
        self, matrix: Sparse, row_scales: Floats, column_scales: Floats, by_columns: bool, n_parts: int
    ) -> None: ...

class Iteration:
    solution: Floats
    residual: Floats
    inverse_diagonal: Floats
    rho: Floats
    n_steps: int
    def __init__(
        self,
        lines: Lines,
        alphas: Floats,
        downdate: Floats | None,
        normal: Floats | None,
        for_each: Callable[[Callable[[int], None], int], None],
    ) -> None: ...
    def start(self, right: Floats | float, at: Floats | None = None) -> None: ...
    def run(self, goals: Floats, max_steps: int) -> Floats: ...
