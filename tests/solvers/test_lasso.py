import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from oracles import worst_violation
from problems import correlated, dummies, in_batches
from scipy.sparse import csc_array
from sklearn import linear_model
from sklearn.datasets import load_diabetes

import fastlinreg as flr
from fastlinreg._solvers.plan import overridden
from fastlinreg._solvers.problem import LassoProblem


@pytest.fixture(params=["gram", "sparse gram", "working set", "sparse working set", "no gram", "sparse, no gram"])
def store(request, use_solver):
    """Give a small problem to each solver in turn. The result gives X its form."""
    limits = {}
    if "no gram" in request.param:
        limits = {
            "max_working_gram": 3,
            "min_dual_newton": 10**6 * ("sparse" in request.param),
            "min_dual_newton_width": 0,
        }
    use_solver(LassoProblem, "gram" if request.param in ("gram", "sparse gram") else "working_set", **limits)
    return csc_array if "sparse" in request.param else np.asarray


@pytest.fixture(params=["gram", "working set", "sparse working set"])
def exact_store(request, use_solver):
    """The solvers that are exact on the support."""
    use_solver(LassoProblem, "gram" if request.param == "gram" else "working_set")
    return csc_array if "sparse" in request.param else np.asarray


def assert_path_is_optimal(path, X, y, **problem):
    for alpha, coef, intercept in zip(path.alphas, path.coefs, path.intercepts, strict=True):
        assert worst_violation(coef, intercept, X, y, alpha, **problem) <= 1e-6


def test_the_lars_path_on_diabetes(store):
    X, y = load_diabetes(return_X_y=True)
    alphas, _, coefs = linear_model.lars_path(X, y - y.mean(), method="lasso")
    path = flr.lasso_path(store(X), y, alphas=alphas[:-1], tol=1e-10)
    assert_allclose(path.coefs, coefs.T[:-1], atol=1e-5)
    assert_allclose(path.intercepts, y.mean())
    assert flr.lasso_path(store(X), y, alphas=3).alphas == pytest.approx(alphas[0] * np.geomspace(1, 1e-3, 3))


@pytest.mark.parametrize("shape", [(120, 25), (30, 150)])
@pytest.mark.parametrize("l1_ratio", [1, 0.3])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("positive", [True, False])
def test_agreement_with_scikit_learn(store, shape, l1_ratio, fit_intercept, positive):
    X, y = correlated(*shape, k=2, density=0.7)
    weights = np.arange(len(X)) % 4 / 3
    options = {"alpha": 0.1, "l1_ratio": l1_ratio, "fit_intercept": fit_intercept, "positive": positive}
    peer = linear_model.ElasticNet(tol=1e-14, max_iter=10**6, **options).fit(X, y, weights)
    fit = flr.lasso(store(X), y, sample_weight=weights, tol=1e-10, **options)
    assert_allclose(fit.coef, peer.coef_, atol=1e-7)
    assert_allclose(fit.intercept, peer.intercept_, atol=1e-7)
    assert_allclose(fit.mse, np.average((y - peer.predict(X)) ** 2, 0, weights), rtol=1e-6)
    assert fit.converged


@pytest.mark.parametrize("shape", [(120, 25), (30, 150)])
@pytest.mark.parametrize("l1_ratio", [1, 0.5])
def test_standardised_paths_with_penalty_factors_are_optimal(store, shape, l1_ratio):
    X, y = correlated(*shape)
    weights, factors = np.linspace(1, 3, len(y)), np.resize([1, 2, 0.5], shape[1])
    factors[[0, 7]] = 0
    problem = {"l1_ratio": l1_ratio, "penalty_factor": factors, "sample_weight": weights}
    path = flr.lasso_path(store(X), y, alphas=12, eps=0.01, standardize=True, **problem)
    assert_path_is_optimal(path, X, y, scale=np.sqrt(np.cov(X.T, aweights=weights, ddof=0).diagonal()), **problem)

    # The grid starts exactly where the first penalised feature would enter.
    assert list(np.flatnonzero(path.coefs[0])) == [0, 7]
    assert_allclose(path.coefs[0, [0, 7]], flr.ols(X[:, [0, 7]], y, sample_weight=weights).coef, rtol=1e-5)
    assert np.count_nonzero(flr.lasso(X, y, alpha=0.999 * path.alphas[0], standardize=True, **problem).coef) == 3


