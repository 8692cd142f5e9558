import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from oracles import scaled_columns
from problems import conditioned, dummies

import fastlinreg as flr
from fastlinreg._solvers.plan import overridden
from fastlinreg._solvers.problem import RidgeProblem


def sparse_problem(n, d, density=0.1):
    random = np.random.default_rng(0)
    X = random.standard_normal((n, d)) * (random.random((n, d)) < density)
    return X, X @ random.standard_normal(d) + 2 + random.standard_normal(n)


# Small problems, which have dense answers to compare with, go where the largest do.
NO_DIRECT_SOLVER = {"max_guaranteed_sparse": 10, "max_wide_nnls": 10, "max_direct_cost": 0}


@pytest.fixture
def beyond_the_gram():
    with overridden(**NO_DIRECT_SOLVER) as answered:
        yield
    assert (RidgeProblem, "lsmr") in answered


@pytest.mark.parametrize("format", ["csr", "csc", "coo", "lil", "dok", "bsr"])
@pytest.mark.parametrize("kind", [scipy.sparse.csr_array, scipy.sparse.csr_matrix])
def test_every_format_gives_the_dense_answer(format, kind):
    X, y = sparse_problem(200, 15)
    stored = kind(X).asformat(format)
    fit, dense = flr.ols(stored, y), flr.ols(X, y)
    assert_allclose(fit.coef, dense.coef, rtol=1e-13)
    assert_allclose(fit.predict(stored), dense.predict(X), rtol=1e-12)


@pytest.mark.parametrize("index", [np.int32, np.int64])
def test_duplicate_and_unsorted_entries_are_summed_without_touching_the_matrix(index):
    parts = (
        np.array([1, 2, 3, 4, 0, 6, 7], np.int8),
        np.array([1, 0, 1, 0, 1, 1, 0], index),
        np.array([0, 3, 5, 7, 7], index),
    )
    X = scipy.sparse.csr_array(tuple(part.copy() for part in parts), shape=(4, 2))
    y = [1, 2, 4, 8]
    assert_allclose(flr.ols(X, y).coef, flr.ols([[2, 4], [4, 0], [7, 6], [0, 0]], y).coef)
    for after, before in zip((X.data, X.indices, X.indptr), parts, strict=True):
        assert_array_equal(after, before)


def test_many_blocks_of_sparse_rows():
    X, y = sparse_problem(150_000, 30, 0.3)
    assert_allclose(flr.ols(scipy.sparse.csr_array(X), y).coef, flr.ols(X, y).coef, rtol=1e-11)


@pytest.mark.parametrize("min_cg", [0, 1000])
@pytest.mark.parametrize("alpha", [0, 1e-9, 2])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("kind", ["unequal columns", "dependent", "wide"])
def test_iterations_give_the_dense_answer(alpha, fit_intercept, kind, min_cg):
    X, y = sparse_problem(40, 120) if kind == "wide" else sparse_problem(400, 14)
    X *= np.linspace(1, 5, X.shape[1]) if kind == "wide" else 10.0 ** np.arange(14)
    if kind == "dependent":
        X = np.column_stack([X, dummies(400, 3, 9), 4 * X[:, 1], np.zeros(400)])
    if kind != "wide" and fit_intercept:
        X = np.column_stack([X, 1.7e9 + np.arange(400), np.full(400, 0.1)])
    options = {"alpha": alpha, "fit_intercept": fit_intercept, "sample_weight": np.arange(len(y)) % 5}
    with overridden(**NO_DIRECT_SOLVER, min_cg=min_cg):
        fit, dense = flr.ridge(scipy.sparse.csr_array(X), y, **options), flr.ridge(X, y, **options)

    lengths = scaled_columns(X, options["sample_weight"], fit_intercept)[1]
    assert fit.method in (("lsmr",) if min_cg else ("cg", "lsmr") if kind == "dependent" else ("cg",))
    assert fit.converged
    assert np.linalg.norm((fit.coef - dense.coef) * lengths) < 1e-8 * np.linalg.norm(dense.coef * lengths)
    assert (fit.intercept, fit.mse) == pytest.approx((dense.intercept, dense.mse), rel=1e-6, abs=1e-9)


@pytest.mark.parametrize("alpha", [0, 2])
@pytest.mark.parametrize("shape", [(400, 30), (30, 100)])
def test_positive_without_a_gram_matrix(request, alpha, shape):
    X, y = sparse_problem(*shape, 0.3)
    direct = flr.ridge(X, y, alpha=alpha, positive=True)
    request.getfixturevalue("beyond_the_gram")
    fit = flr.ridge(scipy.sparse.csr_array(X) if shape[0] > shape[1] else X, y, alpha=alpha, positive=True)
    assert (fit.method, fit.converged, (fit.coef >= 0).all()) == ("l-bfgs-b+lsmr", True, True)
    assert_allclose(fit.predict(X), direct.predict(X), atol=1e-7)


