"""The extreme singular values of a triangular factor."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import eigvalsh_tridiagonal, qr
from scipy.linalg.blas import dtrmv, dtrsv

from .._kernels import triangular
from .._types import Floats, Indices

# Past this rank a full SVD costs more than the estimate, and soon more than the fit.
_MAX_EXACT_RANK = 128
_LANCZOS_STEPS = 24


def singular_range(root: Floats, order: Indices, scale: Floats) -> tuple[float, float]:
    """The largest and smallest singular values of a root's basis, its columns divided by `scale`."""
    rank = root.shape[1]
    if rank <= _MAX_EXACT_RANK:
        return triangular.singular_range(root, order, scale) if rank else (1.0, 1.0)
    upper = (root[:rank] / scale[order[:rank], None]).T
    largest = _largest_eigenvalue(lambda v: dtrmv(upper, dtrmv(upper, v), trans=1), rank)
    of_inverse = _largest_eigenvalue(lambda v: dtrsv(upper, dtrsv(upper, v, trans=1)), rank)
    return largest**0.5, of_inverse**-0.5


def square_root_of_rows(wide: Floats) -> Floats:
    """The lower triangle L with L L' = A A', and so with A's singular values and left vectors."""
    return np.ascontiguousarray(qr(wide.T, mode="r", check_finite=False)[0][: len(wide)].T, dtype=np.float64)


def _largest_eigenvalue(apply: Callable[[Floats], Floats], n: int) -> float:
    """Lanczos' estimate, as a rule within a per cent. ARPACK's would not be reproducible or bounded in time."""
    vector, previous = np.random.default_rng(0).standard_normal(n), np.zeros(n)
    vector /= np.linalg.norm(vector)
    diagonal: list[float] = []
    off_diagonal = [0.0]
    for _ in range(_LANCZOS_STEPS):
        following = apply(vector) - off_diagonal[-1] * previous
        diagonal.append(float(following @ vector))
        following -= diagonal[-1] * vector
        off_diagonal.append(float(np.linalg.norm(following)))
        if off_diagonal[-1] <= 1e-8 * diagonal[0]:
            break
        vector, previous = following / off_diagonal[-1], vector
    return float(eigvalsh_tridiagonal(np.array(diagonal), np.array(off_diagonal[1:-1]))[-1])