def test_the_prostate_table(reference_data):
    data = pd.read_csv(reference_data / "prostate/prostate.csv")
    book = pd.read_csv(reference_data / "prostate/esl_table_3_3.csv", index_col="term")["lasso"].fillna(0)
    X, train = data.loc[:, "lcavol":"pgg45"], data["train"] == "T"
    X = (X - X.mean()) / X.std()
    fit = flr.lasso(X[train], data["lpsa"][train], alpha=0.2092, standardize=True)
    assert_allclose([fit.intercept, *fit.coef], book[["Intercept", *fit.feature_names]], atol=5e-4)
    assert ((fit.predict(X[~train]) - data["lpsa"][~train]) ** 2).mean() == pytest.approx(book["Test Error"], abs=5e-4)


@pytest.mark.parametrize("name", ["riboflavin.csv.gz", "gasoline.csv"])
@pytest.mark.parametrize("l1_ratio", [1, 0.5])
def test_whole_paths_on_wide_real_data_are_optimal(reference_data, name, l1_ratio):
    data = pd.read_csv(reference_data / "wide" / name).to_numpy(float)
    X, y = data[:, 1:], data[:, 0]
    assert_path_is_optimal(flr.lasso_path(X, y, l1_ratio=l1_ratio), X, y, l1_ratio=l1_ratio)


@pytest.mark.parametrize("seed", range(5))
def test_a_tiny_alpha_on_wide_data(exact_store, seed):
    X = np.random.default_rng(seed).standard_normal((20, 40))
    y = 3 * X[:, 0] - 2 * X[:, 1]
    for start in (None, np.ones(40)):
        fit = flr.lasso(exact_store(X), y, alpha=1e-6, fit_intercept=False, w0=start)
        assert worst_violation(fit.coef, 0, X, y, 1e-6) <= 1e-6
        assert list(np.flatnonzero(abs(fit.coef) > 1e-5)) == [0, 1]
        assert fit.n_iter < 500


@pytest.mark.parametrize("gap", [1e-2, 1e-3, 1e-4])
def test_nearly_equal_columns_with_opposite_effects(exact_store, gap):
    a, b, c = np.random.default_rng(0).standard_normal((3, 200))
    X, y, alpha = np.column_stack([a, a + gap * b, c]), b + c, gap / 100
    fit = flr.lasso(exact_store(X), y, alpha=alpha)
    assert worst_violation(fit.coef, fit.intercept, X, y, alpha) <= 1e-4
    assert_allclose(fit.coef, [-1 / gap, 1 / gap, 1], rtol=0.03)


@pytest.mark.parametrize("shape", [(60, 8), (12, 90)])
def test_the_limits_are_ols_ridge_and_zero(shape):
    X, y = correlated(*shape)
    weights = np.linspace(1, 2, len(y))
    data = {"X": X, "y": y, "sample_weight": weights}
    assert_array_equal(flr.lasso(alpha=0, **data).coef, flr.ols(**data).coef)
    assert_array_equal(flr.lasso(penalty_factor=np.zeros(shape[1]), **data).coef, flr.ols(**data).coef)
    assert_array_equal(flr.lasso_path(alphas=[0, 1], **data).coefs[1], flr.ols(**data).coef)
    ridge = flr.ridge(alpha=0.3 * weights.sum(), **data).coef
    assert_allclose(flr.lasso(alpha=0.3, l1_ratio=0, **data).coef, ridge, rtol=1e-10)
    assert_allclose(flr.lasso_path(alphas=[0.3], l1_ratio=0, **data).coefs[0], ridge, atol=1e-5)
    for alpha in (flr.lasso_path(alphas=1, **data).alphas[0], 1e308):
        fit = flr.lasso(alpha=alpha, **data)
        assert (fit.coef.any(), fit.intercept, fit.converged) == (
            False,
            pytest.approx(np.average(y, weights=weights)),
            True,
        )


@pytest.mark.parametrize("standardize", [False, True])
def test_duplicate_constant_and_zero_columns(store, standardize):
    X, y = correlated(80, 6)
    X = np.column_stack([X, X[:, 0], -2 * X[:, 1], dummies(80, 4), np.full(80, 0.1), np.zeros(80)])
    path = flr.lasso_path(store(X), y, alphas=10, standardize=standardize)
    assert_path_is_optimal(path, X, y, scale=np.append(X[:, :-2].std(axis=0), [1, 1]) if standardize else 1)
    assert not path.coefs[:, -2:].any()


