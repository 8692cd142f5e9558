"""Timing fastlinreg beside its peers, and beside what the machine could do at best."""

import os
import subprocess
import sys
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
    times_itself: bool = False  # whether `call` returns its own seconds, from another process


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


@dataclass(frozen=True)
class Measured:
    seconds: float
    peak_bytes: int  # resident, of the whole process


def in_a_process(setup: str, job: str, check: str = "") -> Measured:
    """Run a job once in a fresh interpreter, where its peak memory can be read. Linux only."""
    script = f"""
import re, sys, time, numpy as np, fastlinreg as flr
sys.path.append({os.path.dirname(__file__)!r})
import workloads
{setup}
start = time.perf_counter()
{job}
print(time.perf_counter() - start, re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
{check}
"""
    elapsed, kilobytes = subprocess.check_output([sys.executable, "-P", "-c", script]).split()
    return Measured(float(elapsed), 1024 * int(kilobytes))


@cache
def read_bandwidth() -> float:
    """Bytes a second, from the BLAS's best sweep over a matrix far larger than the caches."""
    matrix, vector = np.ones((32_000, 2_000)), np.ones(2_000)
    return matrix.nbytes / min(seconds(lambda: matrix @ vector) for _ in range(100))


@cache
def peak_flops() -> float:
    """Operations a second, from the BLAS's best large matrix product. Its threads can take seconds to spread out."""
    matrix, out = np.ones((3_000, 3_000)), np.empty((3_000, 3_000))
    return 2 * len(matrix) ** 3 / min(seconds(lambda: np.matmul(matrix, matrix, out=out)) for _ in range(15))
