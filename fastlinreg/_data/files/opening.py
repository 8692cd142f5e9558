"""From paths and patterns to Files. A file's kind is told from its first bytes, not from its name."""

import glob
import os
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any, NamedTuple

from .columnar import open_arrow, open_parquet
from .delimited import Delimited
from .excel import Spreadsheet
from .file import File


class Format(NamedTuple):
    """What the user says of text files. None leaves it to be found."""

    separator: str | None
    decimal: str | None
    encoding: str | None


def expanded(paths: Any) -> list[Path]:
    """A pattern's matches are sorted. A name that exists is no pattern, whatever brackets it holds."""
    found: list[Path] = []
    are_several = isinstance(paths, Iterable) and not isinstance(paths, str | bytes) and not hasattr(paths, "shape")
    for given in paths if are_several else [paths]:
        if not isinstance(given, str | os.PathLike):
            raise TypeError(f"paths must be paths, patterns or a LazyFrame, not {type(given).__name__}.")
        name = os.path.expanduser(given)
        if not (matches := [name] if os.path.exists(name) else sorted(glob.glob(name, recursive=True))):
            raise FileNotFoundError(f"There is no file {name!r}.")
        for path in map(Path, matches):
            if not path.is_file():
                remedy = f"Name its files, as in {str(path / '*.csv')!r}" if path.is_dir() else "Save it first"
                raise ValueError(f"{str(path)!r} is not a file that can be read more than once. {remedy}.")
            found.append(path)
    if not found:
        raise ValueError("paths is empty.")
    return found


def stamp(paths: list[Path]) -> list[tuple[int, ...]]:
    """It differs once a file has been written to or replaced."""
    return [(status.st_ino, status.st_size, status.st_mtime_ns) for status in map(Path.stat, paths)]


def open_file(path: Path, expected: Collection[str], form: Format) -> File:
    """`expected` holds names that the header should have."""
    with path.open("rb") as file:
        start = file.read(6)
    label = repr(str(path))
    if start[:4] == b"PAR1":
        return open_parquet(path, label, form.decimal)
    if start == b"ARROW1":
        return open_arrow(path, label, form.decimal)
    if start[:4] == b"\xff\xff\xff\xff":
        raise ValueError(f"{label} is an Arrow stream. Save it in the IPC file format, which can be read in parts.")
    if start[:4] in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        return Spreadsheet(path, expected, form.decimal)
    return Delimited(path, expected, *form)
