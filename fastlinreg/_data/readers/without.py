"""Leaving one row out of a Source, for a refit."""

from dataclasses import replace

import numpy as np

from ..._base import Floats, Mask
from ..blocks import Block, partition
from .reader import MappedReader, Reader


def without_row(reader: Reader, row: Block, *, by_place: bool) -> Reader:
    """The same rows, with a weight of 0 for one. It is known by its place, or else by its values."""
    features, targets, weight = row.dense_features(), row.targets(), row.weights()

    def without(block: Block) -> Block:
        weights = block.weights()
        if by_place:
            weights[np.arange(block.n_rows) == row.offset - block.offset] = 0
        else:
            alike = np.flatnonzero((block.targets() == targets).all(axis=1) & (weights == weight))
            weights[alike[_equal_rows(block.take(alike), features)]] = 0
        return replace(block, weight=weights)

    return MappedReader(reader, without, reader.schema)


def _equal_rows(rows: Block, features: Floats) -> Mask:
    if not rows.n_rows:
        return np.zeros(0, bool)
    count = partition.for_cache(rows.n_rows, rows.schema.n_features)
    return np.concatenate([(piece.dense_features() == features).all(axis=1) for piece in partition.pieces(rows, count)])
