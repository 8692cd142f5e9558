"""Directions in which features stored as float32 or float16 hold nothing but their own rounding.

Rows that were each centred, as by layer normalisation, sum to 0 but for that rounding. The exact
solution for the stored values fits it, with huge coefficients that fail on any row rounded another way.
"""

import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
from scipy.linalg import svd

from ..._base import AccuracyWarning, Floats, Mask, warn
from ..._data.blocks import Block, Precision, partition
from ..._data.readers import Reader
from ..linalg import solve_in_range
from ..problem import EPS, STORED_ERROR, ColumnStats, LinearSystem, Models, RidgeProblem, Solution
from ..problem.solver import LinearSolver, ScaledData, Triangle

_ULPS = STORED_ERROR / EPS
_MIN_RELATIVE_ROUNDING = 1e-12  # of a column's norm: the SVD could not resolve less
_SIGNIFICANCE_LEVEL = 1e-7  # of the F test that a direction explains a target
# A penalised fit is examined only if its terms are so many times larger than their sum can be, and is then
# replaced only if that changes it by this share.
_MAX_TERM_RATIO, _MAX_RELATIVE_CHANGE = 10, 0.1
# The bound on rounding is generous. A direction that is not also this many times weaker than the strongest
# counts only if a single rounding of each value would explain it.
_MIN_GAP_RATIO, _ONE_ROUNDING = 100, 0.25
_MAX_SLACK = 8  # on the bound, for a direction that is _MIN_GAP_RATIO times weaker than all others

_WARNING = (
    "Some combination of the features is constant but for their rounding to float32 or float16, as when each row "
    "has been centred. The coefficients fit that rounding, so they will fail on rows that are rounded another way. "
    "Drop one such column, or use ridge with a larger alpha. flr.LinearRegression drops the combination itself."
)

_Survey: TypeAlias = tuple[Mask, float, float]


def input_error(precision: Precision) -> float:
    """A generous bound on the relative error of the stored values."""
    return _MAX_SLACK * _ULPS * (max(precision) if isinstance(precision, tuple) else precision)


def total_input_error(stats: ColumnStats, precision: Precision) -> float:
    """The same for the Frobenius norm of the errors in the scaled features."""
    offsets = stats.shift[: stats.d][stats.varies] / stats.norms[: stats.d][stats.varies]
    return input_error(precision) * math.sqrt(stats.d + stats.weight * (offsets @ offsets))


def has_large_terms(coef: Floats, stats: ColumnStats) -> bool:
    """Whether some model's terms are far larger than their sum can be. A penalised fit is examined only then."""
    terms = np.sqrt(np.einsum("...j,...j,j", coef, coef, stats.sum_squares[: stats.d]))
    return bool((terms.reshape(-1, len(stats.norms) - stats.d) > _MAX_TERM_RATIO * stats.norms[stats.d :]).any())


def solve_checking_rounding(
    solver: LinearSolver, solve: Callable[[LinearSolver], Models], reader: Reader, problem: RidgeProblem
) -> tuple[LinearSolver, Models]:
    """The models from `solve`, and their solver. If they rest on such directions, drop those or warn."""
    stats, models = solver.stats, solve(solver)
    if not reader.schema.precision or (problem.rcond is not None and models.method == "svd"):
        return solver, models  # the user's own cut-off has dropped the weakest directions
    if problem.is_penalised and stats.scaling.is_identity and not has_large_terms(models.coef, stats):
        return solver, models
    if (reduced := _reduced(solver, reader, problem.is_penalised)) is None:
        return solver, models
    others = solve(reduced)
    change, size = np.linalg.norm(models.coef - others.coef, axis=1), np.linalg.norm(others.coef, axis=1)
    if (change > _MAX_RELATIVE_CHANGE * size).any() or not problem.is_penalised:
        if problem.drop_rounding and not problem.positive:
            return reduced, others
        warn(_WARNING, AccuracyWarning)
    return solver, models


