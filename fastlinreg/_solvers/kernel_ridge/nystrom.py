"""Nystrom's approximation (Williams and Seeger 2001): ridge on the kernel's values at a few centres.

With K = U'U on the centres, the features k(x, centres) U^-1 have the function's norm as the Euclidean
norm of their coefficients, so the penalty is ordinary ridge's. They are streamed like any feature map.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from ..._base import WARNING_TOLERANCE, AccuracyWarning, Array, Floats, warn
from ..._data.blocks import Block, Step, check_in_pieces, concatenate
from ..._data.moments import require_weight
from ..._data.readers import ExpandedReader, Reader
from ..._runtime import blas_threads, require_memory
from ..least_squares import TallSolver
from ..plan import blas_policy
from ..problem import EPS, Effort, Models, RidgeProblem, warn_if_inaccurate
from . import tiles
from .functions import Kernel, Points, as_points
from .low_rank import low_rank
from .matrix import KernelMatrix

# The centres are the pivots among a uniform sample this many times their number.
_OVERSAMPLING = 4


class Sample(NamedTuple):
    keys: Array
    rows: Block
    weight: float  # of all the rows


def draw_sample(reader: Reader, n_centers: int, seed: int) -> Sample:
    """One pass. A row's key depends on its number and the seed, and not on the batches or threads."""
    size = _OVERSAMPLING * n_centers
    rank = min(n_centers, reader.n_rows or n_centers)
    require_memory(12 * rank * rank, f"{rank:,} centres", "Lower n_centers.")

    def smallest_keys(keys: Array, rows: Block, weight: float) -> Sample:
        kept = np.flatnonzero(rows.weights() > 0)
        kept = kept[np.argpartition(keys[kept], size)[:size]] if len(kept) > size else kept
        kept = kept[np.argsort(keys[kept])]
        return Sample(keys[kept], rows.take(kept), weight)

    def of_block(block: Block) -> Sample:
        check_in_pieces(block)
        keys = np.random.PCG64(seed).advance(block.offset).random_raw(block.n_rows)
        return smallest_keys(keys, block, float(block.weights().sum()))

    def merge(a: Sample, b: Sample) -> Sample:
        return smallest_keys(np.append(a.keys, b.keys), concatenate([a.rows, b.rows]), a.weight + b.weight)

    sample = reader.reduce(of_block, merge)
    require_weight(sample.weight)
    return sample


def warn_if_unrepeatable(reader: Reader) -> None:
    """The sample is drawn in one pass, so it is as good in any order. But it is drawn by the rows' numbers."""
    if reader.passes is not None and reader.passes.order_has_changed:
        message = "The rows come in another order at each pass, so the seed does not fix Nystrom's centres, and another"
        message += " fit will differ a little. To make it repeatable, sort the rows or hold them in memory."
        warn(message, UserWarning)


class NystromBasis:
    def __init__(self, kernel: Kernel, sample: Sample, n_centers: int, seed: int) -> None:
        points = as_points(sample.rows)
        B = KernelMatrix(kernel, points, np.ones(sample.rows.n_rows))
        with blas_threads(1):
            factor, pivots, _ = low_rank(B, min(n_centers, B.n), 0.0, seed, np.float64)
        explained = np.einsum("ij,ij->j", factor, factor)
        if (explained - B.diagonal).max() > 1e-4 * abs(B.diagonal).max():
            message = "The kernel is not positive semi-definite, so its Nystrom approximation may be far off."
            warn(message, AccuracyWarning)
        trace = abs(B.diagonal).mean() * sample.weight
        self._unresolved = EPS * trace if len(pivots) < min(n_centers, B.n) else 0.0
        self.kernel, self.centres, self._inverse = kernel, points[:1], np.zeros((1, 1))
        if len(pivots):
            inverse = solve_triangular(factor[:, pivots], np.eye(len(pivots)), check_finite=False)
            self.centres, self._inverse = points[pivots], np.ascontiguousarray(inverse)

    def warn_if_unresolved(self, alpha: float) -> None:
        """If the pivots reached the rounding floor, the trace that this may hide must be small beside alpha."""
        if self._unresolved > 0.01 * alpha > 0:
            warn(
                "The predictions may be far off: alpha is so small beside the kernel matrix that rounding hides "
                "directions that matter. Raise alpha, or centre and rescale X.",
                AccuracyWarning,
            )

    def features(self, reader: Reader) -> Reader:
        return ExpandedReader(reader, Step(self._map, len(self._inverse), None))

    def dual_coef(self, coef: Floats) -> Floats:
        return coef @ self._inverse.T

    def _map(self, X: Points, names: Any) -> Floats:
        X = np.require(X, requirements=["C", "A"]) if isinstance(X, np.ndarray) else X
        values = tiles.matrix(self.kernel, X, self.centres)
        for columns in reversed(tiles.stretches(len(self._inverse), 128)):  # in place, and skipping the zeros
            values[:, columns] = values[:, : columns.stop] @ self._inverse[: columns.stop, columns]
        return values


def solve_on_features(features: Reader, alphas: Floats, fit_intercept: bool) -> Models:
    """Each further pass costs as much as the first, so only a poor answer is refined."""
    for refine in (False, "auto"):
        effort = Effort(refine, extra_refinement=False, want_rank=False)
        solver = TallSolver(features, RidgeProblem(alphas, fit_intercept), effort)
        with blas_policy(solver.stats.d):
            models = solver.models(alphas)
        if (models.error or 0) <= WARNING_TOLERANCE:
            break
    warn_if_inaccurate(models, had_rows=True)
    return models
