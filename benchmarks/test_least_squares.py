"""Least squares and ridge beside NumPy, LAPACK and scikit-learn. Our calls fit an intercept and check their input."""

import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest
import scipy.linalg
import workloads
from checks import assert_optimal
from harness import Peer, Work
from sklearn import linear_model

import fastlinreg as flr


def shortcut(X, y, target=None):
    """The normal equations, with no intercept and no checks."""

    def solve():
        return scipy.linalg.cho_solve(scipy.linalg.cho_factor(X.T @ X, check_finite=False), X.T @ y, check_finite=False)

    return Peer("X.T @ X, Cholesky", solve, target)


def lstsq(X, y, target=None):
    return Peer("numpy lstsq", lambda: np.linalg.lstsq(X, y), target)


def intelex(name, X, y, **parameters):
    """Intel's build of scikit-learn, where it installs. It forms XᵀX even of wide data, which takes gigabytes."""
    if find_spec("sklearnex") is None or X.shape[1] > X.shape[0]:
        return []
    from sklearnex import linear_model as accelerated

    return [Peer("scikit-learn-intelex", lambda: getattr(accelerated, name)(**parameters).fit(X, y))]


def scikit_learn(model, X, y, target=None, **arguments):
    return Peer("scikit-learn", lambda: model.fit(X, y, **arguments), target)


@pytest.mark.parametrize(
    ("n", "d", "over_shortcut", "over_lstsq"),
    [
        pytest.param(4_000_000, 8, 6, 35, id="4M x 8"),
        pytest.param(2_000_000, 20, 6, 40, id="2M x 20"),
        pytest.param(500_000, 100, 1.8, 30, id="500k x 100"),
        pytest.param(100_000, 500, 1.1, 7, id="100k x 500"),
    ],
)
def test_ols(race, rows, n, d, over_shortcut, over_lstsq):
    X, y = workloads.gaussian(rows(n), d)
    peers = shortcut(X, y, over_shortcut), lstsq(X, y, over_lstsq), scikit_learn(linear_model.LinearRegression(), X, y)
    fit = race(lambda: flr.ols(X, y), *peers, *intelex("LinearRegression", X, y), work=Work.of_gram(n, d))
    assert_optimal(fit.coef, fit.intercept, X, y)


@pytest.mark.parametrize(
    ("condition", "target"), [(1e5, 8), (1e9, 1.5)], ids=["1M x 20, cond 1e5", "1M x 20, cond 1e9"]
)
def test_ols_ill_conditioned(race, rows, condition, target):
    X, y = workloads.conditioned(rows(1_000_000), 20, condition)
    fit = race(lambda: flr.ols(X, y), lstsq(X, y, target), work=Work.of_gram(*X.shape))
    assert fit.rank == 20
    assert fit.error_estimate < 1e-10
    assert_optimal(fit.coef, fit.intercept, X, y, tolerance=1e-15 * condition)


@pytest.mark.parametrize("n", [1_000_000], ids=["1M x 20"])
def test_ols_dependent_dummies(race, rows, n):
    X, y = workloads.with_dummies(rows(n), 20)
    fit = race(lambda: flr.ols(X, y), lstsq(X, y, 8), work=Work.of_gram(*X.shape))
    assert abs(fit.coef[10:14].sum()) + abs(fit.coef[14:].sum()) < 1e-12
    assert_optimal(fit.coef, fit.intercept, X, y)


@pytest.mark.parametrize("form", ["Fortran order", "float32", "DataFrame", "weights"], ids="2M x 21, {}".format)
def test_ols_forms(race, rows, form):
    X, y = workloads.gaussian(rows(2_000_000), 21)
    X = X.astype(np.float32) if form == "float32" else X if form == "weights" else np.asfortranarray(X)
    given = pd.DataFrame(X).add_prefix("x") if form == "DataFrame" else X
    weights = np.random.default_rng(2).uniform(0.5, 2, len(y)) if form == "weights" else None
    peer = shortcut(X, y.astype(X.dtype))  # unweighted, and in float32 where X is
    fit = race(lambda: flr.ols(given, y, sample_weight=weights), peer, work=Work.of_gram(*X.shape, X.itemsize))
    assert_optimal(fit.coef, fit.intercept, X, y, weights=1.0 if weights is None else weights)


