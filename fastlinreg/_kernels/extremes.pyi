from .._types import Floats, Indices

MAX_EXACT_RANK: int

def singular_range(root: Floats, order: Indices | None = None, scale: Floats | None = None) -> tuple[float, float]: ...
