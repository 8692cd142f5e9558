"""The levels of the effects, and the passes that sum over them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from ..._base import Array, Floats
from ..._data.moments import Sums
from ..._data.readers import Reader
from .schur import LevelSolver
from .within import Within


class Levels(ABC):
    """Lists have an entry for each effect."""

    reader: Reader
    within: Within  # which subtracts nothing yet
    keys: Sequence[Array]
    weights: Sequence[Floats]  # of each level. One whose rows were all dropped has 0
    n_singletons: int
    solver: LevelSolver
    raw: tuple[Sums, list[Floats]]  # `measure` of the rows as they are

    @abstractmethod
    def measure(self, within: Within) -> tuple[Sums, list[Floats]]:
        """One pass: the Sums of those rows, and each level's weighted sum of them."""

    @abstractmethod
    def are_nested(self, clusters: Sequence[str]) -> list[bool]:
        """Whether each level lies within one cluster, for one of these side columns."""
