"""lstsq, the kernels inside compiled code, and scikit-learn under the accelerator."""

import numba
import numpy as np
import pytest
import workloads
from harness import Peer, Work
from sklearn.linear_model import LassoCV, LinearRegression, RidgeClassifier

import fastlinreg as flr
from fastlinreg import kernels


@pytest.mark.parametrize(
    ("n", "d", "target"),
    [
        (1_000_000, 20, 15),
        (5_000, 500, 0.9),
        (1_000, 10, 0.9),
        (3, 2, 0.9),
        (50, 50, 0.9),
        (500, 500, 0.9),
        (20, 2_000, 0.9),
    ],
)
def test_lstsq(race, rows, n, d, target):
    X, y = workloads.gaussian(rows(n), d)
    peer, iterations = Peer("NumPy", lambda: np.linalg.lstsq(X, y), target), 1 + 500_000 // (X.size + 500)
    found = race(lambda: flr.lstsq(X, y), peer, work=Work.of_gram(n, d) if n > 1e5 else None, iterations=iterations)
    np.testing.assert_allclose(found[0], peer.call()[0], rtol=1e-7)


@pytest.mark.parametrize("kind", ["many targets", "ill-conditioned", "rank-deficient", "complex"])
def test_lstsq_varied(race, kind):
    X, y = workloads.gaussian(500, 20)
    if kind == "many targets":
        y = np.random.default_rng(0).standard_normal((500, 1000))
    else:
        X[:, 0] = X[:, 1] + (1e-6 if kind == "ill-conditioned" else kind == "complex") * X[:, 0]
        X = X * (1 + 1j) if kind == "complex" else X
    peer = Peer("NumPy", lambda: np.linalg.lstsq(X, y), 0.9)
    np.testing.assert_allclose(
        race(lambda: flr.lstsq(X, y), peer, iterations=20)[0], peer.call()[0], atol=1e-8, rtol=1e-6
    )


def test_lstsq_stack(race, rows):
    X, y = (part.reshape(rows(20_000), 50, -1) for part in workloads.gaussian(rows(20_000) * 50, 5))
    peer = Peer("a loop of NumPy's", lambda: [np.linalg.lstsq(a, b)[0] for a, b in zip(X, y, strict=True)])
    np.testing.assert_allclose(race(lambda: flr.lstsq(X, y), peer)[0], peer.call(), rtol=1e-7)


def test_bootstrap_in_prange(race, rows):
    @numba.njit(parallel=True)
    def ours(X, y, draws):
        coefs = np.empty((len(draws), X.shape[1]))
        for i in numba.prange(len(draws)):
            kernels.least_squares(X[draws[i]], y[draws[i]], 0, coefs[i])
        return coefs

    @numba.njit(parallel=True)
    def theirs(X, y, draws):
        coefs = np.empty((len(draws), X.shape[1]))
        for i in numba.prange(len(draws)):
            coefs[i] = np.linalg.lstsq(X[draws[i]], y[draws[i]])[0]
        return coefs

    data = *workloads.gaussian(100, 5), np.random.default_rng(0).integers(100, size=(rows(200_000), 100))
    expected = theirs(*data)
    np.testing.assert_allclose(race(lambda: ours(*data), Peer("Numba's lstsq", lambda: theirs(*data), 5)), expected)


def test_a_script_under_the_accelerator(race, rows):
    X, y = workloads.gaussian(rows(500_000), 50)
    labels = y > np.median(y)

    def script():
        return LinearRegression().fit(X, y), LassoCV().fit(X, y), RidgeClassifier().fit(X, labels)

    def accelerated():
        flr.accelerate.install()
        try:
            return script()
        finally:
            flr.accelerate.uninstall()

    for ours, theirs in zip(race(accelerated, Peer("scikit-learn", script, 20), rounds=3), script(), strict=True):
        np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-3)
