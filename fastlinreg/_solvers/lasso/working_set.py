"""The elastic net on wide or sparse data: solve on a few features, then check them all.

The working set's Gram matrix is kept from one alpha to the next, so a step along a path costs
little more than that check, which reads part of X. Candidates come from the sequential
strong rule (Tibshirani et al. 2012).
"""

import math

import numpy as np

from ..._base import Floats, Indices, Mask
from ..._kernels import descent
from ..plan import suits_dual_newton, thresholds
from ..problem import EPS
from .features import Features, SparseFeatures
from .objective import LassoSolver, Level, Penalty, Terms, with_rounding
from .on_gram import GramSolver

_MIN_NEW_FEATURES = 100
_MIN_ALPHA_RATIO = 0.75  # of one alpha to the last: below it, the strong rule admits nearly everything
_EPOCHS_PER_ITERATION = 25  # they stand in for one exact solve, and must not use up max_iter
# The set is rebuilt once it is this much larger than the support.
_SPARE_FACTOR, _SPARE = 3, 300


class WorkingSetSolver(LassoSolver):
    def __init__(self, features: Features, y: Floats, norms: Floats) -> None:
        d, self._limits = len(norms), thresholds()
        self._y, self._norms, self._y_norm = y, norms, float(np.linalg.norm(y))
        self.coef, self._support, self._residual = np.zeros(d), np.empty(0, np.intp), y
        self.gradient = features.correlate(np.arange(d), y)
        # The total distance that the residual has moved: now, and when each entry of the gradient was computed.
        self._arc_length, self._computed_at = 0.0, np.zeros(d)
        self._previous_alpha, self._try_descent = 0.0, isinstance(features, SparseFeatures)
        self._screened_at: Level | None = None  # where the `_screened` features reach their bound
        self._features, self._screened = features, np.empty(0, np.intp)
        self._reset_gram()

    def restart(self, coef: Floats) -> None:
        features, support = self._features, np.flatnonzero(coef)
        fitted = features.matrix[:, support] @ coef[support] - features.means @ coef
        self.coef[:] = 0
        self._move(support, coef[support], self._y - features.sqrt_weights * fitted)

    def rss(self) -> float:
        return float(self._residual @ self._residual)

    def whole_gradient(self) -> Floats:
        self._update_gradient(np.arange(len(self.coef)))
        return self.gradient

    def solve(self, level: Level, max_iter: int) -> tuple[int, bool]:
        # The strong rule assumes that a gradient moves no faster than the penalty does.
        alpha, previous, self._previous_alpha = level.alpha, self._previous_alpha, level.alpha
        ratio = max(alpha / previous, _MIN_ALPHA_RATIO) if 0 < alpha < previous else 1.0
        strong_alpha, n_iter = alpha * (2 - 1 / ratio), 0
        while True:
            # Each check also looks as far as the next alpha's strong rule will, if the grid is geometric.
            near = self._candidates(level, strong_alpha if n_iter == 0 else alpha, strong_alpha * ratio * (1 - 1e-6))
            terms = with_rounding(level.terms(near), self.coef[near], self._norms[near], self._y_norm)
            if not descent.violators(self.coef[near], self.gradient[near], *terms).size:
                return n_iter, True
            if n_iter >= max_iter:
                return n_iter, False
            n_iter += max(1, self._solve_on(self._worst_violators(near, terms), level, max_iter - n_iter))

    def _candidates(self, level: Level, alpha: float, ahead: float) -> Indices:
        """The support, and every feature whose gradient reaches its bound at this alpha.

        Most are far enough below it that their gradient need not be computed again to tell. The
        features that reach it at the lower alpha `ahead` are kept, and serve until w moves.
        """
        penalty, last = level.penalty, self._screened_at
        if last is None or last.penalty is not penalty or last.alpha > alpha:
            unsure = descent.screen(self.gradient, self._norms, self._computed_at, self._arc_length, penalty.l1, ahead)
            self._update_gradient(unsure)
            self._update_gradient(self._support)
            self._screened_at, self._screened = Level(penalty, ahead, 0), self._reaching(unsure, penalty, ahead)
        reaching = self._reaching(self._screened, penalty, alpha)
        return np.concatenate([self._support, reaching[self.coef[reaching] == 0]])

    def _reaching(self, columns: Indices, penalty: Penalty, alpha: float) -> Indices:
        gradient = self.gradient[columns]
        with np.errstate(over="ignore", invalid="ignore"):
            reaches: Mask = (gradient if penalty.positive else abs(gradient)) > alpha * penalty.l1[columns]
        return columns[reaches]

    def _worst_violators(self, near: Indices, terms: Terms) -> Indices:
        n_support = len(self._support)
        if len(near) - n_support <= (count := max(_MIN_NEW_FEATURES, n_support)):
            return near
        others = near[n_support:]
        violation = (abs(self.gradient[others]) - terms.l1[n_support:] - terms.slack[n_support:]) / self._norms[others]
        return np.concatenate([self._support, others[np.argpartition(-violation, count)[:count]]])

    def _solve_on(self, needed: Indices, level: Level, max_iter: int) -> int:
        """Solve on these features, and on those already in the working set."""
        limits = self._limits
        if len(needed) > limits.max_working_gram or suits_dual_newton(len(self._y), level.penalty.l2[needed]):
            return self._descend(np.sort(needed), level, max_iter)
        if self._try_descent and len(needed) ** 2 > limits.max_gram_over_bytes * self._features.costs(needed).sum():
            n_iter = self._descend(
                np.sort(needed), level, min(_EPOCHS_PER_ITERATION * max_iter, limits.max_trial_epochs)
            )
            self._try_descent = n_iter < limits.max_trial_epochs
            return math.ceil(n_iter / _EPOCHS_PER_ITERATION)
        size = len(self._features.members) + np.count_nonzero(~self._is_member[needed])
        if size > min(limits.max_working_gram, _SPARE_FACTOR * len(needed) + _SPARE):
            self._features.clear()
            self._reset_gram()
        self._enlarge(needed[~self._is_member[needed]])

        # Starting from the gradient that the rows give keeps the Gram matrix's rounding out of the answer.
        inner, members = self._inner, self._features.members
        self._update_gradient(members)
        inner.start_at(self._gram, self.coef[members], self.gradient[members])
        n_iter, _ = inner.solve(level, max_iter, members)
        self._move(members, inner.coef, self._y - self._features.combine(inner.coef))
        return n_iter

    def _descend(self, columns: Indices, level: Level, max_iter: int) -> int:
        from .anderson import descend  # scipy.sparse is slow to import

        coef, norms = self.coef[columns], self._norms[columns]
        terms = with_rounding(level.terms(columns), coef, norms, self._y_norm)
        n_iter, residual = descend(self._features, self._y, columns, norms**2, coef, terms, max_iter)
        self._move(columns, coef, residual)
        return n_iter

    def _move(self, columns: Indices, coef: Floats, residual: Floats) -> None:
        """Take on new coefficients, for columns that include the support."""
        rounding = EPS * (self._arc_length + self._y_norm)
        self._arc_length += float(np.linalg.norm(residual - self._residual)) + rounding
        self.coef[columns], self._support, self._residual = coef, columns[coef != 0], residual
        self._screened_at = None

    def _update_gradient(self, columns: Indices) -> None:
        if (stale := columns[self._computed_at[columns] != self._arc_length]).size:
            self.gradient[stale] = self._features.correlate(stale, self._residual)
            self._computed_at[stale] = self._arc_length

    def _reset_gram(self) -> None:
        self._gram, self._is_member = np.empty((0, 0)), np.zeros(len(self._norms), bool)
        self._inner = GramSolver(self._gram, np.empty(0), self._y_norm**2)

    def _enlarge(self, columns: Indices) -> None:
        if not columns.size:
            return
        start = len(self._features.members)
        stop = start + len(columns)
        if stop > len(self._gram):
            # A power of two would crowd the cache's sets.
            room = min(2 * stop, self._limits.max_working_gram) | 8
            old, self._gram = self._gram, np.zeros((room, room))
            self._gram[:start, :start] = old[:start, :start]
        products = self._features.join(columns)
        self._gram[start:stop, :stop], self._gram[:start, start:stop] = products, products[:, :start].T
        self._is_member[columns] = True
