from .._base.types import Floats

NO_MEMORY_STATUS: int
BAD_VALUES: tuple[int, int]
MESSAGES: tuple[str, ...]
ADDRESSES: dict[str, int]

def call(
    name: str, arrays: tuple[Floats, Floats, Floats], first: float = 0, second: float = 0, count: int = 0
) -> int: ...
