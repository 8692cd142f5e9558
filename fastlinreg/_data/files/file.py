"""What every kind of file looks like from above: named columns, read in pieces."""

import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

import polars as pl

from ..._text import no_such_column
from ..limits import MAX_FILE_COLUMNS


class Piece(NamedTuple):
    frame: pl.DataFrame
    locate: Callable[[int], str]  # a row's place, such as "line 7 of 'a.csv'"
    share: float  # of the file, up to the end of this piece


class File(ABC):
    label: str
    names: list[str]  # "" for a column that has none
    decimal: str | None = "."

    @abstractmethod
    def sample(self) -> Piece:
        """The first rows of every column, as they are stored."""

    @abstractmethod
    def pieces(self, columns: Sequence[int], numeric: Collection[int]) -> Iterator[Piece]:
        """These columns, in this order. The numeric ones hold numbers or nulls; the others are as they are stored."""

    def find(self, name: str) -> int:
        """Letter case and spaces matter only where they tell two columns apart."""
        places = [j for j, own in enumerate(self.names) if own == name]
        places = places or [j for j, own in enumerate(self.names) if folded(own) == folded(name)]
        if not places:
            raise no_such_column(self.label, [name], [own for own in self.names if own])
        if len(places) > 1:
            raise ValueError(f"{self.label} has more than one column named {name!r}. Rename or remove them.")
        return places[0]

    def _set_names(self, names: Sequence[str]) -> None:
        if len(names) > MAX_FILE_COLUMNS:
            raise ValueError(f"{self.label} has {len(names):,} columns, and the limit is {MAX_FILE_COLUMNS:,}.")
        self.names = [unicodedata.normalize("NFC", name).strip() for name in names]


def folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).casefold().replace("_", " ").split())
