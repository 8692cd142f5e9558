"""The accuracy ladder: the cheapest of three rungs that keeps the promise.

1. Cholesky of the Gram matrix, from the one pass already made.
2. Refinement with that factor, in double-double: a cheap pass for each step.
3. Householder QR as the factor, from one dearer pass, and the same refinement.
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
from ..linalg.rank import confirmed, plausible
from ..linalg.refinement import Regressions, refine
from ..plan import thresholds
from ..problem import EPS, GUARANTEE, ROUNDING, ColumnStats, LinearSystem, Solution

_MAX_UNREFINED = 1e-8
_MAX_UNREFINED_IF_CHEAP = 1e-12
# Past this error, which features depend on which is itself in doubt.
_MAX_FIRST_ORDER = 1e-3
# Below this share of the labels' squares, a residual sum taken from the Gram matrix has few digits.
MIN_RSS_SHARE = 1e-10
_WORTH_THREADS = 200  # features
_FEATURES_ALONE = LinearSystem(0.0, np.empty(0, np.intp))


class Escalation:
    def __init__(self, stats: ColumnStats, sums: Sums, reader: Reader | None, goal: float, *, want_rank: bool) -> None:
        """Without a reader there is only the first rung. `goal` is the relative error to refine to.

        `want_rank` says that `factor_of_features` will be asked for.
        """
        self.stats, self.gram = stats, sums.gram(centred=stats.has_intercept)
        self._reader, self._sums, self._goal = reader, sums, goal
        self.rounding = ROUNDING + sums.depth * EPS / 8
        self._triangle: Floats | None = None
        self._of_features: Factor | None = None
        self._want_rank = want_rank

    def solve(self, systems: Sequence[LinearSystem], min_rss_share: float = MIN_RSS_SHARE) -> list[Regressions]:
        """The best regressions that are worth having for each job. The jobs share their passes.

        A residual sum below `min_rss_share` of the labels' squares is measured on the rows.
        """
        stats, reader, goal = self.stats, self._reader, self._goal
        found = [Regressions(stats, factor) for factor in self._first_factors(systems)]
        if reader is None:
            return found
        short = [i for i, r in enumerate(found) if r.needs_rows(goal, min_rss_share)]
        if not short:
            return found
        refine(reader, [found[i] for i in short if found[i].factor.contraction <= thresholds().max_contraction], goal)

        short = [
            i for i in short if not (found[i].n_steps and found[i].worst_error() <= GUARANTEE and confirmed(found[i]))
        ]
        for i in short:
            found[i] = Regressions(stats, self.best_factor(systems[i]))
        refine(reader, [found[i] for i in short], goal)
        return found

    def precise_factor(self, system: LinearSystem, known: Regressions | None = None) -> Factor:
        """A factor to use without refinement, with its rank confirmed. `known` is what `solve` found for the job."""
        found = known or Regressions(self.stats, self._cholesky(system))
        allowed = _MAX_UNREFINED_IF_CHEAP if known and self._goal < GUARANTEE else _MAX_UNREFINED
        if found.factor.contraction > allowed and found.factor.method != "qr":
            return self.best_factor(system)
        if found.factor.n_dependent and self._reader is not None and known is None:
            refine(self._reader, [found], GUARANTEE)
            if not confirmed(found):
                return self.best_factor(system)
        return found.factor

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

    def finish(self, found: Regressions) -> Solution:
        stats, factor = self.stats, found.factor
        m = factor.n_dependent
        if m:
            coef, error = minimum_norm_solution(found)
            intercept = stats.intercepts(coef, found.columns[m:])
            if not found.n_steps and (error > _MAX_FIRST_ORDER or not plausible(found, self.gram, self._sums)):
                error = math.inf
        else:
            coef, intercept = residuals.narrow(found.coef, found.columns, stats.shift)
            error = found.worst_error()
        method = f"{factor.method}+refinement" if found.n_steps else factor.method
        return Solution(coef, intercept, found.rss[m:], error + EPS, method, factor.excess)

    def _cholesky(self, system: LinearSystem) -> Factor:
        return cholesky(self.stats, self.gram, system, self.rounding)

    def _first_factors(self, systems: Sequence[LinearSystem]) -> list[Factor]:
        """The BLAS's threads gain little within a pivoted factorisation, so ours take one each."""
        if self.stats.d < _WORTH_THREADS:
            return [self._cholesky(system) for system in systems]
        if self._want_rank and self._of_features is None and len(systems) == 1 and systems[0].alpha:
            factor, self._of_features = mapped(self._cholesky, [systems[0], _FEATURES_ALONE])
            return [factor]
        return mapped(self._cholesky, systems)
