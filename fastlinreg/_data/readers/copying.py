"""Rows that a transform copies, and so takes a piece at a time."""

from collections.abc import Callable, Iterator, Sequence

from ..._base import Floats, T
from ..blocks import Block, partition
from .reader import MappedReader, map_pieces, reduce_pieces


class CopyingReader(MappedReader):
    """The inner reader's blocks are sized for its own rows, so they are cut again."""

    def reduce(self, summarise: Callable[[Block], T], merge: Callable[[T, T], T], *, as_dense: bool = False) -> T:
        transform, p = self._transform, self.schema.n_columns

        def of_block(block: Block) -> T:
            count = partition.for_copies(block.n_rows, p)
            return reduce_pieces(block, count, lambda piece: summarise(transform(piece)), merge)

        return self._inner.reduce(of_block, merge, as_dense=True)

    def map_rows(self, compute: Callable[[Block], Floats], each: Sequence[int] = ()) -> Floats:
        transform, p = self._transform, self.schema.n_columns

        def of_block(block: Block) -> Floats:
            return map_pieces(
                block, partition.for_cache(block.n_rows, p), lambda piece: compute(transform(piece)), each
            )

        return self._inner.map_rows(of_block, each)

    def blocks(self) -> Iterator[Block]:
        for block in self._inner.blocks():
            count = partition.for_cache(block.n_rows, self.schema.n_columns)
            yield from map(self._transform, partition.pieces(block, count))