@pytest.mark.usefixtures("beyond_the_gram")
def test_lsmr_warns_when_it_runs_out_of_iterations():
    X, y = conditioned(100, 30, 1e4)
    with overridden(max_lsmr_iterations=5), pytest.warns(flr.ConvergenceWarning, match="without converging"):
        assert not flr.ols(scipy.sparse.csr_array(X), y).converged


def test_a_matrix_far_too_large_to_densify():
    random = np.random.default_rng(0)
    n, d = 200_000, 100_000
    X = scipy.sparse.coo_array((random.standard_normal(3 * n), (np.arange(3 * n) // 3, random.integers(d, size=3 * n))))
    y = random.standard_normal(n) + 5
    fit = flr.ridge(X, y, alpha=2)
    residual = y - fit.predict(X)
    assert_allclose(residual @ X, 2 * fit.coef, atol=1e-9)
    assert abs(residual.sum()) < 1e-7


@pytest.mark.parametrize("min_cg", [0, 1000])
@pytest.mark.parametrize("alpha", [0, 1])
@pytest.mark.parametrize("kind", ["wide with a price", "groups with their size", "timestamp and ones"])
def test_iterations_with_one_column_far_larger_than_the_rest(alpha, kind, min_cg):
    random = np.random.default_rng(0)
    X, y = sparse_problem(60, 300) if kind == "wide with a price" else sparse_problem(900, 150)
    if kind == "wide with a price":
        X = np.column_stack([X, random.lognormal(12, 1, 60)])
    elif kind == "groups with their size":
        X = dummies(900, 150)
        X = np.column_stack([X, X @ random.integers(10**4, 10**5, 150)])
    else:
        X, y = np.column_stack([X, 1.7e9 + 10 * np.arange(900), np.ones(900)]), y + np.arange(900) / 100
    options = {"alpha": alpha, "fit_intercept": kind != "timestamp and ones"}
    with overridden(**NO_DIRECT_SOLVER, min_cg=min_cg):
        fit, dense = flr.ridge(scipy.sparse.csr_array(X), y, **options), flr.ridge(X, y, **options)
    assert fit.converged
    assert_allclose(fit.coef, dense.coef, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("option", [{"rcond": 0.01}, {"refine": True}])
@overridden(**NO_DIRECT_SOLVER)
def test_options_that_lsmr_cannot_honour_are_refused(option):
    X, y = sparse_problem(50, 20)
    with pytest.raises(ValueError, match=f"{next(iter(option))}.* needs a direct solver"):
        flr.ols(scipy.sparse.csr_array(X), y, **option)


@pytest.mark.parametrize("positive", [False, True])
def test_an_empty_matrix(positive):
    fit = flr.ols(scipy.sparse.csr_array((3, 3000)), [1, 2, 6], positive=positive)
    assert (fit.coef.any(), fit.intercept) == (False, 3)


def test_a_boolean_entry_stored_twice_is_one():
    X = scipy.sparse.csr_array(([True, True, True], [0, 0, 0], [0, 2, 3, 3]), shape=(3, 1))
    assert_allclose(flr.ols(X, [5, 5, 0]).coef, [5])


@pytest.mark.parametrize("name", ["Lasso", "ElasticNet", "Ridge", "RidgeCV"])
@pytest.mark.parametrize("targets", [(), (2,)])
def test_columns_that_are_mostly_empty_give_the_dense_fit(name, targets):
    random = np.random.default_rng(0)
    X = np.where(random.random((20, 400)) < 0.01, random.standard_normal((20, 400)), 0)
    y, options = random.standard_normal((20, *targets)), {} if name == "RidgeCV" else {"alpha": 0.03, "tol": 1e-12}
    found, expected = (getattr(flr, name)(**options).fit(rows, y) for rows in (scipy.sparse.csr_array(X), X))
    np.testing.assert_allclose(found.coef_, expected.coef_, atol=1e-8)
    np.testing.assert_allclose(found.predict(X), expected.predict(X), atol=1e-8)
    X[3, 399] = np.nan
    with pytest.raises(ValueError, match="row 3, column 399"):
        getattr(flr, name)().fit(scipy.sparse.csr_array(X), y)


@pytest.mark.parametrize("options", [{"alpha": 0}, {"alpha": [0.1, 3]}, {"standardize": True}, {"positive": True}])
def test_least_squares_and_ridge_skip_empty_columns(options):
    random = np.random.default_rng(1)
    X = np.where(random.random((20, 400)) < 0.01, random.standard_normal((20, 400)), 0)
    Y, weights = random.standard_normal((20, 2)), random.uniform(0, 2, 20)
    found, expected = (flr.ridge(rows, Y, sample_weight=weights, **options) for rows in (scipy.sparse.csr_array(X), X))
    assert_allclose(found.coef, expected.coef, atol=1e-8)
    assert_allclose([found.intercept, found.mse], [expected.intercept, expected.mse], atol=1e-8)
