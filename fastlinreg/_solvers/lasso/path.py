"""Following the solution down a sequence of alphas."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..._types import Floats
from ..jobs import Solution
from ..report import Models, in_user_units
from .objective import Level, Penalty, Settings
from .problems import Problem

# A long way is covered in steps, loosely solved: the support stays small, and the solver on track.
_STEP = 0.6
_MAX_STEPS = 30
_LOOSE = 1e-2
# The grid depends on the fit of the unpenalised features, so a small max_iter must not cut that short.
_FOR_THE_GRID = 1000
# scikit-learn's grid when every coefficient is 0 at any alpha.
_LEAST_ALPHA = 1e-15


class Effort(NamedTuple):
    n_iter: int
    converged: bool


class Follower:
    """One target's solution, from the largest alpha down."""

    def __init__(self, problem: Problem, target: int, settings: Settings) -> None:
        self.solver, self._settings, self._n_rows = problem.solver(target), settings, problem.n_rows
        self._penalty = Penalty(problem.design, target, settings)
        if settings.l1_ratio > 0 and settings.factors is not None and not settings.factors.all():
            self.solver.solve(self._penalty.in_the_limit(), max(settings.max_iter, _FOR_THE_GRID))
        self.largest_alpha = self._alpha = self._penalty.largest_alpha(self.solver.whole_gradient())

    def jump(self, coef: Floats, alpha: float) -> None:
        """Start from these coefficients, unless the way down from the largest alpha looks shorter."""
        # The Lasso has no use for more features than rows, and would take long to shed them.
        if self._settings.l1_ratio == 1 and np.count_nonzero(coef) > (self._n_rows or math.inf):
            return
        before, loss = self.solver.coef.copy(), self.solver.residual_squares()
        self.solver.restart(coef)
        support = np.flatnonzero(coef)
        l1, l2, _, _ = Level(self._penalty, alpha, 0).terms(support)
        if self.solver.residual_squares() + abs(coef[support]) @ (2 * l1 + l2 * abs(coef[support])) > loss:
            self.solver.restart(before)
        else:
            self._alpha = 0.0

    def go_to(self, alpha: float) -> Effort:
        settings, n_iter = self._settings, 0
        start, end = self._alpha, max(alpha, self._alpha * _STEP**_MAX_STEPS)
        if 0 < end < start * _STEP:
            for stop in np.geomspace(start, end, math.ceil(math.log(end / start, _STEP)) + 1)[1:-1].tolist():
                # Half of the iterations are kept for the alpha that was asked for.
                n_iter += self.solver.solve(Level(self._penalty, stop, _LOOSE), settings.max_iter // 2 - n_iter)[0]
        n_more, converged = self.solver.solve(Level(self._penalty, alpha, settings.tol), settings.max_iter - n_iter)
        self._alpha = min(alpha, self.largest_alpha)
        return Effort(n_iter + n_more, converged)

    def duality_gap(self, alpha: float) -> float:
        return self.solver.duality_gap(Level(self._penalty, alpha, 0))


def followers(problem: Problem, settings: Settings) -> Iterator[Follower]:
    return (Follower(problem, target, settings) for target in range(problem.design.d, len(problem.design.squares)))


def default_grid(problem: Problem, settings: Settings, count: int, eps: float) -> Floats:
    if settings.l1_ratio == 0:
        raise ValueError(
            "With l1_ratio=0 no alpha makes every coefficient 0, so there is no grid. Pass alphas as an array."
        )
    largest = max(follower.largest_alpha for follower in followers(problem, settings))
    return np.geomspace(largest, largest * eps, count) if largest * eps > 0 else np.full(count, _LEAST_ALPHA)


def follow(problem: Problem, follower: Follower, target: int, alphas: Sequence[float]) -> Models:
    """One target's models at descending alphas."""
    design = problem.design
    coef, squares, efforts = np.zeros((len(alphas), design.d)), np.empty(len(alphas)), []
    for i, alpha in enumerate(alphas):
        efforts.append(follower.go_to(alpha))
        support = np.flatnonzero(follower.solver.coef != 0)
        coef[i, support], squares[i] = follower.solver.coef[support], follower.solver.residual_squares()
    intercept = np.zeros(len(alphas))
    if design.remainder is not None:
        means = design.shift + design.remainder
        intercept = means[target] - coef @ means[: design.d]
    n_iter, converged = max(effort.n_iter for effort in efforts), all(effort.converged for effort in efforts)
    solution = Solution(coef, intercept, squares, None, problem.method, None, n_iter, converged)
    return in_user_units(design, [solution], np.full(len(alphas), target))
