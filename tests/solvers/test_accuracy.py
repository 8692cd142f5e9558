"""The guarantee: within 1e-10 of the exact solution up to a condition number of 1e10, and an honest estimate."""

import warnings

import numpy as np
import pytest
from oracles import exact_fit, relative_error, scaled_columns
from problems import conditioned, dummies, gaussian, in_batches
from scipy.sparse import csr_array

import fastlinreg as flr

CONDITIONS = [1, 1e2, 1e4, 1e6, 1e8, 5e9]


def assert_meets_guarantee(fit, X, y, **problem):
    assert relative_error(fit.coef, X, y, **problem) <= fit.error_estimate <= 1e-10


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize("condition", CONDITIONS)
@pytest.mark.parametrize("noise", [0, 1e-3, 10])
def test_small_problems(condition, noise):
    X, y = conditioned(300, 6, condition, noise=noise)
    fit = flr.ols(X, y)
    assert_meets_guarantee(fit, X, y)
    assert fit.intercept == pytest.approx(exact_fit(X, y)[1], rel=1e-10)
    assert fit.rank == 6
    assert fit.cond == pytest.approx(np.linalg.cond(scaled_columns(X)[0]), rel=1e-3)


@pytest.mark.parametrize(
    ("condition", "method"),
    [(10, "cholesky"), (1e3, "cholesky+refinement"), (1e5, "cholesky+refinement"), (5e9, "qr+refinement")],
)
def test_tall_problems_take_the_first_stage_that_will_do(condition, method):
    X, y = conditioned(250_000, 4, condition)
    fit = flr.ols(X, y)
    assert_meets_guarantee(fit, X, y)
    assert fit.method == method


@pytest.mark.parametrize("condition", CONDITIONS)
@pytest.mark.parametrize("form", ["array", "batches", "sparse"])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_weighted_problems_in_every_form(condition, form, fit_intercept):
    X, y = conditioned(2000, 5, condition / 2)
    weights = np.random.default_rng(0).exponential(size=2000)
    if form == "batches":
        fit = flr.ols(in_batches(X, y, weights, size=77), fit_intercept=fit_intercept)
    else:
        fit = flr.ols(csr_array(X) if form == "sparse" else X, y, sample_weight=weights, fit_intercept=fit_intercept)
    assert_meets_guarantee(fit, X, y, sample_weight=weights, fit_intercept=fit_intercept)


@pytest.mark.parametrize("condition", CONDITIONS)
@pytest.mark.parametrize("alpha", [1e-14, 1e-6, 1, 1e12])
def test_ridge(condition, alpha):
    X, y = conditioned(300, 6, condition)
    assert_meets_guarantee(flr.ridge(X, y, alpha=alpha), X, y, alpha=alpha)


@pytest.mark.parametrize("condition", CONDITIONS)
@pytest.mark.parametrize("d", [25, 90])
@pytest.mark.parametrize(("alpha", "spread"), [(0, 0), (0, 5), (1e-7, 2)])
def test_wide_problems(condition, d, alpha, spread):
    X, y = conditioned(12, d, condition, spread=spread)
    fit = flr.ridge(X, y, alpha=alpha)
    assert_meets_guarantee(fit, X, y, alpha=alpha)
    values = np.linalg.svd(scaled_columns(X)[0], compute_uv=False)
    assert fit.rank == 11
    assert fit.cond == pytest.approx(values[0] / values[10], rel=1e-2)


def test_a_weak_signal_is_refined_although_the_columns_are_well_conditioned():
    X, noise = conditioned(100_000, 4, 60, noise=1)
    fit = flr.ols(X, noise)
    y = noise - fit.predict(X) + 1e-7 * fit.predict(X)
    assert_meets_guarantee(flr.ols(X, y), X, y)


