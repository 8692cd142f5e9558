"""Diagnostics of sparse rows and categories, which are never made dense, against those of the same rows as an array."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from problems import gaussian
from scipy.sparse import csr_array

import fastlinreg as flr

N = 900
WEIGHTS = np.arange(N) % 7 * 0.5


@pytest.fixture(params=["category", "sparse"])
def forms(request):
    X, y = gaussian(N, 2)
    X[:, 0] += 1.7e9
    levels = np.arange(N) % 60
    dense = np.column_stack([X, np.eye(60)[levels][:, 1:]])
    table = pd.DataFrame(X).add_prefix("x").assign(kind=pd.Categorical(levels))
    return table if request.param == "category" else csr_array(dense), dense, y * (1 + levels)


@pytest.mark.parametrize(
    "options",
    [
        {"cov": "HC1"},
        {"cov": "HC3"},
        {"cov": "HAC"},
        {"cov": "cluster", "groups": np.arange(N) // 4},
        {"cov": "cluster", "groups": [np.arange(N) // 2, np.arange(N) // 4]},
    ],
)
@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_robust_errors(forms, options, weights):
    ours, dense = (flr.inference(X, forms[2], sample_weight=weights, **options) for X in forms[:2])
    assert_allclose(ours.std_err, dense.std_err, rtol=1e-9)
    assert ours.f == pytest.approx(dense.f, rel=1e-8)


def test_influence(forms):
    ours, dense = (flr.influence(X, forms[2], sample_weight=WEIGHTS) for X in forms[:2])
    assert_allclose(ours.leverage, dense.leverage, rtol=1e-10)
    assert_allclose(ours.studentized, dense.studentized, atol=1e-10)


def test_leave_one_out(forms):
    X = flr.source(*forms[::2], drop_first=True) if isinstance(forms[0], pd.DataFrame) else flr.source(*forms[::2])
    assert_allclose(flr.ridge_cv(X, alphas=5).mse, flr.ridge_cv(*forms[1:], alphas=5).mse, rtol=1e-10)


@pytest.mark.parametrize("quiet", [1e-3, 1e-6])
def test_levels_far_quieter_than_the_rest_keep_their_digits(quiet):
    levels = np.arange(N) % 60
    y = 0.1 * levels + np.random.default_rng(0).standard_normal(N) * np.where(levels < 2, quiet, 1)
    found = flr.inference(csr_array(np.eye(60)[levels][:, 1:]), y, cov="HC0").std_err[1]
    assert found == pytest.approx(
        np.sqrt((y[levels == 0].var() + y[levels == 1].var()) / 15), rel=1e-8 + 1e-16 / quiet**2
    )


def test_a_huge_row_without_weight():
    X, y = gaussian(50, 2)
    expected = flr.inference(X[1:], y[1:], cov="HC3").std_err
    X[0] = 1e200
    assert_allclose(flr.inference(X, y, cov="HC3", sample_weight=np.arange(50) > 0).std_err, expected)


@pytest.mark.parametrize("cov", ["HC0", "HC3", "HAC"])
def test_a_row_of_no_weight_may_hold_the_largest_numbers(cov):
    X, y = np.hsplit(np.random.default_rng(0).standard_normal((300, 4)) / 100, [3])
    expected = flr.inference(X, y[:, 0], cov=cov, sample_weight=np.arange(300) > 0).std_err
    X[0] = 1e308
    with np.errstate(all="ignore"):
        found = flr.inference(X, y[:, 0], cov=cov, sample_weight=np.arange(300) > 0).std_err
    np.testing.assert_allclose(found, expected, rtol=1e-10)
