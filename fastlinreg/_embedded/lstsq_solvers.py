"""The ways in which `lstsq` can beat NumPy. Each also gives the singular values, and keeps NumPy's rule for rank."""

import math
from typing import Any, TypeAlias

import numpy as np

from .._base import Array, Floats
from .._data.blocks import as_block
from .._data.readers import ArrayReader
from .._solvers.least_squares import TallSolver
from .._solvers.plan import blas_policy, lstsq_plan, lstsq_refines, refinement_goal, thresholds
from .._solvers.problem import ROUNDING, Effort, RidgeProblem
from . import small_lstsq

# x, the sums of squared residuals, the rank and the singular values
Answer: TypeAlias = tuple[Array, Array, Any, Array]
_FLOAT64 = np.dtype(np.float64)
_SAMPLE_HEIGHT = 8  # rows for each column
_MAX_EXPONENT = 400  # far enough from overflow for x and the RSS
_MAX_SUM_SQUARES = 2.0**_MAX_EXPONENT


def solve(A: Array, B: Array, cutoff: float) -> Answer | None:
    """None where NumPy would do as well, or a value is not finite."""
    n, d = A.shape
    for name in lstsq_plan(n, d, B.size // n):
        if found := _SOLVERS[name](A, B, cutoff):
            return found
    return None


def by_small_solver(A: Array, B: Array, cutoff: float) -> Answer | None:
    """It also takes stacks."""
    n, d = A.shape[-2:]
    k = B.shape[-1] if B.ndim == A.ndim else 1
    goal = refinement_goal(n * (d + k) * k, thresholds())
    return small_lstsq.solve(np.asarray(A, _FLOAT64), np.asarray(B, _FLOAT64), cutoff, goal, lstsq_refines(d, k))


def _by_svd(A: Array, B: Array, cutoff: float) -> Answer | None:
    """x = V S^-1 U'b. It is as accurate as LAPACK's solver, and meets the targets only in matrix products."""
    A, B = np.asarray(A, _FLOAT64), np.asarray(B, _FLOAT64)
    if not (_is_moderate(A) and _is_moderate(B)):
        return None
    with blas_policy(max(A.shape[1], B.shape[1]), len(A)):
        U, s, Vt = np.linalg.svd(A, full_matrices=False)
        rank = np.count_nonzero(s > cutoff * s[0])
        needs_refining = rank == len(Vt.T) and s[0] > thresholds().max_cond_for_lapack * s[-1]
        if needs_refining and lstsq_refines(A.shape[1], B.shape[1]):
            return None
        x = Vt[:rank].T / s[:rank] @ (U[:, :rank].T @ B)
        return x, rss_of(A, B, x) if rank == A.shape[1] < len(A) else np.empty(0), rank, s


def _by_gram_of_rows(A: Array, B: Array, cutoff: float) -> Answer | None:
    """x = A'(AA')^-1 b, if A is well conditioned. A step of refinement makes it as accurate as LAPACK's."""
    A, B = np.asarray(A, _FLOAT64), np.asarray(B, _FLOAT64)
    with blas_policy(A.shape[1], len(A)), np.errstate(all="ignore"):
        gram = A @ A.T
        if (
            (s := _singular_values(gram, thresholds().max_cond_for_gram_values)) is None
            or s[-1] <= cutoff * s[0]
            or not _is_moderate(B)
        ):
            return None
        inverse = np.linalg.inv(gram)
        x = A.T @ (inverse @ B)
        x += A.T @ (inverse @ (B - A @ x))
    return x, np.empty(0), len(A), s


def _by_tall_solver(A: Array, B: Array, cutoff: float) -> Answer | None:
    """The singular values come from a triangular factor: Cholesky's where that keeps their digits, or else QR's."""
    d, limits = A.shape[1], thresholds()
    A, B = (values if values.dtype.kind == "f" else values.astype(_FLOAT64) for values in (A, B))
    refines = lstsq_refines(d, B.size // len(B))
    if not (refines or _is_well_conditioned(A)):
        return None
    try:
        solver = TallSolver(ArrayReader(as_block(A, B)), RidgeProblem(0.0, fit_intercept=False), Effort())
    except ValueError:
        return None
    exponents, is_rescaled = solver.stats.scaling.features, not solver.stats.scaling.is_identity
    if not solver.stats.varies.any() or abs(solver.stats.scaling.columns).max() > _MAX_EXPONENT:
        return None
    with blas_policy(d, len(A)):
        factor = solver.regress(limits.min_lstsq_rss_share if refines else -math.inf).factor
        fitted_rank = factor.rank
        if fitted_rank < d and cutoff < 2 * ROUNDING * math.sqrt(d):  # such a rule counts LAPACK's rounding errors
            return None
        if factor.condition() > limits.max_cond_for_gram_values:
            factor = solver.qr_factor()
        R, s = np.zeros((factor.rank, d)), np.zeros(d)
        R[:, factor.features] = factor.lower[: len(factor.features)].T
        s[: len(R)] = np.linalg.svd(np.ldexp(R, exponents), compute_uv=False)
        if (rank := np.count_nonzero(s > cutoff * s[0])) == fitted_rank:
            models = solver.models(0.0)
            x, rss = np.ascontiguousarray(models.coef.T), np.asarray(models.mse) * len(A)
            if not refines and (models.r2 > 1 - limits.min_lstsq_rss_share).any():
                rss = rss_of(A, B, x)
        elif is_rescaled:
            return None
        else:
            x = np.asarray(np.linalg.lstsq(R, factor.lower[len(factor.features) :].T, cutoff)[0], _FLOAT64)
            rss = rss_of(A, B, x)
    return x.reshape(d, *B.shape[1:]), rss, rank, s


def _is_well_conditioned(A: Array) -> bool:
    """Judged from some of the rows, since it only chooses the solver."""
    sample = np.array(A[:: max(1, len(A) // (_SAMPLE_HEIGHT * A.shape[1]))], _FLOAT64)
    with blas_policy(A.shape[1]), np.errstate(all="ignore"):
        return _singular_values(sample.T @ sample, thresholds().max_unrefined_lstsq_cond) is not None


def _singular_values(gram: Floats, max_cond: float) -> Floats | None:
    """Of the matrix with this Gram matrix. None if it is too ill-conditioned or extreme for them to be accurate."""
    if not 1 / _MAX_SUM_SQUARES < gram.trace() < _MAX_SUM_SQUARES:
        return None
    squares = np.linalg.eigvalsh(gram)[::-1]
    return np.sqrt(squares) if squares[0] < squares[-1] * max_cond**2 else None


_SOLVERS = {"small": by_small_solver, "tall": _by_tall_solver, "wide": _by_gram_of_rows, "svd": _by_svd}


def rss_of(A: Array, B: Array, x: Array) -> Floats:
    residuals = A @ x
    residuals -= B.reshape(residuals.shape)
    return np.asarray(np.einsum("ij,ij->j", residuals.conj(), residuals).real)


def _is_moderate(values: Floats) -> bool:
    flat = values.ravel("K")
    return bool(1 / _MAX_SUM_SQUARES < np.vdot(flat, flat) < _MAX_SUM_SQUARES)
