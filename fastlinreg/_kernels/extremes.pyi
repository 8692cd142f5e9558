from .._base.types import Floats, Indices

def singular_range(
    lower: Floats, order: Indices | None = None, scale: Floats | None = None, roughly: bool = False
) -> tuple[float, float]: ...
