"""Opening files. A file's kind is told from its first bytes, not from its name."""

from collections.abc import Iterator, Sequence

from ..._base import listed
from .archive import members_of, require_room, unpacking
from .columnar import open_arrow, open_parquet
from .delimited import Delimited
from .entries import Entry, Located
from .excel import Spreadsheet
from .file import File
from .format import Format

_ZIP = b"PK\x03\x04", b"PK\x05\x06"
_PARQUET, _ARROW, _WORKBOOK = b"PAR1", b"ARROW1", (*_ZIP, b"\xd0\xcf\x11\xe0")


def open_files(found: Sequence[Located], form: Format) -> list[File]:
    files = []
    for entry, partition in _entries(found):
        files.append(file := _open(entry, form))
        file.add_partition(partition)
    if keyed := next((file for file in files if file.partition), None):
        for file in files:
            if lacking := [key for key in keyed.partition if not file.has(key)]:
                raise ValueError(
                    f"{keyed.label} is in a folder that gives it the column {listed(lacking)}, and {file.label} is "
                    "not. Move one of them, or name the files with a pattern."
                )
    return files


def _entries(found: Sequence[Located]) -> Iterator[tuple[Entry, dict[str, str | None]]]:
    for path, partition in found:
        entry = Entry(path)
        if _first_bytes(entry).startswith(_ZIP) and (members := members_of(path, entry.label)):
            copied = [member for member in members if _first_bytes(member).startswith((_PARQUET, _ARROW, *_WORKBOOK))]
            require_room(copied, path, entry.label)
            yield from ((member, partition | member.partition) for member in members)
        else:
            yield entry, partition


def _open(entry: Entry, form: Format) -> File:
    start = _first_bytes(entry)
    if start.startswith(_PARQUET):
        return open_parquet(entry, form)
    if start == _ARROW:
        return open_arrow(entry, form)
    if start[:4] == b"\xff\xff\xff\xff":
        raise ValueError(
            f"{entry.label} is an Arrow stream. Save it in the IPC file format, which can be read in parts."
        )
    if start.startswith(_WORKBOOK):
        return Spreadsheet(entry, form)
    return Delimited(entry, form)


def _first_bytes(entry: Entry) -> bytes:
    with unpacking(entry.label), entry.open() as file:
        return file.read(6)
