"""Showing users' own text, such as the names of columns, and numbers."""

import math
from collections.abc import Sequence
from unicodedata import combining, east_asian_width, normalize

_MOST_FIXED_DIGITS = 10


def printable(name: str) -> str:
    """A name must not be able to steer a terminal."""
    return name if name.isprintable() else repr(name)


def width(text: str) -> int:
    """In a terminal's cells."""
    return sum(0 if combining(letter) else 2 if east_asian_width(letter) in "WF" else 1 for letter in text)


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'s' * (n != 1)}"


def in_one_format(values: Sequence[float], digits: int, least_digits: int) -> list[str]:
    """A column of numbers, all with the same decimals or, if that would be too wide, all with an exponent.

    The largest has at least `digits` significant digits, and every other `least_digits`.
    """
    exponents = [math.floor(math.log10(abs(value))) for value in values if value and math.isfinite(value)] or [0]
    decimals = max(digits - 1 - max(exponents), least_digits - 1 - min(exponents), 0)
    is_fixed = max(*exponents, 0) + 1 + decimals <= max(_MOST_FIXED_DIGITS, digits + 2)
    return [f"{value:.{decimals}f}" if is_fixed else f"{value:.{digits - 1}e}" for value in values]


def listed(names: Sequence[object], most: int = 8) -> str:
    shown = (text if len(text) <= 60 else text[:56] + "..." + text[-1] for text in map(repr, names[:most]))
    return ", ".join(shown) + (f" and {len(names) - most} more" if len(names) > most else "")


def no_such_column(where: str, missing: Sequence[str], names: Sequence[str]) -> ValueError:
    from difflib import get_close_matches

    folded = {name.casefold(): name for name in names}
    close = get_close_matches(missing[0].casefold(), folded, 1)
    hint = f" Did you mean {folded[close[0]]!r}?" if close else ""
    return ValueError(f"{where} has no column {listed(missing)}.{hint} Its columns are {listed(names) or 'not named'}.")


def folded(name: str) -> str:
    """The same for names that differ only in letter case or spacing."""
    return " ".join(normalize("NFC", name).casefold().replace("_", " ").split())
