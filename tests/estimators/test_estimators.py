import gc
import pickle
import weakref

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import exact_fit
from problems import conditioned, gaussian
from scipy.sparse import csr_array
from sklearn import linear_model
from sklearn.datasets import load_diabetes
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

import fastlinreg as flr
from fastlinreg._solvers.problem import RidgeProblem

NAMES = ["LinearRegression", "Ridge"]


@parametrize_with_checks(
    [flr.LinearRegression(), flr.LinearRegression(positive=True), flr.Ridge(), flr.Ridge(fit_intercept=False)]
)
@pytest.mark.filterwarnings("ignore:Can't check dok sparse matrix")
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", NAMES)
def test_column_names_are_checked_as_in_scikit_learn(name):
    check_dataframe_column_names_consistency(name, getattr(flr, name)())


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("k", [None, 1, 3])
@pytest.mark.parametrize("shape", [(60, 4), (10, 90)])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_a_change_of_import_keeps_parameters_and_attributes(name, k, shape, fit_intercept):
    X, y = gaussian(*shape, k=k)
    X = pd.DataFrame(X).add_prefix("x")
    weights = np.linspace(0.5, 2, len(X))
    ours, theirs = (getattr(home, name)(fit_intercept=fit_intercept).fit(X, y, weights) for home in (flr, linear_model))

    assert theirs.get_params().items() <= ours.get_params().items()
    for attribute in (name for name in vars(theirs) if name.endswith("_") and name not in ("solver_", "n_iter_")):
        found, expected = getattr(ours, attribute), getattr(theirs, attribute)
        if np.asarray(expected).dtype.kind == "f":
            assert_allclose(found, expected, atol=1e-9, strict=True, err_msg=attribute)
        else:
            assert_array_equal(found, expected, err_msg=attribute)
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-9, strict=True)


def test_pipeline_grid_search_and_pickle():
    X, y = load_diabetes(return_X_y=True, scaled=False)
    grid = {"ridge__alpha": [0.01, 1, 30, 1000]}
    ours, theirs = (
        GridSearchCV(make_pipeline(StandardScaler(), home.Ridge()), grid).fit(X, y) for home in (flr, linear_model)
    )
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])
    assert_allclose(pickle.loads(pickle.dumps(ours)).predict(X), theirs.predict(X))


@pytest.mark.parametrize(("model", "alpha"), [(flr.LinearRegression, 0), (flr.Ridge, 1)])
@pytest.mark.parametrize("first", ["fit", "partial_fit"])
@pytest.mark.parametrize("d", [3, 70])
def test_partial_fit_equals_one_fit_on_all_rows_so_far(model, alpha, first, d):
    X, y = gaussian(200, d)
    weights = np.where(np.arange(200) // 20 == 5, 0, np.linspace(1, 2, 200))
    estimator = getattr(model(), first)(X[:20], y[:20], weights[:20])
    for start in range(20, 200, 20):
        estimator.partial_fit(*(array[start : start + 20] for array in (X, y, weights)))
    coef, intercept = exact_fit(X, y, sample_weight=weights, alpha=alpha)
    assert_allclose([*estimator.coef_, estimator.intercept_], [*coef, intercept], rtol=1e-9)
    assert_array_equal(estimator.fit(X[:100], y[:100]).coef_, model().fit(X[:100], y[:100]).coef_)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_a_failed_call_leaves_the_estimator_as_it_was(name, method):
    X, y = gaussian(40, 3)
    bad = X.copy()
    bad[20, 1] = np.nan
    fresh, fitted = getattr(flr, name)(), getattr(flr, name)().partial_fit(X, y)
    before = pickle.dumps(fitted)
    for estimator in (fresh, fitted):
        for arguments in [(bad, y), (bad[:, :2], y), (X, y, -np.ones(40))]:
            with pytest.raises(ValueError, match=r"NaN|features|negative"):
                getattr(estimator, method)(*arguments)
    assert pickle.dumps(fitted) == before
    with pytest.raises(NotFittedError):
        fresh.predict(X)


def test_partial_fit_warns_where_one_pass_is_not_enough():
    with pytest.warns(flr.AccuracyWarning):
        flr.LinearRegression().partial_fit(*conditioned(100, 4, 1e7))


def test_partial_fit_says_when_fit_kept_no_moments():
    X, y = gaussian(5, 1100)
    with pytest.raises(ValueError, match="fit kept no Moments"):
        flr.Ridge().fit(X, y).partial_fit(X, y)


def test_estimators_warn_with_scikit_learns_class(use_solver):
    use_solver(RidgeProblem, "lsmr", max_lsmr_iterations=5)
    X, y = conditioned(100, 30, 1e4)
    with pytest.warns(ConvergenceWarning):
        assert_array_equal(flr.Ridge().fit(csr_array(X), y).n_iter_, [5])


@pytest.mark.parametrize("parameter", [{"alpha": -1}, {"solver": "qr"}, {"max_iter": 0}, {"tol": -1}])
def test_bad_parameters_are_named_at_fit(parameter):
    with pytest.raises(ValueError, match=next(iter(parameter))):
        flr.Ridge(**parameter).fit(*gaussian(9, 2))


def test_what_scikit_learn_converts_is_converted():
    X = pd.DataFrame({"size": pd.Categorical([1, 2, 4, 4]), "age": [3, 1, 4, 1]})
    for y in (pd.Series([1, 5, 2, 7], dtype="category"), np.array([1, 5, 2, 7], "m8[s]")):
        expected = linear_model.Ridge().fit(X, [1, 5, 2, 7]).predict(X)
        assert_allclose(flr.Ridge().fit(X, y).predict(X), expected)
    with pytest.raises(ValueError, match="column 'name'"):
        flr.Ridge().fit(pd.DataFrame({"name": ["a", "b"]}), [1, 2])


def test_coefficients_may_be_set_by_hand():
    model = flr.LinearRegression()
    model.coef_, model.intercept_ = [1, 2], 3
    assert_allclose(model.predict([[1, 1]]), [6])


@pytest.mark.parametrize("shape", [(50, 4), (300, 70), (20, 100)])
@pytest.mark.parametrize("kind", ["plain", "graded", "dependent", "huge", "float32"])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_singular_values_wait_until_they_are_read_and_do_not_need_x(shape, kind, fit_intercept):
    X, y = gaussian(*shape)
    weights = 1 + np.arange(len(y)) % 3
    X = {
        "graded": X * np.geomspace(1, 1e5, shape[1]) ** 3
        if shape[0] > shape[1]
        else X * np.geomspace(1, 1e4, len(y))[:, None],
        "dependent": np.vstack([X[:-1], X[0]])[:, [0, 0, *range(2, shape[1])]],
        "huge": X * 1e200,
        "float32": X.astype(np.float32),
    }.get(kind, X)
    exact = X.astype(float) - fit_intercept * np.average(X.astype(float), axis=0, weights=weights)
    expected, alive = np.linalg.svd(exact * np.sqrt(weights)[:, None], compute_uv=False), weakref.ref(X)
    model = flr.LinearRegression(fit_intercept=fit_intercept).fit(X, y, weights)
    del X
    gc.collect()
    assert alive() is None
    assert "singular_" not in vars(model)
    for fitted in pickle.loads(pickle.dumps(model)), model:
        assert_allclose(fitted.singular_, expected, rtol=1e-9, atol=1e-13 * expected[0])
    assert len(model.fit(*gaussian(9, 2)).singular_) == 2
