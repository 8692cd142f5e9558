"""Any number of effects, on rows in memory."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce

import numpy as np

from ..._base import Array, Floats, Indices
from ..._data.blocks import Block, Keys, KeyTable, Side, concatenate, keys_of, partition, require_levels
from ..._data.moments import Sums, merge_sums, sums_of
from ..._data.readers import ArrayReader, Reader
from ..._kernels import effects
from ..._runtime import mapped, require_memory, stop_if_interrupted
from .levels import Levels
from .schur import LevelSolver, count_parts
from .within import Within, padded_width

_HEAD_ROWS = 4096


class HeldLevels(Levels):
    def __init__(self, reader: Reader, arguments: Sequence[str], *, drops_singletons: bool) -> None:
        rows, self.keys = _coded(reader, arguments) if isinstance(reader, ArrayReader) else _gathered(reader, arguments)
        self.within, sizes = Within(arguments, lambda block: block), [len(keys) for keys in self.keys]
        self._codes = codes = self.within.codes_of(rows)
        weights = None if rows.weight is None else np.require(rows.weight[:], np.float64, ["C", "A"])
        dropped = effects.singletons(codes, sizes, weights) if drops_singletons else np.empty(0, np.intp)
        if len(dropped):
            weights = rows.weights()
            weights[dropped[np.isfinite(weights[dropped])]] = 0  # the first pass refuses the others
        self._rows, self.n_singletons = replace(rows, weight=weights), len(dropped)
        self.reader = ArrayReader(self._rows, reader.rounding)
        self.reader.n_dropped = reader.n_dropped

        what = f"The effects of {sum(sizes):,} levels on {rows.schema.n_columns:,} columns"
        require_memory(6 * sum(sizes) * rows.schema.n_columns, what, "Use fewer columns.")
        self.raw = self.measure(self.within)  # first, since it checks the weights
        self.weights = mapped(lambda e: effects.level_weights(codes[e], weights, sizes[e]), range(len(sizes)))
        self.solver = LevelSolver(self.weights, codes, weights)

    def measure(self, within: Within) -> tuple[Sums, list[Floats]]:
        rows, p = self._rows, self._rows.schema.n_columns
        n_parts = count_parts(rows.n_rows, sum(map(len, self.keys)))

        def of_part(index: int) -> tuple[Sums, list[Floats]]:
            part, sums = partition.piece(rows, index, n_parts) if n_parts > 1 else rows, []
            tables = [np.zeros((len(keys), 2, padded_width(p))) for keys in self.keys]
            for piece in partition.pieces(
                part, max(1, min(partition.for_cache(part.n_rows, p), part.n_rows // (4 * p)))
            ):
                stop_if_interrupted()
                block, matrix = within.with_matrix(piece)
                sums.append(sums_of(block))
                while len(sums) > 1 and sums[-2].depth <= sums[-1].depth:
                    sums[-2:] = [merge_sums(*sums[-2:])]
                for codes, table in zip(within.codes_of(block), tables, strict=True):
                    effects.add_by_level(matrix, block.weight, codes, table)  # type: ignore[arg-type]
            return reduce(merge_sums, sums), tables

        sums, tables = zip(*mapped(of_part, range(n_parts)), strict=True)
        self.reader.n_passes += 1
        return reduce(merge_sums, sums), [effects.totals(own)[:, :p] for own in zip(*tables, strict=True)]

    def are_nested(self, clusters: Sequence[str]) -> list[bool]:
        weights = np.asarray(1 if self._rows.weight is None else self._rows.weight)
        kept = slice(None) if weights.all() else np.flatnonzero(weights)
        ways = [self._rows.side[way].values[kept] for way in clusters]

        def is_nested(e: int) -> bool:
            codes, size = self._codes[e][kept], len(self.keys[e])
            return any(all(_agree(way[:stop], codes[:stop], size) for stop in (_HEAD_ROWS, None)) for way in ways)

        return mapped(is_nested, range(len(self.keys)))


def _agree(values: Array, codes: Indices, size: int) -> bool:
    """Whether rows with the same code have the same value."""
    one_of_each = np.empty(size, values.dtype)
    one_of_each[codes] = values
    return bool((one_of_each.take(codes) == values).all())


def _levels_of(rows: Block, argument: str) -> tuple[Keys, Indices]:
    require_levels(argument, rows.side[argument], rows.offset)
    return keys_of([rows.side[argument]])


def _coded(reader: ArrayReader, arguments: Sequence[str]) -> tuple[Block, list[Array]]:
    rows = reader.rows
    found = mapped(partial(_levels_of, rows), arguments)
    side = {argument: Side(codes) for argument, (_, codes) in zip(arguments, found, strict=True)}
    return replace(rows, side={**rows.side, **side}), [keys.as_array() for keys, _ in found]


def _gathered(reader: Reader, arguments: Sequence[str]) -> tuple[Block, list[Array]]:
    """One pass, which keeps the numbers and the levels' codes. It stops as soon as they are sure not to fit."""
    tables, blocks = [KeyTable(argument) for argument in arguments], list[Block]()
    for block in reader.blocks():
        side = dict(block.side)
        for argument, table in zip(arguments, tables, strict=True):
            keys, codes = _levels_of(block, argument)
            side[argument] = Side(table.add(keys)[codes])
        blocks.append(replace(block, side=side).copy())
        n_rows = reader.n_rows or int((block.offset + block.n_rows) / (reader.share_read or 1))
        of_features = 2 * block.x.nnz // block.n_rows if block.is_sparse else block.schema.n_features  # type: ignore[union-attr]
        require_memory(
            2 * n_rows * (of_features + block.schema.n_targets + 1 + len(side)),
            f"Several effects need the rows in memory, and about {n_rows:,} of them",
            "One effect needs no rows: absorb the largest, and make the others categorical features.",
        )
    rows = concatenate(blocks)
    rows.weight = None if blocks[0].weight is None else rows.weight
    return rows, [table.keys().as_array() for table in tables]
