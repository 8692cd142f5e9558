"""Which solver runs, and that every one of them gives the answer."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracles import exact_fit, relative_error, worst_violation
from problems import conditioned, gaussian, in_batches
from scipy.sparse import csr_array, hstack, random_array

import fastlinreg as flr
from fastlinreg._solvers.plan import Shape, Thresholds, overridden, plan
from fastlinreg._solvers.problem import DescentProblem, KernelProblem, LassoProblem, RidgeProblem, ValidationProblem

OLS, RIDGE, POSITIVE = RidgeProblem(), RidgeProblem(1.0), RidgeProblem(positive=True)
LASSO, DESCENT = LassoProblem(OLS, 1.0, 1.0), DescentProblem(OLS)
KERNEL = KernelProblem("rbf", 3, 1.0, False, "auto", 1000, 0)


def dense(n, d, k=1):
    return Shape(n, d, k, in_memory=True)


def sparse(n, d):
    return Shape(n, d, 1, True, True, 8 * n)


@pytest.mark.parametrize(
    ("shape", "problem", "solvers"),
    [
        (dense(100, 5), OLS, "small tall"),
        (dense(100, 5, 2), OLS, "small tall"),
        (dense(100, 5, 200), OLS, "tall"),
        (dense(10**6, 5), RIDGE, "tall"),
        (Shape(None, 5), OLS, "tall"),
        (Shape(None, 5, has_rows=False), OLS, "small tall"),
        (Shape(None, 5000), OLS, "tall"),
        (dense(50, 64), OLS, "tall"),
        (dense(10, 64), OLS, "wide tall"),
        (dense(10, 65), OLS, "wide"),
        (dense(10, 512), POSITIVE, "tall"),
        (dense(10, 513), POSITIVE, "lsmr"),
        (sparse(3000, 1100), OLS, "cg tall"),
        (sparse(3000, 1100)._replace(n_targets=500), OLS, "tall"),
        (sparse(10**6, 300), OLS, "tall"),
        (sparse(30, 1100), RIDGE, "cg wide tall"),
        (sparse(3000, 1100), RIDGE, "cg tall"),
        (sparse(3000, 1100), RidgeProblem(np.array([1.0, 0.0])), "cg tall"),
        (sparse(3000, 2048), RIDGE, "cg tall"),
        (sparse(3000, 2049), RIDGE, "cg lsmr tall"),
        (sparse(10**6, 10**5), RIDGE, "cg lsmr"),
        (dense(1000, 300), LASSO, "gram"),
        (dense(2000, 1500), LASSO, "working_set gram"),
        (dense(2000, 1500)._replace(n_alphas=100), LASSO, "gram"),
        (dense(10**6, 1500), LASSO, "gram"),
        (dense(10, 301), LASSO, "working_set"),
        (sparse(3000, 1100), LASSO, "working_set"),
        (dense(1000, 300), DESCENT, "gram"),
        (sparse(1000, 300), DESCENT, "rows"),
        (dense(100, 100), KERNEL, "cholesky eigh"),
        (dense(5000, 5000), KERNEL, "cg cholesky eigh"),
        (dense(5000, 5000), KERNEL._replace(alpha=0.0), "cholesky eigh"),
        (dense(10**5, 10**5), KERNEL, "cg"),
        (dense(100, 98), ValidationProblem(OLS, None), "tall"),
        (dense(100, 99), ValidationProblem(OLS, None), "wide"),
        (dense(5000, 2000), ValidationProblem(OLS, 5), "gram"),
        (dense(5000, 2000), ValidationProblem(OLS, 100), "refit"),
    ],
)
def test_the_plan(shape, problem, solvers):
    assert plan(shape, problem, Thresholds(memory=16e9)) == tuple(solvers.split())


def answered_by(call):
    with overridden() as answered:
        call()
    return [solver for _, solver in answered]


def sparse_data(n, d):
    X = random_array((n, d), density=8 / d, format="csr", random_state=np.random.default_rng(0))
    return X, X @ np.ones(d) + gaussian(n, 1)[1]


@pytest.mark.parametrize(
    ("data", "solver"),
    [
        (gaussian(100, 5), "small"),
        (gaussian(500, 70), "tall"),
        (gaussian(20, 100), "wide"),
        (sparse_data(3000, 1100), "cg"),
        (sparse_data(300, 2100), "cg"),
    ],
)
def test_equivalent_spellings_of_ridge_get_the_same_solver(data, solver):
    X, y = data
    spellings = [
        lambda: flr.ridge(X, y, alpha=2),
        lambda: flr.ridge(X, y[:, None], alpha=[2]),
        lambda: flr.ridge(X, pd.DataFrame({"y": y}), alpha=np.float32(2)),
        lambda: flr.ridge(flr.source(X, y), alpha=2.0),
        lambda: flr.Ridge(2).fit(X, y),
        lambda: flr.lasso(X, y, alpha=2 / len(y), l1_ratio=0),
    ]
    assert [answered_by(call) for call in spellings] == [[solver]] * len(spellings)


@pytest.mark.parametrize("alpha", [1, [1, 1], [1, 2]])
def test_alphas_in_a_list_take_conjugate_gradients_too(alpha):
    X, y = sparse_data(3000, 1100)
    Y = np.column_stack([y, y**2])
    fit = flr.ridge(X, Y, alpha=alpha)
    assert fit.method == "cg"
    assert_allclose(fit.coef, flr.ridge(X.toarray(), Y, alpha=alpha).coef, atol=1e-8)


@pytest.mark.parametrize("shape", [(100, 5), (30, 400)])
@pytest.mark.parametrize(
    ("function", "estimator", "options"),
    [
        (flr.ols, flr.LinearRegression, {}),
        (flr.lasso, flr.Lasso, {"alpha": 0.1}),
        (flr.gradient_descent, flr.GDRegressor, {}),
        (flr.kernel_ridge, flr.KernelRidge, {"kernel": "rbf"}),
        (flr.lasso_cv, flr.LassoCV, {"alphas": 3}),
        (flr.ridge_cv, flr.RidgeCV, {"alphas": [1, 2]}),
        (flr.ridge_cv, flr.RidgeCV, {"alphas": [1, 2], "cv": 5}),
    ],
)
def test_an_estimator_runs_the_solvers_of_its_function(shape, function, estimator, options):
    X, y = gaussian(*shape)
    assert answered_by(lambda: estimator(**options).fit(X, y)) == answered_by(lambda: function(X, y, **options)) != []


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("weights", [None, np.arange(600) % 3])
@pytest.mark.parametrize(
    ("solver", "form"),
    [
        ("small", np.asarray),
        ("wide", np.asarray),
        ("tall", np.asarray),
        ("tall", csr_array),
        ("lsmr", csr_array),
        ("cg", csr_array),
    ],
)
@pytest.mark.parametrize("alpha", [0, 3])
def test_each_ridge_solver_gives_the_exact_answer(use_solver, solver, form, alpha, weights, fit_intercept):
    use_solver(RidgeProblem, solver)
    X, y = gaussian(*((12, 20) if solver == "wide" else (60, 8)))
    weights = None if weights is None else weights[: len(y)]
    fit = flr.ridge(form(X), y, alpha=alpha, sample_weight=weights, fit_intercept=fit_intercept)
    coef, intercept = exact_fit(X, y, sample_weight=weights, alpha=alpha, fit_intercept=fit_intercept)[:2]
    assert_allclose(np.append(fit.coef, fit.intercept), np.append(coef, intercept), rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("solver", ["gram", "working_set"])
def test_each_lasso_solver_takes_a_stream(use_solver, solver):
    use_solver(LassoProblem, solver)
    X, y = gaussian(60, 8)
    fit = flr.lasso(in_batches(X, y, size=25), alpha=0.1)
    assert worst_violation(fit.coef, fit.intercept, X, y, 0.1) <= 1e-6


def test_a_solver_that_cannot_bound_its_error_gives_way():
    X, y = gaussian(100, 5)
    assert answered_by(lambda: flr.ols(np.column_stack([X, X[:, 0]]), y)) == ["tall"]
    X, y = sparse_data(3000, 1100)
    assert answered_by(lambda: flr.ols(hstack([X, X[:, [0]]]), y)) == ["tall"]


@pytest.mark.parametrize("per_row", [2, 10, 100])
@pytest.mark.parametrize("n", [300, 20_000, 10**6])
def test_there_is_no_cliff_where_the_guarantee_ends(n, per_row):
    first, second = (plan(Shape(n, d, 1, True, True, n * per_row), OLS)[0] for d in (2048, 2049))
    assert first == second


@pytest.mark.parametrize("solver", ["cg", "lsmr"])
def test_an_iterative_solver_that_stalls_hands_over_to_a_direct_one(solver):
    X, y = conditioned(400, 60, 1e7)
    with overridden({RidgeProblem: (solver, "tall")}, max_guaranteed_sparse=10) as answered:
        fit = flr.ols(csr_array(X), y)
    assert answered == [(RidgeProblem, "tall")]
    assert relative_error(fit.coef, X, y) <= 1e-10
