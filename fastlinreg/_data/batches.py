"""Rows that a function yields in batches."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial, reduce
from typing import Any, TypeVar

from .._types import Array
from .block import Block
from .columns import NotNumericError
from .encoding import Coding, RawTable, Survey, column_labels, read_for
from .inputs import as_block
from .levels import numbered
from .reader import Reader
from .recipe import Recipe
from .schema import Schema
from .source import EncodingSource
from .stream import StreamReader

T = TypeVar("T")


class BatchSource(EncodingSource):
    def __init__(self, batches: Callable[[], Iterable[Any]], coding: Coding) -> None:
        self._function, self._coding = batches, coding

    def _open(self, *, once: bool = False) -> Reader:
        if not self._coding.categorical and self._coding.aside is None:
            try:
                return read_batches(self._function, as_block, once=once)
            except NotNumericError:
                if not any(survey.counts for survey in self._surveys()):
                    raise
        recipe = reduce(Survey.merged, self._surveys()).recipe(self._coding)
        return read_batches(self._function, partial(read_for, recipe), once=once)

    def _open_for(self, recipe: Recipe, *, labelled: bool) -> Reader:
        return read_batches(self._function, partial(read_for, recipe, allow_missing=not labelled), once=True)

    def _labels(self, column: str) -> Array:
        return numbered(_each(self._function(), lambda X, *_: column_labels(X, column)))

    def _surveys(self) -> Iterator[Survey]:
        """A pass of its own, since a level may first show in the last batch."""
        first: list[Survey] = []

        def survey(X: Any, *_: Any) -> Survey:
            first.append(RawTable(X, first[0].names if first else None, aside=self._coding.aside).survey(self._coding))
            return first.pop() if len(first) > 1 else first[0]

        return _each(self._function(), survey)

    def __repr__(self) -> str:
        return f"<Source of batches from {getattr(self._function, '__name__', type(self._function).__name__)}>"


def read_batches(function: Callable[[], Iterable[Any]], read: Callable[..., Block], *, once: bool) -> Reader:
    """The batches that have rows, with their columns matched to those of the first."""
    schema: Schema | None = None

    def conformed(*batch: Any) -> Block:
        nonlocal schema
        block = read(*batch)
        schema = schema or block.schema
        features, targets = schema.align(block.schema, "it and the first batch")
        block.schema = schema
        block = block if features is None else block.with_features(features, schema)
        return block if targets is None else block.with_targets(targets, schema)

    return StreamReader(lambda: _each(function(), conformed), verify=not once)


def _each(batches: Iterable[Any], read: Callable[..., T]) -> Iterator[T]:
    if not isinstance(batches, Iterable):
        raise TypeError(f"A Source's function must yield batches, but it returned {type(batches).__name__}.")
    offset = 0
    for number, batch in enumerate(batches):
        if not isinstance(batch, tuple | list) or len(batch) not in (2, 3):
            raise TypeError(f"Batch {number} must be a tuple, (X, y) or (X, y, weight), not {type(batch).__name__}.")
        try:
            if not (n_rows := batch[0].shape[0] if hasattr(batch[0], "shape") else len(batch[0])):
                continue
            found = read(*batch)
        except (TypeError, ValueError) as error:
            raise type(error)(f"In batch {number}, which starts at row {offset}: {error}") from None
        offset += n_rows
        yield found
    if not offset:
        raise ValueError(
            "The batches hold no rows, or changed between passes. Each call of the function must yield them all afresh."
        )
