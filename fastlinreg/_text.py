"""Showing users' own text, such as the names of columns."""

from unicodedata import combining, east_asian_width


def printable(name: str) -> str:
    """A name must not be able to steer a terminal."""
    return name if name.isprintable() else repr(name)


def width(text: str) -> int:
    """In a terminal's cells."""
    return sum(0 if combining(letter) else 2 if east_asian_width(letter) in "WF" else 1 for letter in text)


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'s' * (n != 1)}"
