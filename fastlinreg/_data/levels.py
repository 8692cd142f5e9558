"""The values of a categorical column as text, in the same form whichever library or file they come from."""

import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._text import listed
from .._types import Array, Floats
from .coded import MISSING
from .limits import MAX_LEVELS

_WHOLE = re.compile(r"(-?\d+)[.,](00?|0000+)")  # three zeros may be thousands
_TRUTHS = {"true": "True", "false": "False"}
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_FEWEST_IDENTIFIERS = 10


class Labels(NamedTuple):
    """Row i holds values[codes[i]]. The last value is None, which stands for missing."""

    codes: Array
    values: list[str | None]

    def counts(self) -> Counter[str]:
        counted: Counter[str] = Counter()
        found = np.bincount(self.codes.astype(np.intp) + 1, minlength=len(self.values))[1:]
        for value, count in zip(self.values, found.tolist(), strict=False):
            if value is not None and count:
                counted[value] += count
        return counted

    def among(self, levels: Sequence[str]) -> tuple[Array, int | None]:
        """Each row's place among the levels or MISSING, and the first row with a value that is not one of them."""
        places, unseen = {level: i for i, level in enumerate(levels)} | {None: MISSING}, MISSING - 1
        codes = np.array([places.get(value, unseen) for value in self.values], np.int32)[self.codes]
        return codes, int(codes.argmin()) if codes.min(initial=0) == unseen else None


def labels_of(column: Any) -> Labels:
    """Of a pandas, Polars, Arrow or NumPy column."""
    library = type(column).__module__.partition(".")[0]
    if library == "pandas":
        codes, values = (column.cat.codes, column.cat.categories) if column.dtype == "category" else column.factorize()
        values = np.asarray(values) if values.dtype.kind == "f" else values
    elif library == "polars":
        polars = sys.modules["polars"]
        text = column.cast(polars.String)
        values = text.drop_nulls().unique()
        codes = text.cast(polars.Enum(values)).to_physical().cast(polars.Int32).fill_null(-1)
        values = [None if value == "NaN" and column.dtype.is_float() else value for value in values]
    elif library == "pyarrow":
        plain = column.cast(column.type.value_type) if hasattr(column.type, "value_type") else column
        coded = (plain.combine_chunks() if hasattr(plain, "chunks") else plain).dictionary_encode()
        codes, values = coded.indices.fill_null(-1), coded.dictionary.to_numpy(zero_copy_only=False)
    elif column.dtype.kind == "O":
        places: dict[object, int] = {}
        codes, values = np.array([places.setdefault(cell, len(places)) for cell in column], np.intp), places
    else:
        values, codes = np.unique(column, return_inverse=True)
    return Labels(np.asarray(codes), [*map(level_of, values), None])


def level_of(value: Any) -> str | None:
    """Stray spaces, the way an accent is stored, and a whole number's ".0" make no new level."""
    if value is None or value != value:
        return None
    text = unicodedata.normalize("NFC", str(value)).strip()
    whole = _WHOLE.fullmatch(text)
    return whole[1] if whole else _TRUTHS.get(text.lower(), text.replace("\xa0", " ")) or None


def sorted_levels(column: str, values: Collection[str]) -> tuple[str, ...]:
    """By value if they are all numbers."""
    if len(values) > MAX_LEVELS:
        raise ValueError(
            f"Column {column!r} has over {MAX_LEVELS:,} levels, which is the limit. Group them, or leave it out."
        )
    return tuple(sorted(sorted(values), key=float) if all(map(_NUMBER.fullmatch, values)) else sorted(values))


def mostly_numbers(counts: Counter[str]) -> bool:
    numbers = [count for value, count in counts.items() if _NUMBER.fullmatch(value)]
    return 2 * len(numbers) >= len(counts) > 0 or 2 * sum(numbers) >= counts.total() > 0


def stray_words(counts: Counter[str]) -> str:
    return listed([value for value in counts if not _NUMBER.fullmatch(value)], 3)


def like_identifiers(counts: Counter[str]) -> bool:
    """Whether nearly every row has a value of its own."""
    return (
        len(counts) >= _FEWEST_IDENTIFIERS and len(counts) > (0.5 if len(counts) > MAX_LEVELS else 0.9) * counts.total()
    )


def numbered(pieces: Iterable[Labels]) -> Floats:
    """A number for each row that stands for its label, or NaN."""
    places: dict[str | None, float] = {None: np.nan}
    return np.concatenate(
        [np.array([places.setdefault(value, len(places)) for value in values])[codes] for codes, values in pieces]
    )
