"""The tables in a ZIP archive. A member's name is only ever a label."""

import lzma
import os
import shutil
import tempfile
import weakref
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePath, PurePosixPath
from typing import IO

from ..columns.limits import MAX_ARCHIVE_MEMBERS, MAX_EXPANSION
from .entries import Entry, partition_of, tables_among

_OF_A_WORKBOOK = {"[Content_Types].xml", "xl/workbook.xml", "mimetype"}
_LONGEST_ENDING = 2**16 + 100  # the records that end an archive, with its comment
_SMALL_COPY = 2**26


class Member(Entry):
    is_on_disk = False

    def __init__(self, archive: zipfile.ZipFile, info: zipfile.ZipInfo, label: str) -> None:
        self._archive, self._info = archive, info
        self.label, self.size = f"{info.filename!r} in {label}", info.file_size
        self.packed_size = info.compress_size
        self.partition = partition_of(PurePosixPath(info.filename))

    def open(self) -> IO[bytes]:
        if self._info.flag_bits & 1:
            raise ValueError(f"{self.label} is encrypted. Unpack it first.")
        try:
            return self._archive.open(self._info)
        except (NotImplementedError, zipfile.BadZipFile) as error:
            raise ValueError(f"{self.label} cannot be read: {error}. Unpack it first.") from None

    def path(self) -> Path:
        """A temporary copy, which lasts as long as this object."""
        descriptor, name = tempfile.mkstemp(prefix="fastlinreg-")
        weakref.finalize(self, Path(name).unlink, missing_ok=True)
        with open(descriptor, "wb") as copy, unpacking(self.label), self.open() as member:
            shutil.copyfileobj(member, copy)
        return Path(name)


@contextmanager
def unpacking(label: str) -> Iterator[None]:
    try:
        yield
    except (EOFError, zipfile.BadZipFile, zlib.error, lzma.LZMAError) as error:
        raise ValueError(f"{label} is damaged or cut short: {error}.") from None


def members_of(path: Path, label: str) -> list[Member] | None:
    """None for a workbook, which is a ZIP archive too."""
    _require_few(_stated_count(path), label)
    try:
        archive = zipfile.ZipFile(path)  # shared, since opening it lists every member
    except (zipfile.BadZipFile, NotImplementedError) as error:
        raise ValueError(f"{label} is not a workbook or an archive that can be read: {error}.") from None
    if archive.fp:
        weakref.finalize(archive, archive.fp.close)  # in a cycle of garbage, the file might be finalised first
    _require_few(len(archive.infolist()), label)
    if _OF_A_WORKBOOK.intersection(archive.namelist()):
        return None
    infos: dict[PurePath, list[zipfile.ZipInfo]] = {}
    for info in archive.infolist():
        if info.file_size:
            infos.setdefault(PurePosixPath(info.filename), []).append(info)
    if repeated := [str(name) for name, found in infos.items() if found[1:]]:
        raise ValueError(f"{label} has more than one member named {repeated[0]!r}. Unpack the one that you mean.")
    return [Member(archive, infos[name][0], label) for name in tables_among(label, list(infos))]


def require_room(copied: Sequence[Member], path: Path, label: str) -> None:
    """For all the members that will be copied, before the first is."""
    size = sum(member.size for member in copied)
    packed = min(sum(member.packed_size for member in copied), path.stat().st_size)  # members may overlap
    if size > max(_SMALL_COPY, MAX_EXPANSION * packed):
        raise ValueError(
            f"The members of {label} that are not text would grow to {size >> 20:,} MB when unpacked. The limit is "
            f"{_SMALL_COPY >> 20} MB or {MAX_EXPANSION} times their packed size, whichever is more. Unpack it, and "
            "name the folder."
        )


def _stated_count(path: Path) -> int:
    """From the end-of-directory record (APPNOTE 4.3.14 and 4.3.16), since zipfile lists all before it counts."""
    with path.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - _LONGEST_ENDING, 0))
        before, found, record = file.read().rpartition(b"PK\x05\x06")
    count = int.from_bytes(record[6:8], "little") if found else 0
    _, found, record = before.rpartition(b"PK\x06\x06")
    return int.from_bytes(record[28:36], "little") if found and count == 0xFFFF else count


def _require_few(count: int, label: str) -> None:
    if count > MAX_ARCHIVE_MEMBERS:
        raise ValueError(
            f"{label} has {count:,} members, and the limit is {MAX_ARCHIVE_MEMBERS:,}. Unpack it, and name the folder."
        )
