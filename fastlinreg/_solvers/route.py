"""What the tall, wide and iterative solvers have in common."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from .._data.sums import Sums
from .._types import Floats, Indices
from .design import Design
from .jobs import Job, Solution


class ScaledSystem(NamedTuple):
    """The features `columns`, scaled to unit length, and all the targets, in any orthonormal coordinates."""

    columns: Indices
    scaled: Floats
    labels: Floats
    rounding: float  # that they are known to
    n_rows: int  # of positive weight


class Route(ABC):
    """One way to solve least squares and ridge, for data of some shape."""

    design: Design
    n_rows: int | None
    sums: Sums | None = None

    @abstractmethod
    def solve(self, jobs: Sequence[Job]) -> list[Solution]:
        """Solutions whose rows, taken in order, are those of each job's targets in turn."""

    def conditioning(self) -> tuple[int | None, float | None]:
        """After `solve`: the rank of X, and the condition number of its scaled columns at that rank."""
        return None, None

    def scaled_system(self) -> ScaledSystem | None:
        """None from an iterative solver."""
        return None

    def singular_values(self) -> Floats | None:
        """After `solve`: the non-zero singular values of X, in the user's units."""
        return None
