"""Changes to the features and targets, row for row."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._base import Floats
from .._data.blocks import Block, as_block, partition
from .._data.columns.indexes import warn_if_misaligned
from .._data.readers import Need, Reader
from .._data.sources import Source


class Perturbation:
    def __init__(self, reader: Reader, X: Any, dX: Any, dy: Any) -> None:
        """`reader` reads X, and knows its row count."""
        schema, n, k = reader.schema, reader.n_rows or 0, reader.schema.n_targets
        reader.require_order(Need("Matching dX and dy with X by position"))
        warn_if_misaligned(X._table() if isinstance(X, Source) else X, dX=dX, dy=dy)
        x = np.broadcast_to(0.0, (n, schema.n_features)) if dX is None else dX
        try:
            rows = as_block(x, np.broadcast_to(0.0, (n, k)) if dy is None else dy, wanted=schema.feature_names)
            _, targets = schema.align(rows.schema, "they and the data")
            if rows.n_rows != n:
                raise ValueError(f"they have {rows.n_rows} rows, and the data has {n}.")
            self.moves_features = False
            for piece in partition.pieces(rows):
                piece.check()
                self.moves_features |= dX is not None and bool(abs(piece.features()).max())
        except (TypeError, ValueError) as error:
            raise type(error)(f"dX and dy must be like X and y. Reading them as X and y: {error}") from None
        self._rows = rows if targets is None else rows.with_targets(targets, rows.schema)

    def of(self, block: Block) -> tuple[Floats, Floats]:
        """dX and dy for a block's rows."""
        rows = self._rows.rows(block.offset, block.offset + block.n_rows)
        return rows.dense_features(), rows.targets()

    def applied(self, block: Block) -> Block:
        dX, dy = self.of(block)
        return replace(block, x=(block.dense_features() + dX,), y=(block.targets() + dy,))