def test_a_constant_label_and_a_single_row(store):
    X, _ = correlated(20, 5)
    for rows in (X, X[:1]):
        path = flr.lasso_path(store(rows), np.full(len(rows), 0.1), alphas=3)
        assert (path.coefs.any(), list(path.intercepts)) == (False, [0.1] * 3)


def test_a_timestamp_changes_only_the_intercept(store):
    X, y = correlated(100, 8)
    X[:, 0] = X[:, 0].round(2) * 100
    moved = X + 1.7e9 * (np.arange(8) == 0)
    assert_allclose(flr.lasso(store(moved), y, alpha=0.05).coef, flr.lasso(X, y, alpha=0.05).coef, atol=1e-5)


@pytest.mark.parametrize(("of_x", "of_y"), [(1e200, 1), (1e-200, 1), (1e150, 1e150), (1, 1e-200)])
def test_values_whose_squares_overflow_or_underflow(store, of_x, of_y):
    X, y = correlated(50, 8)
    plain, path = flr.lasso_path(X, y, alphas=4), flr.lasso_path(store(X * of_x), y * of_y, alphas=4)
    assert_allclose(path.alphas / of_x / of_y, plain.alphas)
    assert_allclose(path.coefs * of_x / of_y, plain.coefs, atol=1e-5)


def test_the_iteration_limit_is_reported(store):
    X, y = correlated(60, 40)
    with pytest.warns(flr.ConvergenceWarning, match="max_iter=2") as caught:
        fit = flr.lasso(store(X), y, alpha=1e-3, max_iter=2)
    assert (fit.converged, fit.n_iter, caught[0].filename) == (False, 2, __file__)
    for function in (flr.lasso_path, flr.lasso_cv):
        with pytest.warns(flr.ConvergenceWarning):
            function(store(X), y, alphas=3, max_iter=1)


def test_a_warm_start_saves_work_and_is_left_alone(store):
    X, y = correlated(60, 40)
    cold = flr.lasso(store(X), y, alpha=0.02)
    start = cold.coef.copy()
    assert flr.lasso(store(X), y, alpha=0.02, w0=start).n_iter == 0 < cold.n_iter
    fit = flr.lasso(store(X), y, alpha=0.5, w0=start, positive=True)
    assert worst_violation(fit.coef, fit.intercept, X, y, 0.5, positive=True) <= 1e-6
    assert_array_equal(start, cold.coef)


def test_sources_and_moments_take_one_pass():
    X, y = correlated(500, 12)
    expected = flr.lasso(X, y, alpha=0.05)
    for data, n_passes in [(in_batches(X, y, size=64), 1), (flr.moments(X, y), 0)]:
        fit = flr.lasso(data, alpha=0.05)
        assert_allclose(fit.coef, expected.coef, atol=1e-6)
        assert fit.n_passes == n_passes
    known = flr.Moments.from_covariance(np.eye(2), [3, -0.5])
    assert_allclose(flr.lasso(known, alpha=1).coef, [2, 0])


@pytest.mark.parametrize("index", [np.int32, np.int64])
def test_a_large_sparse_path(index):
    random = np.random.default_rng(0)
    places = random.integers(3000, size=600_000), random.integers(30_000, size=600_000)
    X = csc_array((random.random(600_000), places))
    X.indices, X.indptr = X.indices.astype(index), X.indptr.astype(index)
    y = X[:, :50] @ np.ones(50) + 5 + random.standard_normal(3000) / 10
    assert_path_is_optimal(flr.lasso_path(X, y, alphas=6, eps=0.05), X, y)


