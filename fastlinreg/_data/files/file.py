"""What every kind of file looks like from above: named columns, read in pieces."""

import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import polars as pl

from ..._base import folded, no_such_column
from ..._runtime import notice
from ..columns.indexes import UNNAMED_INDEX
from ..columns.limits import MAX_FILE_COLUMNS
from ..readers import Order
from .cells import as_numbers, decimal_evidence, kind_of


class Piece(NamedTuple):
    frame: pl.DataFrame
    locate: Callable[[int], str]  # a row's place, such as "line 7 of 'a.csv'"
    share: float  # of the file, up to the end of this piece
    file: int = 0  # its number among those that are read together


class File(ABC):
    label: str
    names: list[str]  # "" for a column that has none
    index: frozenset[int] = frozenset()  # the columns that hold pandas' index
    has_types = False  # whether it tells numbers from text, and text from a missing value
    separator = ""
    decimal: str | None  # None until it is given, shown or has to be assumed
    is_for_predicting = False  # every row then counts, and none is suspect

    @abstractmethod
    def _first_rows(self, n: int) -> pl.DataFrame: ...

    @cached_property
    def sample(self) -> pl.DataFrame:
        """The first rows of every column, as they are stored."""
        return self._first_rows(max(20, 50_000 // max(len(self.names), 1)))

    def order(self) -> Order:
        return Order.KEPT

    def shown_decimal(self) -> str | None:
        return decimal_evidence([c[:200] for c in self.sample if c.dtype == pl.String and kind_of(c) == "number"])[0]

    @abstractmethod
    def pieces(self, columns: Sequence[int], numeric: Collection[int]) -> Iterator[Piece]:
        """These columns, in this order. The numeric ones hold numbers or nulls; the others are as they are stored."""

    def find(self, name: str) -> int:
        """Letter case and spaces matter only where they tell two columns apart."""
        places = [j for j, own in enumerate(self.names) if own == name]
        places = places or [j for j, own in enumerate(self.names) if folded(own) == folded(name)]
        if not places:
            error = no_such_column(self.label, [name], [own for own in self.names if own])
            raise ValueError(f"{error} Set the separator option.") if self.separator and len(self.names) == 1 else error
        if len(places) > 1:
            raise ValueError(f"{self.label} has more than one column named {name!r}. Rename or remove them.")
        return places[0]

    def _converted(
        self, stored: Mapping[int, pl.Series], numeric: Collection[int], locate: Callable[[int], str]
    ) -> pl.DataFrame:
        if self.decimal is None and (texts := [stored[j] for j in numeric if stored[j].dtype == pl.String]):
            self.decimal = self._decimal_of(texts)
        mark = self.decimal or "."
        return pl.DataFrame(
            [as_numbers(c, self.names[j], mark, locate) if j in numeric else c for j, c in stored.items()]
        )

    def _decimal_of(self, texts: list[pl.Series]) -> str | None:
        mark, ambiguous = decimal_evidence(texts)
        if mark is not None or ambiguous.is_empty():
            return mark
        finding = (
            f"{self.label} holds numbers such as {ambiguous[0]!r}, and nothing shows whether that mark is for decimals"
        )
        if self.separator == ";" or ambiguous.str.contains(",").any():
            raise ValueError(f"{finding} or thousands. Set the decimal option to '.' or ','.")
        if self.separator != ",":
            notice(f"{finding}. It is taken to be; otherwise set the decimal option to ','.")
        return "."

    def _set_names(self, names: Sequence[str]) -> None:
        if len(names) > MAX_FILE_COLUMNS:
            raise ValueError(f"{self.label} has {len(names):,} columns, and the limit is {MAX_FILE_COLUMNS:,}.")
        self.names = [
            "" if name == "Unnamed: 0" or UNNAMED_INDEX.fullmatch(name) else unicodedata.normalize("NFC", name).strip()
            for name in names
        ]


def choose_decimals(files: Sequence[File]) -> None:
    """A file's own numbers decide its mark. One that shows none follows the others, if they agree."""
    for file in files:
        file.decimal = file.decimal or file.shown_decimal()
    if len(marks := {file.decimal for file in files} - {None}) == 1:
        for file in files:
            (file.decimal,) = marks
