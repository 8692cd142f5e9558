"""`fastlinreg demo`."""

import time
from collections.abc import Callable

import numpy as np
from rich.console import Console
from sklearn.datasets import load_diabetes

from .._base import T
from .._runtime.info import info
from .._solvers.least_squares.api import ols

_FEATURES = 20
_REPEATS = 3


def run(n_rows: int = 2_000_000, pause: float = 0.2) -> None:
    """Each timing waits `pause` seconds first, since the BLAS's threads spin for a while after a call."""
    console, setting = Console(markup=False, highlight=False, soft_wrap=True), info()

    console.print("Diabetes progression after one year (Efron, Hastie, Johnstone and Tibshirani, 2004)", style="bold")
    diabetes = load_diabetes(scaled=False)
    fit = ols(diabetes.data, diabetes.target)
    fit.feature_names = tuple(diabetes.feature_names)
    console.print(repr(fit))

    console.print(
        f"\nA generated problem of {n_rows:,} rows and {_FEATURES} features, best of {_REPEATS}", style="bold"
    )
    with console.status("Timing"):
        random = np.random.default_rng(0)
        X = random.standard_normal((n_rows, _FEATURES))
        y = X @ random.standard_normal(_FEATURES) + random.standard_normal(n_rows)
        ours, fit = _timed(lambda: ols(X, y, fit_intercept=False), pause)
        theirs, reference = _timed(lambda: np.linalg.lstsq(X, y)[0], pause)
    difference = np.linalg.norm(fit.coef - reference) / np.linalg.norm(reference)
    console.print(f"  fastlinreg.ols      {ours * 1e3:8.1f} ms")
    console.print(f"  numpy.linalg.lstsq  {theirs * 1e3:8.1f} ms, {theirs / ours:.1f} times as long")
    console.print(f"  The coefficients agree to {difference:.0e} (relative).")
    console.print(f"  Instruction set: {setting['simd']}. Threads: {setting['threads']}.")


def _timed(call: Callable[[], T], pause: float) -> tuple[float, T]:
    seconds = []
    for _ in range(_REPEATS):
        time.sleep(pause)
        start = time.perf_counter()
        result = call()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result
