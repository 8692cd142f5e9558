"""Some consecutive lines of a file: the rows among them, and the others."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from ..._base import Indices

# Why a line is no row.
HEADER, BLANK, TITLE, NOTE, REPEATED = "the header", "blank", "above the header", "a note", "the header again"
CONTINUED = "the rest of a quoted value"


class Origin(NamedTuple):
    """How messages name a place in a file."""

    label: str
    unit: str = "line"
    remark: str = ""

    def at(self, first: int, last: int | None = None) -> str:
        span = f"{self.unit} {first}" if last in (None, first) else f"{self.unit}s {first} to {last}"
        return f"{span}{self.remark} of {self.label}"


class Piece(NamedTuple):
    frame: pl.DataFrame
    lines: range | Indices  # on which each row starts
    origin: Origin
    share: float  # of the file, up to the end of this piece
    skipped: Mapping[str, Sequence[int]] = {}  # the other lines, by the reason
    file: int = 0  # its number among those that are read together
    is_finite: bool = False  # whether its numbers are known to hold no NaN or infinity

    def locate(self, row: int) -> str:
        """Such as "line 7 of 'a.csv'"."""
        return self.origin.at(int(self.lines[row]))

    def lines_of(self, rows: Indices) -> Indices:
        return self.lines.start + rows if isinstance(self.lines, range) else np.asarray(self.lines[rows])
