"""Sparse fits by conjugate gradients, against the direct solvers on the same data made dense."""

import pickle

import numpy as np
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from oracles import scaled_columns
from problems import dummies
from scipy.sparse import csr_array, hstack, random_array

import fastlinreg as flr
from fastlinreg._solvers.plan import overridden
from fastlinreg._solvers.problem import RidgeProblem


def sparse_problem(n, d, per_row=10, k=1, seed=0):
    random = np.random.default_rng(seed)
    X = csr_array(random_array((n, d), density=per_row / d, random_state=random) * np.exp(random.normal(0, 0.5, d)))
    return X, X @ random.standard_normal((d, k)) + 5 + random.standard_normal((n, k))


def error_of(fit, direct, X, weights=None, fit_intercept=True):
    norms = scaled_columns(X.toarray(), weights, fit_intercept)[1]
    return (
        np.linalg.norm((fit.coef - direct.coef) * norms, axis=-1) / np.linalg.norm(direct.coef * norms, axis=-1)
    ).max()


@given(
    st.sampled_from([(400, 50), (120, 100), (90, 100), (40, 300)]), st.integers(1, 11), st.integers(0, 99), st.data()
)
def test_the_error_is_within_its_estimate(shape, k, seed, data):
    X, Y = sparse_problem(*shape, data.draw(st.sampled_from([2, 6, 30])), k, seed)
    weights, fit_intercept = data.draw(st.sampled_from([None, np.arange(shape[0]) % 4])), data.draw(st.booleans())
    alpha = data.draw(st.sampled_from([0, 1e-6, 1, 1e6, np.geomspace(30, 0.01, k)]))
    options = {"alpha": alpha, "sample_weight": weights, "fit_intercept": fit_intercept}
    with overridden({RidgeProblem: ("cg", "tall")}, usual_cg_steps=500):
        fit = flr.ridge(X, Y, **options)
    direct = flr.ridge(X.toarray(), Y, **options)
    assert error_of(fit, direct, X, weights, fit_intercept) <= fit.error_estimate + direct.error_estimate <= 2e-10
    assert_allclose(fit.intercept, direct.intercept, rtol=1e-7, atol=1e-7)
    assert_allclose(fit.mse, direct.mse, rtol=1e-6, atol=1e-14)


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize("k", [1, 9])
def test_least_squares_has_its_rank_and_condition(k):
    X, Y = sparse_problem(3000, 300, k=k)
    X = hstack([X, csr_array((3000, 2)), csr_array(1.7e9 + np.arange(3000.0)[:, None])], format="csr")
    with overridden({RidgeProblem: ("tall",)}):
        direct = flr.ols(X, Y)
    with overridden({RidgeProblem: ("cg",)}):
        fit = flr.ols(X, Y)
    assert (fit.method, fit.rank, fit.cond) == ("cg", 301, pytest.approx(direct.cond, rel=0.05))
    assert error_of(fit, direct, X) <= fit.error_estimate + direct.error_estimate <= 1e-10


@pytest.mark.parametrize("gap", [0, 1e-9, 1e-6, 1e-4])
def test_a_weak_direction_that_the_target_hides_is_found(gap):
    """Its share of X'y is about the gap, so the target's own iteration would converge without it."""
    X, Y = sparse_problem(4000, 600)
    twin = X[:, [0]]
    twin.data *= 1 + gap * np.cos(np.arange(twin.nnz))
    X = hstack([X, twin], format="csr")
    fit, direct = flr.ols(X, Y), flr.ols(X.toarray(), Y)
    assert fit.rank == direct.rank
    assert error_of(fit, direct, X) <= 2e-10


@pytest.mark.parametrize("alpha", [0, 1e-8])
@pytest.mark.parametrize("is_wide", [False, True])
def test_dependencies_past_the_guarantee_get_the_minimum_norm_solution(alpha, is_wide):
    X, Y = sparse_problem(100, 900) if is_wide else sparse_problem(2000, 280)
    X = X[np.arange(100) % 90] if is_wide else hstack([X, csr_array(dummies(2000, 5, 17) * 3)], format="csr")
    with overridden(max_guaranteed_sparse=10, max_direct_cost=0):
        fit = flr.ridge(X, Y, alpha=alpha)
    assert (fit.method, fit.rank, fit.error_estimate) == ("cg", None, None)
    assert_allclose(fit.coef, flr.ridge(X.toarray(), Y, alpha=alpha).coef, atol=1e-9)


