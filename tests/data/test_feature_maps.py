import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import exact_fit
from problems import gaussian, in_batches
from scipy.sparse import csr_array
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import PolynomialFeatures, SplineTransformer, StandardScaler

import fastlinreg as flr


@pytest.mark.parametrize(("d", "degree"), [(1, 5), (3, 1), (3, 3), (5, 2)])
def test_polynomial_is_scikit_learns(d, degree):
    X, y = gaussian(200, d)
    table = pd.DataFrame(X).add_prefix("c")
    theirs = PolynomialFeatures(degree, include_bias=False).fit(table)
    expected = flr.ridge(theirs.transform(table), y)
    for rows in flr.source(table, y), in_batches(table, y, size=7), flr.source(csr_array(X), y):
        fit = flr.ridge(rows.polynomial(degree))
        assert_allclose(fit.coef, expected.coef, atol=1e-11)
        assert_allclose(fit.predict(X), expected.predict(theirs.transform(table)))
    assert flr.ols(flr.source(table, y).polynomial(degree)).feature_names == tuple(theirs.get_feature_names_out())


def test_the_worked_quadratic():
    x = np.arange(6.0)
    fit = flr.ols(flr.source(x[:, None], (x - 1) ** 2).polynomial(2))
    assert (fit.intercept, *fit.coef) == pytest.approx((1, -2, 1))
    assert fit.feature_names == ("x0", "x0^2")


@pytest.mark.parametrize(
    "fitter",
    [
        flr.ols,
        lambda rows: flr.ols(flr.moments(rows)),
        lambda rows: flr.lasso_cv(rows, alphas=3).fit,
        lambda rows: flr.ridge_cv(rows, alphas=3).fit,
        lambda rows: flr.gradient_descent(rows, momentum=True),
        lambda rows: flr.kernel_ridge(rows),
        lambda rows: (learner := flr.RLS(), learner.update(rows))[0],
    ],
)
def test_every_model_predicts_from_raw_rows(fitter):
    X, y = gaussian(80, 2)
    table, expanded = (
        pd.DataFrame(X, columns=["a", "b"]),
        PolynomialFeatures(2, include_bias=False).fit_transform(np.sin(X)),
    )
    rows = flr.source(table, y).map(np.sin).polynomial(2)
    model, expected = pickle.loads(pickle.dumps(fitter(rows))), fitter(flr.source(expanded, y)).predict(expanded)
    for raw in X, table[["b", "a"]], flr.source(table), rows:
        assert_allclose(model.predict(raw), expected)
    with pytest.raises(ValueError, match="this Source has another"):
        model.predict(flr.source(table).map(np.cos))
    assert model.predict(X[:0]).shape == (0,)
    with pytest.raises(ValueError, match="fitted on 2, before its feature map"):
        model.predict(expanded)


def test_selected_moments_and_a_column_of_folds():
    X, y = gaussian(60, 2)
    table = pd.DataFrame(X, columns=["a", "b"])
    fit = flr.ols(flr.moments(flr.source(table, y).polynomial(2)).select(["a b"]))
    coef, intercept = exact_fit(X[:, :1] * X[:, 1:], y)
    assert_allclose(fit.predict(table), X.prod(axis=1) * coef + intercept)

    folds = np.arange(60) % 3
    found = flr.ridge_cv(flr.source(table.assign(fold=folds), y).polynomial(2), cv="fold")
    expected = flr.ridge_cv(flr.source(table, y).polynomial(2), cv=folds)
    assert_allclose(found.fit.predict(table), expected.fit.predict(table))


@pytest.mark.parametrize(
    "transformer",
    [
        StandardScaler(copy=False),
        StandardScaler().set_output(transform="pandas"),
        SplineTransformer(sparse_output=True),
    ],
)
@pytest.mark.parametrize("store", [np.array, lambda X: pd.DataFrame(X, columns=list("abc"), copy=True)])
def test_a_fitted_transformer(transformer, store):
    X, y = gaussian(100, 3)
    given = store(X)
    fit = flr.ridge(flr.source(given, y).map(transformer.fit(store(X)).transform))
    assert_allclose(fit.predict(given), flr.ridge(Z := transformer.transform(store(X)), y).predict(Z))
    assert_array_equal(given, X)


def test_missing_values_through_a_map():
    X, y = gaussian(30, 2)
    holed = np.where(np.arange(60).reshape(30, 2) == 41, np.nan, X)
    splines = SplineTransformer().fit(X).transform
    for expand in (lambda rows: rows.polynomial(2), lambda rows: rows.map(splines)):
        with pytest.raises(ValueError, match=r"^X holds NaN or a missing value at row 20, column 1"):
            flr.ridge(expand(flr.source(holed, y)))
        fit = flr.ridge(expand(flr.source(X, y)))
        assert_allclose(fit.predict(flr.source(holed)), np.where(np.arange(30) == 20, np.nan, fit.predict(X)))
    impute = SimpleImputer().fit(holed).transform
    assert_allclose(flr.ols(flr.source(holed, y).map(impute)).coef, exact_fit(impute(holed), y)[0])


@pytest.mark.parametrize(
    ("expand", "error", "text"),
    [
        (lambda rows: rows.polynomial(0), ValueError, "degree"),
        (lambda rows: rows.polynomial(10**9), ValueError, "more than 20,000 monomials"),
        (lambda rows: rows.map(lambda X: X * 1e200).polynomial(2), ValueError, "After the feature map, X holds inf"),
        (lambda rows: rows.map(StandardScaler()), TypeError, "transform"),
        (lambda rows: rows.map(lambda X: X[:, 0]), TypeError, "2-D array"),
        (lambda rows: rows.map(lambda X: X @ X.T), ValueError, "each row alone"),
        (lambda rows: rows.map(StandardScaler().fit_transform), ValueError, "each row alone"),
    ],
)
def test_bad_maps(expand, error, text):
    with pytest.raises(error, match=text):
        flr.ols(expand(flr.source(*gaussian(30, 2))))


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, pa.table])
def test_lagged_tables(kind):
    table = kind({"day": list("uvwxyz"), "a": [0, 1, 2, 3, 4, 5], "b": [10.0, 11, 12, 13, 14, 15]})
    X, y = flr.lagged(table, "b", lags=3, horizon=2)
    assert_array_equal(np.asarray(X), [[0, 10, 1, 11, 2, 12], [1, 11, 2, 12, 3, 13]])
    assert_array_equal(np.asarray(y), [14, 15])
    assert flr.ols(X, y).feature_names == ("a[t-2]", "b[t-2]", "a[t-1]", "b[t-1]", "a[t]", "b[t]")
    assert_array_equal(np.asarray(flr.lagged(table, "b", lags=2, features=["a"])[0]), [[0, 1], [1, 2], [2, 3], [3, 4]])
    for target, lags, text in [("c", 1, "no column 'c'"), ("day", 1, "'day'"), ("a", 6, "at least")]:
        with pytest.raises(ValueError, match=text):
            flr.lagged(table, target, lags=lags)


def test_lagged_arrays_are_views_of_one_copy():
    series = np.arange(1000.0)
    X, y = flr.lagged(series, 0, lags=400)
    series[:] = 0
    assert_array_equal(np.column_stack([X, y]), np.arange(600)[:, None] + np.arange(401))
    assert np.shares_memory(X[0], X[1])
    assert_array_equal(flr.lagged([[1, 2], [3, 4], [5, 6]], 0, lags=2, features=[1])[0], [[2, 4]])
