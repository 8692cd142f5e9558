from typing import Any

from .._base.types import Floats

def solve(
    a: Floats, b: Floats, cutoff: float, goal: float, refines: bool
) -> tuple[Floats, Floats, Any, Floats] | None: ...