@pytest.mark.parametrize("condition", [1e3, 1e8])
def test_dependent_and_ill_conditioned_at_once(condition):
    X, y = conditioned(500, 5, condition)
    X = np.column_stack([X, dummies(500, 3, 4), 8 * X[:, 0]])
    fit = flr.ols(X, y)
    assert_meets_guarantee(fit, X, y)
    assert fit.rank == 10


@pytest.mark.parametrize("condition", [1, 1e3, 1e5, 1e7, 1e9, 1e11])
@pytest.mark.parametrize("noise", [0, 1])
@pytest.mark.parametrize("one_pass", ["moments", "refine=False"])
def test_one_pass_is_honest_and_warns(condition, noise, one_pass):
    X, y = conditioned(1000, 6, condition, noise=noise)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fit = flr.ols(flr.moments(X, y)) if one_pass == "moments" else flr.ols(X, y, refine=False)
    assert relative_error(fit.coef, X, y) <= fit.error_estimate
    assert fit.method == "cholesky"
    assert [w.category for w in caught] == [flr.AccuracyWarning] * (fit.error_estimate > 1e-6)
    assert all(w.filename == __file__ for w in caught)


def test_one_pass_does_not_take_a_near_dependency_for_an_exact_one():
    random = np.random.default_rng(0)
    a, b, c, e = random.standard_normal((4, 1000))
    for X, y in [
        (np.column_stack([a, a + 1e-9 * c]), a + e),  # the labels give it away
        (np.column_stack([a, b, np.pi * a + b + 1e-9 * c]), a + b),  # the ratio does
    ]:
        with pytest.warns(flr.AccuracyWarning):
            flr.ols(flr.moments(X, y))
        assert flr.ols(X, y).rank == X.shape[1]


@pytest.mark.parametrize("condition", [1e11, 1e12, 1e13])
def test_the_estimate_stays_honest_beyond_the_guarantee(condition):
    X, y = conditioned(300, 6, condition)
    fit = flr.ols(X, y)
    assert fit.rank == 6
    assert relative_error(fit.coef, X, y) <= fit.error_estimate


def test_refine_true_refines_a_large_easy_problem():
    X, y = gaussian(100_000, 3)
    assert flr.ols(X, y).method == "cholesky"
    assert relative_error(flr.ols(X, y, refine=True).coef, X, y) < 2e-16


@pytest.mark.parametrize("noise", [1, 1e-4, 1e-9])
@pytest.mark.parametrize("alpha", [0, 1e-6])
def test_mse_keeps_its_digits_when_the_fit_is_nearly_exact(noise, alpha):
    X, y = gaussian(100_000, 3, noise=noise)
    fit = flr.ridge(X, y, alpha=alpha)
    assert fit.mse == pytest.approx(((y - fit.predict(X)) ** 2).mean(), rel=1e-5, abs=0)


@pytest.mark.parametrize("condition", [1.5, 1e3, 1e8])
def test_the_condition_number_of_many_columns_is_estimated_closely(condition):
    X, y = conditioned(600, 200, condition)
    assert flr.ols(X, y).cond == pytest.approx(np.linalg.cond(scaled_columns(X)[0]), rel=0.03)


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_one_pass_warns_when_one_row_makes_the_columns_look_equal(fit_intercept):
    X = np.random.default_rng(0).standard_normal((100, 3))
    X[0] = 999_999_999
    with pytest.warns(flr.AccuracyWarning):
        flr.ols(flr.moments(X, X @ [1, 2, 3]), fit_intercept=fit_intercept)


def test_one_pass_accepts_standardised_dummies_and_changes_of_unit():
    X, y = gaussian(1000, 2)
    levels = np.eye(4)[np.random.default_rng(0).integers(4, size=1000)]
    X = np.column_stack([X, X[:, 0] * 0.45359237, (levels - levels.mean(axis=0)) / levels.std(axis=0)])
    np.testing.assert_allclose(flr.ols(flr.moments(X, y)).coef, flr.ols(X, y).coef, rtol=1e-9)
