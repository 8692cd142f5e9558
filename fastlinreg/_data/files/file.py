"""What every kind of file looks like from above: named columns, read in pieces."""

import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property

import polars as pl

from ..._base import folded, no_such_column, option
from ..columns.indexes import UNNAMED_INDEX
from ..columns.limits import MAX_FILE_COLUMNS
from ..readers import Order
from .cells import as_numbers, decimal_evidence, kind_of, without_na_values
from .format import Format
from .numbers import Numbers
from .piece import Origin, Piece


class File(ABC):
    kind: str
    names: list[str]  # "" for a column that has none
    index: frozenset[int] = frozenset()  # the columns that hold pandas' index
    has_types = False  # whether it tells numbers from text, and text from a missing value
    separator = ""
    header_line: int | None = None
    header_advice = ""  # for errors, if the header may be below the lines that were examined
    _head: pl.DataFrame | None = None  # the first rows, once they have been read

    def __init__(self, origin: Origin, form: Format) -> None:
        self.origin, self.label, self.form = origin, origin.label, form
        self.numbers = Numbers(self.label, form)
        self.partition: dict[str, str | None] = {}  # the last columns, whose one value is in a folder's name

    @abstractmethod
    def _first_rows(self, n: int) -> pl.DataFrame: ...

    @abstractmethod
    def _pieces(self, columns: Sequence[int], numeric: Collection[int]) -> Iterator[Piece]:
        """As `pieces`, for columns that are stored in the file."""

    @property
    def encoding(self) -> str | None:
        return None

    @property
    def n_stored(self) -> int:
        return len(self.names) - len(self.partition)

    def order(self) -> Order:
        return Order.KEPT

    def add_partition(self, partition: Mapping[str, str | None]) -> None:
        self.partition = {key: value for key, value in partition.items() if not self.has(key)}
        self.names += self.partition

    def sample(self) -> pl.DataFrame:
        """The first rows of every column, as they are stored."""
        if (stored := self._head) is None:
            stored = self._head = self._first_rows(max(20, 50_000 // max(len(self.names), 1)))
        columns = [*stored, *(_repeated(value, len(stored)) for value in self.partition.values())]
        return _frame([self.numbers.without_marks(column) for column in columns])

    def shown_decimal(self) -> str | None:
        texts = [column[:200] for column in self.sample().get_columns()[: self.n_stored] if column.dtype == pl.String]
        return decimal_evidence([column for column in texts if kind_of(column).startswith("number")])[0]

    def pieces(self, columns: Sequence[int], numeric: Collection[int]) -> Iterator[Piece]:
        """These columns, in this order. The numeric ones hold numbers or nulls; the others are as they are stored."""
        stored = [j for j in columns if j < self.n_stored] or [0]
        for piece in self._pieces(stored, {j for j in numeric if j < self.n_stored}):
            if stored != list(columns):
                found = dict(zip(stored, piece.frame, strict=True))
                found |= {j: self._from_folder(j, piece, j in numeric) for j in columns if j not in found}
                piece = piece._replace(frame=_frame([found[j] for j in columns]), is_finite=False)
            yield piece

    def has(self, name: str) -> bool:
        return folded(name) in map(folded, self.names)

    def find(self, name: str) -> int:
        """Letter case and spaces matter only where they tell two columns apart."""
        alike = self._by_folded_name.get(folded(name), [])
        places = [j for j in alike if self.names[j] == name] or alike
        if not places:
            error = no_such_column(self.label, [name], [own for own in self.names if own])
            if self.separator and self.n_stored == 1:
                error = ValueError(f"{error} If it has several, name what parts them in {option('separator')}.")
            raise ValueError(f"{error}{self.header_advice}") if self.header_advice else error
        if len(places) > 1:
            raise ValueError(f"{self.label} has more than one column named {name!r}. Rename or remove them.")
        return places[0]

    @cached_property
    def _by_folded_name(self) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {}
        for j, name in enumerate(self.names):
            places.setdefault(folded(name), []).append(j)
        return places

    def _from_folder(self, j: int, piece: Piece, is_numeric: bool) -> pl.Series:
        name, na_values = self.names[j], self.form.na_values
        value = without_na_values(_repeated(self.partition[name], 1), na_values)
        if is_numeric:
            try:
                value = without_na_values(as_numbers(value, name, ".", piece.locate), na_values)
            except ValueError:
                raise ValueError(
                    f"The folder of {self.label} gives column {name!r} the value {value[0]!r}, which is not a "
                    f"number. If its values are levels, name it in {option('categorical')}."
                ) from None
        return value.new_from_index(0, len(piece.frame))

    def _converted(self, piece: Piece, stored: Mapping[int, pl.Series], numeric: Collection[int]) -> Piece:
        """The piece with just these columns."""
        if piece.frame.is_empty() and not self.has_types:  # it has only skipped lines, and parsing nothing is slow
            empty = [pl.Series(dtype=pl.Float64) if j in numeric else column for j, column in stored.items()]
            return piece._replace(frame=_frame(empty))
        columns = {j: self.numbers.without_marks(column) for j, column in stored.items()}
        columns |= self.numbers.read({j: columns[j] for j in columns if j in numeric}, self.names, piece.locate)
        return piece._replace(frame=_frame(list(columns.values())))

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
        file.numbers.decimal = file.numbers.decimal or file.shown_decimal()
        if file is not files[0]:  # only that one is sampled again
            file._head = None
    if len(marks := {file.numbers.decimal for file in files} - {None}) == 1:
        for file in files:
            (file.numbers.decimal,) = marks


def _repeated(value: str | None, n: int) -> pl.Series:
    return pl.Series([value], dtype=pl.String).new_from_index(0, n)


def _frame(columns: Sequence[pl.Series]) -> pl.DataFrame:
    return pl.DataFrame([column.alias(str(j)) for j, column in enumerate(columns)])
