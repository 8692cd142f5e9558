"""Exact kernel ridge: choosing a solver, the intercept, and saying when the answer is in doubt.

With roots r of the weights, the dual coefficients are r x, where (B + alpha I) x = r (y - b). The
intercept b is the one for which they sum to 0, so it costs one more right-hand side, r itself.
"""

from typing import NamedTuple

import numpy as np

from ..._data.memory import total_memory
from ..._types import Floats
from ..._warnings import WORTH_A_WARNING, AccuracyWarning, warn
from ..design import EPS, worst_ratio
from .cholesky import solve_by_cholesky
from .conjugate import RESIDUAL, solve_by_cg
from .spectrum import Spectrum
from .system import System

# Cholesky takes as long as n / 60 iterations on a stored matrix, of which the preconditioner uses up about a quarter.
_ROWS_PER_ITERATION = 80
_USUAL_ITERATIONS = 30
_MEANINGLESS = 1e-2


class Dual(NamedTuple):
    coef: Floats  # k x n
    intercept: Floats
    method: str
    n_iter: int | None
    converged: bool


def solve_exact(
    system: System,
    labels: Floats,
    alpha: float,
    fit_intercept: bool,
    method: str,
    seed: int,
    convergence: type[Warning],
) -> Dual:
    roots = system.roots
    right, mean, unit = right_sides(labels, roots, fit_intercept)
    x, method, n_iter, converged = _solve(system, alpha, right, method, seed)
    offset = None
    if x is None:
        x, offset = _solve_singular(system, alpha, right, fit_intercept)
    if not converged:
        advice = 'Raise alpha, or use method="cholesky".'
        warn(
            f"Conjugate gradients did not reach a residual of {RESIDUAL:g} in {n_iter:,} iterations. {advice}",
            convergence,
        )
    if fit_intercept:
        x, of_ones = x[:-1], x[-1]
        offset = x @ roots / (of_ones @ roots or np.inf) if offset is None else offset
        x, mean = x - offset[:, None] * of_ones, mean + offset * unit
    with np.errstate(over="ignore"):
        coef = x * roots * unit[:, None]
    if not np.isfinite(coef).all():
        raise ValueError("The dual coefficients are too large for float64. Rescale y, or raise alpha.")
    return Dual(coef, mean, method, n_iter, converged)


def right_sides(labels: Floats, roots: Floats, fit_intercept: bool) -> tuple[Floats, Floats, Floats]:
    """Return the right-hand sides, with the means taken from the labels and the units that they are then in."""
    unit = np.ldexp(1.0, np.frexp(abs(labels).max(axis=1))[1] - 1)
    scaled, mean = labels / unit[:, None], np.zeros(len(labels))
    if not fit_intercept:
        return scaled * roots, mean, unit
    for _ in range(2):  # the second round makes a constant label exactly 0
        mean += np.average(scaled - mean[:, None], axis=1, weights=roots**2)
    return np.vstack([(scaled - mean[:, None]) * roots, roots]), mean * unit, unit


def _solve(
    system: System, alpha: float, right: Floats, method: str, seed: int
) -> tuple[Floats | None, str, int | None, bool]:
    """There is no solution here if the matrix is singular or indefinite."""
    patience = None
    if method == "auto":
        patience = system.n // (_ROWS_PER_ITERATION * (1 + len(right) // 3))
        if 8 * system.n_stored > total_memory() / 2:
            patience = None
        method = "cg" if patience is None or (patience >= _USUAL_ITERATIONS and alpha > 0) else "cholesky"

    if method == "cg":
        x, n_iter, converged = solve_by_cg(system, alpha, right, seed, patience)
        if x is not None and (converged or patience is None):
            _warn_if_inaccurate(_error(system, x, right))
            return x, "cg", n_iter, converged
        if patience is None:
            raise ValueError(
                "The kernel matrix plus alpha is not positive definite, so conjugate gradients cannot solve it. "
                "Use a positive semi-definite kernel, or raise alpha."
            )

    x = solve_by_cholesky(system, alpha, right)
    if x is not None and (error := _error(system, x, right)) < _MEANINGLESS:
        _warn_if_inaccurate(error)
        return x, "cholesky", None, True
    return None, "eigh", None, True


def _solve_singular(system: System, alpha: float, right: Floats, has_ones: bool) -> tuple[Floats, Floats | None]:
    """Also the intercepts, if they are settled where the kernel fits nothing."""
    purpose = "The kernel matrix plus alpha is not positive definite, and its pseudo-inverse"
    spectrum = Spectrum(system, purpose, "Use a positive semi-definite kernel, or raise alpha.")
    inverses, rotated = spectrum.inverses(np.array([alpha]))[:, 0], right @ spectrum.vectors
    x: Floats = (rotated * inverses) @ spectrum.vectors.T
    beyond, offset = rotated * (inverses == 0), None
    if has_ones and np.linalg.norm(beyond[-1]) > WORTH_A_WARNING * np.linalg.norm(right[-1]):
        offset = beyond[:-1] @ beyond[-1] / (beyond[-1] @ beyond[-1])
        beyond -= np.outer(np.append(offset, 1), beyond[-1])
    if spectrum.is_indefinite:
        warn(
            f"The kernel is not positive semi-definite: its matrix has the eigenvalue {spectrum.values[0]:.3g}. "
            "The fit solves (K + alpha I) a = y, but minimises nothing.",
            AccuracyWarning,
        )
    else:
        unfitted = worst_ratio(np.linalg.norm(beyond, axis=1), np.linalg.norm(right, axis=1))
        _warn_if_inaccurate(max(unfitted, _error(system, x, right)))
    return x, offset


def _error(system: System, x: Floats, right: Floats) -> float:
    """How far rounding in the kernel matrix can move the fitted values, beside the labels."""
    with np.errstate(over="ignore"):
        return EPS * worst_ratio(np.linalg.norm(x * abs(system.diagonal).sum(), axis=1), np.linalg.norm(right, axis=1))


def _warn_if_inaccurate(error: float) -> None:
    if error > WORTH_A_WARNING:
        warn(
            f"The predictions may be wrong by {min(error, 1):.0e} of their size: alpha is so small beside the kernel "
            "matrix that rounding matters. Raise alpha, or centre and rescale X.",
            AccuracyWarning,
        )
