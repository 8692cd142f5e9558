"""Fits of many targets, which leave out the products among them, against a fit of each alone."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracles import relative_error, worst_violation
from problems import conditioned, correlated, dummies, gaussian, in_batches
from scipy.sparse import csr_array
from sklearn import linear_model

import fastlinreg as flr

SOME = [0, 17, 69]
FEATURES = {
    "plain": lambda: gaussian(300, 6)[0],
    "ill conditioned": lambda: conditioned(300, 6, 1e5)[0],
    "for QR": lambda: conditioned(300, 6, 1e9)[0],
    "dependent": lambda: np.column_stack([gaussian(300, 2)[0], dummies(300, 4)]),
    "extreme": lambda: gaussian(300, 6)[0] * 2.0**300,
}


@pytest.mark.parametrize("kind", FEATURES)
@pytest.mark.parametrize("form", ["dense", "sparse", "batches"])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_each_target_gets_its_exact_answer(kind, form, fit_intercept):
    X, Y, weights = FEATURES[kind](), gaussian(300, 6, k=70)[1] * np.geomspace(1e-3, 1e3, 70), np.arange(300) % 3
    if form == "batches":
        fit = flr.ols(in_batches(X, Y, weights, size=77), fit_intercept=fit_intercept)
    else:
        fit = flr.ols(X if form == "dense" else csr_array(X), Y, sample_weight=weights, fit_intercept=fit_intercept)
    for t in SOME:
        alone = flr.ols(X, Y[:, t], sample_weight=weights, fit_intercept=fit_intercept)
        assert relative_error(fit.coef[t], X, Y[:, t], sample_weight=weights, fit_intercept=fit_intercept) <= 1e-10
        assert (fit.intercept[t], fit.mse[t], fit.r2[t]) == pytest.approx(
            (alone.intercept, alone.mse, alone.r2), rel=1e-7
        )


@pytest.mark.parametrize("k", [5, 140])
def test_with_a_category(k):
    X, Y = gaussian(200, 2, k=k)
    table = pd.DataFrame(X).add_prefix("x").assign(kind=pd.Categorical(np.arange(200) % 7))
    assert_allclose(flr.ridge(table, Y).coef, flr.ridge(pd.get_dummies(table, dtype=float), Y).coef, atol=1e-11)


@pytest.mark.parametrize("shape", [(900, 260), (260, 900), (280, 300)])
def test_factors_in_strips_agree_with_lapack(shape):
    X, Y = gaussian(*shape, k=400)
    X *= np.geomspace(0.3, 3, shape[1])
    fit, peer = flr.ridge(X, Y, alpha=0.01), linear_model.Ridge(0.01, solver="svd").fit(X, Y)
    assert fit.method.startswith("cholesky")
    assert_allclose(fit.coef, peer.coef_, atol=1e-10 * abs(peer.coef_).max())


def test_a_bad_target_is_named():
    X, Y = gaussian(50, 2, k=30_000)
    Y[7, 29_000] = np.nan
    with pytest.raises(ValueError, match="y holds NaN or a missing value at row 7, column 29000"):
        flr.ols(X, Y)


@pytest.mark.parametrize(
    ("k", "first", "second"),
    [(70, np.asarray, np.asarray), (5, csr_array, np.asarray), (5, np.asarray, csr_array), (5, csr_array, csr_array)],
)
def test_partial_fit_after_pickling(k, first, second):
    X, Y = gaussian(200, 4, k=k)
    model = pickle.loads(pickle.dumps(flr.Ridge().fit(first(X[:90]), Y[:90])))
    assert_allclose(model.partial_fit(second(X[90:]), Y[90:]).coef_, linear_model.Ridge().fit(X, Y).coef_)


@pytest.mark.parametrize("shape", [(200, 12), (30, 400)])
@pytest.mark.parametrize("form", [np.asarray, csr_array])
@pytest.mark.parametrize("options", [{}, {"l1_ratio": 0.5, "positive": True}])
def test_the_lasso(shape, form, options):
    X, Y = correlated(*shape, k=70, density=0.5)
    weights = np.arange(len(X)) % 3
    model = flr.ElasticNet(0.1, **{"l1_ratio": 1.0, **options}).fit(form(X), Y, weights)
    fit = flr.lasso(form(X), Y, alpha=0.1, sample_weight=weights, **options)
    assert (model.dual_gap_ <= 1e-5 * Y.var(axis=0)).all()
    assert_allclose(fit.mse, np.average((Y - fit.predict(X)) ** 2, axis=0, weights=weights), rtol=1e-9)
    for coef, intercept, y in zip(fit.coef, fit.intercept, Y.T, strict=True):
        assert worst_violation(coef, intercept, X, y, 0.1, sample_weight=weights, **options) <= 1e-6


@pytest.mark.parametrize("shape", [(700, 150), (60, 200)])
@pytest.mark.parametrize("form", [np.asarray, csr_array, np.float32])
@pytest.mark.parametrize("noise", [1e-4, 10])
def test_an_alpha_for_each_target(shape, form, noise):
    X, Y = gaussian(*shape, k=200, noise=noise)
    X = X.astype(np.float32).astype(float)
    options = {"alphas": np.geomspace(1e-3, 1e3, 6), "alpha_per_target": True}
    ours, theirs = flr.RidgeCV(**options).fit(form(X), Y), linear_model.RidgeCV(**options, gcv_mode="svd").fit(X, Y)
    assert_allclose(ours.best_score_, theirs.best_score_, rtol=1e-8)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-8)
