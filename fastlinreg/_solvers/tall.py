"""The route through the Gram matrix, for data with a modest number of features."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._data.moments import Moments
from .._data.reader import MappedReader, Reader
from .._data.sums import Sums, read_sums, require_weight
from .._types import Floats
from .design import PROMISE, Design
from .factor import Factor
from .jobs import Job, Options, Solution
from .ladder import Ladder, goal_for
from .minimum_norm import effect_of_penalty
from .refine import Regressions
from .route import Route, ScaledSystem
from .spectral import WORTH_A_SPECTRUM, Metric, solve_by_spectrum
from .truncated import solve_truncated

# Jobs climb the ladder together while their factors fit in so many numbers.
_VALUES_IN_FACTORS = 2**21


class Tall(Route):
    sums: Sums

    def __init__(self, d: int, sums: Sums, reader: Reader | None, options: Options) -> None:
        require_weight(sums.weight)
        self.sums, self.n_rows, self._options = sums, sums.n_rows, options
        self.design = Design(d, sums.weight, sums.means, sums.products.diagonal(), sums.exponents, options)
        if options.refine is False:
            reader = None
        elif reader is not None and (exponents := sums.exponents) is not None:
            reader = MappedReader(reader, lambda block: block.rescaled(exponents), reader.schema)
        p = len(sums.means)
        size = 0 if options.refine is True else (sums.n_rows or 0) * p * (p - d)
        goal = goal_for(size) if options.polish else PROMISE
        self._ladder = Ladder(self.design, sums, reader, goal, describe=options.describe)
        self._unpenalised: Factor | None = None
        self._regressions: Regressions | None = None
        self._truncation: tuple[int, float] | None = None
        self._without_penalty: dict[bytes, Regressions] = {}  # by targets, for all the alphas of a path

    @classmethod
    def of(cls, data: Reader | Moments, options: Options) -> "Tall":
        if isinstance(data, Moments):
            return cls(data._schema.n_features, data._sums, None, options)
        return cls(data.schema.n_features, read_sums(data), data, options)

    def solve(self, jobs: Sequence[Job]) -> list[Solution]:
        if len(jobs) == 1 or self._options.positive:
            return [solution for job in jobs for solution in self._solve_one(job)]
        ladder, solutions = self._ladder, self._from_spectrum(jobs)
        rest = [i for i in range(len(jobs)) if i not in solutions]
        together = max(1, _VALUES_IN_FACTORS // ladder.gram.size)
        for start in range(0, len(rest), together):
            group = rest[start : start + together]
            for i, found in zip(group, ladder.climb([jobs[i] for i in group]), strict=True):
                solutions[i] = self._finish(jobs[i], found)
        return [solutions[i] for i in range(len(jobs))]

    def conditioning(self) -> tuple[int, float]:
        if self._truncation is not None:
            return self._truncation
        factor = self._factor_of_features()
        return factor.rank, factor.condition()

    def singular_values(self) -> Floats:
        factor = self._factor_of_features()
        return self.design.singular_values(factor.root[: len(factor.features)].T, factor.features)

    def scaled_system(self, weakest: float | None = None) -> ScaledSystem:
        """`weakest` is the least singular value that will be used, relative to the largest."""
        factor = self._ladder.best_factor(Job(0.0, self.design.targets))
        rounding = factor.rounding / (1 if factor.method == "qr" else weakest or 1 / factor.condition())
        labels = factor.root[len(factor.features) :].T
        return ScaledSystem(factor.features, factor.scaled_features(), labels, rounding, self.sums.n_weighted or 0)

    def unpenalised_factor(self) -> Factor:
        """The factor of least squares for all the targets, from the rung that the promise needs."""
        self._unpenalised = self.precise_factor(Job(0.0, self.design.targets))
        return self._unpenalised

    def precise_factor(self, job: Job, known: Regressions | None = None) -> Factor:
        return self._ladder.precise_factor(job, known)

    def regress(self, least_share: float) -> Regressions:
        """Least squares for all the targets, before dependent features get their share. `solve` then reuses it."""
        (self._regressions,) = self._ladder.climb([Job(0.0, self.design.targets)], least_share)
        return self._regressions

    def _solve_one(self, job: Job) -> list[Solution]:
        ladder, rcond = self._ladder, self._options.rcond
        if self._options.positive:
            from .nonnegative import solve_nonnegative  # scipy.optimize is slow to import

            return solve_nonnegative(ladder, job)
        found = self._regressions if self._regressions and job.alpha == 0 else ladder.climb([job])[0]
        if job.alpha == 0:
            self._unpenalised = found.factor
        if rcond is not None and self.conditioning()[1] * rcond >= 1:
            return [self._truncated(job, rcond)]
        return [self._finish(job, found)]

    def _finish(self, job: Job, found: Regressions) -> Solution:
        """A penalty can be too slight to share an effect out among dependent features, even in double-double.

        The shortest solution of least squares is then nearer to ridge's than ridge's own rungs come.
        """
        ladder, penalty = self._ladder, found.factor.penalty
        solution = ladder.finish(found)
        if penalty is None or not found.n_steps or solution.error is None or solution.error <= PROMISE:
            return solution
        if not self._factor_of_features().n_dependent:
            return solution
        if (targets := job.targets.tobytes()) not in self._without_penalty:
            (self._without_penalty[targets],) = ladder.climb([Job(0.0, job.targets)])
        plain = self._without_penalty[targets]
        shortest = ladder.finish(plain)
        error = (shortest.error or 0.0) + effect_of_penalty(plain, penalty)
        return replace(shortest, error=error) if error < solution.error else solution

    def _truncated(self, job: Job, rcond: float) -> Solution:
        solution, rank, condition = solve_truncated(self.design, self.scaled_system(rcond), job, rcond)
        self._truncation = rank, condition
        return solution

    def _from_spectrum(self, jobs: Sequence[Job]) -> dict[int, Solution]:
        """The jobs that one eigendecomposition solves well enough."""
        if len(jobs) < WORTH_A_SPECTRUM or self.design.exponents is not None or np.isinf(self.design.noise).all():
            return {}
        return solve_by_spectrum(Metric(self.design), self._ladder.gram, self._ladder.rounding, jobs)

    def _factor_of_features(self) -> Factor:
        if self._unpenalised is None:
            self._unpenalised = self._ladder.factor_of_features()
        return self._unpenalised
