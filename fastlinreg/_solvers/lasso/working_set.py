"""The elastic net on wide or sparse data: solve on a few features, then check them all.

The working set's Gram matrix is kept from one alpha to the next, so a step along a path costs
little more than that check, which reads part of X.
"""

import math
from typing import NamedTuple

import numpy as np

from ..._base import Floats, Indices, Mask
from ..._kernels import descent
from ..plan import suits_dual_newton, thresholds
from ..problem import EPS
from .features import Features, SparseFeatures
from .objective import LassoSolver, Level, Penalty, Terms, with_rounding
from .on_gram import GramSolver

_MIN_NEWCOMERS = 100
_LEAST_RATIO = 0.75  # of one alpha to the last, for the strong rule: past it, the rule admits nearly everything
_QUICK = 200  # epochs
_EPOCHS_AN_ITERATION = 25  # they stand in for one exact solve, and must not use up max_iter
# The set is rebuilt once it is this much larger than the support.
_SPARE_FACTOR, _SPARE = 3, 300


class _Watched(NamedTuple):
    penalty: Penalty
    alpha: float
    features: Indices


class WorkingSetSolver(LassoSolver):
    def __init__(self, features: Features, y: Floats, norms: Floats) -> None:
        d, self._limits = len(norms), thresholds()
        self._y, self._norms, self._y_norm = y, norms, float(np.linalg.norm(y))
        self.coef, self._support, self._residual = np.zeros(d), np.empty(0, np.intp), y
        self.gradient = features.correlate(np.arange(d), y)
        # How far the residual has travelled, in all and when each entry of the gradient was computed.
        self._travelled, self._readings = 0.0, np.zeros(d)
        self._previous_alpha, self._descent_is_quick = 0.0, isinstance(features, SparseFeatures)
        self._watched: _Watched | None = None
        self._start_set(features)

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
        # The strong rule: as a rule, a gradient moves no faster than the penalty does.
        alpha, previous, self._previous_alpha = level.alpha, self._previous_alpha, level.alpha
        ratio = max(alpha / previous, _LEAST_RATIO) if 0 < alpha < previous else 1.0
        foresight, n_iter = alpha * (2 - 1 / ratio), 0
        while True:
            # Each check also looks as far as the next alpha's strong rule will, if the grid is geometric.
            near = self._near(level, foresight if n_iter == 0 else alpha, foresight * ratio * (1 - 1e-6))
            terms = with_rounding(level.terms(near), self.coef[near], self._norms[near], self._y_norm)
            if not descent.violators(self.coef[near], self.gradient[near], *terms).size:
                return n_iter, True
            if n_iter >= max_iter:
                return n_iter, False
            n_iter += max(1, self._solve_on(self._most_promising(near, terms), level, max_iter - n_iter))

    def _near(self, level: Level, alpha: float, ahead: float) -> Indices:
        """The support, and every feature whose gradient reaches its bound at this alpha.

        Most are far enough below it that their gradient need not be computed again to tell. The
        features that reach it at the lower alpha `ahead` are kept, and serve until w moves.
        """
        penalty, watched = level.penalty, self._watched
        if watched is None or watched.penalty is not penalty or watched.alpha > alpha:
            suspects = descent.suspects(self.gradient, self._norms, self._readings, self._travelled, penalty.l1, ahead)
            self._update_gradient(suspects)
            self._update_gradient(self._support)
            self._watched = watched = _Watched(penalty, ahead, self._reaching(suspects, penalty, ahead))
        reaching = self._reaching(watched.features, penalty, alpha)
        return np.concatenate([self._support, reaching[self.coef[reaching] == 0]])

    def _reaching(self, columns: Indices, penalty: Penalty, alpha: float) -> Indices:
        gradient = self.gradient[columns]
        with np.errstate(over="ignore", invalid="ignore"):
            reaches: Mask = (gradient if penalty.positive else abs(gradient)) > alpha * penalty.l1[columns]
        return columns[reaches]

    def _most_promising(self, near: Indices, terms: Terms) -> Indices:
        n_support = len(self._support)
        if len(near) - n_support <= (most := max(_MIN_NEWCOMERS, n_support)):
            return near
        others = near[n_support:]
        promise = (abs(self.gradient[others]) - terms.l1[n_support:] - terms.slack[n_support:]) / self._norms[others]
        return np.concatenate([self._support, others[np.argpartition(-promise, most)[:most]]])

    def _solve_on(self, needed: Indices, level: Level, max_iter: int) -> int:
        """Solve on these features, and on those already in the working set."""
        if len(needed) > self._limits.max_working_gram or suits_dual_newton(len(self._y), level.penalty.l2[needed]):
            return self._descend(np.sort(needed), level, max_iter)
        if (
            self._descent_is_quick
            and len(needed) ** 2 > self._limits.max_gram_over_bytes * self._features.costs(needed).sum()
        ):
            n_iter = self._descend(np.sort(needed), level, min(_EPOCHS_AN_ITERATION * max_iter, _QUICK))
            self._descent_is_quick = n_iter < _QUICK
            return math.ceil(n_iter / _EPOCHS_AN_ITERATION)
        size = len(self._features.members) + np.count_nonzero(~self._is_member[needed])
        if size > min(self._limits.max_working_gram, _SPARE_FACTOR * len(needed) + _SPARE):
            self._start_set(self._features.empty())
        self._enlarge(needed[~self._is_member[needed]])

        # Starting from the gradient that the rows give keeps the Gram matrix's rounding out of the answer.
        inner, members = self._inner, self._features.members
        self._update_gradient(members)
        inner.start_at(self._gram, self.coef[members], self.gradient[members])
        n_iter, _ = inner.minimise(level.terms(members), max_iter)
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
        rounding = EPS * (self._travelled + self._y_norm)
        self._travelled += float(np.linalg.norm(residual - self._residual)) + rounding
        self.coef[columns], self._support, self._residual = coef, columns[coef != 0], residual
        self._watched = None

    def _update_gradient(self, columns: Indices) -> None:
        if (stale := columns[self._readings[columns] != self._travelled]).size:
            self.gradient[stale] = self._features.correlate(stale, self._residual)
            self._readings[stale] = self._travelled

    def _start_set(self, features: Features) -> None:
        self._features, self._is_member = features, np.zeros(len(self._norms), bool)
        self._gram = np.empty((0, 0))
        self._inner = GramSolver(self._gram, np.empty(0), self._y_norm**2)

    def _enlarge(self, newcomers: Indices) -> None:
        if not newcomers.size:
            return
        start = len(self._features.members)
        stop = start + len(newcomers)
        if stop > len(self._gram):
            room = (
                min(2 * stop, self._limits.max_working_gram) | 8
            )  # no power of two, which would crowd the cache's sets
            old, self._gram = self._gram, np.zeros((room, room))
            self._gram[:start, :start] = old[:start, :start]
        products = self._features.join(newcomers)
        self._gram[start:stop, :stop], self._gram[:start, start:stop] = products, products[:, :start].T
        self._is_member[newcomers] = True
