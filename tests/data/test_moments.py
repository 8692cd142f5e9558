import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import exact_fit, exact_moments
from problems import gaussian

import fastlinreg as flr


@pytest.mark.parametrize("k", [None, 2])
def test_attributes_against_exact_arithmetic(k):
    X, y = gaussian(500, 3, k=k)
    weights = np.linspace(0, 2, 500)
    moments = flr.moments(X, y, weights)
    weight, means, products = (np.array(a, float) for a in exact_moments(np.column_stack([X, y]), weights))
    targets = slice(3, None) if k else 3
    assert (moments.n, moments.weight, moments.feature_names) == (500, pytest.approx(weight), None)
    for found, exact in [
        (moments.mean_x, means[:3]),
        (moments.mean_y, means[targets]),
        (moments.xx, products[:3, :3]),
        (moments.xy, products[:3, targets]),
        (moments.yy, products[targets, targets]),
    ]:
        assert_allclose(found, exact, rtol=1e-12, strict=True)


def test_merging_sorted_timestamps_loses_no_digits():
    random = np.random.default_rng(0)
    X, y = 1.7e9 + np.sort(random.random(3000))[:, None], random.standard_normal(3000)
    merged = sum(flr.moments(X[i : i + 7], y[i : i + 7]) for i in range(0, 3000, 7))
    exact = exact_moments(np.column_stack([X, y]))[2].astype(float)
    assert_allclose([merged.xx[0, 0], merged.xy[0]], exact[0], rtol=1e-13)


def test_merging_rows_of_very_different_sizes():
    X, y = gaussian(60, 2)
    X[:20] *= 1e120
    X[20:40] *= 1e-120
    merged = sum(flr.moments(X[i : i + 20], y[i : i + 20]) for i in (40, 20, 0))
    assert_allclose(merged.xx, exact_moments(X)[2].astype(float), rtol=1e-12)
    assert_allclose(flr.ols(merged).coef, exact_fit(X, y)[0], rtol=1e-12)


def test_merge_and_select_go_by_name():
    X, y = gaussian(80, 3)
    table = pd.DataFrame(X, columns=list("abc"))
    merged = flr.moments(table[:30], y[:30]) + flr.moments(table[30:][list("cab")], y[30:])
    assert merged.feature_names == ("a", "b", "c")
    assert_allclose(merged.xx, np.cov(X.T, ddof=0) * 80)
    for features in (["c", "a"], [2, 0], np.array([-1, 0])):
        fit = flr.ols(merged.select(features))
        assert fit.feature_names == ("c", "a")
        assert_allclose(fit.coef, exact_fit(X[:, [2, 0]], y)[0])


def test_what_cannot_be_merged_or_selected():
    X, y = gaussian(9, 3)
    named, plain = flr.moments(pd.DataFrame(X, columns=list("abc")), y), flr.moments(X, y)
    for action, error, message in [
        (lambda: named + named.select(["a", "b"]), ValueError, "only one has 'c'"),
        (lambda: plain + plain.select([0]), ValueError, "3 features and 1 targets"),
        (lambda: plain + flr.moments(X, X), ValueError, "against 3 and 3"),
        (lambda: plain + 1, TypeError, "unsupported"),
        (lambda: named.select(["z"]), ValueError, "no column 'z'"),
        (lambda: named.select("a"), TypeError, "must be a list"),
        (lambda: named.select([True]), TypeError, "names or positions"),
        (lambda: plain.select(["a"]), ValueError, "no column names"),
        (lambda: plain.select([3]), ValueError, "no feature at position 3"),
        (lambda: plain.select([]), ValueError, "at least one"),
        (lambda: flr.ols(plain, refine=True), ValueError, "needs the rows"),
    ]:
        with pytest.raises(error, match=message):
            action()


def test_moments_are_immutable():
    moments = flr.moments(*gaussian(9, 2))
    with pytest.raises(ValueError, match="read-only"):
        moments.xx[0, 0] = 1
    with pytest.raises(AttributeError):
        moments.n = 1


def test_a_one_shot_iterator_of_batches():
    X, y = gaussian(100, 3)
    moments = flr.moments((X[i : i + 2], y[i : i + 2]) for i in range(0, 100, 2))
    assert_allclose(flr.ols(moments).coef, exact_fit(X, y)[0], rtol=1e-12)


def test_from_covariance_gives_the_best_linear_predictor():
    moments = flr.Moments.from_covariance([[2, 1], [1, 2]], [4, 5], var_y=20, mean_x=[1, 1], mean_y=10)
    fit = flr.ols(moments)
    assert_allclose([*fit.coef, fit.intercept, fit.mse, fit.r2], [1, 2, 7, 6, 0.7])
    assert fit.n_rows is None
    with pytest.raises(ValueError, match="Give from_covariance an n"):
        flr.ridge(moments)
    with pytest.raises(ValueError, match="Give from_covariance an n"):
        moments + moments


def test_from_covariance_without_the_targets_variance():
    fit = flr.ols(flr.Moments.from_covariance([[4, 2], [2, 1]], [[10, 2], [5, 1]]))
    assert_allclose(fit.coef, [[2, 1], [0.4, 0.2]])
    assert_array_equal([fit.mse, fit.r2], np.nan)


def test_from_covariance_with_a_count_stands_for_those_rows():
    X, y = gaussian(40, 3)
    table = pd.DataFrame(np.column_stack([X, y]), columns=list("abcy"))
    covariance, names = table.cov(ddof=0), list("abc")
    moments = flr.Moments.from_covariance(
        covariance.loc[names, names],
        covariance.loc[names[::-1], "y"],
        mean_x=table[names].mean(),
        mean_y=y.mean(),
        n=40,
    )
    path, fit = flr.ridge_path(moments, alphas=[3] * 9), flr.ridge(moments, alpha=3)
    coef, intercept = exact_fit(X, y, alpha=3)
    assert_allclose([*fit.coef, fit.intercept], [*coef, intercept])
    assert_allclose(path.coefs[0], coef)
    assert fit.feature_names == ("a", "b", "c")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"cov_x": [1, 2]}, "square"),
        ({"cov_x": [[1, 0.5], [0, 1]]}, "not symmetric"),
        ({"cov_x": [[1, 2], [2, 1]]}, "not positive semi-definite"),
        ({"cov_x": [[-1, 0], [0, 1]]}, "negative variance"),
        ({"cov_x": [[np.nan, 0], [0, 1]]}, "cov_x must be finite"),
        ({"cov_xy": [1]}, "cov_xy must have a row for each"),
        ({"var_y": 1}, "var_y is less than"),
        ({"mean_x": [1]}, "mean_x must have 2 values"),
        ({"n": 0}, "n must be at least 1"),
    ],
)
def test_impossible_covariances(change, message):
    with pytest.raises(ValueError, match=message):
        flr.Moments.from_covariance(**{"cov_x": np.eye(2), "cov_xy": [1, 1], **change})
