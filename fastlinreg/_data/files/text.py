"""A text file as chunks of UTF-8 that end between rows."""

import codecs
import gzip
import io
import json
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from ..._progress import notice

GZIP = b"\x1f\x8b"
CHUNK_BYTES = 2**23
_FIRST_CHUNK_BYTES = 2**18
_LONGEST_ROW = 2**26


def _as_windows(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("fastlinreg.cp1252", _as_windows)


class Text:
    """Without an encoding, it is Unicode as its first bytes show. Bytes that are not UTF-8 are read as Windows-1252."""

    def __init__(self, path: Path, label: str, encoding: str | None) -> None:
        self._path, self._label, self._may_assume, self._has_assumed = path, label, encoding is None, False
        self._encoding, self._is_plain = "utf-8", True
        start = next(self._reads(), (b"", 0))[0]
        self._encoding = codecs.lookup(encoding or json.detect_encoding(start)).name
        # Decoding takes as long as parsing, so UTF-8 with line feeds skips it.
        self._is_plain = self._encoding in ("utf-8", "utf-8-sig") and b"\r" not in start[:-1].replace(b"\r\n", b"")

    def chunks(self) -> Iterator[tuple[bytes, float]]:
        """Each with the share of the file read so far. Blank lines at the end are left off."""
        held, share = b"", 0.0
        for index, (data, read) in enumerate(self._reads()):
            if end := _last_row_end(held):
                yield held[:end], share
            held, share = held[end:] + (data if index else data.removeprefix(codecs.BOM_UTF8)), read
            if len(held) > _LONGEST_ROW + CHUNK_BYTES:
                raise ValueError(f"{self._label} has a row of over {_LONGEST_ROW >> 20} MB, so it is no table.")
        if held := held.rstrip(b"\r\n\x1a"):
            yield held, share

    def decoded(self, chunk: bytes) -> str:
        try:
            return chunk.decode()
        except UnicodeDecodeError:
            if not self._may_assume:
                raise self._not_in_encoding() from None
        if not self._has_assumed:
            notice(f"{self._label} is not UTF-8, so it is read as Windows-1252. If that is wrong, set the encoding.")
        self._has_assumed = True
        return chunk.decode(errors="fastlinreg.cp1252")

    def _reads(self) -> Iterator[tuple[bytes, float]]:
        size, total = _FIRST_CHUNK_BYTES, self._path.stat().st_size
        with ExitStack() as stack:
            file = stack.enter_context(self._path.open("rb"))
            stream: Any = stack.enter_context(gzip.open(file)) if file.peek(2)[:2] == GZIP else file
            text = None
            if not self._is_plain:  # UTF-8 is checked later, with the rest
                errors = "surrogateescape" if self._encoding.startswith("utf-8") else "strict"
                text = stack.enter_context(io.TextIOWrapper(stream, self._encoding, errors))
            try:
                while data := stream.read(size) if text is None else text.read(size).encode(errors="surrogateescape"):
                    yield data, file.tell() / total
                    size = CHUNK_BYTES
            except UnicodeError:
                raise self._not_in_encoding() from None
            except (EOFError, gzip.BadGzipFile, zlib.error) as error:
                raise ValueError(f"{self._label} is damaged or cut short: {error}.") from None

    def _not_in_encoding(self) -> ValueError:
        return ValueError(
            f"{self._label} is not text in {self._encoding}. Set the encoding option to the one it was saved in."
        )


def _last_row_end(data: bytes) -> int:
    """Just past the last line feed that is outside quotes and has more text after it; 0 if there is none."""
    last = len(data)
    while last and data[last - 1] in b"\r\n":
        last -= 1
    end = plain_end = data.rfind(b"\n", 0, last) + 1
    if b'"' in data:
        inside = data.count(b'"', 0, end) % 2
        while inside and end:
            if plain_end - end > 2**17:  # no field is so long: the quote is a stray, as in 5" pipe
                return plain_end
            before = data.rfind(b"\n", 0, end - 1) + 1
            inside, end = (inside + data.count(b'"', before, end)) % 2, before
    return end
