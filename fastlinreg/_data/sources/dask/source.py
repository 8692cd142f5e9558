"""Dask arrays and DataFrames as a Source. A pass is a task for each chunk, and their results merge as a tree."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Self, cast

import dask
import dask.array

from ...._base import Floats, T
from ...blocks import Block, FeaturePipeline, Spans, merge_spans, partition, side_of, spans_of
from ...columns.arrays import is_dask
from ...columns.dataframes import column_names
from ...columns.levels import exactly
from ...encoding import Coding, RawTable, Survey, named_side, read_for
from ...readers import CheckedReader, Fingerprint, Need, Order, Passes, Reader
from ...readers.reader import fingerprint, head_of, map_pieces, reduce_rows
from ..base import EncodingSource
from .chunks import Chunk, Chunks

_REMEDY = "Sort the frame by a column that has no ties, or persist it, and then pass its columns, not their values."
_ROWS_SAMPLED = 4096


class DaskSource(EncodingSource):
    def __init__(self, X: Any, y: Any, weight: Any, coding: Coding) -> None:
        self._arrays, self._coding = (X, y, weight), coding
        self._lazy_side: dict[str, Any] = {}

    def _open(self, *, once: bool = False) -> Reader:
        chunks = Chunks(*self._arrays, self._lazy_side)
        coding = self._coding.for_table(empty := chunks.empty.X)

        def survey_of(X: Any, weight: Any = None) -> Survey:
            return RawTable(X, leave_out=coding.left_out).survey(coding, weight)

        if (survey := survey_of(empty)).counts or object in list(getattr(empty, "dtypes", [])):
            survey = chunks.merged(lambda chunk: survey_of(chunk.X, chunk.weight), Survey.merged)
        reader = DaskReader(chunks, survey.pipeline(coding), coding, with_y=True, verify=not once)
        coding.explain()
        return reader

    def _open_for(self, pipeline: FeaturePipeline, *, with_y: bool) -> Reader:
        return DaskReader(Chunks(*self._arrays, self._lazy_side), pipeline, self._coding, with_y=with_y, verify=with_y)

    def _with_side(self, columns: Mapping[str, Any]) -> tuple[Self, dict[str, Any]]:
        source, others = super()._with_side(columns)
        # A pandas Series is cut like y, so that its index is compared too.
        is_cut = [key for key, value in others.items() if is_dask(value) or hasattr(value, "iloc")]
        source._lazy_side = self._lazy_side | {key: others.pop(key) for key in is_cut}
        return source, others

    def _outline(self) -> tuple[Sequence[str], int | None]:
        return column_names(self._arrays[0]._meta), None

    def __repr__(self) -> str:
        return f"<Source of {self._arrays[0].npartitions:,} Dask chunks>"


class DaskReader(CheckedReader):
    is_local = False

    def __init__(
        self, chunks: Chunks, pipeline: FeaturePipeline, coding: Coding, *, with_y: bool, verify: bool
    ) -> None:
        self._chunks, self._read = chunks, partial(_as_block, pipeline, coding.side, coding.keeps_gaps or not with_y)
        self._fingerprint = _sampled_fingerprint if chunks.are_held else fingerprint
        self.passes, self._needs_spans = Passes(chunks.order, _REMEDY, verify=verify), with_y
        empty = self._read(chunks.empty)
        self.schema, self.is_sparse, self.n_rows = empty.schema, empty.is_sparse, chunks.ranges[-1][1]
        if chunks.unpaired:
            subject = f"Matching {' and '.join(chunks.unpaired)} with X by position"
            self.require_order(Need(subject, "Columns of one Dask frame need no order.", pairs_parts=True))

    def __getstate__(self) -> None:
        """A solver's pass may hold its reader, and must not take the whole graph to every worker."""

    def reduce(self, summarise: Callable[[Block], T], merge: Callable[[T, T], T], *, as_dense: bool = False) -> T:
        result, found, spans = self._pass(lambda rows: reduce_rows(rows, summarise, merge, as_dense=as_dense), merge)
        self._end_pass(found, spans)
        return result

    def map_rows(self, compute: Callable[[Block], Floats], each: Sequence[int] = ()) -> Floats:
        """A Dask array, which is not computed yet."""
        self.passes.confirm_order(self._checksum_pass)
        read = self._read

        def of_chunk(chunk: Chunk) -> Floats:
            rows = read(chunk)
            return map_pieces(rows, partition.for_rows(rows), compute, each)

        parts = zip(self._chunks.each(of_chunk), self._chunks.ranges, strict=True)
        arrays = [dask.array.from_delayed(part, (b - a, *each), float) for part, (a, b) in parts]
        return cast(Floats, dask.array.concatenate(arrays))

    def blocks(self) -> Iterator[Block]:
        self.n_passes += 1
        chunks, found = self._chunks.each(lambda chunk: chunk), Fingerprint()
        spans: Spans = None
        if self.passes.order == Order.OPEN:  # or each chunk would come from an evaluation of its own
            chunks = dask.persist(*chunks)
        for chunk in chunks:
            rows = self._read(chunk.compute())
            found = found.merged(self._fingerprint(rows, self.passes.takes_checksums))
            spans = merge_spans(spans, spans_of(rows) if self._needs_spans else None)
            yield from partition.pieces(rows)
        self._end_pass(found, spans)

    def head(self) -> Block:
        read = self._read
        return cast(Block, self._chunks.each(lambda chunk: head_of(read(chunk)).copy())[0].compute())

    def _pass(self, summarise: Callable[[Block], T], merge: Callable[[T, T], T]) -> tuple[T, Fingerprint, Spans]:
        read, with_checksums, with_spans = self._read, self.passes.takes_checksums, self._needs_spans
        take_fingerprint = self._fingerprint

        def of_chunk(chunk: Chunk) -> tuple[T, Fingerprint, Spans]:
            rows = read(chunk)
            return summarise(rows), take_fingerprint(rows, with_checksums), spans_of(rows) if with_spans else None

        self.n_passes += 1
        return self._chunks.merged(
            of_chunk, lambda a, b: (merge(a[0], b[0]), a[1].merged(b[1]), merge_spans(a[2], b[2]))
        )

    def _checksum_pass(self) -> Fingerprint:
        return self._pass(lambda rows: None, lambda a, b: None)[1]


def _sampled_fingerprint(rows: Block, with_checksums: bool) -> Fingerprint:
    """Persisted rows change only if a worker is lost and they are computed again, which some of them will show."""
    return fingerprint(rows.rows(0, min(rows.n_rows, _ROWS_SAMPLED)), with_checksums)._replace(n_rows=rows.n_rows)


def _as_block(pipeline: FeaturePipeline, named: Mapping[str, str], allow_missing: bool, chunk: Chunk) -> Block:
    offset, X, y, weight, given = chunk
    rows = read_for(pipeline, X, y, weight, allow_missing=allow_missing, offset=offset)
    side = {key: side_of(key, value, lambda row: f"row {offset + row}", exactly) for key, value in given.items()}
    rows.offset, rows.side = offset, named_side(X, named, offset) | side
    return rows
