"""Showing users' own text, such as the names of columns."""

from collections.abc import Sequence
from unicodedata import combining, east_asian_width, normalize


def printable(name: str) -> str:
    """A name must not be able to steer a terminal."""
    return name if name.isprintable() else repr(name)


def width(text: str) -> int:
    """In a terminal's cells."""
    return sum(0 if combining(letter) else 2 if east_asian_width(letter) in "WF" else 1 for letter in text)


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'s' * (n != 1)}"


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