@pytest.mark.parametrize("interface", ["function", "estimator"], ids="1,000 x 10, {}".format)
def test_ols_small(race, interface):
    X, y = workloads.gaussian(1_000, 10)
    if interface == "function":
        coef = race(lambda: flr.ols(X, y), lstsq(X, y, 1), rounds=15, iterations=300).coef
    else:
        peer = scikit_learn(linear_model.LinearRegression(), X, y, 2.5)
        coef = race(lambda: flr.LinearRegression().fit(X, y), peer, rounds=15, iterations=100).coef_
    np.testing.assert_allclose(coef, np.linalg.lstsq(X - X.mean(axis=0), y - y.mean())[0], rtol=1e-10)


@pytest.mark.parametrize("shape", [(50, 5)], ids=["50 x 5"])
def test_ols_tiny(race, shape):
    X, y = workloads.gaussian(*shape)
    fit = race(lambda: flr.ols(X, y), lstsq(X, y, 1.5), rounds=15, iterations=1_000)
    assert_optimal(fit.coef, fit.intercept, X, y, tolerance=1e-14)


def test_import_and_first_fit(race):
    def python(code):
        return lambda: subprocess.run([sys.executable, "-P", "-c", code], capture_output=True, check=True).stdout

    ours = python("import fastlinreg as flr; print(flr.ols([[0], [1], [2]], [1, 3, 5]).coef[0])")
    assert float(race(ours, Peer("import scipy.linalg", python("import numpy, scipy.linalg"), 1 / 1.4))) == 2


@pytest.mark.parametrize(
    ("n", "d"), [(500_000, 100), (500, 20_000), (2_000, 5_000)], ids=["500k x 100", "500 x 20k", "2,000 x 5,000"]
)
def test_ridge(race, small, n, d):
    X, y = workloads.gaussian(*((n // 10, d // 10) if small else (n, d)))
    theirs = linear_model.Ridge(alpha=10)
    peer = scikit_learn(theirs, X, y, 1.3 if n < d else None)
    fit = race(lambda: flr.ridge(X, y, alpha=10), peer, *intelex("Ridge", X, y, alpha=10))
    np.testing.assert_allclose(fit.coef, theirs.coef_, atol=1e-10)


@pytest.mark.parametrize("n", [500_000], ids=["500k x 100, 100 alphas"])
def test_ridge_path(race, rows, n):
    X, y = workloads.gaussian(rows(n), 100)
    theirs = linear_model.Ridge(alpha=1)
    alphas = np.geomspace(1e8, 1, 100)
    peer = Peer("scikit-learn, one alpha", lambda: theirs.fit(X, y))
    path = race(lambda: flr.ridge_path(X, y, alphas=alphas), peer, work=Work.of_gram(*X.shape))
    np.testing.assert_allclose(path.coefs[-1], theirs.coef_, atol=1e-10)


@pytest.mark.parametrize(
    ("n", "d", "per_row"),
    [
        pytest.param(1_000_000, 1_000, 10, id="1M x 1,000, 10 a row"),
        pytest.param(3_000, 2_000, 10, id="3,000 x 2,000, 10 a row"),
    ],
)
def test_ridge_sparse(race, rows, n, d, per_row):
    X, y = workloads.sparse(rows(n), d, per_row)
    theirs = linear_model.Ridge(alpha=10, tol=1e-10)
    fit = race(lambda: flr.ridge(X, y, alpha=10), scikit_learn(theirs, X, y))
    np.testing.assert_allclose(fit.coef, theirs.coef_, atol=1e-7)
