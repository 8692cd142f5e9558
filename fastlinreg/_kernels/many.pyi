from collections.abc import Callable, Sequence
from typing import TypeAlias

from .._base import Array, Floats, Indices
from .table import Table

DECLINED: int
INACCURATE: int
MISSING: int
INVALID: int
_Ranges: TypeAlias = tuple[Indices, Indices, Indices]

def summary_size(d: int, k: int) -> int: ...
def rows_summed(summaries: Floats, d: int, k: int) -> Floats: ...

class Rows:
    flaws: int
    def __init__(self, table: Table, order: Indices | None) -> None: ...

def add_rows(summaries: Floats, d: int, k: int, rows: Rows, ranges: _Ranges, precise: bool) -> None: ...
def add_summaries(summaries: Floats, d: int, k: int, others: Floats, places: Indices) -> None: ...

class ManySolver:
    def __init__(
        self,
        results: Sequence[Array | None],
        alpha: float,
        has_intercept: bool,
        min_rows: float,
        tolerances: tuple[float, float, float, float, float, float],
        least_spreads: Floats | None,
    ) -> None: ...
    def summed(self, summaries: Floats, places: Indices, precise: bool) -> Array: ...
    def groups(self, rows: Rows, ranges: _Ranges, precise: bool) -> Array: ...
    def windows(
        self,
        rows: Rows,
        ranges: _Ranges,
        precise: bool,
        times: Array | None,
        half_life: float | None,
        poll: Callable[[int], None],
    ) -> Array: ...

def window_starts(stops: Indices, bounds: Indices, times: Array | None, span: float) -> Indices: ...
