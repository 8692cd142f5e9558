"""The performance gate's cases for kernel ridge and feature maps. See docs/performance-gate.md."""

import numpy as np
import pytest
import workloads

import fastlinreg as flr


@pytest.mark.parametrize("d", [16, 200])
def test_rbf_kernel(measure, d):
    X = workloads.gaussian(1_000, d)[0]
    assert measure(lambda: flr.rbf_kernel(X))[0, 1] == pytest.approx(np.exp(-((X[0] - X[1]) ** 2).mean()))


@pytest.mark.parametrize(("n", "method"), [(1_200, "cholesky"), (2_000, "cg"), (10_000, "nystrom")])
def test_kernel_ridge(measure, n, method):
    X, y = workloads.wavy(n, 3)
    fit = measure(lambda: flr.kernel_ridge(X, y, method=method, n_centers=200))
    assert np.std(fit.predict(X) - y) < 0.2


def test_kernel_predictions(measure):
    X, y = workloads.wavy(20_000, 3)
    fit = flr.kernel_ridge(X[:1_000], y[:1_000])
    assert np.std(measure(lambda: fit.predict(X)) - y) < 0.2


def test_kernel_ridge_cv(measure):
    X, y = workloads.wavy(400, 3)
    assert measure(lambda: flr.kernel_ridge_cv(X, y)).mse.min() < 0.1


@pytest.mark.parametrize("estimator", ["KernelRidge", "KernelRidgeCV"])
def test_kernel_estimator(measure, estimator):
    X, y = workloads.wavy(200, 3)
    assert measure(lambda: getattr(flr, estimator)(kernel="rbf").fit(X, y)).score(X, y) > 0.5


def test_polynomial_features(measure):
    X, y = workloads.wavy(50_000, 5)
    assert measure(lambda: flr.ols(flr.source(X, y).polynomial(3))).r2 > 0.8
