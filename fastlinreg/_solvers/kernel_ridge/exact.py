"""Exact kernel ridge: its three solvers, the intercept, and the error estimate.

With r = sqrt(weights), the dual coefficients are r x, where (B + alpha I) x = r (y - b). The
intercept b is the one for which they sum to 0, so it costs one more right-hand side, r itself.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._base import WARNING_TOLERANCE, AccuracyWarning, Floats, warn
from ..plan import Shape, first_answer, kernel_cg_budget, thresholds
from ..problem import EPS, Effort, KernelProblem, worst_ratio
from .cg import RESIDUAL_TOL, solve_by_cg
from .cholesky import solve_by_cholesky
from .matrix import KernelMatrix
from .spectrum import Spectrum


class DualSolution(NamedTuple):
    coef: Floats  # k x n
    intercept: Floats
    method: str
    n_iter: int | None
    converged: bool


class _Solved(NamedTuple):
    x: Floats
    method: str
    n_iter: int | None = None
    converged: bool = True
    offset: Floats | None = None  # of the intercepts from the means, if the null space determines it


def solve_exact(B: KernelMatrix, Y: Floats, problem: KernelProblem, effort: Effort) -> DualSolution:
    """For one alpha."""
    sqrt_weights, shape = B.sqrt_weights, Shape(B.n, B.n, len(Y))
    right, mean, unit = right_hand_sides(Y, sqrt_weights, problem.fit_intercept)
    x, method, n_iter, converged, offset = first_answer(SOLVERS, shape, problem, B, problem.alpha, right, problem)
    if not converged:
        message = f"Conjugate gradients did not reach a residual of {RESIDUAL_TOL:g} in {n_iter:,} iterations. "
        warn(message + 'Raise alpha, or use method="cholesky".', effort.convergence_warning)
    if problem.fit_intercept:
        x, of_ones = x[:-1], x[-1]
        offset = x @ sqrt_weights / (of_ones @ sqrt_weights or np.inf) if offset is None else offset
        x, mean = x - offset[:, None] * of_ones, mean + offset * unit
    with np.errstate(over="ignore"):
        coef = x * sqrt_weights * unit[:, None]
    if not np.isfinite(coef).all():
        raise ValueError("The dual coefficients are too large for float64. Rescale y, or raise alpha.")
    return DualSolution(coef, mean, method, n_iter, converged)


def right_hand_sides(Y: Floats, sqrt_weights: Floats, fit_intercept: bool) -> tuple[Floats, Floats, Floats]:
    """Return the right-hand sides, the means subtracted from the targets, and the powers of two that scale them."""
    unit = np.ldexp(1.0, np.frexp(abs(Y).max(axis=1))[1] - 1)
    scaled, mean = Y / unit[:, None], np.zeros(len(Y))
    if not fit_intercept:
        return scaled * sqrt_weights, mean, unit
    for _ in range(2):  # the second round makes a constant target exactly 0
        mean += np.average(scaled - mean[:, None], axis=1, weights=sqrt_weights**2)
    return np.vstack([(scaled - mean[:, None]) * sqrt_weights, sqrt_weights]), mean * unit, unit


def _by_cg(B: KernelMatrix, alpha: float, right: Floats, problem: KernelProblem) -> _Solved | None:
    """None if Cholesky is an alternative, and looks quicker or safer."""
    budget = kernel_cg_budget(Shape(B.n, B.n, len(right) - problem.fit_intercept), problem, thresholds())
    x, n_iter, converged = solve_by_cg(B, alpha, right, problem.seed, budget)
    if x is not None and (converged or budget is None):
        _warn_if_inaccurate(_error(B, x, right))
        return _Solved(x, "cg", n_iter, converged)
    if budget is None:
        raise ValueError(
            "The kernel matrix plus alpha is not positive definite, so conjugate gradients cannot solve it. "
            "Use a positive semi-definite kernel, or raise alpha."
        )
    return None


def _by_cholesky(B: KernelMatrix, alpha: float, right: Floats, problem: KernelProblem) -> _Solved | None:
    """None if the matrix is singular or indefinite."""
    x = solve_by_cholesky(B, alpha, right)
    if x is None or not (error := _error(B, x, right)) < thresholds().max_kernel_cholesky_error:
        return None
    _warn_if_inaccurate(error)
    return _Solved(x, "cholesky")


def _by_pseudo_inverse(B: KernelMatrix, alpha: float, right: Floats, problem: KernelProblem) -> _Solved:
    purpose = "The kernel matrix plus alpha is not positive definite, and its pseudo-inverse"
    spectrum = Spectrum(B, purpose, "Use a positive semi-definite kernel, or raise alpha.")
    inverses, rotated = spectrum.inverses(np.array([alpha]))[:, 0], right @ spectrum.vectors
    x: Floats = (rotated * inverses) @ spectrum.vectors.T
    null_part, offset = rotated * (inverses == 0), None
    if problem.fit_intercept and np.linalg.norm(null_part[-1]) > WARNING_TOLERANCE * np.linalg.norm(right[-1]):
        offset = null_part[:-1] @ null_part[-1] / (null_part[-1] @ null_part[-1])
        null_part -= np.outer(np.append(offset, 1), null_part[-1])
    if spectrum.is_indefinite:
        message = f"The kernel is not positive semi-definite: its matrix has the eigenvalue {spectrum.values[0]:.3g}. "
        warn(message + "The fit solves (K + alpha I) a = y, but minimises nothing.", AccuracyWarning)
    else:
        unfitted = worst_ratio(np.linalg.norm(null_part, axis=1), np.linalg.norm(right, axis=1))
        _warn_if_inaccurate(max(unfitted, _error(B, x, right)))
    return _Solved(x, "eigh", offset=offset)


SOLVERS: dict[str, Callable[..., _Solved | None]] = {"cg": _by_cg, "cholesky": _by_cholesky, "eigh": _by_pseudo_inverse}


def _error(B: KernelMatrix, x: Floats, right: Floats) -> float:
    """How far rounding in the kernel matrix can move the fitted values, relative to the targets."""
    with np.errstate(over="ignore"):
        return EPS * worst_ratio(np.linalg.norm(x * abs(B.diagonal).sum(), axis=1), np.linalg.norm(right, axis=1))


def _warn_if_inaccurate(error: float) -> None:
    if error > WARNING_TOLERANCE:
        warn(
            f"The predictions may be wrong by {min(error, 1):.0e} of their size: alpha is so small beside the "
            "kernel matrix that rounding matters. Raise alpha, or centre and rescale X.",
            AccuracyWarning,
        )
