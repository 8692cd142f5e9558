"""A text file as chunks of UTF-8 that end between rows."""

import codecs
import gzip
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle
from typing import Any

from ..._base import option
from ..._runtime import notice
from .archive import unpacking
from .entries import Entry
from .format import Format
from .sizes import piece_sizes

_GZIP = b"\x1f\x8b"
_LONGEST_ROW = 2**26
_LONGEST_FIELD = 2**17  # a quote that is open for longer is a stray, as in 5" pipe
_MEASURED = 2**16  # bytes of a chunk, for the length of its cells
_CHUNKS_IN_USE = 5
_END_OF_FILE = b"\x1a"  # as DOS marked it
_NOT_ASCII = re.compile(rb"[\x80-\xff]")
_ENCODINGS = ["utf-8", "utf-8-sig", "cp1252", *(f"utf-{n}{order}" for n in (16, 32) for order in ("", "-le", "-be"))]


class Text:
    """Unless the encoding is given, chardet chooses it at the first bytes that are not plain ASCII.

    Decoding is strict. `encoding` is None for as long as all that was read is ASCII.
    """

    def __init__(self, entry: Entry, form: Format) -> None:
        self._entry, self._sizes = entry, piece_sizes.get()
        self._remembered = form.remembered and form.remembered.encoding
        self.encoding = form.encoding and codecs.lookup(form.encoding).name
        with self._opened() as (stream, _):
            start = stream.read(self._sizes.first_text_bytes)
        if self.encoding is None and (b"\0" in start or not start.isascii()):
            self.encoding = self._chosen(start.removesuffix(_END_OF_FILE))
        self._stream_encoding = None if self.encoding in (None, "utf-8", "utf-8-sig") else self.encoding
        self._has_lone_returns = b"\r" in start[:-1].replace(b"\r\n", b"")

    def chunks(self, n_columns: int) -> Iterator[tuple[bytes, float]]:
        """Each with the share of the file read so far. Short cells grow once parsed, so they make short chunks."""
        size, prefix = self._sizes.first_text_bytes, codecs.BOM_UTF8
        with self._opened() as (stream, file):
            if self._stream_encoding:
                stream = io.TextIOWrapper(stream, self._stream_encoding)
            elif self._has_lone_returns:  # Latin-1 carries any bytes through the change of line ends
                stream = io.TextIOWrapper(stream, "latin-1")
            with stream:
                can_seek = stream is file and self._entry.is_on_disk
                buffers = cycle([io.BytesIO() for _ in range(_CHUNKS_IN_USE)])
                while chunk := self._whole_rows(stream, size, can_seek=can_seek, buffer=next(buffers)):
                    chunk = chunk.removesuffix(_END_OF_FILE)
                    if not (self._stream_encoding or chunk.isascii()):
                        chunk = self._as_utf8(chunk)
                    yield chunk.removeprefix(prefix), file.tell() / self._entry.size
                    n_cells = n_columns * chunk.count(b"\n", 0, _MEASURED) or 1
                    for_values = self._sizes.typed_values * min(len(chunk), _MEASURED) // n_cells
                    size, prefix = min(max(for_values, self._sizes.first_text_bytes), self._sizes.text_bytes), b""

    def parts(self, chunk: bytes) -> Iterator[bytes]:
        """A chunk in small parts, which also end between rows."""
        stream = io.BytesIO(chunk)
        while part := self._whole_rows(stream, self._sizes.first_text_bytes, can_seek=True):
            yield part

    def _as_utf8(self, chunk: bytes) -> bytes:
        if self.encoding is None and (first := _NOT_ASCII.search(chunk)):
            self.encoding = self._chosen(chunk[max(first.start() - 100, 0) : first.start() + 2**16])
        text = chunk.decode(self.encoding or "ascii")
        return chunk if self.encoding == "utf-8" else text.encode()

    def _chosen(self, sample: bytes) -> str:
        import chardet

        found = chardet.detect(sample, max_bytes=len(sample), include_encodings=_ENCODINGS, compat_names=False)
        if (encoding := found["encoding"]) is None:
            raise self._not_text_error("UTF-8, UTF-16, UTF-32 or Windows-1252")
        if encoding == "cp1252":
            encoding = self._remembered or encoding
            notice(
                f"{self._entry.label} is not UTF-8, so it is read as {self._remembered or 'Windows-1252'}. "
                f"If that is wrong, name its encoding in {option('encoding')}."
            )
        return encoding

    def _whole_rows(self, stream: Any, size: int, *, can_seek: bool, buffer: io.BytesIO | None = None) -> bytes:
        """About `size` bytes, up to a line end outside quotes."""
        if can_seek:  # finding the end first spares a copy
            start = stream.tell()
            stream.seek(start + size)
            size = min(size + len(self._line(stream)), stream.seek(0, io.SEEK_END) - start)
            stream.seek(start)
            chunk = _read_into(buffer or io.BytesIO(), stream, size)
        else:
            chunk = self._as_bytes(stream.read(size)) + self._line(stream)
        is_open, more = b'"' in chunk and chunk.count(b'"') % 2, bytearray()
        while is_open and len(more) < _LONGEST_FIELD and (line := self._line(stream)):
            is_open = line.count(b'"') % 2 == 0
            more += line
        return chunk + more if more else chunk

    def _line(self, stream: Any) -> bytes:
        if len(line := stream.readline(_LONGEST_ROW)) == _LONGEST_ROW:
            raise ValueError(f"{self._entry.label} has a row of over {_LONGEST_ROW >> 20} MB, so it is no table.")
        return self._as_bytes(line)

    def _as_bytes(self, data: str | bytes) -> bytes:
        return data.encode("utf-8" if self._stream_encoding else "latin-1") if isinstance(data, str) else data

    @contextmanager
    def _opened(self) -> Iterator[tuple[Any, Any]]:
        """The bytes, and the file that they may be compressed in."""
        file: Any
        with unpacking(self._entry.label), self._entry.open() as file:
            try:
                yield gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP) else file, file
            except gzip.BadGzipFile as error:
                raise EOFError(error) from None
            except UnicodeError:
                raise self._not_text_error(self.encoding) from None

    def _not_text_error(self, tried: str | None) -> ValueError:
        return ValueError(
            f"{self._entry.label} is not text in {tried}. Name the encoding that it was saved in, as in "
            f"{option('encoding', 'shift_jis')}. If it is no text, it is not a kind of file that can be read."
        )


def _read_into(buffer: io.BytesIO, stream: Any, size: int) -> bytes:
    """Fresh memory costs more than the read. BytesIO shares its own with the result, and copies it if still in use."""
    if size <= 0:
        return b""
    buffer.seek(size - 1)
    buffer.write(b"\0")
    with buffer.getbuffer() as view, view[:size] as part:
        size = stream.readinto(part)
    buffer.truncate(size)
    return buffer.getvalue()
