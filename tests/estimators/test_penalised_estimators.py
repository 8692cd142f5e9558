"""The Lasso's estimators and RidgeCV, beside their namesakes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from problems import correlated
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning, UndefinedMetricWarning
from sklearn.model_selection import ShuffleSplit, TimeSeriesSplit
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

import fastlinreg as flr

NAMES = ["Lasso", "ElasticNet", "LassoCV", "ElasticNetCV", "RidgeCV"]
SHAPES = [(70, 8), (25, 80)]
TIGHT = {"tol": 1e-13, "max_iter": 10**6}


@parametrize_with_checks([getattr(flr, name)() for name in NAMES])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.usefixtures("current_scikit_learn")
def test_defaults_and_column_names(name):
    assert getattr(flr, name)().get_params() == getattr(linear_model, name)().get_params()
    check_dataframe_column_names_consistency(name, getattr(flr, name)())


def assert_same_attributes(name, X, y, weights, **parameters):
    ours, theirs = (getattr(home, name)(**parameters).fit(X, y, weights) for home in (flr, linear_model))
    for attribute in (name for name in vars(theirs) if name.endswith("_")):
        found, expected = getattr(ours, attribute), getattr(theirs, attribute)
        assert np.shape(found) == np.shape(expected), attribute
        if attribute != "n_iter_":
            assert_allclose(found, expected, rtol=1e-6, atol=1e-7, err_msg=attribute)
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-6, strict=True)


@pytest.mark.parametrize("name", ["Lasso", "ElasticNet"])
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("k", [None, 1, 3])
def test_lasso_and_elastic_net(name, shape, k):
    assert_same_attributes(name, *correlated(*shape, k=k), np.linspace(1, 2, shape[0]), alpha=0.2, **TIGHT)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("LassoCV", {"alphas": 7}),
        ("LassoCV", {"alphas": [0.1, 2, 0.5], "cv": TimeSeriesSplit(3), "fit_intercept": False}),
        ("LassoCV", {"alphas": 7, "positive": True, "cv": 3}),
        ("ElasticNetCV", {"alphas": 7}),
        ("ElasticNetCV", {"alphas": 5, "l1_ratio": [0.2, 0.9, 1]}),
        ("ElasticNetCV", {"alphas": [0.1, 1], "l1_ratio": [0.2, 1]}),
    ],
)
@pytest.mark.usefixtures("current_scikit_learn")
def test_cross_validated_paths(shape, name, parameters):
    assert_same_attributes(name, *correlated(*shape), np.linspace(1, 2, shape[0]), eps=0.02, **parameters, **TIGHT)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("k", [None, 1, 3])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "parameters",
    [
        {"store_cv_results": True},
        {"alpha_per_target": True, "fit_intercept": False},
        {"scoring": "neg_mean_absolute_error", "store_cv_results": True},
        {"scoring": "r2", "alpha_per_target": True},
        {"cv": 3},
        {"cv": 4, "scoring": "neg_mean_absolute_error"},
    ],
)
def test_ridge_cv(shape, k, weighted, parameters, request):
    if weighted and parameters == {"cv": 3}:  # scikit-learn 1.6 does not weight the scores
        request.getfixturevalue("current_scikit_learn")
    if k is None and "scoring" in parameters:  # scikit-learn fails to score a 1-D y for each target
        parameters = parameters | {"alpha_per_target": False}
    weights = np.linspace(1, 2, shape[0]) if weighted else None
    assert_same_attributes("RidgeCV", *correlated(*shape, k=k), weights, alphas=[3, 0.1, 300, 20], **parameters)


@pytest.mark.parametrize("shape", [(60, 40), (25, 80)])
@pytest.mark.parametrize("l1_ratio", [1, 0.7])
def test_dual_gap_is_scikit_learns_and_bounds_the_excess(shape, l1_ratio):
    X, y = correlated(*shape)
    alpha, n = 0.01, len(y)

    def objective(model):
        w = model.coef_
        return ((y - model.predict(X)) ** 2).mean() / 2 + alpha * (l1_ratio * abs(w).sum() + (1 - l1_ratio) * w @ w / 2)

    best = flr.ElasticNet(alpha, l1_ratio=l1_ratio).fit(X, y)
    with pytest.warns(ConvergenceWarning):
        rough = flr.ElasticNet(alpha, l1_ratio=l1_ratio, max_iter=2).fit(X, y)
    assert best.dual_gap_ <= 1e-4 * y.var() < objective(rough) - objective(best) <= rough.dual_gap_

    residual, l1, l2 = y - rough.predict(X), n * alpha * l1_ratio, n * alpha * (1 - l1_ratio)
    scale = min(1, l1 / abs(residual @ X - l2 * rough.coef_).max())
    dual = scale * residual @ y - scale**2 * (residual @ residual + l2 * rough.coef_ @ rough.coef_) / 2
    assert rough.dual_gap_ == pytest.approx(objective(rough) - dual / n)


def test_warm_start():
    X, y = correlated(60, 40)
    model = flr.Lasso(0.01, warm_start=True)
    assert model.fit(X, y).n_iter_ > model.fit(X, y).n_iter_
    assert_allclose(model.sparse_coef_.toarray()[0], model.coef_)
    with pytest.raises(ValueError, match="warm_start"):
        model.fit(X[:, :3], y)


@pytest.mark.usefixtures("current_scikit_learn")
@pytest.mark.parametrize("shape", [(60, 5), (30, 100)])
@pytest.mark.parametrize("k", [1, 3])
@pytest.mark.parametrize("cv", [4, ShuffleSplit(3, test_size=8, random_state=0), TimeSeriesSplit(3)])
@pytest.mark.parametrize("weights", [None, 1 + np.arange(60) % 3])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_ridge_cv_scores_folds_as_a_grid_search_does(shape, k, cv, weights, fit_intercept):
    X, y = correlated(*shape, k=3)
    y[: len(y) // 4 + 1, 2] = 2  # constant in the first test fold
    y, weights = y[:, 0] if k == 1 else y, None if weights is None else weights[: len(y)]
    options = {"alphas": [3, 0.01, 300, 0.5], "cv": cv, "fit_intercept": fit_intercept}
    ours, peer = (module.RidgeCV(**options).fit(X, y, weights) for module in (flr, linear_model))
    assert ours.alpha_ == peer.alpha_
    assert ours.best_score_ == pytest.approx(peer.best_score_, rel=1e-7)
    assert_allclose(ours.coef_, peer.coef_, atol=1e-8)


@pytest.mark.parametrize("d", [3, 100])
def test_ridge_cv_says_that_folds_of_one_row_have_no_r2(d):
    with pytest.warns(UndefinedMetricWarning, match="fold of one row"):
        model = flr.RidgeCV(cv=8).fit(*correlated(8, d))
    assert model.alpha_ == 0.1
    assert np.isnan(model.best_score_)


def test_ridge_cv_takes_what_a_grid_search_took():
    class Halves:
        def split(self, X, y, groups):
            yield np.arange(20), np.arange(20, 40)

    X, y = correlated(40, 3)
    model = flr.RidgeCV(cv=Halves()).fit(X, y)
    assert model.best_score_ == pytest.approx(flr.Ridge(model.alpha_).fit(X[:20], y[:20]).score(X[20:], y[20:]))
    assert flr.RidgeCV(cv=Halves()).fit(X, y * 1e200).best_score_ == pytest.approx(model.best_score_)
    with pytest.raises(ValueError, match="no folds"):
        flr.RidgeCV(cv=[]).fit(X, y)
