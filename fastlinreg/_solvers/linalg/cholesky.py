"""Blocked left-looking Cholesky without pivoting, on our threads. LAPACK's gains little from its own."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from ..._base import Floats, Indices
from ..._kernels import triangular
from ..._kernels.strips import copy_rows, eliminate, factor_corner
from ..._runtime import blas_threads, mapped, stretches

_STRIP_ROWS = 128
_MIN_THREADED_WORK, _ROWS_PER_TASK = 2**24, 192


def factor_strips(strips: Sequence[Floats], below: Sequence[Floats] = ()) -> bool:
    """Factor strips of a lower triangle in place, and say whether it was positive definite.

    The rows `below` it are multiplied by the factor's inverse.
    """

    def advance(done: int, later: int) -> bool:
        eliminate(strips[done], everything[later])
        # The next corner is factored while the other threads are still at this panel.
        return later != done + 1 or later == len(strips) or factor_corner(strips[later])

    everything = [*strips, *below]
    with blas_threads(1):
        return factor_corner(strips[0]) and all(
            all(mapped(partial(advance, done), range(done + 1, len(everything)))) for done in range(len(strips))
        )


def unpivoted_cholesky(gram: Floats, penalty: Floats | None, order: Indices, rank: int) -> Floats | None:
    """`lower` as in _kernels/triangular.pyx, with the first `rank` of `order`, which must ascend, as the basis."""
    lower = np.zeros((len(order), rank))
    if len(order) == rank <= _STRIP_ROWS:  # the BLAS keeps so small a matrix on one thread
        copy_rows(gram, penalty, order, lower, 0, rank)
        return lower if factor_corner(lower) else None
    of_basis, of_others = stretches(rank, _STRIP_ROWS), stretches(len(order) - rank, 2 * _STRIP_ROWS)
    mapped(lambda rows: copy_rows(gram, penalty, order, lower, rows.start, rows.stop), stretches(len(order), 512))
    is_definite = factor_strips(
        [lower[rows, : rows.stop] for rows in of_basis], [lower[rank:][rows] for rows in of_others]
    )
    return lower if is_definite else None


def solve_rows(lower: Floats, order: Indices, rows: Floats) -> tuple[Floats, Floats]:
    """As `triangular.solve`, on threads."""
    return substituted(lambda some: triangular.solve(lower, order, rows[some]), len(rows), lower.shape[1])


def substituted(solve: Callable[[slice], tuple[Floats, Floats]], count: int, rank: int) -> tuple[Floats, Floats]:
    """The solutions and norms for so many right-hand sides, from a function of some of them."""
    if count * rank**2 < _MIN_THREADED_WORK:
        return solve(slice(None))
    solutions, norms = zip(*mapped(solve, stretches(count, _ROWS_PER_TASK)), strict=True)
    return np.concatenate(solutions), np.concatenate(norms)
