"""The values of a categorical column as text, in the same form whichever library or file they come from."""

import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._base import Array, listed, option
from ..._kernels.keys import first_seen, numbered
from ..._runtime import notice
from .arrays import without_dictionary
from .limits import MAX_LEVELS

MISSING, UNSEEN = -1, -2  # codes
MISSING_LEVEL = "(missing)"
WHOLE_NUMBER = re.compile(r"(-?\d+)[.,](00?|0000+)")  # three zeros may be thousands
_TRUTHS = {"true": "True", "false": "False"}
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_MIN_DISTINCT_IDENTIFIERS = 10


class Factorized(NamedTuple):
    """Row i holds values[codes[i]]. The last value is None, which stands for missing."""

    codes: Array
    values: list[str | None]

    def counts(self, rows: Array | slice = slice(None)) -> Counter[str]:
        counted: Counter[str] = Counter()
        found = np.bincount(self.codes[rows].astype(np.intp) + 1, minlength=len(self.values))[1:]
        for value, count in zip(self.values, found.tolist(), strict=False):
            if value is not None and count:
                counted[value] += count
        return counted

    def has_gaps(self, rows: Array | slice = slice(None)) -> bool:
        return bool(np.array([value is None for value in self.values])[self.codes[rows]].any())

    def among(self, levels: Sequence[str]) -> Array:
        """Each row's place among the levels, MISSING or UNSEEN. A whole number that is one level has any spelling."""
        places: dict[str | None, int] = {level: i for i, level in enumerate(levels)} | {None: MISSING}
        if unseen := [value for value in self.values if value is not None and value not in places]:
            numbers = {plain: places[only] for plain, (only, *others) in _by_number(levels).items() if not others}
            places |= {value: numbers.get(plain_number(value), UNSEEN) for value in unseen}
        return np.array([places[value] for value in self.values], np.int32)[self.codes]


def level_of(value: Any) -> str | None:
    """Stray spaces, the way an accent is stored, and the type that holds a number make no new level."""
    if (text := key_of(value)) is None:
        return None
    text = text.strip()
    return _TRUTHS.get(text.lower(), text.replace("\xa0", " ")) or None


def key_of(value: Any) -> str | None:
    """Text that looks the same is one key, however its accents are stored."""
    text = exactly(value)
    return text and unicodedata.normalize("NFC", text)


def exactly(value: Any) -> str | None:
    """Text as it is, a number in its plain spelling, and None for what is missing."""
    if isinstance(value, str):
        return str(value)
    if value is None or value is np.ma.masked or value is getattr(sys.modules.get("pandas"), "NA", None):
        return None
    return None if value != value else "0" if value == 0 and str(value)[0] == "-" else plain_number(str(value))


def plain_number(text: str) -> str:
    """A whole number without its ".0"."""
    whole = WHOLE_NUMBER.fullmatch(text)
    return whole[1] if whole else text


def factorize(column: Any, spell: Callable[[Any], str | None] = level_of) -> Factorized:
    """Of a pandas, Polars, Arrow or NumPy column."""
    library = type(column).__module__.partition(".")[0]
    if library == "pandas":
        column = column.to_series() if hasattr(column, "to_series") else column
        codes, values = (column.cat.codes, column.cat.categories) if column.dtype == "category" else column.factorize()
        codes, used = in_use(np.asarray(codes), len(values))
        values = values if used is None else values[used]
        values = np.asarray(values) if values.dtype.kind == "f" else values
    elif library == "polars":
        polars = sys.modules["polars"]
        text = (column.fill_nan(None) if column.dtype.is_float() else column).cast(polars.String)
        codes, firsts = first_seen(text.hash().to_numpy())
        if not (values := text.gather(firsts)).gather(codes).equals(text):  # two hashes have collided
            return factorize(np.array(column.to_list(), object), spell)
        values = values.to_list()
        values = (
            ["0" if v == "-0.0" else v and plain_number(v) for v in values] if column.dtype.is_numeric() else values
        )
    elif library == "pyarrow":
        plain = without_dictionary(column)
        coded = (plain.combine_chunks() if hasattr(plain, "chunks") else plain).dictionary_encode()
        codes, values = coded.indices.fill_null(-1), coded.dictionary.to_numpy(zero_copy_only=False)
    elif np.ma.isMaskedArray(column):
        codes, texts = factorize(column.data, spell)
        return Factorized(np.where(np.ma.getmaskarray(column), -1, codes), texts)
    elif column.dtype.kind == "O":
        places: dict[object, int] = {}
        codes, values = numbered(column, places), places
    elif column.dtype.kind in "US":
        codes, firsts = first_seen(column)
        values = column[firsts]
    else:
        values, codes = np.unique(column, return_inverse=True)
    return Factorized(np.asarray(codes), [*map(spell, values), None])


