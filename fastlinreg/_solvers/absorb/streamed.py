"""One effect, on rows that stay where they are. A pass brings back only sums for each level."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ..._base import Floats, Indices, Mask
from ..._data.blocks import Block, KeyIndex, Keys, Side, concatenate_sides, distinct, require_levels
from ..._data.moments import Sums, merge_sums, sums_of
from ..._data.readers import CopyingReader, Reader
from ..._kernels import effects
from .levels import Levels
from .schur import LevelSolver
from .within import Within, padded_width


class _Totals(NamedTuple):
    sums: Sums
    levels: Side
    by_level: Floats  # the rows of positive weight, their weight, and their weighted sums

    def merged(self, other: "_Totals") -> "_Totals":
        levels = concatenate_sides([self.levels, other.levels])
        # It merges sorted runs, in less memory than hashing takes.
        _, firsts, codes = np.unique(levels.values, return_index=True, return_inverse=True)
        by_level, n = np.zeros((len(firsts), self.by_level.shape[1])), len(self.levels)
        by_level[codes[:n]] = self.by_level
        by_level[codes[n:]] += other.by_level
        return _Totals(merge_sums(self.sums, other.sums), levels[firsts], by_level)


class StreamedLevels(Levels):
    def __init__(self, reader: Reader, argument: str, *, drops_singletons: bool) -> None:
        self.reader, self._argument = reader, argument
        found = self._totals(Within([argument], lambda block: block))
        keys, places = Keys([found.levels.as_array()]).sorted()
        by_level = _in_order(found.by_level, places)
        is_dropped = (by_level[:, 0] == 1) & drops_singletons
        self.keys, self.weights = [keys.as_array()], [by_level[:, 1] * ~is_dropped]
        self.n_singletons, self.solver = int(is_dropped.sum()), LevelSolver(self.weights)
        is_kept = ~is_dropped if self.n_singletons else None
        self.within = Within([argument], partial(_coded, argument, KeyIndex(self.keys[0]), is_kept))
        self.raw = self.measure(self.within) if self.n_singletons else (found.sums, [by_level[:, 2:]])

    def measure(self, within: Within) -> tuple[Sums, list[Floats]]:
        found = self._totals(within)
        return found.sums, [_in_order(found.by_level, found.levels.values)[:, 2:]]

    def are_nested(self, clusters: Sequence[str]) -> list[bool]:
        argument, code = self._argument, self.within.code

        def of_block(block: Block) -> list[list[Side] | None]:
            block = code(block)
            kept = block.weights() > 0
            return [_one_each([block.side[argument][kept], block.side[way][kept]]) for way in clusters]

        def merged(*halves: list[list[Side] | None]) -> list[list[Side] | None]:
            pairs = zip(*halves, strict=True)
            return [a and b and _one_each(list(map(concatenate_sides, zip(a, b, strict=True)))) for a, b in pairs]

        return [any(self.reader.reduce(of_block, merged))]

    def _totals(self, within: Within) -> _Totals:
        pieces = CopyingReader(self.reader, lambda block: block, self.reader.schema)
        return pieces.reduce(partial(_totals_of, within), _Totals.merged)


def _in_order(by_level: Floats, places: Indices) -> Floats:
    return by_level if (places[1:] > places[:-1]).all() else by_level[places.argsort()]


def _coded(argument: str, index: KeyIndex, is_kept: Mask | None, block: Block) -> Block:
    if (codes := index.find(block.side[argument])).min() < 0:
        raise ValueError(
            f"{argument} holds a level that the first pass did not see. Each pass must give the same rows."
        )
    weight = block.weight if is_kept is None else block.weights() * is_kept[codes]
    return replace(block, weight=weight, side={**block.side, argument: Side(codes)})


def _totals_of(within: Within, block: Block) -> _Totals:
    require_levels(within.arguments[0], block.side[within.arguments[0]], block.offset)
    block, matrix = within.with_matrix(block)
    sums, weights, p = sums_of(block), block.weights(), block.schema.n_columns
    codes, firsts = distinct([levels := block.side[within.arguments[0]]])
    effects.add_by_level(matrix, weights, codes, table := np.zeros((len(firsts), 2, padded_width(p))))
    counts = [effects.level_weights(codes, own, len(firsts)) for own in (np.sign(weights), weights)]
    return _Totals(sums, levels[firsts], np.column_stack([*counts, effects.totals([table])[:, :p]]))


def _one_each(levels_and_clusters: list[Side]) -> list[Side] | None:
    """The distinct pairs, or None if a level has several clusters."""
    pairs = [side[distinct(levels_and_clusters)[1]] for side in levels_and_clusters]
    return pairs if len(distinct(pairs[:1])[1]) == len(pairs[0]) else None
