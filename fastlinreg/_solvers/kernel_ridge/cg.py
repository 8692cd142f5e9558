"""ConjugateGradients gradients on a KernelMatrix, preconditioned by a low-rank picture of it."""

import math
import operator
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from ..._base import Floats
from ..._runtime import MergeTree, blas_threads, for_each, require_memory
from ..plan import thresholds
from ..problem import EPS
from .low_rank import low_rank
from .matrix import KernelMatrix
from .tiles import stretches

RESIDUAL = 1e-10
_ROWS_PER_RANK = 9
_MAX_RANK = 2000
_MAX_CANCELLATION_IN_SINGLE = 1e6
_MAX_FACTOR_ENTRIES = 2**27
_TOO_EARLY_TO_JUDGE = 12


class Outcome(NamedTuple):
    solution: Floats | None  # None if the matrix proved not to be positive definite
    n_iter: int
    converged: bool


class _Preconditioner:
    """The inverse of F'F + shift I, up to a factor, by Woodbury's identity.

    Its subtraction cancels as many digits as trace / shift has. Where few enough, single precision halves its cost.
    """

    def __init__(self, system: KernelMatrix, alpha: float, seed: int) -> None:
        n, trace = system.n, float(abs(system.diagonal).sum())
        dtype = np.float32 if 1e-9 < trace < min(_MAX_CANCELLATION_IN_SINGLE * alpha, 1e12) else np.float64
        rank = max(min(n // _ROWS_PER_RANK, _MAX_RANK, _MAX_FACTOR_ENTRIES // n), min(n, 100))
        require_memory((rank + 50) * n, f"ConjugateGradients gradients on {n:,} rows", 'Use method="nystrom".')
        self._factor, _, left = low_rank(system, rank, alpha, np.random.default_rng(seed), dtype)
        self._parts = stretches(n, n // (2 if n < 8_000 else 4 if n < 32_000 else 16) + 1)
        gram = self._sum(lambda columns: self._factor[:, columns] @ self._factor[:, columns].T)
        gram[np.diag_indices_from(gram)] += max(alpha + left / n, 1e-11 * trace)
        self._root = cho_factor(gram.T, overwrite_a=True, check_finite=False)

    def apply(self, V: Floats) -> Floats:
        factor, sizes = self._factor, abs(V).max(axis=1, keepdims=True)
        out = (V / sizes).astype(factor.dtype)
        small = cho_solve(self._root, self._sum(lambda at: factor[:, at] @ out[:, at].T), check_finite=False).T
        small = small.astype(factor.dtype)

        def subtract(index: int) -> None:
            out[:, self._parts[index]] -= small @ factor[:, self._parts[index]]

        for_each(subtract, len(self._parts))
        return np.asarray(out * sizes)

    def _sum(self, term: Callable[[slice], Floats]) -> Floats:
        tree = MergeTree[Floats](operator.add)
        for_each(
            lambda index: tree.add(index, term(self._parts[index]).astype(np.float64, copy=False)), len(self._parts)
        )
        return tree.total()


def solve_by_cg(system: KernelMatrix, alpha: float, right: Floats, seed: int, patience: int | None = None) -> Outcome:
    """The rows x with x (B + alpha I) = right. Give up as soon as it looks like taking over `patience` iterations."""
    with blas_threads(1):
        preconditioner = _Preconditioner(system, alpha, seed)
        limits = thresholds()
        worth_storing = limits.max_cheap_kernel_bytes if system.kernel.is_cheap(system.points) else math.inf
        if 8 * system.n_stored <= min(worth_storing, limits.memory / 3):
            system.store()

        x, residual, sizes = np.zeros_like(right), right.copy(), np.linalg.norm(right, axis=1)
        direction, before = np.zeros((2, *right.shape))  # the last step, and its image over its curvature
        rounding, worst = EPS * float(abs(system.diagonal).sum()), [1.0]
        for n_iter in range(limits.max_kernel_iterations):
            if not (active := np.linalg.norm(residual, axis=1) > RESIDUAL * sizes / 2).any():
                # The recurrence drifts from the true residual, which rounding keeps above a floor.
                residual, before[:] = right - system.times(x) - alpha * x, 0
                allowed = np.maximum(RESIDUAL * sizes, rounding * np.linalg.norm(x, axis=1))
                if not (active := np.linalg.norm(residual, axis=1) > allowed).any():
                    return Outcome(x, n_iter, True)

            improved = preconditioner.apply(residual[active])
            # Making the step conjugate to the last directly is safe with a preconditioner that rounds.
            direction[active] = step = improved - _dots(improved, before[active]) * direction[active]
            image = system.times(step) + alpha * step
            curvature = _dots(step, image)
            if not (curvature > 0).all():
                return Outcome(None, n_iter, False)
            length = _dots(step, residual[active]) / curvature
            x[active] += length * step
            residual[active] -= length * image
            before[active] = image / curvature

            worst.append(float((np.linalg.norm(residual[active], axis=1) / sizes[active]).max()))
            if patience is not None and _iterations_needed(worst) > patience:
                break
    return Outcome(x, len(worst) - 1, False)


def _dots(a: Floats, b: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", a, b)[:, None])


def _iterations_needed(residuals: list[float]) -> float:
    """In all, at the pace of the later half so far."""
    done = len(residuals) - 1
    if done < _TOO_EARLY_TO_JUDGE or residuals[-1] <= RESIDUAL:
        return 0
    pace = math.log(residuals[done // 2] / residuals[-1]) / (done - done // 2)
    return done + math.log(residuals[-1] / RESIDUAL) / pace if pace > 0 else math.inf
