"""Solvers that are tried only for speed must give the answers of those that they spare."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from oracles import relative_error, scaled_columns, worst_violation
from problems import conditioned, dummies, gaussian, in_batches
from scipy.sparse import csr_array, hstack, random_array

import fastlinreg as flr
from fastlinreg._solvers.plan import overridden
from fastlinreg._solvers.problem import RidgeProblem


@given(st.integers(2, 3000), st.integers(1, 60), st.integers(0, 7), st.sampled_from([0, 1e-3, 50]), st.data())
def test_the_small_solver_agrees_with_the_general_one(n, d, digits, alpha, data):
    X, y = conditioned(n, d, 10.0**digits, noise=data.draw(st.sampled_from([0, 1e-3, 10])))
    weights = np.arange(n) % 3 + 0.0 if data.draw(st.booleans()) else None
    norms = X.std(axis=0)
    X = pd.DataFrame(X).add_prefix("x") if data.draw(st.booleans()) else X
    options = {"alpha": alpha, "fit_intercept": data.draw(st.booleans())}
    fit, y = (
        data.draw(st.sampled_from([flr.ridge, partial(flr.lasso, l1_ratio=0)])),
        data.draw(st.sampled_from([y, y[:, None]])),
    )
    if data.draw(st.booleans()) and digits < 3 and n > 3 * d:
        X, y, weights = flr.moments(X, y, weights), None, None
    small = fit(X, y, sample_weight=weights, **options)
    with overridden({RidgeProblem: ("tall",)}) as answered:
        general = fit(X, y, sample_weight=weights, **options)
    assert answered == [(RidgeProblem, "tall")]
    for name in ("n_rows", "feature_names", "rank", "converged", "n_iter"):
        assert getattr(small, name) == getattr(general, name), name
    assert np.linalg.norm((small.coef - general.coef) * norms) <= 2e-10 * np.linalg.norm(general.coef * norms)
    assert_allclose(small.r2, general.r2, atol=1e-11, strict=True)
    assert small.cond == pytest.approx(general.cond, rel=1e-6 + 1e-15 * general.cond**2)


@pytest.mark.parametrize("slip", [0, 1e-13, 1e-11])
@pytest.mark.parametrize("constant", [0, 1, 0.3])
def test_a_total_that_is_nearly_whole_meets_the_guarantee(slip, constant):
    X = np.random.default_rng(0).integers(-9, 9, (300, 3)) * 2.0**10
    ratio = 1 + np.round(slip * 2.0**46) / 2.0**46  # its products are exact
    X = np.column_stack([X, ratio * X[:, 0], X[:, 1] + X[:, 2] + np.round(constant * 2**20) / 2**20, dummies(300, 4)])
    y = gaussian(300, 1)[1]
    fit = flr.ols(X, y)
    assert fit.rank == 6
    assert relative_error(fit.coef, X, y) <= fit.error_estimate <= 1e-10


def test_dependent_dummies_at_size_equal_the_fit_without_a_level():
    X, y = gaussian(50_000, 3)
    levels = dummies(len(y), 5)
    y = y + levels @ np.arange(5)
    fit, reduced = flr.ols(np.hstack([X, levels]), y), flr.ols(np.hstack([X, levels[:, 1:]]), y, refine=True)
    effects = np.append(0, reduced.coef[3:])
    assert_allclose(fit.coef, np.append(reduced.coef[:3], effects - effects.mean()), rtol=0, atol=1e-11)
    assert fit.mse == pytest.approx(reduced.mse, rel=1e-11)


@pytest.mark.parametrize(("n", "d"), [(400, 30), (400, 200), (30, 300), (200, 900)])
def test_cond_with_dependent_or_many_columns(n, d):
    X, y = gaussian(n, d)
    X = np.column_stack([X * np.geomspace(1, 1e3, d), X[:, :3].sum(axis=1), dummies(n, 4)])
    values = np.linalg.svd(scaled_columns(X, None, True)[0], compute_uv=False)
    for fit in flr.ols(X, y), flr.ridge(X, y):
        assert fit.rank == min(n - 1, d + 3)
        assert fit.cond == pytest.approx(values[0] / values[fit.rank - 1], rel=1e-6 if fit.rank <= 128 else 0.05)


def sparse_problem(n, d):
    random = np.random.default_rng(0)
    X = random_array((n, d - 3), density=8 / d, format="csr", random_state=random) * 2.0 ** (np.arange(d - 3) % 3)
    filled = np.column_stack([1e9 + random.standard_normal(n), np.full(n, 0.1), np.zeros(n)])
    X = csr_array(hstack([X, csr_array(filled)]))
    return X, X[:, :-3] @ random.standard_normal((d - 3, 2)) + 1e3 + random.standard_normal((n, 2))


@pytest.mark.parametrize("n", [300, 3000])
@pytest.mark.parametrize("options", [{}, {"standardize": True, "alpha": 300}, {"sample_weight": 0}])
def test_conjugate_gradients_meet_the_guarantee(n, options):
    X, y = sparse_problem(n, 1100)
    options = options | {"sample_weight": np.arange(n) % 3} if "sample_weight" in options else options
    fit, direct = flr.ridge(X, y, **options), flr.ridge(X.toarray(), y, **options)
    assert (fit.method, fit.converged, fit.rank) == ("cg", True, None)
    lengths = scaled_columns(X.toarray(), options.get("sample_weight"), True)[1]
    assert np.linalg.norm((fit.coef - direct.coef) * lengths) <= fit.error_estimate * np.linalg.norm(
        direct.coef * lengths
    )
    assert fit.error_estimate <= 1e-10
    assert_array_equal(fit.coef[:, -2:], 0)
    assert_allclose(fit.mse, direct.mse, rtol=1e-8)
    assert_allclose(fit.predict(X), direct.predict(X), rtol=1e-7)


@pytest.mark.parametrize("alpha", [1e-9, 0.03])
def test_a_weak_penalty_is_solved_directly(alpha):
    X, y = sparse_problem(1000, 1100)
    fit = flr.ridge(X, y[:, 0], alpha=alpha)
    assert fit.error_estimate <= 1e-10
    assert_allclose(fit.coef, flr.ridge(in_batches(X, y[:, 0], size=500), alpha=alpha).coef, rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize("alpha", [3e-3, 1e-5])
def test_a_large_support_of_very_sparse_columns(alpha):
    X, y = sparse_problem(800, 900)
    X = X[:, :-3]
    fit = flr.lasso(X, y[:, 0], alpha=alpha)
    assert np.count_nonzero(fit.coef) > 300
    assert worst_violation(fit.coef, fit.intercept, X.toarray(), y[:, 0], alpha) <= 1e-6


def test_trial_sweeps_do_not_use_up_the_estimators_iterations():
    random = np.random.default_rng(0)
    X = csr_array(random.standard_normal((1000, 1000)) * (random.random((1000, 1000)) < 0.005))
    assert flr.Lasso(alpha=1e-4).fit(X, X @ random.standard_normal(1000) + random.standard_normal(1000)).n_iter_ < 200


@pytest.mark.parametrize("spread", [1, 1.15, 30])
@pytest.mark.parametrize("alpha", [0, 1, 1e5])
def test_cond_of_wide_data_without_a_second_exact_gram_matrix(spread, alpha):
    X, y = gaussian(320, 1500)
    X = (X + 0.3 * X[:, :1]) / (X + 0.3 * X[:, :1]).std(axis=0) * np.geomspace(1, spread, 1500)
    values, fit = np.linalg.svdvals(scaled_columns(X)[0]), flr.ridge(X, y, alpha=alpha)
    assert (fit.rank, fit.cond) == (319, pytest.approx(values[0] / values[318], rel=0.05))


@pytest.mark.parametrize("shape", [(400, 420), (200, 260), (700, 1500)])
def test_cond_of_nearly_square_data(shape):
    X, y = gaussian(*shape)
    values = np.linalg.svdvals(scaled_columns(X)[0])
    assert flr.ridge(X, y, alpha=1e-3).cond == pytest.approx(values[0] / values[shape[0] - 2], rel=0.05)
