"""Gradient descent beside a NumPy loop, and the online filters beside scikit-learn and padasip."""

import os
import subprocess
import sys
import tempfile

import numpy as np
import padasip
import pytest
import workloads
from harness import Peer, Work
from numpy.testing import assert_allclose
from sklearn.linear_model import SGDRegressor

import fastlinreg as flr

SLOW_ROUNDS = 3


@pytest.mark.parametrize(
    ("n", "d", "steps", "target"),
    [(200_000, 50, 1_000, 100), (500, 20_000, 200, 1.5)],
    ids=["200k x 50, 1,000 steps", "500 x 20k, 200 steps"],
)
def test_gradient_descent(race, rows, small, n, d, steps, target):
    X, y = workloads.gaussian(rows(n), rows(d))
    steps, step_size = 10 if small else steps, 0.1 * min(1, n / d)
    # The loop is handed centred data, and is told that its step is safe.
    centred, labels, w = X - X.mean(axis=0), y - y.mean(), np.zeros(X.shape[1])

    def loop():
        w[:] = 0
        for _ in range(steps):
            w[:] -= 2 * step_size / len(y) * ((centred @ w - labels) @ centred)

    fit = race(
        lambda: flr.gradient_descent(X, y, step_size=step_size, tol=0, max_iter=steps),
        Peer("NumPy loop", loop, target),
        work=Work.of_gram(n, d) if n > d else Work(steps * X.nbytes, steps * 4 * X.size),
    )
    assert_allclose(fit.coef, w, atol=1e-10)


def learned(learner, X, y):
    learner.update(X, y)
    return learner


@pytest.mark.parametrize("n", [2_000_000], ids=["2M x 32"])
def test_lms(race, rows, n):
    X, y = workloads.gaussian(rows(n), 32)
    sgd = SGDRegressor(penalty=None, learning_rate="constant", eta0=0.002, shuffle=False, max_iter=1, tol=None)
    peers = (
        Peer("SGDRegressor", lambda: sgd.fit(X, y), 4),
        Peer("padasip", lambda: padasip.filters.FilterLMS(32, mu=0.002, w="zeros").run(y, X), 300),
    )
    work = Work(X.nbytes + y.nbytes, 4 * X.size)
    assert_allclose(race(lambda: learned(flr.LMS(0.001), X, y), *peers, work=work, rounds=SLOW_ROUNDS).coef, sgd.coef_)


@pytest.mark.parametrize("n", [100_000], ids=["100k x 32"])
def test_rls(race, rows, n):
    X, y = workloads.gaussian(rows(n), 32)
    peer = Peer("padasip", lambda: padasip.filters.FilterRLS(32, mu=1, w="zeros").run(y, X), 15)
    learner = race(lambda: learned(flr.RLS(), X, y), peer, rounds=SLOW_ROUNDS)
    assert_allclose(learner.coef, flr.ols(X, y).coef, atol=1e-9)


@pytest.mark.parametrize("d", [32], ids=["d = 32"])
def test_lms_one_row(race, d):
    X, y = workloads.gaussian(1, d)
    x, label = X[0], float(y[0])
    ours, theirs = flr.LMS(0.001), padasip.filters.FilterLMS(d, mu=0.002, w="zeros")
    ours.update(x, label)
    race(lambda: ours.update(x, label), Peer("padasip", lambda: theirs.adapt(label, x), 1.5), iterations=20_000)
    assert ours.predict(x) == pytest.approx(label * (1 - (1 - 0.002 * (x @ x + 1)) ** ours.n_seen))


@pytest.mark.parametrize("cache", ["cold", "warm"])
def test_first_lms_update_in_a_process(race, small, cache):
    if small and cache == "cold":
        pytest.skip("compiling has no small size")

    def run(code, folder):
        command = [sys.executable, "-P", "-c", code]
        return subprocess.check_output(command, env=os.environ | {"NUMBA_CACHE_DIR": folder})

    with tempfile.TemporaryDirectory() as kept:

        def ours():
            folder = tempfile.mkdtemp(dir=kept) if cache == "cold" else kept
            return run("import fastlinreg as flr; print(flr.LMS().update([1.0], 2.0))", folder)

        peer = Peer("import numba", lambda: run("import numba, scipy.linalg", kept))
        assert float(race(ours, peer, rounds=SLOW_ROUNDS)) == 2
