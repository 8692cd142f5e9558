"""The accuracy ladder: the cheapest of three rungs that keeps the promise.

1. Cholesky of the Gram matrix, from the one pass already made.
2. Refinement with that factor, in double-double: a cheap pass for each step.
3. Householder QR as the factor, from one dearer pass, and the same refinement.
"""

import math
from collections.abc import Sequence

import numpy as np

from .._data.pool import mapped
from .._data.reader import Reader
from .._data.sums import Sums
from .._kernels import residuals
from .._types import Floats
from .dependence import confirmed, plausible
from .design import EPS, PROMISE, ROUNDING, Design
from .factor import Factor, cholesky, householder, read_triangle
from .jobs import Job, Solution
from .minimum_norm import shortest
from .refine import Regressions, refine

# Past this, refinement takes so many passes that QR is cheaper.
MAX_CONTRACTION = 0.03
_MAX_UNREFINED = 1e-8
_MAX_UNREFINED_IF_CHEAP = 1e-12
# Past this error, which features depend on which is itself in doubt.
_MAX_FIRST_ORDER = 1e-3
# Below this share of the labels' squares, a residual sum taken from the Gram matrix has few digits.
CANCELLED = 1e-10
# Refinement aims beyond the promise where a pass costs next to nothing. The sizes are rows times
# columns times targets, of which a pass gets through about a thousand in a microsecond.
_TINY, _SMALL = 2**12, 2**17
_GOAL_IF_SMALL = 1e-12
# Exact even in a coefficient a hundred million times smaller than the others.
_GOAL_IF_TINY = 1e-24
_WORTH_THREADS = 200  # features
_FEATURES_ALONE = Job(0.0, np.empty(0, np.intp))


def goal_for(size: int) -> float:
    """The relative error to refine to."""
    return _GOAL_IF_TINY if size <= _TINY else _GOAL_IF_SMALL if size <= _SMALL else PROMISE


class Ladder:
    def __init__(self, design: Design, sums: Sums, reader: Reader | None, goal: float, *, describe: bool) -> None:
        """Without a reader there is only the first rung. `goal` is the relative error to refine to.

        `describe` says that `factor_of_features` will be asked for.
        """
        self.design, self.gram = design, sums.gram(centred=design.remainder is not None)
        self._reader, self._sums, self._goal = reader, sums, goal
        self.rounding = ROUNDING + sums.depth * EPS / 8
        self._triangle: Floats | None = None
        self._of_features: Factor | None = None
        self._describe = describe

    def climb(self, jobs: Sequence[Job], least_share: float = CANCELLED) -> list[Regressions]:
        """The best regressions that are worth having for each job. The jobs share their passes.

        A residual sum below `least_share` of the labels' squares is measured on the rows.
        """
        design, reader, goal = self.design, self._reader, self._goal
        found = [Regressions(design, factor) for factor in self._first_factors(jobs)]
        if reader is None:
            return found
        short = [i for i, r in enumerate(found) if r.needs_rows(goal, least_share)]
        if not short:
            return found
        refine(reader, [found[i] for i in short if found[i].factor.contraction <= MAX_CONTRACTION], goal)

        short = [
            i for i in short if not (found[i].n_steps and found[i].worst_error() <= PROMISE and confirmed(found[i]))
        ]
        for i in short:
            found[i] = Regressions(design, self.best_factor(jobs[i]))
        refine(reader, [found[i] for i in short], goal)
        return found

    def precise_factor(self, job: Job, known: Regressions | None = None) -> Factor:
        """A factor to use without refinement, with its rank confirmed. `known` is what `climb` found for the job."""
        found = known or Regressions(self.design, self._cholesky(job))
        allowed = _MAX_UNREFINED_IF_CHEAP if known and self._goal < PROMISE else _MAX_UNREFINED
        if found.factor.contraction > allowed and found.factor.method != "qr":
            return self.best_factor(job)
        if found.factor.n_dependent and self._reader is not None and known is None:
            refine(self._reader, [found], PROMISE)
            if not confirmed(found):
                return self.best_factor(job)
        return found.factor

    def best_factor(self, job: Job) -> Factor:
        if self._reader is None:
            return self._cholesky(job)
        if self._triangle is None:
            self._triangle = read_triangle(self._reader, self.design)
        return householder(self.design, self._triangle, job)

    def factor_of_features(self) -> Factor:
        """X's own factor, to report on. Only a small problem is read again for it."""
        if self._triangle is None:
            factor = self._of_features or self._cholesky(_FEATURES_ALONE)
            passes_are_cheap = self._goal < PROMISE
            if not (passes_are_cheap and (factor.n_dependent or factor.contraction > MAX_CONTRACTION)):
                return factor
        return self.best_factor(_FEATURES_ALONE)

    def finish(self, found: Regressions) -> Solution:
        design, factor = self.design, found.factor
        m = factor.n_dependent
        if m:
            coef, error = shortest(found)
            intercept = design.intercepts(coef, found.columns[m:])
            if not found.n_steps and (error > _MAX_FIRST_ORDER or not plausible(found, self.gram, self._sums)):
                error = math.inf
        else:
            coef, intercept = residuals.narrow(found.coef, found.columns, design.shift)
            error = found.worst_error()
        method = f"{factor.method}+refinement" if found.n_steps else factor.method
        return Solution(coef, intercept, found.residual_squares[m:], error + EPS, method, factor.excess)

    def _cholesky(self, job: Job) -> Factor:
        return cholesky(self.design, self.gram, job, self.rounding)

    def _first_factors(self, jobs: Sequence[Job]) -> list[Factor]:
        """The BLAS's threads gain little within a pivoted factorisation, so ours take one each."""
        if self.design.d < _WORTH_THREADS:
            return [self._cholesky(job) for job in jobs]
        if self._describe and self._of_features is None and len(jobs) == 1 and jobs[0].alpha:
            factor, self._of_features = mapped(self._cholesky, [jobs[0], _FEATURES_ALONE])
            return [factor]
        return mapped(self._cholesky, jobs)
