from .._types import Floats
from .table import Table

SAFE_EXPONENT: int

def summarise(table: Table) -> tuple[float, Floats, Floats, bool]: ...
def merge(
    weight_a: float, means_a: Floats, products_a: Floats, weight_b: float, means_b: Floats, products_b: Floats
) -> tuple[Floats, Floats]: ...
def describe(
    weight: float, means: Floats, centred_squares: Floats, d: int, centred: bool, precision: float
) -> tuple[Floats, Floats | None, Floats, Floats, Floats]: ...
