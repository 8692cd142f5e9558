from .._base.types import Floats, Indices
from .csc import SparseColumns

class Coordinates:
    work_per_sweep: float

class GramCoordinates(Coordinates):
    def __init__(self, gram: Floats, squares: Floats, d: int) -> None: ...

class ColumnCoordinates(Coordinates):
    def __init__(
        self, features: Floats | SparseColumns, Y: Floats, means: Floats, weights: Floats, is_centred: bool
    ) -> None: ...

def descend(
    x: Coordinates,
    first: int,
    stop: int,
    squares: Floats,
    l1: Floats,
    l2: Floats,
    slack: Floats,
    positive: bool,
    budget: float,
    max_epochs: int,
    max_support: int,
) -> tuple[Floats, Floats, Floats, Indices, Floats]: ...
