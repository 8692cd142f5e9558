"""Rows that a function yields in batches."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial, reduce
from typing import Any

from ..._base import T
from ..blocks import Block, FeaturePipeline, Schema, as_block
from ..columns.arrays import NotNumericError
from ..columns.dataframes import column_names
from ..columns.indexes import warn_if_misaligned
from ..encoding import Coding, RawTable, Survey, named_side, read_for
from ..readers import NoRowsError, Order, Passes, Reader, StreamReader
from .base import EncodingSource

Batches = Callable[[], Iterable[Any]]
_REMEDY = "Make the function yield them in the same order at every call."


class BatchSource(EncodingSource):
    def __init__(self, batches: Batches, coding: Coding) -> None:
        self._function, self._coding = batches, coding

    def _open(self, *, once: bool = False) -> Reader:
        if self._coding.names_no_column:
            try:
                return read_batches(self._function, as_block, once=once, with_y=True, coding=self._coding)
            except NotNumericError:
                if not any(survey.counts for survey in self._surveys()):
                    raise
        read = partial(
            self._read, reduce(Survey.merged, self._surveys()).pipeline(self._coding), self._coding.keeps_gaps
        )
        return read_batches(self._function, read, once=once, with_y=True, coding=self._coding)

    def _open_for(self, pipeline: FeaturePipeline, *, with_y: bool) -> Reader:
        return read_batches(self._function, partial(self._read, pipeline, not with_y), once=True, with_y=with_y)

    def _read(self, pipeline: FeaturePipeline, allow_missing: bool, X: Any, *rest: Any) -> Block:
        rows = read_for(pipeline, X, *rest, allow_missing=allow_missing)
        rows.side = named_side(X, self._coding.side)
        return rows

    def _outline(self) -> tuple[Sequence[str], int | None]:
        return next(_each(self._function(), lambda X, *_: column_names(X))), None

    def _surveys(self) -> Iterator[Survey]:
        """A pass of its own, since a level may first show in the last batch."""
        coding, names = self._coding, None

        def survey(X: Any, _: Any, weight: Any = None) -> Survey:
            nonlocal coding, names
            coding = coding if names else coding.for_table(X)
            table = RawTable(X, names, leave_out=coding.left_out)
            names = names or table.names
            return table.survey(coding, weight)

        return _each(self._function(), survey)

    def __repr__(self) -> str:
        return f"<Source of batches from {getattr(self._function, '__name__', type(self._function).__name__)}>"


def read_batches(
    function: Batches, read: Callable[..., Block], *, once: bool, with_y: bool, coding: Coding | None = None
) -> Reader:
    """The batches that have rows, with their columns matched to the first one's. `coding` gives its notices once."""
    schema: Schema | None = None
    checks_index = with_y

    def conformed(X: Any, y: Any, weight: Any = None) -> Block:
        nonlocal schema, checks_index
        block = read(X, y, weight)
        if schema is None and coding is not None:
            coding.for_table(X).explain()
        checks_index = checks_index and not warn_if_misaligned(X, y=y, sample_weight=weight)
        schema = schema or block.schema
        features, targets = schema.align(block.schema, "it and the first batch")
        block.schema = schema
        block = block if features is None else block.with_features(features, schema)
        return block if targets is None else block.with_targets(targets, schema)

    passes = Passes(lambda: Order.CHECKED, _REMEDY, verify=not once)
    return StreamReader(lambda: _each(function(), conformed), passes, with_y=with_y)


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
        raise NoRowsError(
            "The batches hold no rows, or changed between passes. Each call of the function must yield them all afresh."
        )
