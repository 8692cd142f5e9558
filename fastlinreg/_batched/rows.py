"""Rows as the kernels for many fits take them, and as the general solver does."""

from dataclasses import replace

import numpy as np

from .._base import Floats, Indices, option
from .._data.blocks import Block, Schema, partition
from .._kernels.many import INVALID, MISSING, summary_size
from .._runtime import require_memory, thread_count

_SPACE_IN_SUMMARIES = 80  # of one thread's vectors


def dense(rows: Block) -> Block:
    """With parts that the kernels can read. They are copied only if they must be."""
    if rows.is_sparse or rows.is_deferred:
        what = f"{rows.n_rows:,} rows of {rows.schema.n_columns:,} columns, made dense,"
        require_memory(rows.n_rows * rows.schema.n_columns, what, "Use fewer columns.")
        rows = rows.rows(0, rows.n_rows)
    return replace(rows, x=(rows.dense_features(),)) if rows.is_sparse else rows


def require_space(schema: Schema) -> None:
    needed = _SPACE_IN_SUMMARIES * summary_size(schema.n_features, schema.n_targets) * thread_count()
    require_memory(needed, f"Many fits of {schema.n_features:,} features", "Use fewer features.")


def check(rows: Block, flaws: int, *, skips_gaps: bool) -> None:
    """Raise the error for the flaws that a kernel has seen in these rows, if they are faults."""
    if flaws & INVALID or (flaws & MISSING and not skips_gaps):
        try:
            for piece in partition.pieces(rows):
                piece.check(allow_missing=skips_gaps)
        except ValueError as error:
            advice = f" To skip such rows, set {option('missing', 'drop')}." * ("NaN" in str(error))
            raise ValueError(f"{error}{advice}") from None


def complete(rows: Block, chosen: Indices, factors: Floats | None = None) -> Block:
    """A copy of those of the chosen rows that have every value, with their weights times any factors."""
    rows = replace(rows, side={}).take(chosen)
    if factors is not None:
        rows.weight = rows.weights() * factors
    has_gap = np.isnan(rows.matrix()).any(axis=1) | np.isnan(rows.weights())
    return rows.take(np.flatnonzero(~has_gap)) if has_gap.any() else rows
