"""The path of solutions over descending alphas, with warm starts (Friedman, Hastie and Tibshirani 2010)."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from ..._base import AccuracyWarning, Floats, Indices, warn
from ..problem import AlphaGrid, Effort, LassoProblem, Models, Solution, in_user_units
from .data import LassoData
from .objective import Level, duality_gaps, with_rounding

# Continuation: a distant alpha is reached through intermediate ones, solved loosely, so the support stays small.
_ALPHA_RATIO = 0.6
_MAX_STEPS = 30
_INTERMEDIATE_TOL = 1e-2
# The grid depends on the fit of the unpenalised features, so a small max_iter must not cut that short.
_MIN_UNPENALISED_ITER = 1000
# scikit-learn's grid when every coefficient is 0 at any alpha.
_FALLBACK_ALPHA = 1e-15
_MAX_SLACK_SHARE = 0.1  # of the penalty, if the optimality conditions are to show that a coefficient is 0


class PathFollower:
    """Holds one target's solution, and moves it down the path from the least alpha at which it is 0."""

    def __init__(self, data: LassoData, target: int, problem: LassoProblem, effort: Effort) -> None:
        self.solver, self._penalty = data.solver(target), data.penalty(target, problem)
        self._data, self._target, self._effort, self._is_lasso = data, target, effort, problem.l1_ratio == 1
        if problem.l1_ratio > 0 and problem.penalty_factor is not None and not problem.penalty_factor.all():
            self.solver.solve(self._penalty.at_infinity(), max(effort.max_iter, _MIN_UNPENALISED_ITER))
        self.largest_alpha = self._alpha = self._penalty.largest_alpha(self.solver.whole_gradient())

    def warm_start(self, coef: Floats, alpha: float) -> None:
        """Start from these coefficients, unless their objective is worse than that of the present ones."""
        # The Lasso has no use for more features than rows, and would take long to shed them.
        if self._is_lasso and np.count_nonzero(coef) > (self._data.n_rows or math.inf):
            return
        coef = np.where(np.isfinite(self._penalty.l1), coef, 0)
        before, loss = self.solver.coef.copy(), self.solver.rss()
        self.solver.restart(coef)
        support = np.flatnonzero(coef)
        l1, l2, _, _ = Level(self._penalty, alpha, 0).terms(support)
        if self.solver.rss() + abs(coef[support]) @ (2 * l1 + l2 * abs(coef[support])) > loss:
            self.solver.restart(before)
        else:
            self._alpha = 0.0

    def resume(self, coef: Floats, alpha: float) -> None:
        """Go on from a rough solution at this alpha."""
        self.solver.restart(coef)
        self._alpha = min(alpha, self._alpha)

    def solve_at(self, alpha: float) -> tuple[int, bool]:
        """Return the iterations taken, and whether the optimality conditions hold."""
        effort, n_iter = self._effort, 0
        start, end = self._alpha, max(alpha, self._alpha * _ALPHA_RATIO**_MAX_STEPS)
        if 0 < end < start * _ALPHA_RATIO:
            n_steps = math.ceil(math.log(end / start, _ALPHA_RATIO))
            for between in np.geomspace(start, end, n_steps + 1)[1:-1].tolist():
                budget = effort.max_iter // 2 - n_iter  # half is kept for the alpha that was asked for
                n_iter += self.solver.solve(Level(self._penalty, between, _INTERMEDIATE_TOL), budget)[0]
        n_more, converged = self.solver.solve(Level(self._penalty, alpha, effort.tol), effort.max_iter - n_iter)
        self._alpha = min(alpha, self.largest_alpha)
        return n_iter + n_more, converged

    def warn_if_unresolved(self, alpha: float) -> None:
        stats, coef, terms = self._data.stats, self.solver.coef, Level(self._penalty, alpha, 0).terms()
        slack = with_rounding(terms, coef, stats.norms[: stats.d], stats.norms[self._target]).slack
        if not (doubtful := (coef == 0) & (terms.l1 > 0) & (slack > _MAX_SLACK_SHARE * terms.l1)).any():
            return
        gradient = self.solver.whole_gradient()
        if (doubtful & ((gradient if terms.positive else abs(gradient)) + slack > terms.l1)).any():
            warn(
                "The penalty is lost in the rounding of the gradient, so the wrong features may have been left out. "
                "Look for huge values that the columns share, such as a code for missing data, or raise alpha.",
                AccuracyWarning,
            )

    def duality_gap(self, alpha: float) -> float:
        solver, terms = self.solver, Level(self._penalty, alpha, 0).terms()
        return duality_gaps(terms, solver.coef[None], solver.whole_gradient()[None], np.array([solver.rss()])).item()

    def models(self, alphas: Sequence[float], log: list[tuple[int, float]] | None = None) -> Models:
        """Go to each of these descending alphas in turn. `log` gets the iterations and the duality gap of each."""
        stats, n_iter, converged = self._data.stats, 0, True
        coef, rss = np.zeros((len(alphas), stats.d)), np.empty(len(alphas))
        least = min((alpha for alpha in alphas if alpha > _FALLBACK_ALPHA), default=None)
        for i, alpha in enumerate(alphas):
            steps, is_optimal = self.solve_at(alpha)
            if alpha == least:
                self.warn_if_unresolved(alpha)
            n_iter, converged = max(n_iter, steps), converged and is_optimal
            support = np.flatnonzero(self.solver.coef != 0)
            coef[i, support], rss[i] = self.solver.coef[support], self.solver.rss()
            if log is not None:
                gap = np.array([self.duality_gap(alpha) / stats.weight])
                log.append((steps, stats.scaling.unscale_targets(gap, power=2)[self._target - stats.d].item()))
        return as_models(self._data, coef, rss, np.full(len(alphas), self._target), n_iter, converged)


def as_models(data: LassoData, coef: Floats, rss: Floats, targets: Indices, n_iter: int, converged: bool) -> Models:
    stats = data.stats
    means = stats.shift + stats.remainder
    intercept = means[targets] - coef @ means[: stats.d] if stats.has_intercept else np.zeros(len(coef))
    return in_user_units(stats, [Solution(coef, intercept, rss, None, data.method, None, n_iter, converged)], targets)


def followers(data: LassoData, problem: LassoProblem, effort: Effort) -> Iterator[PathFollower]:
    return (PathFollower(data, target, problem, effort) for target in data.stats.targets.tolist())


def lasso_alphas(data: LassoData, problem: LassoProblem, effort: Effort, grid: AlphaGrid) -> Floats:
    """By default, from the least alpha at which every penalised coefficient is 0."""
    if grid.given is not None:
        return grid.given
    if problem.l1_ratio == 0:
        reason = "With l1_ratio=0 no alpha makes every coefficient 0, so there is no grid."
        raise ValueError(f"{reason} Pass alphas as an array.")
    largest = max(follower.largest_alpha for follower in followers(data, problem, effort))
    least = largest * grid.eps
    return np.geomspace(largest, least, grid.size) if least > 0 else np.full(grid.size, _FALLBACK_ALPHA)