def _reduced(solver: LinearSolver, reader: Reader, is_penalised: bool) -> LinearSolver | None:
    stats, (rank, cond), precision = solver.stats, solver.conditioning(want_cond=False), reader.schema.precision
    norms, means = np.where(stats.varies, stats.norms[: stats.d], np.inf), stats.shift[: stats.d]
    # The least singular value is at least 1 / cond. After ridge, a lower rank may be all that shows of it.
    may_be_hidden = is_penalised and rank != stats.d
    if cond is None or not (may_be_hidden or cond * total_input_error(stats, precision) >= 1):
        return None
    data = solver.scaled_data()
    if data is None or not data.scaled.size:
        return None
    levels = _ULPS * np.hypot(1, means * stats.weight**0.5 / norms) * precision
    directions, deff = _weak_directions(data, levels), 1.0
    if directions[1].any() and reader.has_rows:
        are_counts, weight, norm = reader.reduce(_survey, _merge_surveys, as_dense=True)
        deff = data.n_rows * (norm / weight) ** 2  # the weights' design effect (Kish, 1965)
        directions = _weak_directions(data, levels * ~are_counts) if are_counts.any() else directions
    left, is_weak, is_one_rounding = directions
    effects = left.T @ data.Y
    is_rounding = is_weak & ~_f_test(stats, data, effects, np.eye(len(effects), dtype=bool), deff)
    if is_rounding.any() and _f_test(stats, data, effects, is_rounding[None], deff).item():
        is_rounding &= is_one_rounding
    return _Reduced(solver, data, left[:, ~is_rounding].T) if is_rounding.any() else None


def _weak_directions(data: ScaledData, levels: Floats) -> tuple[Floats, Mask, Mask]:
    """Left singular vectors, which of them the rounding bound covers, and which one rounding of each value covers.

    `levels` bounds the errors in the scaled features.
    """
    floors = np.maximum(levels[data.columns], _MIN_RELATIVE_ROUNDING)
    left, values, right = svd(data.scaled / floors, full_matrices=False)
    # In these units, errors of at most 1 in each column move X v by at most the 1-norm of v.
    bounds = abs(right).sum(axis=1)
    # Centring many columns also leaves the rounding of their mean, which may have been far larger than they are.
    if len(values) > 1 and _MIN_GAP_RATIO * values[-1] <= values[-2]:
        bounds[-1] *= np.clip(bounds[-1] ** 2 / 2, 1, _MAX_SLACK)
    is_one_rounding = values <= _ONE_ROUNDING
    return left, is_one_rounding | ((values <= bounds) & (_MIN_GAP_RATIO * values <= values[0])), is_one_rounding


def _survey(block: Block) -> _Survey:
    """Which features hold only whole numbers that their type holds exactly; the weights' sum and their norm."""
    d, weights = block.schema.n_features, block.weights()
    are_counts = np.ones(d, bool)
    for piece in partition.pieces(block, partition.for_cache(block.n_rows, d)):
        X = piece.dense_features()[piece.weights() > 0]
        are_counts &= ((X.round() == X) & (abs(X) * block.schema.precision <= 2)).all(axis=0)
    return are_counts, float(weights.sum()), float(np.hypot.reduce(weights))


def _merge_surveys(a: _Survey, b: _Survey) -> _Survey:
    return a[0] & b[0], a[1] + b[1], math.hypot(a[2], b[2])


def _f_test(stats: ColumnStats, data: ScaledData, effects: Floats, sets: Mask, deff: float) -> Mask:
    """For each set of directions, whether it explains a target. Rounding predicts nothing, so such a set is real."""
    from scipy.special import fdtri

    dof, totals = data.n_rows - len(effects) - stats.has_intercept, stats.sum_squares[stats.d :]
    if dof < 1:
        return np.zeros(len(sets), bool)
    variances = deff * np.maximum(totals - (effects**2).sum(axis=0), EPS * totals) / dof
    sizes = sets.sum(axis=1, keepdims=True)
    return np.asarray((sets @ effects**2 > sizes * fdtri(sizes, dof, 1 - _SIGNIFICANCE_LEVEL) * variances).any(axis=1))


class _Reduced(LinearSolver):
    """Another solver's problem, within the part of the features' range that the rows of `basis` span."""

    def __init__(self, solver: LinearSolver, data: ScaledData, basis: Floats) -> None:
        self.stats, self.n_rows = solver.stats, solver.n_rows
        self._data, self._basis = data, basis
        self._values = svd(basis @ data.scaled, compute_uv=False) if len(basis) else np.ones(1)

    def solve(self, systems: Sequence[LinearSystem]) -> list[Solution]:
        return [solve_in_range(self.stats, self._data, system, self._basis, self._values) for system in systems]

    def conditioning(self, *, want_cond: bool = True) -> tuple[int, float]:
        return len(self._basis), float(self._values[0] / self._values[-1])

    def triangle(self) -> Triangle:
        columns = self._data.columns
        reduced = self._basis @ self._data.scaled * self.stats.norms[columns]
        return Triangle(np.diag(Triangle(reduced.T, self.stats.norm_exponents(columns)).singular_values()))
