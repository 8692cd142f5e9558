"""Choosing a route from the shape of the data."""

from collections.abc import Iterator
from contextlib import AbstractContextManager

from .._data.blas import blas_threads
from .._data.columns import is_sparse
from .._data.cutting import TARGETS_PER_GROUP
from .._data.moments import Moments
from .._data.reader import ArrayReader, MappedReader, Reader
from .._data.threads import thread_count
from .design import Design
from .jobs import Options
from .route import Route
from .tall import Tall

# Up to this many features, wide data takes the tall route too: it costs next to nothing.
_ALWAYS_TALL = 64
# Past these numbers of features, an iterative solver takes over from the Gram matrix.
_MAX_SPARSE = 2048
_MAX_WIDE_POSITIVE = 512
# Sparse ridge tries conjugate gradients past so many features, if the direct solve is worth so many of their steps.
_ALWAYS_DIRECT, _USUAL_ITERATIONS = 256, 45
# For a smaller matrix the BLAS's threads gain less than they cost: they spin afterwards, and slow the next pass.
_WORTH_BLAS_THREADS = 1000**3


def routes(data: Reader | Moments, options: Options) -> Iterator[Route]:
    """One route for the data, or one for each group of its targets, in order."""
    if isinstance(data, Moments):
        if options.refine is True:
            raise ValueError("refine=True needs the rows, and Moments hold none. Pass the rows, or a Source.")
        yield Tall.of(data, options)
        return

    d, k = data.schema.n_features, data.schema.n_targets
    is_wide = _is_wide(data)
    if (data.is_sparse and d > _MAX_SPARSE) or (is_wide and options.positive and d > _MAX_WIDE_POSITIVE):
        if options.rcond is not None or options.refine is True:
            option = "refine=True" if options.rcond is None else "rcond"
            raise ValueError(
                f"{option} needs a direct solver, and these {d:,} features need an iterative one. Leave it out."
            )
        from .iterative import Iterative  # scipy.sparse and scipy.optimize are slow to import

        yield Iterative(data.collect(), options)
    elif is_wide and not (data.is_sparse or options.positive):
        from .wide import Wide

        yield Wide(data.collect(), options)
    elif k <= (size := max(TARGETS_PER_GROUP, d)):
        yield Tall.of(data, options)
    else:
        for start in range(0, k, size):
            yield Tall.of(_with_targets(data, range(start, min(start + size, k))), options)


def iterations_worth_trying(data: Reader | Moments, options: Options) -> int:
    """On sparse rows in memory, as many steps of conjugate gradients as the direct solve is worth; 0 if too few."""
    if isinstance(data, Moments) or options.positive or not (entries := sparse_entries(data)):
        return 0
    n, d = data.n_rows or 1, data.schema.n_features
    direct = d**3 / 90 + 20 * d**2 + entries * (entries / n / 2 + 12)  # nanoseconds
    patience = int(direct / (data.schema.n_targets * (30_000 + 0.8 * entries + 15 * d)))
    return patience if _ALWAYS_DIRECT < d <= _MAX_SPARSE and patience >= _USUAL_ITERATIONS else 0


def sparse_entries(reader: Reader) -> int | None:
    """Their number, if the rows are a sparse matrix in memory."""
    return reader.rows.x.nnz if isinstance(reader, ArrayReader) and is_sparse(reader.rows.x) else None  # type: ignore[union-attr]


def suits_gram(reader: Reader) -> bool:
    """Whether a d x d matrix is the cheaper way to hold the data."""
    d = reader.schema.n_features
    return d <= _MAX_SPARSE if reader.is_sparse else not _is_wide(reader)


def _is_wide(reader: Reader) -> bool:
    return reader.n_rows is not None and reader.schema.n_features > max(reader.n_rows, _ALWAYS_TALL)


def blas_policy(design: Design, n_rows: int | None = None) -> AbstractContextManager[None]:
    side = min(design.d, n_rows or design.d)
    return blas_threads(thread_count() if side * side * design.d >= _WORTH_BLAS_THREADS else 1)


def _with_targets(reader: Reader, targets: range) -> Reader:
    labels = reader.schema.target_labels[targets.start : targets.stop]
    schema = reader.schema._replace(n_targets=len(labels), target_labels=labels)
    return MappedReader(reader, lambda block: block.with_targets(targets, schema), schema)
