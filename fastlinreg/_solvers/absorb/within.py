"""Rows less their levels' values, made a piece at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..._base import Floats, Indices, Mask
from ..._data.blocks import REMAINDERS, Block, Side
from ..._data.readers import CopyingReader, Reader
from ..._kernels import effects


@dataclass(frozen=True)
class Within:
    """It is small beside the rows, so a pass may carry it to wherever they are."""

    arguments: Sequence[str]  # the effects' side columns, which then hold codes
    code: Callable[[Block], Block]  # which gives them those, and may take the weight from some rows
    tables: Sequence[Floats] = ()  # see _kernels/effects.pyx
    explained: Mask | None = None  # the columns of which only rounding is left
    keeps_remainders: bool = False

    def __call__(self, block: Block) -> Block:
        return self.with_matrix(block)[0]

    def with_matrix(self, block: Block) -> tuple[Block, Floats]:
        """The rows, and the array that holds them, as the kernels take it."""
        block, (d, k) = self.code(block), block.schema[:2]
        matrix, side = _padded(block), dict(block.side)
        remainders = np.zeros_like(matrix) if self.keeps_remainders else None
        if self.tables:
            effects.subtract(matrix, self.codes_of(block), self.tables, remainders)
        if self.explained is not None:
            matrix[:, np.flatnonzero(self.explained)] = 0
        if remainders is not None:
            side[REMAINDERS] = Side(np.divide(remainders, matrix, out=remainders, where=matrix != 0)[:, : d + k])
        weight = None if block.weight is None else block.weights()
        return replace(block, x=(matrix[:, :d],), y=(matrix[:, d : d + k],), weight=weight, side=side), matrix

    def codes_of(self, block: Block) -> list[Indices]:
        return [block.side[argument].values for argument in self.arguments]


class WithinReader(CopyingReader):
    def __init__(self, inner: Reader, within: Within) -> None:
        super().__init__(inner, within, inner.schema._replace(precision=0.0))
        self.is_sparse, self._within = False, within

    def precise(self) -> Reader:
        return WithinReader(self._inner, replace(self._within, keeps_remainders=True))


def padded_width(n_columns: int) -> int:
    return n_columns + n_columns % 2


def _padded(block: Block) -> Floats:
    matrix, start = np.empty((block.n_rows, padded_width(block.schema.n_columns))), 0
    for part in (*(block.x if isinstance(block.x, tuple) else [block.dense_features()]), *block.y):
        columns = np.asarray(part).reshape(block.n_rows, -1)
        matrix[:, start : start + columns.shape[1]] = columns
        start += columns.shape[1]
    matrix[:, start:] = 0
    return matrix
