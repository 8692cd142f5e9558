"""The performance gate's cases for the Lasso and cross-validation. See docs/performance-gate.md."""

import numpy as np
import pytest
import workloads
from checks import assert_optimal, relative_gap

import fastlinreg as flr

PROBLEMS = {
    "descent": lambda: workloads.wide_lasso(1_000, 500),
    "newton": lambda: workloads.wide_lasso(250, 1_000),
    "wide": lambda: workloads.wide_lasso(100, 20_000),
    "sparse": lambda: workloads.sparse_lasso(5_000, 20_000, 200_000),
}


@pytest.mark.parametrize("problem", PROBLEMS)
def test_lasso_path(measure, problem):
    X, y = PROBLEMS[problem]()
    path = measure(
        lambda: flr.lasso_path(X, y, alphas=20, eps=0.1 if problem == "sparse" else 0.01, fit_intercept=False)
    )
    assert relative_gap(path.coefs[-1], X, y, path.alphas[-1]) < 1e-6


def test_lasso(measure):
    X, y = workloads.gaussian(100_000, 50)
    assert relative_gap(measure(lambda: flr.lasso(X, y, alpha=0.1, fit_intercept=False)).coef, X, y, 0.1) < 1e-6


@pytest.mark.parametrize(("shape", "k"), [((300, 1_000), 1), ((100, 30), 100)], ids=["columns", "gram"])
def test_lasso_by_plain_descent(measure, shape, k):
    X, y = workloads.wide_lasso(*shape)
    Y = y[:, None] * np.linspace(1, 2, k)
    assert relative_gap(measure(lambda: flr.lasso(X, Y, alpha=0.4, fit_intercept=False)).coef[0], X, y, 0.4) < 1e-6


def test_an_alpha_for_each_target(measure):
    X, Y = workloads.embeddings(800, 100, 300)
    model = measure(lambda: flr.RidgeCV(np.logspace(-2, 4, 12), alpha_per_target=True).fit(X, Y))
    assert_optimal(model.coef_[0], model.intercept_[0], X.astype(float), Y[:, 0].astype(float), alpha=model.alpha_[0])


def test_lasso_on_very_sparse_columns(measure):
    X, y = workloads.sparse(3_000, 2_000, 10)
    assert relative_gap(measure(lambda: flr.lasso(X, y, alpha=1e-3, fit_intercept=False)).coef, X, y, 1e-3) < 1e-6


def test_elastic_net_too_dense_for_a_gram_matrix(measure):
    X, y = workloads.sparse(3_000, 6_000, 20)
    start = y @ X / 1e3
    fit = measure(lambda: flr.lasso(X, y, alpha=0.01, l1_ratio=1e-9, w0=start, tol=1e-9))
    assert_optimal(fit.coef, fit.intercept, X, y, alpha=30, tolerance=1e-7)


@pytest.mark.parametrize("shape", [(50_000, 30), (60, 1_000)], ids=["tall", "wide"])
def test_lasso_cv(measure, shape):
    X, y = workloads.gaussian(*shape)
    found = measure(lambda: flr.lasso_cv(X, y, alphas=20, fit_intercept=False))
    assert relative_gap(found.fit.coef, X, y, found.alpha) < 1e-6


@pytest.mark.parametrize(
    ("shape", "cv"),
    [((50_000, 30), None), ((50_000, 30), 5), ((200, 2_000), None)],
    ids=["leave-one-out", "folds", "wide"],
)
def test_ridge_cv(measure, shape, cv):
    X, y = workloads.gaussian(*shape)
    found = measure(lambda: flr.ridge_cv(X, y, alphas=20, cv=cv))
    assert_optimal(found.fit.coef, found.fit.intercept, X, y, alpha=found.alpha)


@pytest.mark.parametrize("estimator", ["Lasso", "ElasticNet", "LassoCV", "ElasticNetCV", "RidgeCV"])
def test_penalised_estimator(measure, estimator):
    X, y = workloads.gaussian(1_000, 10)
    assert measure(lambda: getattr(flr, estimator)().fit(X, 10 * y)).score(X, 10 * y) > 0.5