@pytest.mark.parametrize("shape", [(30_000, 1500), (1500, 30_000)])
def test_threads_do_not_change_the_answer(shape):
    X, Y = sparse_problem(*shape, per_row=300_000 // shape[0])
    fits = []
    for count in 1, 2, 5:
        with flr.threads(count):
            fits.append(flr.ridge(X, Y))
    assert fits[0].method == "cg"
    assert_array_equal(fits[1].coef, fits[0].coef)
    assert_array_equal(fits[2].coef, fits[0].coef)


def test_a_path_shares_its_sweeps():
    X, Y = sparse_problem(500, 80, k=2)
    with overridden({RidgeProblem: ("tall",)}):
        direct = flr.ridge_path(X, Y, alphas=11)
    with overridden({RidgeProblem: ("cg",)}):
        assert_allclose(flr.ridge_path(X, Y, alphas=11).coefs, direct.coefs, atol=1e-9)


@pytest.mark.parametrize("value", [1, 0.1])
def test_long_sums_of_equal_terms_do_not_drift(value):
    n, random = 10**6, np.random.default_rng(0)
    levels, effects = np.where(random.random(n) < 0.2, 1, random.integers(2001, size=n)), random.normal(size=2001) / 3
    X = csr_array((np.full(n, float(value)), levels, np.arange(n + 1)))[:, 1:]
    with overridden({RidgeProblem: ("cg",)}):
        fit = flr.ols(X, effects[levels])
    exact, norms = (effects[1:] - effects[0]) / value, np.sqrt(np.bincount(levels)[1:])
    assert np.linalg.norm((fit.coef - exact) * norms) / np.linalg.norm(exact * norms) <= fit.error_estimate <= 1e-10
    assert fit.intercept == pytest.approx(effects[0], abs=1e-10)


@pytest.mark.parametrize("seed", range(6))
def test_an_empty_row_under_a_tiny_alpha(seed):
    X, Y = sparse_problem(300, 1200, seed=seed)
    X = csr_array(X * (np.arange(300) > 0)[:, None])
    fit, direct = (flr.ridge(form, Y, alpha=1e-7) for form in (X, X.toarray()))
    assert error_of(fit, direct, X) <= fit.error_estimate + direct.error_estimate <= 2e-10


@pytest.mark.parametrize("gap", [1e-9, 1e-7, 1e-5])
def test_past_the_guarantee_nearly_equal_columns_are_not_taken_for_equal(gap):
    X, Y = sparse_problem(2000, 300)
    twin = X[:, [0]]
    twin.data *= 1 + gap * np.cos(np.arange(twin.nnz))
    X = hstack([X, twin], format="csr")
    with overridden({RidgeProblem: ("cg", "tall")}, max_guaranteed_sparse=10):
        assert error_of(flr.ols(X, Y), flr.ols(X, Y, refine=True), X) <= 1e-7


def test_nor_are_they_beside_a_milder_dependence():
    X, Y = sparse_problem(2000, 300)
    twins = X[:, [5]], X[:, [0]]
    for twin, gap in zip(twins, (5e-3, 2e-10), strict=True):
        twin.data *= 1 + gap * np.cos(np.arange(twin.nnz))
    X = hstack([X, *twins], format="csr")
    with overridden({RidgeProblem: ("cg", "lsmr", "tall")}, max_guaranteed_sparse=10):
        assert error_of(flr.ols(X, Y), flr.ols(X, Y, refine=True), X) <= 1e-7


@pytest.mark.parametrize("size", [1e80, 1e110])
def test_one_huge_column_in_wide_dense_rows_only_shrinks_its_coefficient(size):
    X, y = np.hsplit(np.random.default_rng(0).standard_normal((10, 81)), [80])
    units = np.where(np.arange(80) == 3, 1e20, 1), np.where(np.arange(80) == 3, size, 1)
    expected, found = (flr.ridge(X * unit, y).coef * unit for unit in units)
    np.testing.assert_allclose(found, expected, rtol=1e-10)


@pytest.mark.parametrize(("shape", "size"), [((3000, 400), 1e-200), ((3000, 400), 1e130), ((140, 200), 1e100)])
def test_one_extreme_column(shape, size):
    X, Y = sparse_problem(*shape, per_row=10 if shape[0] > 200 else 150)
    X = csr_array(X * np.where(np.arange(shape[1]) == 3, size, 1))
    with overridden({RidgeProblem: ("tall",)}):
        direct = flr.ridge(X, Y)
    assert_allclose(flr.ridge(X, Y).coef, direct.coef, rtol=1e-9)


@pytest.mark.parametrize(
    ("estimator", "shape"),
    [(flr.LinearRegression, (4000, 1100)), (flr.Ridge, (2000, 900)), (flr.LinearRegression, (30, 200))],
)
@pytest.mark.parametrize("pickled", [False, True])
def test_partial_fit_goes_on_from_a_fit_that_formed_no_sums(estimator, shape, pickled):
    X, Y = sparse_problem(2 * shape[0], shape[1])
    X = X if shape[0] > shape[1] else X.toarray()
    first, labels = X[: shape[0]].copy(), Y[: shape[0]].copy()
    model = estimator().fit(first, labels)
    first *= 0
    labels *= 0
    if pickled:
        stored = pickle.dumps(model)
        assert b"Block" not in stored
        model = pickle.loads(stored)
    assert_allclose(model.partial_fit(X[shape[0] :], Y[shape[0] :]).coef_, estimator().fit(X, Y).coef_, atol=1e-8)
