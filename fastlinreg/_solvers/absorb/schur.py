"""The normal equations of the dummies, D'WD a = s.

The effect with the most levels, whose levels are called groups here, is eliminated exactly. The Schur complement of the
others is solved by conjugate gradients, for up to eight columns at once, and is never formed.
"""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy.linalg import eigvalsh_tridiagonal

from ..._base import Floats, Indices
from ..._kernels.cells import SCHUR, SPREAD, SUBTRACT_MEAN, Cells
from ..._kernels.keys import arranged
from ..._runtime import mapped, report, stretches
from ..plan import thresholds
from ..problem import EPS
from .preconditioner import Preconditioner
from .within import padded_width

_MAX_WIDTH = 8
_MIN_ROWS_PER_PART = 30_000
_STEPS_PER_REVIEW = 5
# In one run, of the squared residual. Beyond it, rounding drives the iteration into the null space.
_MAX_REDUCTION = 1e-24
_CONVERGED, _DIVERGED = 1e-14, 1e4


def count_parts(n_rows: int, n_levels: int) -> int:
    """For threads. Each part has sums of its own for every level."""
    if n_rows < max(6 * n_levels, 2 * _MIN_ROWS_PER_PART):
        return 1
    most = min(n_rows // (8 * n_levels), n_rows // _MIN_ROWS_PER_PART, 8)
    return 1 << max(most, 2).bit_length() - 1


class LevelSolver:
    """`sums` have an array for each effect: the levels' weighted sums of some columns of norm 1.

    An error is the norm of the part of such a column that still lies in the span of the dummies.
    """

    def __init__(
        self, weights: Sequence[Floats], codes: Sequence[Indices] = (), row_weights: Floats | None = None
    ) -> None:
        self._weights, self.n_steps = weights, 0
        self._main, *others = sorted(range(len(weights)), key=lambda e: -len(weights[e]))
        self._others, main = sorted(others), weights[self._main]
        self._inverse = np.divide(1, main, out=np.zeros_like(main), where=main > 0)[:, None]
        if others:
            codes_of_others, sizes = [codes[e] for e in self._others], [len(weights[e]) for e in self._others]
            self._cells = cells = Cells(*arranged(codes[self._main], len(main)), codes_of_others, sizes, row_weights)
            self._preconditioner = Preconditioner(cells)
            n_cells = int(cells.bounds[-1])
            cuts = cells.bounds.searchsorted(np.linspace(0, n_cells, count_parts(n_cells, sum(sizes)) + 1)).tolist()
            self._parts = list(map(slice, cuts, cuts[1:]))

    @property
    def is_exact(self) -> bool:
        return not self._others

    @property
    def n_factors(self) -> int:
        return 0 if self.is_exact else len(self._preconditioner.factors)

    def errors(self, sums: Sequence[Floats]) -> Floats:
        """Estimates: the residual under the preconditioner, over the least eigenvalue that has shown itself."""
        squares = self._between_groups(sums[self._main])
        for columns in stretches(len(squares), _MAX_WIDTH) if self._others else ():
            residual = self._reduced(sums, columns)[1]
            rho = _dots(residual, self._preconditioner(residual))[: columns.stop - columns.start]
            squares[columns] += abs(rho) / self._preconditioner.least_eigenvalue
        return np.asarray(np.sqrt(squares))

    def solve(self, sums: Sequence[Floats], goal: float, floors: Floats) -> None:
        """In place: each column to an error of `goal` times what is left of it, or until that is below its floor."""
        if self.is_exact:
            sums[0][...] *= self._inverse
        for columns in stretches(len(floors), _MAX_WIDTH) if self._others else ():
            (means, residual), count = self._reduced(sums, columns), columns.stop - columns.start
            left = 1 - np.einsum("i,ij,ij->j", self._weights[self._main], means, means)
            v = self._iterate(residual, left, goal, _lanes(floors[None, columns])[0], self._noise(sums, columns))
            mapped(partial(self._cells.sweep, SUBTRACT_MEAN, v=v, out=means), self._parts)
            sums[self._main][:, columns] = means[:, :count]
            for e, own in zip(self._others, np.split(v, self._cells.starts[1:-1]), strict=True):
                sums[e][:, columns] = own[:, :count]

    def fix_constants(self, values: Sequence[Floats]) -> None:
        """In place, move a constant to the groups so that each other effect has mean 0 in each connected component."""
        for place, e in enumerate(self._others):
            of_levels, of_groups = self._preconditioner.components[place]
            weights, size = self._weights[e], len(of_levels)
            totals = np.bincount(of_levels, weights, size)
            sums = np.column_stack([np.bincount(of_levels, weights * column, size) for column in values[e].T])
            means = sums / np.where(totals > 0, totals, 1)[:, None]
            values[e][...] -= means[of_levels]
            values[self._main][...] += means[of_groups]

    def _between_groups(self, sums: Floats) -> Floats:
        """The sums of squares that the groups' means explain."""
        return np.asarray(np.einsum("i,ij,ij->j", self._inverse[:, 0], sums, sums))

    def _reduced(self, sums: Sequence[Floats], columns: slice) -> tuple[Floats, Floats]:
        """The groups' means, and the Schur complement's right-hand side."""
        means = _lanes(sums[self._main][:, columns])
        means *= self._inverse
        return means, _lanes(np.vstack([sums[e][:, columns] for e in self._others])) - self._swept(SPREAD, means)

    def _noise(self, sums: Sequence[Floats], columns: slice) -> Floats:
        """The size, under the preconditioner, that the rounding in that right-hand side may reach."""
        weights = np.concatenate([self._weights[e] for e in self._others])[:, None]
        mean_square = self._between_groups(sums[self._main][:, columns]) / self._weights[self._main].sum()
        sizes = abs(np.vstack([sums[e][:, columns] for e in self._others])) + weights * np.sqrt(mean_square)
        errors = _lanes(100 * EPS * sizes * np.random.default_rng(0).standard_normal(weights.shape))
        return _dots(errors, self._preconditioner(errors))

    def _swept(self, task: int, v: Floats) -> Floats:
        def of_part(groups: slice) -> Floats:
            self._cells.sweep(task, groups, v, out := np.zeros((self._cells.starts[-1], v.shape[1])))
            return out

        first, *rest = mapped(of_part, self._parts) or [of_part(slice(0, 0))]
        return sum(rest, first)

    def _iterate(self, residual: Floats, left: Floats, goal: float, floors: Floats, noise: Floats) -> Floats:
        """Preconditioned conjugate gradients (Hestenes and Stiefel, 1952). `left` is each column's squared norm.

        It stops early if a better preconditioner has been made, and the caller then measures again.
        """
        precondition, v = self._preconditioner, np.zeros_like(residual)
        direction = precondition(residual)
        rho = first = _dots(residual, direction)
        best, least, floor = v.copy(), rho.copy(), np.maximum(noise, _MAX_REDUCTION * rho)
        is_open, lanczos, distances = np.ones(len(rho), bool), _Lanczos(), list[float]()
        while self.n_steps < thresholds().max_absorb_steps:
            wanted = np.maximum(floor, precondition.least_eigenvalue * (goal / 2) ** 2 * left)
            if not (is_open & (rho > wanted)).any() and (found := lanczos.least()) < precondition.least_eigenvalue:
                precondition.least_eigenvalue = found
                continue
            is_open &= (rho > floor) & (np.maximum(left, EPS) > floors**2)
            is_open &= (least > _CONVERGED * first) | (rho < _DIVERGED * least)
            if not (is_open & (rho > wanted)).any():
                break
            distances.append(float(np.log(rho[is_open] / wanted[is_open]).max()))
            report("Absorbing the effects", max(0, 1 - distances[-1] / distances[0]))
            if (
                len(distances) % _STEPS_PER_REVIEW == 1
                and len(distances) > 1
                and precondition.improve(_to_go(distances))
            ):
                return v

            product = self._swept(SCHUR, direction)
            is_open &= (curvature := _dots(direction, product)) > 0
            step = np.divide(rho, curvature, out=np.zeros_like(rho), where=is_open)
            v += step * direction
            residual -= step * product
            left, preconditioned = left - step * rho, precondition(residual)
            rho, before = _dots(residual, preconditioned), rho
            ratio = np.divide(rho, before, out=np.zeros_like(rho), where=is_open)
            direction = preconditioned + ratio * direction
            lanczos.add(step, ratio, is_open & (before > _CONVERGED * first))
            np.copyto(best, v, where=(rho < least) | (least > _CONVERGED * first))
            least, self.n_steps = np.minimum(least, rho), self.n_steps + 1
        precondition.least_eigenvalue = min(lanczos.least(), precondition.least_eigenvalue)
        return best


class _Lanczos:
    """The steps of conjugate gradients make a tridiagonal matrix, whose eigenvalues approach the operator's."""

    def __init__(self) -> None:
        self._records: list[tuple[Floats, Floats]] = []

    def add(self, step: Floats, ratio: Floats, is_sound: np.ndarray) -> None:
        self._records.append((step * is_sound, ratio))

    def least(self) -> float:
        least = math.inf
        for steps, ratios in np.array(self._records).T if self._records else ():
            if count := int(np.cumprod(steps > 0).sum()):
                inverses, ratios = 1 / steps[:count], ratios[: count - 1]
                diagonal, beside = inverses + np.append(0, ratios * inverses[:-1]), np.sqrt(ratios) * inverses[:-1]
                least = min(least, eigvalsh_tridiagonal(diagonal, beside, select="i", select_range=(0, 0))[0])
        return max(least, EPS)


def _to_go(distances: Sequence[float]) -> float:
    """The steps that are left at the latest rate, but no more than ten times those taken."""
    gain = (distances[-1 - _STEPS_PER_REVIEW] - distances[-1]) / _STEPS_PER_REVIEW
    return min(distances[-1] / gain if gain > 0 else math.inf, 10 * len(distances))


def _lanes(columns: Floats) -> Floats:
    padded = np.zeros((len(columns), padded_width(columns.shape[1])))
    padded[:, : columns.shape[1]] = columns
    return padded


def _dots(a: Floats, b: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->j", a, b))
