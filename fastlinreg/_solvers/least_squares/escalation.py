"""Least squares by the cheapest of three stages that meets the accuracy guarantee (Björck, 1996, chapter 2).

1. Cholesky of the Gram matrix, from the one pass already made.
2. Refinement with that factor, in double-double: a cheap pass for each step.
3. Householder QR as the factor, from one costlier pass, and the same refinement.
"""

import math
from collections.abc import Sequence

import numpy as np

from ..._base import Floats
from ..._data.moments import Sums
from ..._data.readers import Reader
from ..._kernels import residuals
from ..._runtime import mapped
from ..linalg.factor import Factor, cholesky, householder, read_triangle
from ..linalg.minimum_norm import minimum_norm_solution
from ..linalg.rank import rank_is_confirmed, rank_is_plausible
from ..linalg.refinement import Regressions, refine
from ..plan import thresholds
from ..problem import EPS, GUARANTEE, ROUNDING, ColumnStats, LinearSystem, Solution

# Past this error, which features depend on which is itself uncertain.
_MAX_ERROR = 1e-3
# Below this share of the target's sum of squares, an RSS taken from the Gram matrix has few digits.
MIN_RSS_SHARE = 1e-10
_FEATURES_ALONE = LinearSystem(0.0, np.empty(0, np.intp))


class Escalation:
    def __init__(self, stats: ColumnStats, sums: Sums, reader: Reader | None, goal: float, *, want_rank: bool) -> None:
        """Without a reader there is only the first stage. `goal` is the relative error to refine to.

        `want_rank` says that `factor_of_features` will be asked for.
        """
        self.stats, self.gram = stats, sums.gram(centred=stats.has_intercept)
        self._reader, self._sums, self._goal = reader, sums, goal
        self.rounding = ROUNDING + sums.depth * EPS / 8
        self._triangle: Floats | None = None
        self._of_features: Factor | None = None
        self._want_rank = want_rank

    def solve(self, systems: Sequence[LinearSystem], min_rss_share: float = MIN_RSS_SHARE) -> list[Regressions]:
        """The regressions of each system, from the stage that it needs. The systems share their passes.

        An RSS below `min_rss_share` of the target's sum of squares is measured on the rows.
        """
        stats, reader, goal = self.stats, self._reader, self._goal
        regressions = [Regressions(stats, factor) for factor in self._first_factors(systems)]
        if reader is None:
            return regressions
        pending = [i for i, r in enumerate(regressions) if r.needs_rows(goal, min_rss_share)]
        if not pending:
            return regressions
        max_contraction = thresholds().max_contraction
        refine(reader, [regressions[i] for i in pending if regressions[i].factor.contraction <= max_contraction], goal)

        by_qr = []
        for i in pending:
            refined = regressions[i]
            if not (refined.n_steps and refined.worst_error() <= GUARANTEE and rank_is_confirmed(refined)):
                regressions[i] = Regressions(stats, self.best_factor(systems[i]))
                by_qr.append(regressions[i])
        refine(reader, by_qr, goal)
        return regressions

    def precise_factor(self, system: LinearSystem, known: Regressions | None = None) -> Factor:
        """A factor to use without refinement, with its rank confirmed. `known` is what `solve` gave for it."""
        regressions = known or Regressions(self.stats, self._cholesky(system))
        limits, is_cheap = thresholds(), known and self._goal < GUARANTEE
        allowed = limits.max_unrefined_contraction_if_cheap if is_cheap else limits.max_unrefined_contraction
        if regressions.factor.contraction > allowed and regressions.factor.method != "qr":
            return self.best_factor(system)
        if regressions.factor.n_dependent and self._reader is not None and known is None:
            refine(self._reader, [regressions], GUARANTEE)
            if not rank_is_confirmed(regressions):
                return self.best_factor(system)
        return regressions.factor

    def best_factor(self, system: LinearSystem) -> Factor:
        if self._reader is None:
            return self._cholesky(system)
        if self._triangle is None:
            self._triangle = read_triangle(self._reader, self.stats)
        return householder(self.stats, self._triangle, system)

    def factor_of_features(self) -> Factor:
        """X's own factor, to report on. Only a small problem is read again for it."""
        if self._triangle is None:
            factor = self._of_features or self._cholesky(_FEATURES_ALONE)
            passes_are_cheap = self._goal < GUARANTEE
            if not (passes_are_cheap and (factor.n_dependent or factor.contraction > thresholds().max_contraction)):
                return factor
        return self.best_factor(_FEATURES_ALONE)

    def finish(self, regressions: Regressions) -> Solution:
        stats, factor, is_refined = self.stats, regressions.factor, regressions.n_steps > 0
        if m := factor.n_dependent:
            coef, error = minimum_norm_solution(regressions)
            intercept = stats.intercepts(coef, regressions.columns[m:])
            if not is_refined and (error > _MAX_ERROR or not rank_is_plausible(regressions, self.gram, self._sums)):
                error = math.inf
        elif is_refined:
            coef, intercept = residuals.narrow(regressions.coef, regressions.columns, stats.shift)
            error = regressions.worst_error()
        else:
            coef, error = regressions.start, regressions.worst_error()
            intercept = stats.intercepts(coef, regressions.columns)
        method = f"{factor.method}+refinement" if is_refined else factor.method
        return Solution(coef, intercept, regressions.rss[m:], error + EPS, method, factor.excess)

    def _cholesky(self, system: LinearSystem) -> Factor:
        return cholesky(self.stats, self.gram, system, self.rounding)

    def _first_factors(self, systems: Sequence[LinearSystem]) -> list[Factor]:
        """Each takes a thread, if there are several of some size."""
        if self.stats.d < thresholds().min_threaded_features:
            return [self._cholesky(system) for system in systems]
        has_twin = len(systems) == 1 and systems[0].alpha and len(systems[0].targets) < self.stats.d / 4
        if self._want_rank and self._of_features is None and has_twin:
            factor, self._of_features = mapped(self._cholesky, [systems[0], _FEATURES_ALONE])
            return [factor]
        return mapped(self._cholesky, systems)
