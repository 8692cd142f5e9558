"""Rows that reach this process one batch after another."""

from collections import deque
from collections.abc import Callable, Iterator
from contextvars import copy_context
from functools import reduce

from ..._base import T
from ..blocks import Block, Spans, merge_spans, spans_of
from .passes import Fingerprint, Passes
from .reader import CheckedReader, LocalReader, fingerprint, head_of


class StreamReader(LocalReader, CheckedReader):
    """Each call of `batches` is a pass. It yields at least one Block, and they get their offsets here."""

    def __init__(self, batches: Callable[[], Iterator[Block]], passes: Passes, *, with_y: bool) -> None:
        self._function, self.passes, self._needs_spans = batches, passes, with_y
        self._spans: Spans = None

        # The choice of solver depends on whether rows outnumber columns, so read until that is
        # known. The first pass goes on from there.
        self._first_pass: Iterator[Block] | None = self._numbered()
        self._read_ahead: deque[Block] = deque()
        for batch in self._first_pass:
            self.schema, self.is_sparse = batch.schema, batch.is_sparse
            if not self._read_ahead:
                self._head = head_of(batch).copy()
            if batch.offset + batch.n_rows >= batch.schema.n_features:
                self._read_ahead.append(batch)
                return
            self._read_ahead.append(batch.rows(0, batch.n_rows).copy())
        self.n_rows = sum(batch.n_rows for batch in self._read_ahead)

    def head(self) -> Block:
        return self._head

    def _batches(self) -> Iterator[Block]:
        found = Fingerprint()
        for batch in self._start_pass():
            found = found.merged(fingerprint(batch, self.passes.takes_checksums))
            yield batch
        self._end_pass(found, self._spans)

    def _checksum_pass(self) -> Fingerprint:
        self.n_passes += 1
        return reduce(Fingerprint.merged, (fingerprint(batch, True) for batch in self._numbered()))

    def _start_pass(self) -> Iterator[Block]:
        rest, self._first_pass = self._first_pass, None
        while self._read_ahead:
            yield self._read_ahead.popleft()
        yield from self._numbered() if rest is None else rest

    def _numbered(self) -> Iterator[Block]:
        offset = 0
        for batch in self._function():
            batch.offset, offset = offset, offset + batch.n_rows
            if self._needs_spans:  # here, before a copy turns integers into floats
                self._spans = merge_spans(self._spans, spans_of(batch))
            yield batch


def prefetched(items: Iterator[T]) -> Iterator[T]:
    """The same items, each made on another thread while the one before is in use."""
    from concurrent.futures import ThreadPoolExecutor

    def advance() -> T | None:
        return next(items, None)

    in_context = copy_context().run
    with ThreadPoolExecutor(1, "fastlinreg") as pool:
        coming = pool.submit(in_context, advance)
        while (item := coming.result()) is not None:
            coming = pool.submit(in_context, advance)
            yield item
