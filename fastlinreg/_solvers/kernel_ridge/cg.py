"""Conjugate gradients on a kernel matrix, preconditioned by randomly pivoted Cholesky (Díaz et al. 2023)."""

import math
import operator
from collections.abc import Callable

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from ..._base import Floats
from ..._runtime import MergeTree, blas_threads, for_each, require_memory
from ..plan import thresholds
from ..problem import EPS
from .low_rank import low_rank
from .matrix import KernelMatrix
from .tiles import stretches

RESIDUAL_TOL = 1e-10
_ROWS_PER_RANK = 9
_MAX_RANK = 2000
_MAX_CANCELLATION_IN_SINGLE = 1e6
_MAX_FACTOR_ENTRIES = 2**27
_MIN_ITERATIONS_FOR_RATE = 12
# The solution, or None if the matrix is not positive definite; the iterations; and whether it converged.
_Result = tuple[Floats | None, int, bool]


class _Preconditioner:
    """The inverse of F'F + shift I, up to a factor, by Woodbury's identity.

    Its subtraction cancels as many digits as trace / shift has. Where few enough, single precision halves its cost.
    """

    def __init__(self, B: KernelMatrix, alpha: float, seed: int) -> None:
        n, trace = B.n, float(abs(B.diagonal).sum())
        dtype = np.float32 if 1e-9 < trace < min(_MAX_CANCELLATION_IN_SINGLE * alpha, 1e12) else np.float64
        rank = max(min(n // _ROWS_PER_RANK, _MAX_RANK, _MAX_FACTOR_ENTRIES // n), min(n, 100))
        require_memory((rank + 50) * n, f"Conjugate gradients on {n:,} rows", 'Use method="nystrom".')
        self._factor, _, residual_trace = low_rank(B, rank, alpha, seed, dtype)
        self._parts = stretches(n, n // (2 if n < 8_000 else 4 if n < 32_000 else 16) + 1)
        gram = self._sum(lambda columns: self._factor[:, columns] @ self._factor[:, columns].T)
        gram[np.diag_indices_from(gram)] += max(alpha + residual_trace / n, 1e-11 * trace)
        self._cholesky = cho_factor(gram.T, overwrite_a=True, check_finite=False)

    def apply(self, V: Floats) -> Floats:
        factor, scale = self._factor, abs(V).max(axis=1, keepdims=True)
        out = (V / scale).astype(factor.dtype)
        projected = cho_solve(self._cholesky, self._sum(lambda at: factor[:, at] @ out[:, at].T), check_finite=False).T
        projected = projected.astype(factor.dtype)

        def subtract(index: int) -> None:
            out[:, self._parts[index]] -= projected @ factor[:, self._parts[index]]

        for_each(subtract, len(self._parts))
        return np.asarray(out * scale)

    def _sum(self, term: Callable[[slice], Floats]) -> Floats:
        tree = MergeTree[Floats](operator.add)
        for_each(lambda i: tree.add(i, term(self._parts[i]).astype(np.float64, copy=False)), len(self._parts))
        return tree.total()


def solve_by_cg(B: KernelMatrix, alpha: float, right: Floats, seed: int, budget: int | None) -> _Result:
    """Solve x (B + alpha I) = right for rows x. Give up once that looks like taking over `budget` iterations."""
    with blas_threads(1):
        preconditioner = _Preconditioner(B, alpha, seed)
        limits = thresholds()
        max_bytes = limits.max_cheap_kernel_bytes if B.kernel.is_cheap(B.points) else math.inf
        if 8 * B.n_stored <= min(max_bytes, limits.memory / 3):
            B.store()

        x, residual, norms = np.zeros_like(right), right.copy(), np.linalg.norm(right, axis=1)
        direction, before = np.zeros((2, *right.shape))  # the last step, and its image over its curvature
        rounding, history = EPS * float(abs(B.diagonal).sum()), [1.0]
        for n_iter in range(limits.max_kernel_iterations):
            if not (active := np.linalg.norm(residual, axis=1) > RESIDUAL_TOL * norms / 2).any():
                # The recurrence drifts from the true residual, which rounding keeps above a floor.
                residual, before[:] = right - B.times(x) - alpha * x, 0
                allowed = np.maximum(RESIDUAL_TOL * norms, rounding * np.linalg.norm(x, axis=1))
                if not (active := np.linalg.norm(residual, axis=1) > allowed).any():
                    return x, n_iter, True

            preconditioned = preconditioner.apply(residual[active])
            # Explicit conjugation tolerates a preconditioner that rounds (flexible CG: Notay 2000).
            direction[active] = step = preconditioned - _dots(preconditioned, before[active]) * direction[active]
            image = B.times(step) + alpha * step
            curvature = _dots(step, image)
            if not (curvature > 0).all():
                return None, n_iter, False
            step_size = _dots(step, residual[active]) / curvature
            x[active] += step_size * step
            residual[active] -= step_size * image
            before[active] = image / curvature

            history.append(float((np.linalg.norm(residual[active], axis=1) / norms[active]).max()))
            if budget is not None and _iterations_needed(history) > budget:
                break
    return x, len(history) - 1, False


def _dots(a: Floats, b: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", a, b)[:, None])


def _iterations_needed(residuals: list[float]) -> float:
    """The total, extrapolated from the rate of convergence over the later half of the iterations so far."""
    done = len(residuals) - 1
    if done < _MIN_ITERATIONS_FOR_RATE or residuals[-1] <= RESIDUAL_TOL:
        return 0
    rate = math.log(residuals[done // 2] / residuals[-1]) / (done - done // 2)
    return done + math.log(residuals[-1] / RESIDUAL_TOL) / rate if rate > 0 else math.inf
