"""The options and results of `ols`."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import relative_error, scaled_columns
from problems import conditioned, dummies, gaussian, in_batches
from scipy.optimize import nnls
from sklearn.metrics import mean_squared_error, r2_score

import fastlinreg as flr


@pytest.mark.parametrize(("shape", "k"), [((200, 4), 1), ((200, 4), 3), ((200, 4), 300), ((10, 80), 3)])
def test_many_targets_are_fitted_independently(shape, k):
    X, y = gaussian(*shape, k=k)
    weights = np.linspace(0.5, 2, len(X))
    fit = flr.ols(X, y, sample_weight=weights)
    roots, x_mean, y_mean = np.sqrt(weights)[:, None], np.average(X, 0, weights), np.average(y, 0, weights)
    coef = np.linalg.lstsq(roots * (X - x_mean), roots * (y - y_mean), rcond=1e-10)[0].T
    assert_allclose(fit.coef, coef, atol=1e-12)
    assert_allclose(fit.intercept, y_mean - coef @ x_mean, atol=1e-11)
    each = {"sample_weight": weights, "multioutput": "raw_values"}
    assert_allclose(fit.mse, mean_squared_error(y, fit.predict(X), **each), atol=1e-12)
    assert_allclose(fit.r2, r2_score(y, fit.predict(X), **each))


def test_a_bad_label_is_located_among_very_many_targets():
    X, y = gaussian(20, 2, k=300)
    y[7, 290] = np.nan
    for labels in (y, pd.DataFrame(y)):
        with pytest.raises(ValueError, match="at row 7, column 290"):
            flr.ols(X, labels)


def test_without_an_intercept_r2_is_measured_against_zero():
    X, y = gaussian(50, 2)
    fit = flr.ols(X, y, fit_intercept=False)
    assert fit.r2 == pytest.approx(1 - ((y - X @ fit.coef) ** 2).sum() / (y @ y))


@pytest.mark.parametrize("d", [30, 100])
@pytest.mark.parametrize("alpha", [0, 1e-9])
def test_wide_data_with_repeated_rows_that_disagree(d, alpha):
    X, y = gaussian(12, d)
    X[-3:] = X[:3]
    X[:, 0] = 1.7e9 + 86400 * X[:, 0].round()
    fit = flr.ridge(X, y, alpha=alpha)
    assert relative_error(fit.coef, X, y, alpha=alpha) <= fit.error_estimate <= 1e-10
    assert fit.rank == 8
    assert fit.mse == pytest.approx(((y[-3:] - y[:3]) ** 2).sum() / 24)


@pytest.mark.parametrize("refine", [True, False])
def test_refine_is_honoured_on_wide_data(refine):
    X, y = conditioned(12, 90, 1e4, spread=0)
    fit = flr.ols(X, y, refine=refine)
    assert ("refinement" in fit.method) == refine
    assert relative_error(fit.coef, X, y) <= fit.error_estimate


@pytest.mark.parametrize("shape", [(200, 7), (8, 90)])
@pytest.mark.parametrize("form", ["rows", "moments"])
def test_rcond_drops_weak_directions_of_the_scaled_columns(shape, form):
    X, y = conditioned(*shape, 1e6, spread=1)
    scaled, lengths = scaled_columns(X)
    left, values, right = np.linalg.svd(scaled, full_matrices=False)
    rcond = np.sqrt(values[2] * values[3]) / values[0]
    expected = np.linalg.pinv(right[:3] * lengths) @ (left[:, :3].T @ y / values[:3])

    fit = flr.ols(X, y, rcond=rcond) if form == "rows" else flr.ols(flr.moments(X, y), rcond=rcond)
    assert_allclose(fit.coef, expected, rtol=1e-7)
    assert (fit.rank, fit.cond) == (3, pytest.approx(values[0] / values[2]))
    assert fit.mse == pytest.approx(((y - fit.predict(X)) ** 2).mean(), rel=1e-6)


def test_an_rcond_that_drops_nothing_changes_nothing():
    X, y = conditioned(200, 5, 1e8)
    assert_array_equal(flr.ols(X, y, rcond=1e-12).coef, flr.ols(X, y).coef)


@pytest.mark.parametrize("shape", [(100, 8), (40_000, 12), (20, 90)])
@pytest.mark.parametrize("alpha", [0, 3])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_positive_agrees_with_nnls(shape, alpha, fit_intercept):
    X, y = gaussian(*shape, k=2)
    weights = np.linspace(0.5, 2, len(X))
    fit = flr.ridge(X, y, alpha=alpha, sample_weight=weights, fit_intercept=fit_intercept, positive=True)
    scaled, lengths = scaled_columns(np.column_stack([X, y]), weights, fit_intercept)
    d = shape[1]
    stack = np.vstack([scaled * lengths, np.sqrt(alpha) * np.eye(d, d + 2)])
    for i in range(2):
        coef = nnls(stack[:, :d], stack[:, d + i])[0]
        distance = np.linalg.norm(stack[:, :d] @ coef - stack[:, d + i])
        assert fit.mse[i] * weights.sum() + alpha * fit.coef[i] @ fit.coef[i] == pytest.approx(
            distance**2, rel=1e-12, abs=1e-9
        )
        if alpha or len(X) > d:
            assert_allclose(fit.coef[i], coef, atol=1e-9)
    assert fit.coef.min() == 0


@pytest.mark.parametrize("shape", [(8, 30), (10, 90), (30, 100)])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_no_feature_could_improve_a_wide_positive_fit(shape, fit_intercept):
    for seed in range(10):
        X, y = gaussian(*shape, seed=seed)
        residual = y - flr.ols(X, y, positive=True, fit_intercept=fit_intercept).predict(X)
        assert (residual @ X / np.linalg.norm(X, axis=0)).max() < 1e-7 * np.linalg.norm(y)


@pytest.mark.parametrize("seed", range(10))
def test_positive_with_dependent_columns_is_optimal(seed):
    X, y = gaussian(300, 4, seed=seed)
    X = np.column_stack([X, dummies(300, 3, 5, seed=seed), X[:, 0] + 273.15])
    for fit in (flr.ols(X, y, positive=True), flr.ols(flr.moments(X, y), positive=True)):
        gradient = (y - fit.predict(X)) @ scaled_columns(X)[0]
        assert 0 <= fit.coef.min() <= fit.coef.max() < 100
        assert np.where(fit.coef > 0, abs(gradient), gradient).max() < 1e-9


def test_positive_when_no_feature_helps():
    x = np.arange(5.0)
    fit = flr.ols(in_batches(x[:, None], -x, size=2), positive=True)
    assert (fit.coef[0], fit.intercept) == (0, -2)


def test_a_fit_prints_its_model_and_keeps_names_as_text():
    fit = flr.ols(pd.DataFrame({"age": [0, 1, 2, 3], "\x1b[2J": [0, 1, 0, 0]}), [1, 2, 5, 7])
    lines = [line.split() for line in repr(fit).splitlines()]
    assert lines[1:4] == [["intercept", "1.00000"], ["age", "2.00000"], [r"'\x1b[2J'", "-1.00000"]]
    assert len(repr(flr.ols(*gaussian(300, 200, k=40))).splitlines()) < 32


def test_results_pickle_under_public_names():
    X, y = gaussian(30, 3)
    results = flr.ols(X, y), flr.ridge_path(X, y, alphas=3), flr.moments(X, y), flr.Ridge().fit(X, y)
    saved = pickle.dumps(results)
    assert b"fastlinreg._" not in saved
    fit, path, moments, ridge = pickle.loads(saved)
    assert_array_equal(fit.predict(X), results[0].predict(X))
    assert_array_equal(path.coefs, results[1].coefs)
    assert_array_equal(moments.xx, results[2].xx)
    assert_array_equal(ridge.partial_fit(X, y).coef_, results[3].partial_fit(X, y).coef_)


@pytest.mark.parametrize("size", [1e3, 1e6, 1e9])
@pytest.mark.parametrize("dependent", [False, True])
def test_positive_when_one_row_dwarfs_the_rest(size, dependent):
    X, noise = gaussian(100, 6)
    X[0] *= size
    y = X @ [1, 2, 3, 4, 5, 0] + noise / 100
    expected = nnls(X - X.mean(axis=0), y - y.mean())[1] ** 2 / 100
    X = np.column_stack([X, X[:, 0], 2 * X[:, 3]]) if dependent else X
    assert flr.ols(X, y, positive=True).mse == pytest.approx(expected, rel=1e-3)
