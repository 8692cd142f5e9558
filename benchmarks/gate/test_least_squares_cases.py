"""The performance gate's cases for Moments, least squares and ridge. See docs/performance-gate.md."""

import subprocess
import sys

import numpy as np
import pytest
import workloads
from checks import assert_optimal

import fastlinreg as flr


def assert_moments(moments, X, y, weights=1.0):
    weights = np.broadcast_to(weights, y.shape)
    expected = (weights * (y - np.average(y, weights=weights))) @ X
    np.testing.assert_allclose(moments.xy, expected, atol=1e-10 * abs(expected).max())


@pytest.mark.parametrize(
    ("n", "d", "order", "dtype"),
    [
        pytest.param(1_000_000, 8, "C", np.float64, id="narrow"),
        pytest.param(500_000, 20, "F", np.float32, id="narrow-fortran-float32"),
        pytest.param(100_000, 100, "C", np.float64, id="wide"),
        pytest.param(100_000, 100, "F", np.float64, id="wide-fortran"),
    ],
)
def test_gram(measure, n, d, order, dtype):
    X, y = workloads.gaussian(n, d)
    X = np.asarray(X, dtype, order=order)
    assert_moments(measure(lambda: flr.moments(X, y)), X, y)


def use_instruction_set(monkeypatch, simd):
    """It is read at first use, which is still to come: each case has a process of its own."""
    monkeypatch.setenv("FASTLINREG_SIMD", simd)
    try:
        flr.info()
    except ValueError:
        pytest.skip(f"this CPU does not run {simd}")


