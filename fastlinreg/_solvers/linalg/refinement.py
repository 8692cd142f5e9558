"""Iterative refinement by the corrected seminormal equations (Björck, 1987), with residuals in double-double."""

from collections.abc import Sequence
from functools import partial
from itertools import accumulate

import numpy as np

from ..._base import Floats, Indices
from ..._data.blocks import REMAINDERS, Block, partition
from ..._data.readers import Reader, reduce_pieces
from ..._kernels import regressions, residuals, triangular
from ..._runtime import stretches
from ..problem import ColumnStats
from .cholesky import substituted
from .factor import Factor

MAX_STEPS = 12
_MAX_SPARSE_TARGETS = 16  # each sweep over sparse rows reads all their targets
_MAX_SUMS_PER_PIECE = 2**15  # more would be costly to add up over the pieces of a block


class Regressions(regressions.Regressions):
    """Each column outside a Factor's basis, regressed on it: the dependent features, then the targets."""

    def __init__(self, stats: ColumnStats, factor: Factor) -> None:
        self.stats, self.factor = stats, factor
        regress = partial(triangular.regress, factor.lower, factor.order, stats.d)
        start = substituted(regress, len(factor.order) - factor.rank, factor.rank)
        super().__init__(
            stats.weight, stats.sum_squares, stats.remainder, stats.has_intercept,
            factor.lower, factor.order, factor.n_dependent, factor.penalty, factor.scale,
            factor.largest, factor.smallest, factor.rounding, factor.method == "qr", *start,
        )  # fmt: skip


def refine(reader: Reader, unfinished: Sequence[Regressions], goal: float) -> None:
    """Refine until each relative error is below `goal`, or stops falling. They share each pass."""
    for r in unfinished:
        r.round_dependencies(r.stats.shift)
    for _ in range(MAX_STEPS):
        if not unfinished:
            return
        columns = np.concatenate([r.columns[: r.n_open] for r in unfinished])
        coef = np.concatenate([r.coef[: r.n_open] for r in unfinished])
        sums = read_residuals(reader, unfinished[0].stats, columns, coef)
        ends = accumulate(r.n_open for r in unfinished)
        unfinished = [r for r, end in zip(unfinished, ends, strict=True) if r.step(sums[end - r.n_open : end], goal)]


def read_residuals(reader: Reader, stats: ColumnStats, targets: Indices, coef: Floats) -> Floats:
    """The refinement pass: see _kernels/residuals.pyx."""
    shift, spreads = stats.shift, stats.spreads

    def measure(block: Block) -> Floats:
        if block.is_sparse and block.schema.n_targets > _MAX_SPARSE_TARGETS:
            return np.concatenate([measure_some(block, some) for some in stretches(len(coef), _MAX_SPARSE_TARGETS)])
        sums = residuals.measure(block.table(), shift, targets, coef, spreads)
        return residuals.add(sums, _of_remainders(block, targets, coef)) if REMAINDERS in block.side else sums

    def measure_some(block: Block, some: slice) -> Floats:
        columns = np.union1d(np.arange(stats.d + 1), targets[some])
        block = block.with_targets(
            columns[stats.d :] - stats.d, block.schema._replace(n_targets=len(columns) - stats.d)
        )
        places = columns.searchsorted(targets[some])
        return residuals.measure(block.table(), shift[columns], places, coef[some], spreads[columns])

    def in_pieces(block: Block) -> Floats:  # sparse rows are copied for the kernel
        return reduce_pieces(block, partition.for_rows(block), measure, residuals.add)

    is_split = reader.is_sparse and len(coef) * stats.d < _MAX_SUMS_PER_PIECE
    return reader.reduce(in_pieces if is_split else measure, residuals.add)


def _of_remainders(block: Block, targets: Indices, coef: Floats) -> Floats:
    """What they add to the sums of a fit without an intercept. That is so little that float64 will do."""
    rows, d, weights = block.matrix(), block.schema.n_features, block.weights()[:, None]
    low, slopes = rows * block.side[REMAINDERS].values, coef[:, :d]
    rough = rows[:, targets] - rows[:, :d] @ slopes[:, :, 0].T
    change = low[:, targets] - low[:, :d] @ slopes[:, :, 0].T
    sums = np.zeros((len(coef), d + 2, 2))
    sums[:, :d, 0] = (weights * change).T @ rows[:, :d] + (weights * (rough + change)).T @ low[:, :d]
    sums[:, d + 1, 0] = (weights * change * (2 * rough + change)).sum(axis=0)
    return sums