@given(
    st.integers(2, 60), st.integers(1, 130), st.integers(0, 2**32 - 1), st.sampled_from([1, 0.9, 0.05]), st.booleans()
)
def test_every_path_is_optimal(n, d, seed, l1_ratio, positive):
    X, y = correlated(n, d, seed=seed, density=0.2 + seed % 9 / 10)
    problem = {"l1_ratio": l1_ratio, "positive": positive}
    path = flr.lasso_path(X, y, alphas=5, eps=1e-4, **problem)
    if path.alphas[0] > 1e-6:
        assert_path_is_optimal(path, X, y, **problem)


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (flr.lasso, {"alpha": -1}),
        (flr.lasso, {"alpha": np.inf}),
        (flr.lasso, {"alpha": np.nan}),
        (flr.lasso, {"l1_ratio": 1.5}),
        (flr.lasso, {"penalty_factor": [1, 1]}),
        (flr.lasso, {"penalty_factor": [1, 1, -1]}),
        (flr.lasso, {"penalty_factor": [1, 1, np.nan]}),
        (flr.lasso, {"w0": [1, 1]}),
        (flr.lasso, {"tol": -1}),
        (flr.lasso, {"max_iter": 0}),
        (flr.lasso_path, {"alphas": [1, -1]}),
        (flr.lasso_path, {"eps": 0}),
        (flr.lasso_path, {"l1_ratio": 0}),
    ],
)
def test_a_bad_option_is_named(function, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        function(*correlated(9, 3), **options)


def sharing_a_factor():
    random = np.random.default_rng(0)
    X = random.standard_normal((50, 5000)) + 3 * random.standard_normal((50, 1))
    return X, X[:, :5].sum(axis=1) + random.standard_normal(50)


def test_a_start_that_would_not_help_is_ignored():
    X, y = sharing_a_factor()
    assert flr.lasso(X, y, alpha=0.01, w0=flr.ridge(X, y).coef).n_iter < 500
    fit = flr.lasso(X[:, [0, 0, 1]], y, alpha=0.1, w0=[1e16, -1e16, 0])
    assert worst_violation(fit.coef, fit.intercept, X[:, [0, 0, 1]], y, 0.1) <= 1e-6


@pytest.mark.parametrize("problem", [{"l1_ratio": 1e-4}, {"l1_ratio": 0, "penalty_factor": np.linspace(1, 2, 5000)}])
def test_an_elastic_net_with_far_more_features_in_use_than_rows(problem):
    X, y = sharing_a_factor()
    fit = flr.lasso(X, y, alpha=0.1, max_iter=1000, **problem)
    assert worst_violation(fit.coef, fit.intercept, X, y, 0.1, **problem) <= 1e-6


def test_labelled_penalty_factors_are_matched_by_name():
    X, y = correlated(30, 2)
    fit = flr.lasso(pd.DataFrame(X, columns=["a", "b"]), y, alpha=1e6, penalty_factor=pd.Series({"b": 0, "a": 1}))
    assert list(fit.coef != 0) == [False, True]


@pytest.mark.parametrize("shape", [(60, 8), (20, 400)])
@pytest.mark.parametrize("positive", [False, True])
def test_the_first_of_equal_features_takes_their_effect(shape, positive):
    X, y = correlated(*shape)
    alone = flr.lasso(X, y, alpha=0.05, positive=positive, tol=1e-10)
    path = flr.lasso_path(np.hstack([X, X + 1]), y, alphas=[1, 0.2, 0.05], positive=positive, tol=1e-10)
    assert_allclose(path.coefs[-1], np.append(alone.coef, np.zeros(shape[1])), atol=1e-7)
    mirrored = flr.lasso(np.hstack([-X, X]), y, alpha=0.05, positive=positive, tol=1e-10)
    assert_allclose(mirrored.predict(np.hstack([-X, X])), flr.lasso(X, y, alpha=0.05, tol=1e-10).predict(X), atol=1e-7)


@pytest.mark.parametrize(("alpha", "solver"), [(2.0, "working_set"), (1e-3, "gram")])
def test_plain_descent_gives_way_to_the_gram_matrix_when_it_is_slow(alpha, solver):
    X, y = correlated(900, 800)
    with overridden() as answered:
        fit = flr.lasso(X, y, alpha=alpha)
    assert answered == [(LassoProblem, solver)]
    assert worst_violation(fit.coef, fit.intercept, X, y, alpha) <= 1e-6


def test_a_penalty_that_a_huge_row_drowns_in_rounding_is_warned_of():
    X = np.random.default_rng(1).standard_normal((50, 400))
    y = X[:, 0] - X[:, 1]
    X[3] = 99_999_999
    for fit in (lambda: flr.lasso(X, y, alpha=0.03), lambda: flr.lasso_path(X, y, alphas=[1, 0.03])):
        with pytest.warns(flr.AccuracyWarning, match="code for missing data"):
            fit()
    with pytest.warns(flr.AccuracyWarning, match="code for missing data"):
        flr.lasso_path(X, y, alphas=[1, 0.03, 0])


def test_a_feature_that_is_clearly_out_brings_no_warning_at_a_large_scale():
    random = np.random.default_rng(0)
    X = random.lognormal(0, 1, (1000, 3)) * 1e8
    y = X @ [0.1, 0.2, -1] + random.normal(0, 1e6, 1000)
    assert flr.Lasso(positive=True).fit(X, y).coef_[2] == 0  # warnings are errors here
