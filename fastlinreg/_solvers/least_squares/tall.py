"""Least squares and ridge through the Gram matrix, for data with a modest number of features."""

import math
from collections.abc import Sequence
from dataclasses import replace

from ..._data.readers import MappedReader, Reader
from ..linalg import Factor, PenaltyScaling, Regressions, effect_of_penalty, solve_by_spectrum, solve_truncated
from ..plan import refinement_goal, thresholds
from ..problem import GUARANTEE, ColumnStats, Effort, LinearSystem, RidgeProblem, Solution
from ..problem.solver import LinearSolver, ScaledData, Triangle
from .escalation import Escalation

# Systems share their passes while their factors fit in so many numbers.
_VALUES_IN_FACTORS = 2**21


class TallSolver(LinearSolver):
    def __init__(self, reader: Reader, problem: RidgeProblem, effort: Effort) -> None:
        if effort.refine is True and not reader.has_rows:
            raise ValueError("refine=True needs the rows, and Moments hold none. Pass the rows, or a Source.")
        self.sums = sums = reader.sums(for_fit=True)
        self.stats, self.n_rows, self._problem = ColumnStats.of(sums, problem), sums.n_rows, problem
        rows = reader.precise() if reader.has_rows and effort.refine is not False else None
        if rows is not None and not (scaling := sums.scaling).is_identity:
            rows = MappedReader(rows, lambda block: block.rescaled(scaling), rows.schema)
        size = 0 if effort.refine is True else (sums.n_rows or 0) * len(sums.means) * reader.schema.n_targets
        goal = refinement_goal(size, thresholds()) if effort.extra_refinement else GUARANTEE
        self._escalation = Escalation(self.stats, sums, rows, goal, want_rank=effort.want_rank)
        self._unpenalised: Factor | None = None
        self._regressions: Regressions | None = None
        self._truncation: tuple[int, float] | None = None
        self._without_penalty: dict[bytes, Regressions] = {}  # by targets, for all the alphas of a path

    def solve(self, systems: Sequence[LinearSystem]) -> list[Solution]:
        if len(systems) == 1 or self._problem.positive:
            return [solution for system in systems for solution in self._solve_one(system)]
        escalation, solutions = self._escalation, self._from_spectrum(systems)
        rest = [i for i in range(len(systems)) if i not in solutions]
        group_size = max(1, _VALUES_IN_FACTORS // escalation.gram.size)
        for start in range(0, len(rest), group_size):
            group = rest[start : start + group_size]
            for i, regressions in zip(group, escalation.solve([systems[i] for i in group]), strict=True):
                solutions[i] = self._finish(systems[i], regressions)
        return [solutions[i] for i in range(len(systems))]

    def conditioning(self, *, want_cond: bool = True) -> tuple[int, float]:
        if self._truncation is not None:
            return self._truncation
        factor = self._factor_of_features()
        return factor.rank, factor.condition() if want_cond else math.sqrt(self.stats.d) / factor.smallest

    def triangle(self) -> Triangle:
        return self._factor_of_features().triangle(self.stats)

    def scaled_data(self, weakest: float | None = None) -> ScaledData:
        """`weakest` is the least singular value that will be used, relative to the largest."""
        factor = self.qr_factor()
        rounding = factor.rounding / (1 if factor.method == "qr" else weakest or 1 / factor.condition())
        Y = factor.lower[len(factor.features) :].T
        return ScaledData(factor.features, factor.scaled_features(), Y, rounding, self.sums.n_weighted or 0)

    def qr_factor(self) -> Factor:
        """Of least squares for all the targets. Without the rows it is Cholesky's."""
        return self._escalation.best_factor(LinearSystem(0.0, self.stats.targets))

    def unpenalised_factor(self) -> Factor:
        """The factor of least squares for all the targets, from the stage that the accuracy guarantee needs."""
        self._unpenalised = self.precise_factor(LinearSystem(0.0, self.stats.targets))
        return self._unpenalised

    def precise_factor(self, system: LinearSystem, known: Regressions | None = None) -> Factor:
        return self._escalation.precise_factor(system, known)

    def regress(self, min_rss_share: float) -> Regressions:
        """The basic least-squares solution for all the targets. `solve` then reuses it."""
        (self._regressions,) = self._escalation.solve([LinearSystem(0.0, self.stats.targets)], min_rss_share)
        return self._regressions

    def _solve_one(self, system: LinearSystem) -> list[Solution]:
        escalation, rcond = self._escalation, self._problem.rcond
        if self._problem.positive:
            from .nonnegative import solve_nonnegative  # scipy.optimize is slow to import

            return solve_nonnegative(escalation, system)
        regressions = self._regressions if self._regressions and system.alpha == 0 else escalation.solve([system])[0]
        if system.alpha == 0:
            self._unpenalised = regressions.factor
        if rcond is not None and self.conditioning()[1] * rcond >= 1:
            solution, self._truncation = solve_truncated(self.stats, self.scaled_data(rcond), system, rcond)
            return [solution]
        return [self._finish(system, regressions)]

    def _finish(self, system: LinearSystem, regressions: Regressions) -> Solution:
        """With rank-deficient X and a tiny alpha, X'X + alpha I is too ill-conditioned to refine.

        Ridge tends to the minimum-norm solution as alpha tends to 0, so return that when its error bound is smaller.
        """
        escalation, penalty = self._escalation, regressions.factor.penalty
        solution = escalation.finish(regressions)
        if penalty is None or not regressions.n_steps or solution.error is None or solution.error <= GUARANTEE:
            return solution
        if not self._factor_of_features().n_dependent:
            return solution
        if (targets := system.targets.tobytes()) not in self._without_penalty:
            (self._without_penalty[targets],) = escalation.solve([LinearSystem(0.0, system.targets)])
        unpenalised = self._without_penalty[targets]
        limit = escalation.finish(unpenalised)
        error = (limit.error or 0.0) + effect_of_penalty(unpenalised, penalty)
        return replace(limit, error=error) if error < solution.error else solution

    def _from_spectrum(self, systems: Sequence[LinearSystem]) -> dict[int, Solution]:
        """The systems that one eigendecomposition solves within the accuracy guarantee."""
        stats, escalation = self.stats, self._escalation
        if len(systems) < thresholds().min_eigen_alphas or not (stats.scaling.is_identity and stats.varies.any()):
            return {}
        return solve_by_spectrum(PenaltyScaling(stats), escalation.gram, escalation.rounding, systems)

    def _factor_of_features(self) -> Factor:
        self._unpenalised = self._unpenalised or self._escalation.factor_of_features()
        return self._unpenalised