@pytest.mark.parametrize(("simd", "d"), [("avx2", 20), ("avx2", 100), ("baseline", 20), ("baseline", 100)])
def test_gram_on(measure, monkeypatch, simd, d):
    use_instruction_set(monkeypatch, simd)
    X, y = workloads.gaussian(5_000_000 // d, d)
    assert_moments(measure(lambda: flr.moments(X, y)), X, y)


def test_gram_of_weighted_table(measure):
    import pandas as pd

    X, y = workloads.gaussian(500_000, 20)
    table, weights = pd.DataFrame(np.asfortranarray(X)).add_prefix("x"), abs(y)
    assert_moments(measure(lambda: flr.moments(table, y, weights)), X, y, weights)


def test_gram_of_sparse(measure):
    X, y = workloads.sparse(20_000, 300, 30)
    assert_moments(measure(lambda: flr.moments(X, y)), X, y)


def test_gram_of_batches(measure):
    X, y = workloads.gaussian(200_000, 20)
    source = flr.source(lambda: zip(np.split(X, 50), np.split(y, 50), strict=True))
    assert_moments(measure(lambda: flr.moments(source)), X, y)


def test_merge(measure):
    X, y = workloads.gaussian(2_000, 100)
    parts = [flr.moments(*batch) for batch in zip(np.split(X, 20), np.split(y, 20), strict=True)]
    assert_moments(measure(lambda: sum(parts)), X, y)


def sparse_dummies():
    from scipy.sparse import csr_array

    X, y = workloads.with_dummies(100_000, 12)
    return csr_array(X), y


PROBLEMS = {
    "tiny": lambda: workloads.gaussian(50, 3),
    "small": lambda: workloads.gaussian(1_000, 10),
    "tall": lambda: workloads.gaussian(500_000, 20),
    "cholesky": lambda: workloads.gaussian(1_000, 500),
    "refinement": lambda: workloads.conditioned(300_000, 20, 1e5),
    "dummies": lambda: workloads.with_dummies(200_000, 20),
    "sparse-dummies": sparse_dummies,
    "qr": lambda: workloads.conditioned(100_000, 20, 1e9),
    "wide": lambda: workloads.gaussian(150, 4_000),
    "sparse-cg": lambda: workloads.sparse(20_000, 1_000, 10),
    "sparse-narrow": lambda: workloads.sparse(300_000, 12, 3),
}


@pytest.mark.parametrize("problem", PROBLEMS)
def test_ols(measure, problem):
    X, y = PROBLEMS[problem]()
    fit = measure(lambda: flr.ols(X, y))
    assert_optimal(fit.coef, fit.intercept, X, y, tolerance=1e-6 if problem == "qr" else 1e-10)


@pytest.mark.parametrize("simd", ["avx2", "baseline"])
def test_refinement_on(measure, monkeypatch, simd):
    use_instruction_set(monkeypatch, simd)
    X, y = workloads.conditioned(50_000, 20, 1e4)
    fit = measure(lambda: flr.ols(X, y))
    assert_optimal(fit.coef, fit.intercept, X, y)


def test_ols_positive(measure):
    X, y = workloads.gaussian(5_000, 100)
    fit = measure(lambda: flr.ols(X, y, positive=True))
    assert fit.coef.min() == 0
    assert_optimal(fit.coef[fit.coef > 0], fit.intercept, X[:, fit.coef > 0], y)


RIDGE_PROBLEMS = {
    "tall": lambda: (*workloads.gaussian(200_000, 50), 10),
    "wide": lambda: (*workloads.gaussian(400, 2_000), 10),
    "cg": lambda: (*workloads.sparse(10_000, 1_500, 10), 10),
    "cg-weak-penalty": lambda: (*workloads.sparse(10_000, 3_000, 10), 1e-6),
    "cg-dual": lambda: (*workloads.sparse(3_000, 20_000, 50), 1),
}


@pytest.mark.parametrize("problem", RIDGE_PROBLEMS)
def test_ridge(measure, problem):
    X, y, alpha = RIDGE_PROBLEMS[problem]()
    fit = measure(lambda: flr.ridge(X, y, alpha=alpha))
    assert_optimal(fit.coef, fit.intercept, X, y, alpha=alpha)


@pytest.mark.parametrize("kind", ["dense", "sparse"])
def test_ridge_of_many_targets(measure, kind):
    X, Y = workloads.embeddings(2_000, 300, 500)
    X = X if kind == "dense" else workloads.sparse(2_000, 300, 10)[0]
    fit = measure(lambda: flr.ridge(X, Y))
    assert_optimal(fit.coef[-1], fit.intercept[-1], X.astype(float), Y[:, -1].astype(float), alpha=1)


def test_lsmr(measure):
    X, y = workloads.sparse(3_000, 2_500, 10)
    fit = measure(lambda: flr.ridge(X, y, alpha=10, positive=True))
    assert_optimal(fit.coef[fit.coef > 0], fit.intercept, X[:, fit.coef > 0], y, alpha=10, tolerance=1e-8)


def test_predict_one_row(measure):
    X, y = workloads.gaussian(200, 10)
    model, row = flr.Ridge().fit(X, y), X[:1]
    np.testing.assert_allclose(measure(lambda: model.predict(row)), row @ model.coef_ + model.intercept_)


def test_ridge_path(measure):
    X, y = workloads.gaussian(50_000, 50)
    path = measure(lambda: flr.ridge_path(X, y))
    assert_optimal(path.coefs[40], path.intercepts[40], X, y, alpha=path.alphas[40])


def test_predict(measure):
    X, y = workloads.gaussian(500_000, 20)
    fit = flr.ols(X, y)
    np.testing.assert_allclose(measure(lambda: fit.predict(X)), X @ fit.coef + fit.intercept, atol=1e-12)


@pytest.mark.parametrize(
    ("estimator", "method"), [("LinearRegression", "fit"), ("Ridge", "fit"), ("Ridge", "partial_fit")]
)
def test_estimator(measure, estimator, method):
    X, y = workloads.gaussian(1_000, 10)
    model = measure(lambda: getattr(getattr(flr, estimator)(), method)(X, y))
    assert_optimal(model.coef_, model.intercept_, X, y, alpha=getattr(model, "alpha", 0))


def test_import_and_first_fit(measure):
    command = [sys.executable, "-P", "-c", "import fastlinreg as flr; print(flr.ols([[0], [1]], [1, 3]).coef[0])"]
    assert float(measure(lambda: subprocess.run(command, capture_output=True, check=True).stdout)) == 2
