from .._base.types import Floats

MESSAGES: tuple[str, ...]
ADDRESSES: dict[str, int]

def call(
    name: str, arrays: tuple[Floats, Floats, Floats], first: float = 0, second: float = 0, count: int = 0
) -> int: ...
