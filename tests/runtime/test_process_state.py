"""A fit leaves the process as it found it."""

import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from problems import conditioned, in_batches
from threadpoolctl import threadpool_info, threadpool_limits

import fastlinreg as flr
from fastlinreg._runtime import blas

X, y = conditioned(30_000, 40, 1e8)
HOLED = np.where(np.arange(len(y)) == 77, np.nan, y)
FITS = [
    lambda y: flr.ols(X, y),
    lambda y: flr.ols(da.from_array(X, 3000), y),
    lambda y: flr.ridge_cv(in_batches(X, y, size=9000), cv=3, alphas=3),
    lambda y: flr.lasso(pd.DataFrame(X), y),
    lambda y: flr.inference(X[:999], y[:999], cov="cluster", groups=np.arange(999) % 50),
    lambda y: flr.kernel_ridge(X[:500], y[:500]),
    lambda y: flr.Ridge().fit(X[:2000].tolist(), y[:2000]).score(X[:99], y[:99]),
    lambda y: flr.RidgeCV(cv=2).fit(X[:200], y[:200]),
]


def blas_limits():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


def state():
    return blas_limits(), list(warnings.filters), np.geterr(), np.random.get_state()[1].tolist()  # noqa: NPY002


def attempt(fit, targets):
    with suppress(ValueError):
        return fit(targets)
    assert targets is HOLED
    return None


@pytest.mark.parametrize("limit", [3, 1])
def test_after_concurrent_and_failed_fits(limit):
    for fit in FITS:
        fit(y)  # what a library does when it is first imported is its own affair
    with threadpool_limits(limit), np.errstate(divide="warn", under="ignore", over="print"):
        before = state()
        for fit in FITS:
            assert attempt(fit, HOLED) is None
            assert state() == before
        with ThreadPoolExecutor(4) as callers:
            list(callers.map(attempt, FITS * 2, [y, HOLED] * len(FITS)))
        assert state() == before


def test_the_limit_is_put_back_by_whichever_thread_ends_last():
    """In a process of its own, where no thread has yet been given threadpoolctl's sole control of OpenBLAS."""
    script = """
import threading
from concurrent.futures import ThreadPoolExecutor
from threadpoolctl import threadpool_limits
from fastlinreg._runtime.blas import blas_libraries, blas_threads

limits = lambda: {library.num_threads for library in blas_libraries()}
before, first, second, pool = limits(), blas_threads(1), blas_threads(1), ThreadPoolExecutor(1)
pool.submit(first.__enter__).result()
with second:
    pool.submit(first.__exit__, None, None, None).result()
    assert limits() == {1}
assert limits() == before
with threadpool_limits(5):  # the user's own limits still take effect
    assert limits() == {5}
"""
    subprocess.run([sys.executable, "-P", "-c", script], check=True)


def test_a_limit_that_the_user_sets_during_a_fit_stays():
    with threadpool_limits(4):
        with blas.blas_threads(1):
            threadpool_limits(3)
        assert blas_limits() == {3}


def test_no_task_outlives_a_failed_fit_on_dask():
    started, ended = threading.Event(), threading.Event()

    def features(rows):
        if len(rows) == 100:
            started.set()
            ended.wait(0.2)
            ended.set()
        elif len(rows) == 50:
            started.wait(5)
            raise KeyError("lost")
        return rows

    rows = flr.source(da.from_array(X[:150], ((100, 50), 40)), y[:150]).map(features)
    with dask.config.set(num_workers=2), pytest.raises(KeyError, match="lost"):
        flr.ols(rows)
    assert ended.is_set()


def test_a_scorer_may_wait_for_other_threads():
    def scoring(model, X, y):
        return helpers.submit(model.score, X, y).result(timeout=30)

    with ThreadPoolExecutor(1) as helpers:
        found = flr.RidgeCV(cv=2, scoring=scoring).fit(X[:200], y[:200])
    assert found.best_score_ == pytest.approx(flr.RidgeCV(cv=2).fit(X[:200], y[:200]).best_score_, rel=1e-12)


def test_a_library_with_a_limit_for_each_thread(monkeypatch):
    class Library(threading.local):
        num_threads = 8

        def set_num_threads(self, n):
            self.num_threads = n

    library, seen = Library(), set()
    monkeypatch.setattr(blas, "_by_scope", lambda: ([], [library]))
    with flr.threads(2):
        flr.ols(flr.source(X, y).map(lambda rows: (len(rows) > 16 and seen.add(library.num_threads), rows)[1]))
    assert (seen, library.num_threads) == ({1}, 8)
