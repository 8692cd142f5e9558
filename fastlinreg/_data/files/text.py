"""A text file as chunks of UTF-8 that end between rows."""

import codecs
import gzip
import io
import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..._runtime import notice
from .sizes import piece_sizes

_GZIP = b"\x1f\x8b"
_LONGEST_ROW = 2**26
_LONGEST_FIELD = 2**17  # a quote that is open for longer is a stray, as in 5" pipe


def _as_windows(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("fastlinreg.cp1252", _as_windows)


class Text:
    """Without an encoding, it is Unicode as its first bytes show. Bytes that are not UTF-8 are read as Windows-1252."""

    def __init__(self, path: Path, label: str, encoding: str | None) -> None:
        self._path, self._label, self._may_assume, self._has_assumed = path, label, encoding is None, False
        self._sizes = piece_sizes.get()
        with self._opened() as (stream, _):
            start = stream.read(self._sizes.first_text_bytes)
        self._encoding = codecs.lookup(encoding or json.detect_encoding(start)).name
        # Decoding takes as long as parsing, so UTF-8 with line feeds skips it.
        self._is_plain = self._encoding in ("utf-8", "utf-8-sig") and b"\r" not in start[:-1].replace(b"\r\n", b"")

    def chunks(self) -> Iterator[tuple[bytes, float]]:
        """Each with the share of the file read so far. Blank lines at the end are left off."""
        size, total = self._sizes.first_text_bytes, self._path.stat().st_size
        with self._opened() as (stream, file):
            if not self._is_plain:  # UTF-8 is checked later, with the rest
                errors = "surrogateescape" if self._encoding.startswith("utf-8") else "strict"
                stream = io.TextIOWrapper(stream, self._encoding, errors)
            elif stream.peek(3).startswith(codecs.BOM_UTF8):
                stream.read(3)
            with stream:
                while chunk := self._whole_rows(stream, size, can_seek=stream is file):
                    share, size = file.tell() / total, self._sizes.text_bytes
                    if share == 1 and chunk.endswith((b"\n\n", b"\n\r\n", b"\x1a")):
                        chunk = chunk.rstrip(b"\r\n\x1a")
                    yield chunk, share

    def _whole_rows(self, stream: Any, size: int, *, can_seek: bool) -> bytes:
        """About `size` bytes, up to a line end outside quotes."""
        if can_seek:  # finding the end first spares a copy
            start = stream.tell()
            stream.seek(start + size)
            size += len(self._line(stream))
            stream.seek(start)
        chunk = _as_bytes(stream.read(size)) + (b"" if can_seek else self._line(stream))
        is_open, more = b'"' in chunk and chunk.count(b'"') % 2, bytearray()
        while is_open and len(more) < _LONGEST_FIELD and (line := self._line(stream)):
            is_open = line.count(b'"') % 2 == 0
            more += line
        return chunk + more if more else chunk

    def _line(self, stream: Any) -> bytes:
        if len(line := stream.readline(_LONGEST_ROW)) == _LONGEST_ROW:
            raise ValueError(f"{self._label} has a row of over {_LONGEST_ROW >> 20} MB, so it is no table.")
        return _as_bytes(line)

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

    @contextmanager
    def _opened(self) -> Iterator[tuple[Any, Any]]:
        """The bytes, and the file that they may be compressed in."""
        with self._path.open("rb") as file:
            try:
                yield gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP) else file, file
            except UnicodeError:
                raise self._not_in_encoding() from None
            except (EOFError, gzip.BadGzipFile, zlib.error) as error:
                raise ValueError(f"{self._label} is damaged or cut short: {error}.") from None

    def _not_in_encoding(self) -> ValueError:
        return ValueError(
            f"{self._label} is not text in {self._encoding}. Set the encoding option to the one it was saved in."
        )


def _as_bytes(data: str | bytes) -> bytes:
    return data.encode(errors="surrogateescape") if isinstance(data, str) else data
