from .._base.types import Floats, Indices, Mask

def pivoted_cholesky(
    gram: Floats,
    penalty: Floats | None,
    rounding_floor: Floats,
    rounding: float,
    targets: Indices,
    allowed: Mask | None = None,
) -> tuple[Floats, Indices]: ...
def regress(lower: Floats, order: Indices, d: int) -> tuple[Floats, Floats]: ...
def solve(lower: Floats, order: Indices, gradients: Floats) -> tuple[Floats, Floats]: ...
