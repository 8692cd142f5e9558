import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import exact_fit, relative_error, scaled_columns
from problems import conditioned, dummies, gaussian
from scipy.sparse import csr_array
from sklearn import linear_model
from sklearn.preprocessing import StandardScaler

import fastlinreg as flr

SHAPES = [(100, 5), (15, 40), (15, 120)]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_an_alpha_for_each_target(shape, fit_intercept):
    X, y = gaussian(*shape, k=4)
    alpha, weights = np.array([5, 0.1, 5, 70]), np.linspace(0, 3, len(X))
    fit = flr.ridge(X, y, alpha=alpha, sample_weight=weights, fit_intercept=fit_intercept)
    peer = linear_model.Ridge(alpha, fit_intercept=fit_intercept, solver="svd").fit(X, y, weights)
    assert_allclose(fit.coef, peer.coef_, atol=1e-10)
    assert_allclose(fit.intercept, peer.intercept_, atol=1e-10)
    assert_allclose(fit.mse, np.average((y - peer.predict(X)) ** 2, 0, weights), rtol=1e-8)


def test_an_alpha_for_each_of_very_many_targets():
    X, y = gaussian(40, 3, k=300)
    alpha = np.random.default_rng(0).uniform(0, 50, 300)
    assert_allclose(flr.ridge(X, y, alpha=alpha).coef, linear_model.Ridge(alpha).fit(X, y).coef_, atol=1e-11)
    assert_allclose(flr.ridge_path(X, y, alphas=[1, 2]).coefs[1], linear_model.Ridge(1).fit(X, y).coef_, atol=1e-11)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_standardize_penalises_scaled_features_and_reports_in_the_users_units(shape, fit_intercept):
    X, y = conditioned(*shape, 10)
    X[:, 1] = 0.25
    weights = np.arange(len(X)) % 3 + 1
    scaler = StandardScaler(with_mean=False).fit(X, sample_weight=weights)
    peer = linear_model.Ridge(4, fit_intercept=fit_intercept).fit(scaler.transform(X), y, weights)
    options = {"sample_weight": weights, "fit_intercept": fit_intercept, "standardize": True}
    assert_allclose(flr.ridge(X, y, alpha=4, **options).coef * scaler.scale_, peer.coef_, atol=1e-10)
    assert_allclose(flr.ridge_path(X, y, alphas=[4] * 9, **options).coefs[0] * scaler.scale_, peer.coef_, atol=1e-10)


@pytest.mark.parametrize("n", [50, 100_000])
def test_rank_and_cond_are_those_of_x_whatever_the_penalty(n):
    X, y = conditioned(n, 4, 1e3)
    X = np.column_stack([X, dummies(n, 3)])
    values = np.linalg.svd(scaled_columns(X)[0], compute_uv=False)
    fit = flr.ridge(X, y, alpha=1e4)
    assert (fit.rank, fit.cond) == (6, pytest.approx(values[0] / values[5], rel=1e-6))


@pytest.mark.parametrize("size", [1, 1e-3, 1e6])
def test_a_vanishing_penalty_on_dependent_columns(size):
    X, y = gaussian(200, 2)
    X, alphas = np.column_stack([X * [size, 1], dummies(200, 4)]), [1, 1e-10, *np.logspace(-16, -28, 7), 1e-40]
    for alpha, on_the_path in zip(alphas, flr.ridge_path(X, y, alphas=alphas).coefs, strict=True):
        fit = flr.ridge(X, y, alpha=alpha)
        assert relative_error(fit.coef, X, y, alpha=alpha) <= fit.error_estimate < 1e-10
        assert relative_error(on_the_path, X, y, alpha=alpha) < 1e-10


@pytest.mark.parametrize("alpha", [1e-8, 1e-10])
def test_a_penalty_that_vanishes_beside_long_twins(alpha):
    X, y = gaussian(200, 2)
    X = X[:, [0, 0, 1]] * [1e8, 1e8, 1]
    fit = flr.ridge(X, y, alpha=alpha)
    assert relative_error(fit.coef, X, y, alpha=alpha) <= fit.error_estimate < 1e-10


def test_a_penalty_that_only_a_tiny_column_feels_is_kept():
    X, y = gaussian(200, 2)
    X = np.column_stack([X * [1e-11, 1], dummies(200, 4)])
    fit = flr.ridge(X, y, alpha=1e-20)
    assert relative_error(fit.coef, X, y, alpha=1e-20) <= fit.error_estimate < 1e-6


@pytest.mark.parametrize("shape", [(300, 6), (12, 80)])
@pytest.mark.parametrize(("condition", "spread"), [(3, 0), (1e3, 3), (1e9, 1)])
def test_the_whole_path_meets_the_guarantee(shape, condition, spread):
    X, y = conditioned(*shape, condition, spread=spread)
    path = flr.ridge_path(X, y, alphas=[0, *np.geomspace(1e-16, 1e8, 13)])
    assert list(path.alphas) == sorted(path.alphas, reverse=True)
    for alpha, coef, intercept in zip(path.alphas, path.coefs, path.intercepts, strict=True):
        assert relative_error(coef, X, y, alpha=alpha) < 1e-10
        assert intercept == pytest.approx(exact_fit(X, y, alpha=alpha)[1], rel=1e-8)


@pytest.mark.parametrize("shape", SHAPES)
def test_the_default_grid_runs_from_nearly_zero_to_nearly_least_squares(shape):
    X, y = gaussian(*shape, k=2)
    path, full = flr.ridge_path(X, y), flr.ols(X, y).coef
    assert (path.coefs.shape, path.intercepts.shape) == ((100, 2, shape[1]), (100, 2))
    assert np.linalg.norm(path.coefs[0]) < 0.01 * np.linalg.norm(full)
    assert_allclose(path.coefs[-1], full, atol=1e-4)
    assert_allclose(flr.ridge_path(csr_array(X), y, alphas=5).alphas[[0, -1]], path.alphas[[0, -1]])


def test_a_path_of_constant_features():
    path = flr.ridge_path(np.ones((4, 2)), [1, 2, 3, 6])
    assert not path.coefs.any()
    assert (path.intercepts == 3).all()
