"""The route for data with too many features for a Gram matrix: LSMR, with implicit centring."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.sparse.linalg import LinearOperator, lsmr

from .._data.block import Block
from .._types import Floats, Sparse
from .centring import centre
from .design import Job, Options, Solution
from .route import Route

_TOLERANCE = 1e-15
_ITERATIONS_PER_DIMENSION = 10
_MAX_ITERATIONS = 50_000
_RAN_OUT = 7  # LSMR's reason for stopping
# A penalty below this share of a column's squares is too weak to pull LSMR to the shortest solution.
_WEAK_PENALTY = 1e-4
# Relative sizes below which a probe's lost part, a change in the fit or a gradient counts as 0.
_UNINVOLVED = 1e-8
_NEGLIGIBLE = 1e-11
_MAX_ROUNDS = 8


@dataclass
class _Progress:
    n_iter: int = 0
    converged: bool = True


class Iterative(Route):
    def __init__(self, rows: Block, options: Options) -> None:
        self.n_rows, self._positive = rows.n_rows, options.positive
        self.design, _, matrix, means, self._roots = centre(rows, options)
        d = self.design.d
        labels = matrix[:, d:].toarray() if rows.is_sparse else matrix[:, d:]  # type: ignore[union-attr]
        self._labels = (labels - means[d:]) * self._roots[:, None]
        self._x: Floats | Sparse = matrix[:, :d]
        self._x_transposed, self._means = self._x.T, means[:d]
        self._live = np.isfinite(self.design.noise)

    def solve(self, jobs: Sequence[Job]) -> list[Solution]:
        return [self._solve_one(job.alpha, int(target)) for job in jobs for target in job.targets]

    def _solve_one(self, alpha: float, target: int) -> Solution:
        design, progress = self.design, _Progress()
        penalty, excess = design.penalty(alpha)
        squares = design.squares[: design.d]
        scaling = self._live / np.sqrt(np.where(self._live, squares + (0 if penalty is None else penalty), 1))
        label = self._labels[:, target - design.d]
        if self._positive:
            coef = self._nonnegative(label, scaling, penalty, progress)
        else:
            coef = self._least_squares(label, scaling, penalty, progress)
            if penalty is None or (penalty < _WEAK_PENALTY * squares).all():
                coef = self._shortest(coef, progress)

        residual = label - self._apply(coef)
        intercept = design.intercepts(coef[None], np.array([target]))
        method = "l-bfgs-b+lsmr" if self._positive else "lsmr"
        return Solution(
            coef[None],
            intercept,
            np.array([residual @ residual]),
            None,
            method,
            excess,
            progress.n_iter,
            progress.converged,
        )

    def _apply(self, coef: Floats) -> Floats:
        return np.asarray(self._roots * (self._x @ coef - self._means @ coef))

    def _apply_transposed(self, residual: Floats) -> Floats:
        weighted = self._roots * residual
        return np.asarray(self._x_transposed @ weighted - self._means * weighted.sum())

    def _least_squares(self, label: Floats, scaling: Floats, penalty: Floats | None, progress: _Progress) -> Floats:
        """The solution that is shortest once divided by `scaling`. A scaling of 0 leaves a feature out."""
        n, d = self._x.shape
        if penalty is None:
            operator = LinearOperator(
                (n, d), lambda v: self._apply(scaling * v), lambda r: scaling * self._apply_transposed(r), dtype=float
            )
        else:
            damping = np.sqrt(penalty) * scaling
            operator = LinearOperator(
                (n + d, d),
                lambda v: np.concatenate([self._apply(scaling * v), damping * v]),
                lambda r: scaling * self._apply_transposed(r[:n]) + damping * r[n:],
                dtype=float,
            )
            label = np.concatenate([label, np.zeros(d)])
        limit = min(100 + _ITERATIONS_PER_DIMENSION * min(operator.shape), _MAX_ITERATIONS)
        scaled, reason, n_iter, *_ = lsmr(operator, label, atol=_TOLERANCE, btol=_TOLERANCE, conlim=0, maxiter=limit)
        progress.n_iter += n_iter
        progress.converged &= reason != _RAN_OUT
        return np.asarray(scaling * scaled)

    def _shortest(self, coef: Floats, progress: _Progress) -> Floats:
        """Among equally good solutions, column scaling picked the shortest in the wrong units.

        Solving again without it converges slowly, so only the features that take part in a
        dependency do: those for which a random vector cannot be recovered from its image.
        """
        design = self.design
        lengths = np.where(self._live, design.lengths[: design.d], 1)
        probe = np.random.default_rng(0).standard_normal(design.d) * self._live
        recovered = lengths * self._least_squares(self._apply(probe / lengths), self._live / lengths, None, progress)
        involved = np.flatnonzero(abs(probe - recovered) > _UNINVOLVED)
        if not involved.size:
            return coef

        scaling, moved = np.zeros(design.d), np.zeros(design.d)
        scaling[involved], moved[involved] = 1 / design.relative_units(involved)[0], coef[involved]
        shortest = coef - moved
        image = missing = self._apply(moved)
        for _ in range(_MAX_ROUNDS):
            shortest += self._least_squares(missing, scaling, None, progress)
            missing = self._apply(coef - shortest)
            if np.linalg.norm(missing) <= _NEGLIGIBLE * np.linalg.norm(image):
                return shortest
            if not progress.converged:
                break
        progress.converged = False
        return coef

    def _nonnegative(self, label: Floats, scaling: Floats, penalty: Floats | None, progress: _Progress) -> Floats:
        """L-BFGS-B finds which coefficients are positive, and LSMR their values."""
        length = float(np.linalg.norm(label)) or 1.0
        damping = 0 if penalty is None else penalty * scaling**2

        def objective(v: Floats) -> tuple[float, Floats]:
            residual = self._apply(scaling * v) - label / length
            return float(residual @ residual + v @ (damping * v)) / 2, scaling * self._apply_transposed(
                residual
            ) + damping * v

        def optimal(v: Floats) -> bool:
            gradient = objective(v)[1]
            return bool(v.min() >= 0 and np.where(v > 0, abs(gradient), -gradient).max() <= tolerance)

        tolerance = _NEGLIGIBLE * abs(objective(np.zeros_like(scaling))[1]).max()
        settings = {"ftol": 0, "gtol": tolerance, "maxiter": _MAX_ITERATIONS // 10, "maxfun": _MAX_ITERATIONS}
        rough = minimize(
            objective, np.zeros_like(scaling), jac=True, method="L-BFGS-B", bounds=Bounds(0), options=settings
        )  # type: ignore[call-overload]
        progress.n_iter += rough.nit
        v: Floats = rough.x
        for _ in range(_MAX_ROUNDS):
            if optimal(v):
                break
            free = scaling * ((v > 0) | (objective(v)[1] < -tolerance))
            if penalty is None:  # solve for the change, which keeps v's choice among equal solutions
                coef = scaling * v + self._least_squares(
                    label / length - self._apply(scaling * v), free, None, progress
                )
            else:
                coef = self._least_squares(label / length, free, penalty, progress)
            v = np.divide(coef, scaling, out=np.zeros_like(coef), where=scaling > 0).clip(0)
        progress.converged = optimal(v)
        return length * scaling * (v if progress.converged else rough.x)
