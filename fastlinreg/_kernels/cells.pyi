from collections.abc import Sequence

from .._base import Floats, Indices

SCHUR: int
SPREAD: int
SUBTRACT_MEAN: int

class Cells:
    bounds: Indices
    starts: Indices
    def __init__(
        self,
        row_bounds: Indices,
        order: Indices | None,
        codes: Sequence[Indices],
        sizes: Sequence[int],
        row_weights: Floats | None,
    ) -> None: ...
    def sweep(self, task: int, groups: slice, v: Floats, out: Floats) -> None: ...
    def graph(self, effect: int, room: int = ...) -> tuple[Floats, Indices, Indices, int, Indices, Floats]: ...