def in_use(codes: Array, n_values: int) -> tuple[Array, Array | None]:
    """A block shares its column's values. If it has fewer rows than that: new codes, and the old ones that occur."""
    if n_values <= len(codes):
        return codes, None
    used = np.unique(codes[codes >= 0])
    return np.where(codes < 0, MISSING, used.searchsorted(codes)), used


def named_levels(values: Collection[str]) -> set[str]:
    """A whole number's level has its plain name, unless the text spells it in several ways, as codes do."""
    return {name for plain, group in _by_number(values).items() for name in (group if group[1:] else [plain])}


def find_level(value: str, levels: Sequence[str]) -> str | None:
    """The level that a value stands for, if any."""
    place = Factorized(np.zeros(1, np.intp), [value, None]).among(levels)[0]
    return None if place < 0 else levels[place]


def respelled(values: Collection[str]) -> list[str]:
    """Some values that are the same whole number, if there are any."""
    return next((sorted(group) for group in _by_number(values).values() if group[1:]), [])


def are_numbers(values: Collection[str]) -> bool:
    return all(_NUMBER.fullmatch(value.replace(",", ".")) for value in values)


def _by_number(values: Collection[str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for value in values:
        groups.setdefault(plain_number(value), []).append(value)
    return groups


def sorted_levels(column: str, values: Collection[str]) -> tuple[str, ...]:
    """By value if they are all numbers."""
    if len(values) > MAX_LEVELS:
        remedy = f"Group them, leave it out, or for least squares or ridge set {option('absorb', column)}."
        raise ValueError(f"Column {column!r} has over {MAX_LEVELS:,} levels, which is the limit. {remedy}")
    return tuple(sorted(sorted(values), key=float) if all(map(_NUMBER.fullmatch, values)) else sorted(values))


def note_alike_spellings(column: str | int, levels: Collection[str]) -> None:
    spellings: dict[str, list[str]] = {}
    for level in sorted(levels):
        spellings.setdefault(unicodedata.normalize("NFKC", plain_number(level)).casefold().rstrip("."), []).append(
            level
        )
    if alike := next((group for group in spellings.values() if len(group) > 1), None):
        notice(f"Column {column!r} has separate levels that differ only in spelling: {listed(alike)}.")


def mostly_numbers(counts: Counter[str]) -> bool:
    numbers = [count for value, count in counts.items() if _NUMBER.fullmatch(value)]
    return 2 * len(numbers) >= len(counts) > 0 or 2 * sum(numbers) >= counts.total() > 0


def stray_words(counts: Counter[str]) -> str:
    return listed([value for value in counts if not _NUMBER.fullmatch(value)], 3)


def like_identifiers(counts: Counter[str]) -> bool:
    """Whether nearly every row has a value of its own."""
    share = 0.5 if len(counts) > MAX_LEVELS else 0.9
    return len(counts) >= _MIN_DISTINCT_IDENTIFIERS and len(counts) > share * counts.total()
