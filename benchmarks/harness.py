"""Timing fastlinreg beside its peers, and beside what the machine could do at best."""

import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

# After a BLAS call its idle threads spin, and would slow whatever is timed next.
PAUSE = 0.15


@dataclass(frozen=True)
class Peer:
    """Another way to do the job. `target` is the speed-up over it that the project aims for."""

    name: str
    call: Callable[[], object]
    target: float | None = None


@dataclass(frozen=True)
class Work:
    """The least that any method must read and compute."""

    bytes: int
    flops: int

    @classmethod
    def of_gram(cls, n: int, d: int, itemsize: int = 8) -> "Work":
        return cls(n * (d * itemsize + 8), n * (d + 1) * (d + 2))

    def floor(self) -> float:
        return max(self.bytes / read_bandwidth(), self.flops / peak_flops())


def seconds(call: Callable[[], object], iterations: int = 1) -> float:
    start = time.perf_counter()
    for _ in range(iterations):
        call()
    return (time.perf_counter() - start) / iterations


def peak_allocation(call: Callable[[], object]) -> int:
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@cache
def read_bandwidth() -> float:
    """Bytes a second, from the BLAS's best sweep over a matrix far larger than the caches."""
    matrix, vector = np.ones((32_000, 2_000)), np.ones(2_000)
    return matrix.nbytes / min(seconds(lambda: matrix @ vector) for _ in range(10))


@cache
def peak_flops() -> float:
    """Operations a second, from the BLAS's best large matrix product."""
    matrix, out = np.ones((3_000, 3_000)), np.empty((3_000, 3_000))
    return 2 * len(matrix) ** 3 / min(seconds(lambda: np.matmul(matrix, matrix, out=out)) for _ in range(4))
