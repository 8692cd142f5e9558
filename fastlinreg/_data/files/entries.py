"""From paths, patterns and folders to the files that they stand for."""

import glob
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from pathlib import Path, PurePath
from typing import IO, Any, NamedTuple
from urllib.parse import unquote

from ..._base import listed
from ..._runtime import notice

_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
_DOCUMENT_NAMES = ("readme", "license", "licence")
_DOCUMENT_SUFFIXES = (".md", ".pdf", ".html", ".doc", ".docx", ".json", ".xml", ".yaml", ".yml", ".png", ".jpg")


class Located(NamedTuple):
    path: Path
    partition: dict[str, str | None]  # from the folders named key=value, below the one that the user gave


class Entry:
    """The bytes of a file."""

    is_on_disk = True

    def __init__(self, path: Path) -> None:
        self._path, self.label, self.size = path, repr(str(path)), path.stat().st_size

    def open(self) -> IO[bytes]:
        return self._path.open("rb")

    def path(self) -> Path:
        """For formats that are not read from start to end."""
        return self._path.absolute()


def located(paths: Any, *, by_number: bool = False) -> list[Located]:
    """A pattern's matches and a folder's files are sorted: as text, or with numbers by value, so that 2 precedes 10.

    A name that exists is no pattern, whatever it holds.
    """
    found: list[Located] = []
    are_several = isinstance(paths, Iterable) and not isinstance(paths, str | bytes) and not hasattr(paths, "shape")
    for given in paths if are_several else [paths]:
        if not isinstance(given, str | os.PathLike):
            raise TypeError(f"paths must be paths, patterns or a LazyFrame, not {type(given).__name__}.")
        name = os.path.expanduser(given)
        if os.path.isdir(name):
            found += _in_order(_in_folder(Path(name)), by_number)
            continue
        if not (matches := [name] if os.path.exists(name) else sorted(glob.glob(name, recursive=True))):
            raise FileNotFoundError(f"There is no file {name!r}.")
        for path in map(Path, matches):
            if path.is_dir():
                raise ValueError(f"{name!r} matches the folder {str(path)!r}. Name a folder itself, or only files.")
            if not path.is_file():
                raise ValueError(f"{str(path)!r} is not a file that can be read more than once. Save it first.")
        found += _in_order([Located(Path(path), {}) for path in matches], by_number)
    if not found:
        raise ValueError("paths is empty.")
    return found


def _in_order(files: list[Located], by_number: bool) -> list[Located]:
    def ordered(number: str) -> list[Located]:
        parts = {file.path: re.split(f"({number})", unquote(str(file.path))) for file in files}
        return sorted(files, key=lambda file: [Decimal(x) if i % 2 else x for i, x in enumerate(parts[file.path])])

    if not by_number:
        return files
    if (whole := ordered("[0-9]+")) != ordered(r"(?<![0-9.])[0-9]+\.[0-9]+(?![0-9]|\.[0-9])|[0-9]+"):
        raise ValueError(
            f"The order of files such as {files[0].path.name!r} depends on whether a point in their names is a decimal "
            "one. List the files in their order."
        )
    return whole


def _in_folder(folder: Path) -> list[Located]:
    if (folder / "_delta_log").is_dir():
        raise ValueError(
            f"{str(folder)!r} is a Delta table, which keeps the files of deleted rows. Export it, or pass "
            "polars.scan_delta of it to flr.scan."
        )
    sizes = {path.relative_to(folder): path.stat().st_size for path in _walk(folder, frozenset())}
    names = tables_among(repr(str(folder)), [name for name, size in sizes.items() if size])
    return [Located(folder / name, partition_of(name)) for name in names]


def _walk(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
    """Links are followed, except in a circle."""
    for path in folder.iterdir():
        if not path.is_dir():
            yield path
        elif path.resolve() not in (inside := above | {folder.resolve()}):
            yield from _walk(path, inside)


def tables_among(label: str, names: Sequence[PurePath]) -> list[PurePath]:
    """Of the files in a folder or an archive, all but documents and what writers and systems keep for themselves."""
    tables, others = [], []
    for name in sorted(names):
        is_hidden = any(part.startswith((".", "_")) and "=" not in part and part != ".." for part in name.parts)
        if not (is_hidden or name.stem.lower() in _DOCUMENT_NAMES or name.suffix.lower() in _DOCUMENT_SUFFIXES):
            tables.append(name)
        elif not name.name.startswith("."):
            others.append(str(name))
    if not tables:
        raise ValueError(f"{label} holds no table." + f" It has only {listed(others)}." * bool(others))
    if others:
        notice(f"Passed over {listed(others)} in {label}, as not being tables.")
    return tables


def partition_of(name: PurePath) -> dict[str, str | None]:
    pairs = (part.split("=", 1) for part in name.parent.parts if "=" in part[1:])
    return {unquote(key): None if value == _NO_VALUE else unquote(value) for key, value in pairs}


def stamp(paths: Iterable[Path]) -> list[tuple[int, ...]]:
    """It differs once a file has been written to or replaced."""
    return [(status.st_ino, status.st_size, status.st_mtime_ns) for status in map(Path.stat, paths)]
