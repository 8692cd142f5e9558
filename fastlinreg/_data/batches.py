"""Rows that a function yields in batches."""

import operator
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from .block import Block, Schema
from .inputs import as_block
from .source import HEAD_ROWS, LocalReader, Reader, Source, reduce_rows


class BatchSource(Source):
    def __init__(self, batches: Callable[[], Iterable[Any]]) -> None:
        self._function = batches

    def _open(self, *, once: bool = False) -> Reader:
        return BatchReader(self._function, once=once)

    def __repr__(self) -> str:
        return f"<Source of batches from {getattr(self._function, '__name__', type(self._function).__name__)}>"


class BatchReader(LocalReader):
    def __init__(self, batches: Callable[[], Iterable[Any]], *, once: bool) -> None:
        self._function, self._once = batches, once
        self._fingerprint: tuple[int, int] | None = None
        self.n_rows = None

        # The choice of solver depends on whether rows outnumber columns, so read until that is
        # known. The first pass goes on from there.
        self._first_pass: Iterator[Block] | None = _checked(batches())
        self._read_ahead: deque[Block] = deque()
        for batch in self._first_pass:
            self.schema, self.is_sparse = batch.schema, batch.is_sparse
            if not self._read_ahead:
                self._head = batch.rows(0, min(HEAD_ROWS, batch.n_rows)).copy()
            if batch.offset + batch.n_rows >= batch.schema.n_features:
                self._read_ahead.append(batch)
                return
            self._read_ahead.append(batch.rows(0, batch.n_rows).copy())
        if not self._read_ahead:
            raise ValueError("The batches hold no rows. Each call of the function must yield them all afresh.")
        self.n_rows = sum(batch.n_rows for batch in self._read_ahead)

    def head(self) -> Block:
        return self._head

    def _batches(self) -> Iterator[Block]:
        n_rows = checksum = 0
        for batch in self._start_pass():
            n_rows += batch.n_rows
            if not self._once:
                checksum += reduce_rows(batch, lambda block: block.table().checksum(), operator.add, as_dense=False)
            yield batch
        fingerprint = n_rows, checksum % 2**64
        if self._fingerprint not in (None, fingerprint):
            change = "other values" if n_rows == self.n_rows else f"{n_rows} rows after {self.n_rows}"
            raise ValueError(
                f"The Source's rows changed between passes: it gave {change}. Each call of its function must "
                "yield the same rows. For rows that can be read only once, fit on flr.moments(batches)."
            )
        self._fingerprint, self.n_rows = fingerprint, n_rows

    def _start_pass(self) -> Iterator[Block]:
        rest, self._first_pass = self._first_pass, None
        while self._read_ahead:
            yield self._read_ahead.popleft()
        yield from _checked(self._function(), self.schema) if rest is None else rest


def _checked(batches: Iterable[Any], schema: Schema | None = None) -> Iterator[Block]:
    """The batches that have rows, with their columns matched to those of the first."""
    if not isinstance(batches, Iterable):
        raise TypeError(f"A Source's function must yield batches, but it returned {type(batches).__name__}.")
    offset = 0
    for number, batch in enumerate(batches):
        if not isinstance(batch, tuple | list) or len(batch) not in (2, 3):
            raise TypeError(f"Batch {number} must be a tuple, (X, y) or (X, y, weight), not {type(batch).__name__}.")
        try:
            block = as_block(*batch)
            if block.n_rows == 0:
                continue
            schema = schema or block.schema
            block = _conform(block, schema)
        except (TypeError, ValueError) as error:
            raise type(error)(f"In batch {number}, which starts at row {offset}: {error}") from None
        block.offset = offset
        offset += block.n_rows
        yield block


def _conform(block: Block, schema: Schema) -> Block:
    features, targets = schema.align(block.schema, "it and the first batch")
    block.schema = schema
    block = block if features is None else block.with_features(features, schema)
    return block if targets is None else block.with_targets(targets, schema)
