"""Rows that reach this process one batch after another."""

import operator
from collections import deque
from collections.abc import Callable, Iterator
from typing import TypeVar

from .block import Block
from .reader import HEAD_ROWS, LocalReader, reduce_rows

T = TypeVar("T")


class StreamReader(LocalReader):
    """Each call of `batches` is a pass. It yields at least one Block, and they get their offsets here."""

    def __init__(self, batches: Callable[[], Iterator[Block]], *, verify: bool) -> None:
        self._function, self._verify = batches, verify
        self._fingerprint: tuple[int, int] | None = None
        self.n_rows = None

        # The choice of solver depends on whether rows outnumber columns, so read until that is
        # known. The first pass goes on from there.
        self._first_pass: Iterator[Block] | None = _numbered(batches())
        self._read_ahead: deque[Block] = deque()
        for batch in self._first_pass:
            self.schema, self.is_sparse = batch.schema, batch.is_sparse
            if not self._read_ahead:
                self._head = batch.rows(0, min(HEAD_ROWS, batch.n_rows)).copy()
            if batch.offset + batch.n_rows >= batch.schema.n_features:
                self._read_ahead.append(batch)
                return
            self._read_ahead.append(batch.rows(0, batch.n_rows).copy())
        self.n_rows = sum(batch.n_rows for batch in self._read_ahead)

    def head(self) -> Block:
        return self._head

    def _batches(self) -> Iterator[Block]:
        n_rows = total = 0
        for batch in self._start_pass():
            n_rows += batch.n_rows
            total += checksum(batch) if self._verify else 0
            yield batch
        self._fingerprint, self.n_rows = require_unchanged(self._fingerprint, n_rows, total), n_rows

    def _start_pass(self) -> Iterator[Block]:
        rest, self._first_pass = self._first_pass, None
        while self._read_ahead:
            yield self._read_ahead.popleft()
        yield from _numbered(self._function()) if rest is None else rest


def checksum(rows: Block) -> int:
    return int(reduce_rows(rows, lambda block: block.table().checksum(), operator.add, as_dense=False))


def require_unchanged(before: tuple[int, int] | None, n_rows: int, total: int) -> tuple[int, int]:
    """Return the fingerprint of a pass, given that of the last."""
    if before is not None and before != (n_rows, total % 2**64):
        change = "other values" if n_rows == before[0] else f"{n_rows} rows after {before[0]}"
        raise ValueError(
            f"The Source's rows changed between passes: it gave {change}. It must give the same rows each time. "
            "For rows that can be read only once, fit on flr.moments(...) of them."
        )
    return n_rows, total % 2**64


def prefetched(items: Iterator[T]) -> Iterator[T]:
    """The same items, each made on another thread while the one before is in use."""
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1, "fastlinreg") as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item


def _numbered(batches: Iterator[Block]) -> Iterator[Block]:
    offset = 0
    for batch in batches:
        batch.offset, offset = offset, offset + batch.n_rows
        yield batch
