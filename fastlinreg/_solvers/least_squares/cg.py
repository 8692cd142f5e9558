"""Sparse least squares and ridge by conjugate gradients, on the smaller side of X and for several systems at once.

With D the preconditioner and `least` a bound on the eigenvalues of D^-1 A, a residual r leaves an error e
with |e|_D <= |r|_(D^-1) / least. The penalty gives such a bound, and where that is weak a Probe gives a better one.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from ..._base import Floats, Mask
from ..._data.readers import Reader
from ..._kernels.conjugate import Iteration, width_for
from ..._runtime import blas_threads, mapped, stretches
from ..linalg.eigen import Batch, PenaltyScaling
from ..linalg.probe import Probe
from ..linalg.sparse_normal import SparseNormalEquations
from ..plan import Shape, cg_budget, is_guaranteed
from ..problem import GUARANTEE, ROUNDING, Effort, LinearSolver, LinearSystem, RidgeProblem, Solution, StalledError
from ..problem.centring import centre
from .input_rounding import total_input_error

_MIN_UNPROBED, _NEGLIGIBLE = 0.02, 1e-6  # alpha over the largest of the diagonal, and over its median
_MIN_STEPS_BETWEEN_CHECKS = 24
_MAX_RESTARTS = 2
# Below these shares of where it started, a residual is all rounding. That is fatal only if the matrix is singular.
_MIN_RESIDUAL, _MIN_SINGULAR_RESIDUAL = 1e-16, 1e-13
# Outside the accuracy guarantee: for the error bound, and for the scaled gradient where there is none.
_LOOSE_TOLERANCE, GRADIENT_TOLERANCE = 1e-7, 1e-11


class _Found(NamedTuple):
    coef: Floats  # a row for each system
    rss: Floats
    errors: Floats  # relative. NaN where there is no bound
    n_iter: Floats


class _SingularError(Exception):
    """Its argument is the mask of the features that may depend on each other."""


class CgSolver(LinearSolver):
    def __init__(self, reader: Reader, problem: RidgeProblem, effort: Effort, shape: Shape) -> None:
        if effort.refine is True:
            raise StalledError
        rows = reader.collect()
        self.n_rows, self._centred = rows.n_rows, (centred := centre(rows, problem))
        if not centred.stats.scaling.is_identity:  # columns of extreme sizes may have no common unit
            raise StalledError
        self.stats, self._scaling, self._precision = centred.stats, PenaltyScaling(centred.stats), rows.schema.precision
        self._budget, self._is_guaranteed = cg_budget(shape), is_guaranteed(shape)
        self._n_free = len(centred.sqrt_weights) - problem.fit_intercept
        is_dual = len(self._scaling.columns) > self._n_free
        needs_cond = self._is_guaranteed and effort.want_rank and effort.want_cond and not problem.is_penalised
        if not (self._n_free and self._scaling.columns.size) or (is_dual and needs_cond):
            raise StalledError
        self._equations = SparseNormalEquations(centred, self._scaling, is_dual=is_dual)
        self._Y = centred.targets()
        self._least = 0.0  # as the probe has shown, at the least alpha
        self._conditioning: tuple[int | None, float | None] = None, None

    def solve(self, systems: Sequence[LinearSystem]) -> list[Solution]:
        batch, self._least = Batch(self._scaling, systems), 0.0
        with blas_threads(1), np.errstate(divide="ignore", invalid="ignore"):
            found = _Found(*map(np.concatenate, zip(*self._solve_all(batch), strict=True)))
        order = np.argsort(np.argsort(batch.alphas, kind="stable"))
        coef, rss, errors, n_iter = (values[order] for values in found) if len(systems) > 1 else found
        coef = self._scaling.spread(coef)
        intercept, solutions = self.stats.intercepts(coef, batch.targets), []
        for i, stop in enumerate(accumulate(len(system.targets) for system in systems)):
            own = slice(stop - len(systems[i].targets), stop)
            error = None if np.isnan(worst := errors[own].max()) else float(worst)
            steps = int(n_iter[own].max())
            solutions.append(Solution(coef[own], intercept[own], rss[own], error, "cg", batch.excess(i), steps))
        return solutions

    def conditioning(self, *, want_cond: bool = True) -> tuple[int | None, float | None]:
        return self._conditioning

    def _solve_all(self, batch: Batch) -> list[_Found]:
        """In order of alpha, so that those solved together converge together."""
        order = np.argsort(batch.alphas, kind="stable")
        alphas, rows = batch.alphas[order], batch.target_rows[order]
        is_probed = bool(alphas[0] < _MIN_UNPROBED * self._equations.diagonal.max())
        width = width_for(len(alphas) + is_probed)
        is_probed &= width > 1  # a compiler without vectors has no lane to spare
        if not (is_probed or alphas[0]):
            raise StalledError
        first = slice(width - is_probed)
        # A negligible penalty only hides a dependency, which is better found without it.
        is_negligible = is_probed and alphas[0] < _NEGLIGIBLE * np.median(self._equations.diagonal)
        try:
            probed_at = 0.0 if is_negligible else alphas.item(0) if is_probed else None
            found = self._solve_block(alphas[first], self._Y[:, rows[first]], width, probed_at)
        except _SingularError as error:
            return self._minimum_norm(alphas, self._Y[:, rows], *error.args)
        alphas, rows = alphas[first.stop :], rows[first.stop :]
        rest = stretches(len(alphas), width)
        return [found, *mapped(lambda some: self._solve_block(alphas[some], self._Y[:, rows[some]], width), rest)]

    def _solve_block(self, alphas: Floats, Y: Floats, width: int, probed_at: float | None = None) -> _Found:
        """`probed_at` is the alpha for a Probe."""
        equations, k = self._equations, len(alphas)
        lanes = np.append(alphas, np.full(width - k, alphas[0] if probed_at is None else probed_at))
        iteration, right = self._begin(equations, lanes, equations.diagonal[:, None] + lanes, Y)
        probe = None if probed_at is None else Probe(iteration, equations.normal)
        iteration.start(right, iteration.solution if probe else None)
        of_penalty, goals = alphas / (equations.diagonal.max() + alphas), np.zeros(width)
        floors, y_norms = _MIN_RESIDUAL * np.sqrt(iteration.rho[:k]), np.sqrt(_squares(Y))
        goals[:k], goals[k:] = floors * (GUARANTEE / _MIN_RESIDUAL), probe.goal if probe else 0
        solution, n_restarts = iteration.solution[:, :k], 0

        for n_steps in self._turns(iteration):
            records = iteration.run(goals**2, n_steps)
            if probe:
                probe.record(records)
                goals[-1], self._least = probe.goal, probe.least / 2
                if probe.is_finished:
                    self._conclude(probe, lanes.item(-1), alphas.item(0))
                    probe, goals[-1] = None, math.inf
            least = np.maximum(of_penalty, self._least)
            goals[:k] = np.maximum(GUARANTEE / 2 * self._tolerable(iteration, right, alphas, least), floors)
            if probe or (iteration.rho[:k] > goals[:k] ** 2).any():
                continue
            # The recurrence drifts from the true residual, and so do the sweep's sums down long columns.
            residuals = equations.residuals(Y, coef := equations.coefficients(solution))
            true = np.zeros_like(right)
            true[:, :k] = equations.right_side(residuals) - alphas * solution
            iteration.start(true)
            errors = self._errors(iteration, coef, y_norms, least)
            if (errors <= GUARANTEE).all() or (n_restarts := n_restarts + 1) > _MAX_RESTARTS:
                break
            goals[:k] = np.maximum(goals[:k] / 4, floors)
        if not (errors <= (GUARANTEE if self._is_guaranteed else _LOOSE_TOLERANCE)).all():
            raise StalledError
        rss = _squares(alphas * solution if equations.is_dual else residuals)
        return _Found(coef.T, rss, errors, np.full(k, iteration.n_steps))

    def _begin(
        self, equations: SparseNormalEquations, alphas: Floats, diagonal: Floats, Y: Floats
    ) -> tuple[Iteration, Floats]:
        """An iteration with this preconditioner, and the right-hand sides for all its lanes."""
        iteration = equations.iteration(alphas)
        np.divide(1, diagonal, out=iteration.inverse_diagonal)
        right = np.zeros(iteration.solution.shape)
        right[:, : Y.shape[1]] = equations.right_side(Y, may_drift=True)  # the final check would show it
        return iteration, right

    def _turns(self, iteration: Iteration) -> Iterator[int]:
        """The steps to take before each check, until the budget is spent."""
        spent = 0
        while spent < self._budget:
            before = iteration.n_steps
            yield min(max(_MIN_STEPS_BETWEEN_CHECKS, spent // 2), self._budget - spent)
            spent += max(iteration.n_steps - before, 1)
        raise StalledError

    def _conclude(self, probe: Probe, probed_at: float, alpha: float) -> None:
        equations = self._equations
        if not probe.has_vanished():
            self._least = 0.0
            if probed_at == 0:
                # Within the guarantee, the rank needs more digits than a probe has.
                if self._is_guaranteed or (involved := probe.null_support(equations.image_norm)) is None:
                    raise StalledError
                raise _SingularError(np.ones(len(self._scaling.columns), bool) if equations.is_dual else involved)
        elif alpha == 0 and equations.is_dual:
            self._conditioning = self._n_free, None
        elif alpha == 0:
            if self._is_guaranteed and self._least <= total_input_error(self.stats, self._precision) ** 2:
                raise StalledError  # the weakest direction may be only the input's rounding
            self._conditioning = len(equations.diagonal), math.sqrt(probe.largest / probe.least)

    def _tolerable(self, iteration: Iteration, right: Floats, alphas: Floats, least: Floats) -> Floats:
        """The residual norms that would bound the relative errors by 1."""
        x, norms = iteration.solution[:, : len(alphas)], self._scaling.norms
        if not self._equations.is_dual:
            return np.asarray(least * np.sqrt(norms**2 @ x**2))
        # It spares a sweep to guess the coefficients' scaled norm, from their plain one.
        plain = np.einsum("ij,ij->j", x, right[:, : len(alphas)] - alphas * x).clip(0)
        return np.asarray(np.sqrt(least * plain * (norms @ norms / len(norms))) / norms.max() / 2)

    def _errors(self, iteration: Iteration, coef: Floats, y_norms: Floats, least: Floats) -> Floats:
        equations, norms, k = self._equations, self._scaling.norms, len(least)
        x_norms = np.sqrt(np.einsum("ij,ij->j", iteration.solution, iteration.solution / iteration.inverse_diagonal))
        rounding = equations.rounding * (x_norms[:k] + (0 if equations.is_dual else y_norms))
        residuals = np.sqrt(iteration.rho[:k]) + rounding
        # In the dual, the coefficients' error is at most the solution's in the norm of the matrix.
        errors = residuals * (norms.max() / np.sqrt(least) if equations.is_dual else 1 / least)
        return np.where(errors == 0, 0, errors / np.sqrt(norms**2 @ coef**2))

    def _minimum_norm(self, alphas: Floats, Y: Floats, involved: Mask) -> list[_Found]:
        """From 0, the iterates stay in the row space, so long as the dependent features are preconditioned alike."""
        equations, norms, width = self._equations, self._scaling.norms, width_for(Y.shape[1])
        if equations.is_dual:
            equations = SparseNormalEquations(self._centred, self._scaling, is_dual=False)
        diagonal = np.where(involved, equations.diagonal[involved].mean(), equations.diagonal)[:, None]

        def solve(some: slice) -> _Found:
            own, k = Y[:, some], some.stop - some.start
            lanes = np.append(alphas[some], np.zeros(width - k))
            iteration, right = self._begin(equations, lanes, diagonal + lanes, own)
            iteration.start(right)
            iteration.run(_MIN_SINGULAR_RESIDUAL**2 * iteration.rho, self._budget)
            residuals = equations.residuals(own, coef := iteration.solution[:, :k])
            tolerances = GRADIENT_TOLERANCE * np.linalg.norm(own, axis=0) + ROUNDING * (norms @ abs(coef))
            if not (abs(equations.right_side(residuals) - alphas[some] * coef) <= np.outer(norms, tolerances)).all():
                raise StalledError
            return _Found(coef.T, _squares(residuals), np.full(k, np.nan), np.full(k, iteration.n_steps))

        return mapped(solve, stretches(Y.shape[1], width))


def _squares(columns: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->j", columns, columns))
