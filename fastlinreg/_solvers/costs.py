"""Estimated times of the solvers, in nanoseconds, from the shape of the data alone.

The rates are those of two cores with AVX-512. Only their ratios matter, and near a tie either choice is as good.
"""

from .problem import Shape

_FLOPS, _FACTOR_FLOPS = 160, 100  # in a nanosecond: of a matrix product, and of a factorisation
_PER_MATRIX_ENTRY = 8  # to map, copy and sweep it


def gram_pass(shape: Shape) -> float:
    n, d, k, entries = shape.n, shape.n_features, shape.n_targets, shape.entries
    if shape.is_sparse:
        return entries * (
            min(entries / n + 12, d * (d + 100) / 100 / (entries / n + 1)) + 0.3 * k
        ) + _PER_MATRIX_ENTRY * d * (d + k)
    return n * d * (d + 2 * k) / _FLOPS + entries * shape.itemsize / 30 + _PER_MATRIX_ENTRY * d * (d + k) / 2


def factoring(size: int, shape: Shape) -> float:
    """Cholesky for each alpha, or an eigendecomposition, and the solves."""
    once = size**3 / 3 / _FACTOR_FLOPS + _PER_MATRIX_ENTRY * size**2 / 2 + 100_000
    return min(shape.n_alphas, 25) * once + 2 * shape.n_systems * size**2 / _FACTOR_FLOPS


def tall(shape: Shape) -> float:
    return gram_pass(shape) + factoring(shape.n_features, shape)


def wide(shape: Shape) -> float:
    n, d = shape.n, shape.n_features
    return n * d * ((n + 2 * shape.n_systems) / _FLOPS + 3) + _PER_MATRIX_ENTRY * n * n / 2 + factoring(n, shape)


def cg_start(shape: Shape) -> float:
    return 10 * shape.entries + 2 * shape.entries * shape.n_systems


def cg_step(shape: Shape) -> float:
    """For all the systems. Up to eight share a sweep."""
    size, entries = min(shape.n, shape.n_features), shape.entries
    if shape.n_systems == 1:
        return 2_000 + entries * (0.9 if entries < 2**18 else 0.6) + 5 * size
    return max(1, (shape.n_systems + 8) // 8 * 0.6) * (2_000 + 1.5 * entries + 10 * size)


def lsmr_step(shape: Shape) -> float:
    """For one system."""
    return 60_000 + 2.2 * shape.entries + 8 * (shape.n + shape.n_features)


def plain_descent(shape: Shape) -> float:
    """A copy of the rows by column, and for each target some dozens of sweeps over a few of them."""
    copy, sweeps = (12, 12) if shape.is_sparse else (2.5, 4)
    return shape.entries * (copy + sweeps * shape.n_targets) + 30 * shape.n * shape.n_targets + 300_000


# Many fits, on one thread. Double-double takes about so many times as long.
PRECISE_FACTOR = 6


def summed_row(d: int, k: int) -> float:
    """Adding one row to its group's summary."""
    return (d + k) * (0.3 + d / 60)


def lane_fit(d: int, k: int) -> float:
    """Solving one fit of a vector of them."""
    return 15 + (d + k) * (1 + d / 4 + d * d / 100)


def window_fit(d: int, k: int) -> float:
    return 2 * summed_row(d, k) + lane_fit(d, k)
