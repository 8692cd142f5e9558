import signal
import subprocess
import sys

import mpmath
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import exact_fit
from problems import LAYOUTS, gaussian, in_batches
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from sklearn.datasets import load_diabetes
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import pairwise_kernels
from sklearn.model_selection import GridSearchCV, KFold, LeaveOneOut, ShuffleSplit
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

import fastlinreg as flr
from fastlinreg._runtime import memory
from fastlinreg._solvers.plan import overridden

DIABETES = load_diabetes(return_X_y=True)
EXACT = ["cholesky", "cg", "cg in tiles"]


@pytest.fixture(params=EXACT)
def method(request):
    name = request.param.split()[0]
    with overridden(**({"memory": 0} if request.param == "cg in tiles" else {})) as answered:
        yield name
    assert name in {solver for _, solver in answered}


def wavy(n, d=2, seed=0):
    random = np.random.default_rng(seed)
    X = random.standard_normal((n, d))
    return X, np.sin(2 * X).sum(axis=1) + 5 + 0.1 * random.standard_normal(n)


@pytest.mark.parametrize(("n", "m", "d"), [(1, 1, 1), (5, 131, 3), (401, 9, 17), (400, 1030, 130)])
@pytest.mark.parametrize("store", [np.asarray, np.asfortranarray, csr_array])
@pytest.mark.parametrize("far", [0, 1e9])
def test_rbf_kernel_wherever_the_points_lie(n, m, d, store, far):
    points = gaussian(n + m, d)[0] + far * (np.arange(n + m) % 3)[:, None]
    X, Y = points[:n], np.vstack([points[n + 1 :], points[:1] + 1e-7])
    assert_allclose(
        flr.rbf_kernel(store(X), store(Y), gamma=0.03), np.exp(-0.03 * cdist(X, Y, "sqeuclidean")), rtol=1e-12
    )
    assert_allclose(flr.rbf_kernel(store(X), Y, gamma=0.03), np.exp(-0.03 * cdist(X, Y, "sqeuclidean")), rtol=1e-12)
    K = flr.rbf_kernel(store(Y))
    assert_allclose(K, np.exp(-cdist(Y, Y, "sqeuclidean") / d), rtol=1e-12)
    assert_array_equal(K, K.T)
    assert_array_equal(K.diagonal(), 1)


def test_rbf_kernel_on_timestamps_and_its_exponential():
    i = np.arange(30.0)
    assert_allclose(flr.rbf_kernel(1.7e9 + i[:, None], gamma=0.5), np.exp(-((i[:, None] - i) ** 2) / 2), rtol=1e-15)
    x = np.arange(0, 26.6, 1 / 64)
    assert_allclose(flr.rbf_kernel(x[:, None], [[0]])[:, 0], [float(mpmath.exp(-t)) for t in x * x], rtol=5e-16)
    for d in (1, 140):
        assert_array_equal(flr.rbf_kernel(np.tile([[0], [30], [1e200], [-1e308]], d), gamma=1), np.eye(4))


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "laplacian"])
@pytest.mark.parametrize("store", [np.asarray, csr_array])
def test_exact_methods_agree_with_scikit_learn(method, kernel, store):
    X, y = DIABETES
    Y, weights = np.column_stack([y, np.sqrt(y), 0 * y]), np.arange(400) % 3
    options = {"kernel": kernel, "gamma": 4.0, "alpha": [0.1, 2, 0.1]}
    theirs = KernelRidge(**options).fit(X[:400], Y[:400], weights)
    fit = flr.kernel_ridge(store(X[:400]), Y[:400], sample_weight=weights, method=method, **options)
    assert (fit.method, fit.converged) == (method, True)
    assert_allclose(fit.dual_coef, theirs.dual_coef_, atol=1e-5)
    assert_allclose(fit.predict(store(X[400:])), theirs.predict(X[400:]), atol=1e-6)


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_it_predicts_what_ridge_on_the_explicit_features_does(method, fit_intercept):
    X, y = gaussian(50, 2)
    a, b = X.T
    explicit = {"linear": X, "poly": np.column_stack([3 + 0 * a, 3**0.5 * X, a * a / 2, a * b / 2**0.5, b * b / 2])}
    common = {"alpha": 0.7, "fit_intercept": fit_intercept, "sample_weight": np.linspace(0, 2, 50)}
    for kernel, features in explicit.items():
        coef, intercept = exact_fit(features, y, **common)
        for how in (method, "nystrom"):
            fit = flr.kernel_ridge(X, y, kernel=kernel, degree=2, gamma=0.5, coef0=3, method=how, **common)
            assert_allclose(fit.predict(X), features @ coef + intercept, atol=1e-7)


def test_the_linear_kernel_far_from_zero():
    x = 1.7e9 + np.arange(20.0)[:, None]
    y = 3 + 2 * np.arange(20)
    assert_allclose(flr.kernel_ridge(x, y, kernel="linear", fit_intercept=True).predict(x), 22 + (y - 22) * 665 / 666)
    with pytest.warns(flr.AccuracyWarning):
        flr.kernel_ridge(x, y, kernel="linear")


def test_cg_reaches_its_residual_on_any_number_of_threads(method):
    X, y = wavy(1300, 5)
    fits = []
    for n in (1, 3):
        with flr.threads(n):
            fits.append(flr.kernel_ridge(X, y, alpha=0.01, method=method))
    assert_array_equal(fits[0].dual_coef, fits[1].dual_coef)
    K = np.exp(-cdist(X, X, "sqeuclidean") / 5) + 0.01 * np.eye(1300)
    assert np.linalg.norm(K @ fits[0].dual_coef - y) <= 1e-10 * np.linalg.norm(y)
    assert (fits[0].n_iter or 0) < 200


@overridden(kernel_rows_per_iteration=20)
def test_auto_is_exact_and_falls_back_when_cg_is_slow():
    X, y = wavy(900)
    assert flr.kernel_ridge(X, y, n_centers=5).method == "cg"
    assert flr.kernel_ridge(X[:99], y[:99]).method == "cholesky"
    slow = flr.kernel_ridge(X, y, gamma=30, alpha=1e-4)
    assert slow.method == "cholesky"
    assert_allclose(slow.dual_coef, KernelRidge(1e-4, kernel="rbf", gamma=30).fit(X, y).dual_coef_, atol=1e-5)


@overridden(max_kernel_iterations=2)
def test_cg_out_of_iterations_warns():
    with pytest.warns(flr.ConvergenceWarning):
        assert not flr.kernel_ridge(*wavy(500, 6), method="cg").converged


@overridden(memory=1e8)
def test_past_the_memory_there_is(monkeypatch):
    monkeypatch.setattr(memory, "total_memory", lambda: 1e8)
    X, y = wavy(7000, 1)
    assert flr.kernel_ridge(X, y).method == "cg"
    for call in (
        lambda: flr.kernel_ridge(X, y, method="cholesky"),
        lambda: flr.kernel_ridge_cv(X, y),
        lambda: flr.rbf_kernel(X),
    ):
        with pytest.raises(MemoryError, match="GB"):
            call()


def test_callable_and_precomputed_kernels(method):
    X, y = wavy(40, 3)
    expected = flr.kernel_ridge(X[:30], y[:30], kernel="poly", degree=2, gamma=1).predict(X)
    for function in (lambda a, b: (a @ b + 1) ** 2, lambda A, B: (A @ B.T + 1) ** 2):
        assert_allclose(flr.kernel_ridge(X[:30], y[:30], kernel=function, method=method).predict(X), expected)
    K = (X @ X[:30].T + 1) ** 2
    given = K[:30].copy()
    assert_allclose(flr.kernel_ridge(given, y[:30], kernel="precomputed", method=method).predict(K), expected)
    assert_array_equal(given, K[:30])


@pytest.mark.parametrize("alpha", [0, 1e-300, 1e-15])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_duplicate_rows_and_no_penalty(alpha, fit_intercept):
    X = np.repeat(np.arange(5.0), 2)[:, None]
    options = {"alpha": alpha, "fit_intercept": fit_intercept}
    assert_allclose(flr.kernel_ridge(X, X[:, 0] + 1, **options).predict(X), X[:, 0] + 1)
    with pytest.warns(flr.AccuracyWarning, match="Raise alpha"):
        fit = flr.kernel_ridge(X, np.arange(10), **options)
    assert_allclose(fit.predict(X), 2 * X[:, 0] + 0.5)


def test_a_kernel_that_is_not_positive_semi_definite():
    X, y = wavy(30)
    K = cdist(X, X)
    with pytest.warns(flr.AccuracyWarning, match="not positive semi-definite"):
        assert_allclose(flr.kernel_ridge(K, y, kernel="precomputed").dual_coef, np.linalg.solve(K + np.eye(30), y))
    with pytest.warns(flr.AccuracyWarning, match="not positive semi-definite"):
        flr.kernel_ridge(X, y, kernel=lambda A, B: cdist(A, B) + 1, method="nystrom")
    for call in (flr.kernel_ridge_cv, flr.kernel_ridge):
        with pytest.raises(ValueError, match="not positive"):
            call(K, y, kernel="precomputed", method="cg")


def test_nystrom_approaches_the_exact_answer():
    X, y = wavy(600)
    options = {"alpha": 0.1, "gamma": 1, "fit_intercept": True}
    expected = flr.kernel_ridge(X, y, **options).predict(X)
    fits = [flr.kernel_ridge(X, y, method="nystrom", n_centers=m, **options) for m in (10, 50, 150, 5000)]
    errors = [abs(fit.predict(X) - expected).max() for fit in fits]
    assert errors == sorted(errors, reverse=True)
    assert errors[-1] < 1e-6
    assert_allclose(
        pairwise_kernels(X, fits[1].centers, "rbf", gamma=1) @ fits[1].dual_coef + fits[1].intercept, fits[1].predict(X)
    )
    streamed = flr.kernel_ridge(in_batches(X, y, size=70), method="nystrom", n_centers=50, **options)
    assert_array_equal(streamed.centers, fits[1].centers)
    assert_allclose(streamed.predict(X), fits[1].predict(X))


@pytest.mark.parametrize("method", ["auto", "nystrom"])
def test_forms_of_data_and_bad_values(method):
    X, y = wavy(30)
    given, table = X.copy(), pd.DataFrame(X, columns=["a", "b"])
    fit = flr.kernel_ridge(given, y, method=method)
    given[:] = 0
    expected = fit.predict(X)
    for store in LAYOUTS.values():
        assert_allclose(flr.kernel_ridge(store(X), store(y), method=method).predict(store(X)), expected)
    assert_allclose(flr.kernel_ridge(table, y * 1e250, method=method).predict(table[["b", "a"]]), expected * 1e250)
    for bad in (np.inf, np.nan):
        given[7, 1] = bad
        for call in (fit.predict, flr.rbf_kernel, lambda X: flr.kernel_ridge(X, y, method=method)):
            with pytest.raises(ValueError, match="at row 7, column 1"):
                call(given)
    assert np.isnan(fit.predict(flr.source(given))).nonzero()[0].tolist() == [7]


@pytest.mark.parametrize(
    ("options", "text"),
    [
        *[({"gamma": gamma}, "gamma must be") for gamma in (0, -1, np.nan, np.inf)],
        ({"kernel": "cubic"}, "kernel must be"),
        ({"kernel": "precomputed"}, "square"),
        ({"kernel": lambda a, b: a[0] - b[1]}, "not symmetric"),
        ({"kernel": "poly", "degree": 900, "gamma": 9}, "NaN or infinity"),
        ({"method": "svd"}, "method must be"),
        ({"n_centers": 0}, "n_centers"),
        ({"alpha": [1, 2]}, "one for each"),
        ({"sample_weight": np.zeros(9)}, "zero for every row"),
    ],
)
def test_bad_options(options, text):
    with pytest.raises(ValueError, match=text):
        flr.kernel_ridge(*wavy(9), **options)


@pytest.mark.parametrize("cv", [None, 3, ShuffleSplit(2, test_size=0.3, random_state=0)])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("method", ["auto", "nystrom"])
def test_cross_validation_equals_refits(cv, fit_intercept, method):
    X, y = wavy(18)
    Y, s, alphas = np.column_stack([y, y * y]), np.linspace(0.5, 2, 18), [3, 0.1, 1e-3]
    splits = list({None: LeaveOneOut(), 3: KFold(3)}.get(cv, cv).split(X))

    def error(alpha, gamma, train, test):
        options = {"alpha": alpha, "gamma": gamma, "fit_intercept": fit_intercept, "sample_weight": s[train]}
        squares = ((flr.kernel_ridge(X[train], Y[train], **options).predict(X[test]) - Y[test]) ** 2).mean(axis=1)
        return s[test] @ squares / (s[test].sum() if cv else 1)

    table = {g: [np.mean([error(a, g, *split) for split in splits]) for a in alphas] for g in (0.1, 1.0, 10.0)}
    options = {"cv": cv, "fit_intercept": fit_intercept, "sample_weight": s, "method": method}
    found = flr.kernel_ridge_cv(X, Y, alphas=alphas, gammas=list(table), **options)
    assert found.gamma == min(table, key=lambda gamma: min(table[gamma]))
    assert found.alpha == alphas[np.argmin(table[found.gamma])]
    assert_allclose(found.mse, table[found.gamma], rtol=1e-7)


def test_cross_validation_agrees_with_a_grid_search_on_real_data():
    found = flr.KernelRidgeCV(8, gammas=[0.3, 30], cv=4).fit(*DIABETES)
    grid = {"alpha": found.alphas_, "gamma": [0.3, 30]}
    search = GridSearchCV(KernelRidge(kernel="rbf"), grid, cv=4, scoring="neg_mean_squared_error").fit(*DIABETES)
    assert {"alpha": found.alpha_, "gamma": found.gamma_} == search.best_params_
    assert_allclose(found.predict(DIABETES[0]), search.predict(DIABETES[0]))


@parametrize_with_checks([flr.KernelRidge(), flr.KernelRidge(kernel="rbf"), flr.KernelRidgeCV(cv=3)])
@pytest.mark.filterwarnings("ignore:Can't check dok sparse matrix")
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "options",
    [
        *({"kernel": name} for name in ("linear", "polynomial", "cosine", "precomputed")),
        {"kernel": "chi2", "gamma": 0.2},
        {"kernel": "sigmoid", "gamma": 0.01, "coef0": 0},
        {"kernel": "rbf", "gamma": 0},
        {"kernel": lambda a, b, c: np.minimum(a, b).sum() + c, "kernel_params": {"c": 2}},
    ],
)
def test_a_change_of_import(options):
    X, y = wavy(25)
    X = abs(X) @ abs(X).T if options["kernel"] == "precomputed" else abs(X)
    ours, theirs = flr.KernelRidge(**options).fit(X, y), KernelRidge(**options).fit(X, y)
    assert ours.get_params() == theirs.get_params()
    assert_allclose(ours.dual_coef_, theirs.dual_coef_)
    assert_allclose(ours.predict(X), theirs.predict(X))
    assert_array_equal(ours.X_fit_, X)


def test_column_names():
    check_dataframe_column_names_consistency("KernelRidge", flr.KernelRidge())


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_ctrl_c_stops_a_fit_that_would_take_hours():
    script = """
import signal, numpy as np, fastlinreg as flr
X = np.random.default_rng(0).standard_normal((300_000, 8))
flr.kernel_ridge(X[:500], X[:500, 0], method="cg")
signal.signal(signal.SIGALRM, lambda *_: signal.raise_signal(signal.SIGINT))
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.alarm(1)
flr.kernel_ridge(X, X[:, 0], alpha=1e-6, method="cg")
"""
    result = subprocess.run([sys.executable, "-P", "-c", script], capture_output=True, timeout=200)
    assert result.returncode == -signal.SIGINT


def test_an_intercept_beside_a_singular_kernel():
    X = wavy(30)[0]
    fit = flr.kernel_ridge(X, X @ [1, 2] + 5, kernel="linear", alpha=0, fit_intercept=True)
    assert_allclose(fit.predict(X + 1), X @ [1, 2] + 8)


def test_badly_scaled_columns_are_not_lost_in_silence(caplog):
    X, y = gaussian(200, 3)
    with pytest.warns(flr.AccuracyWarning, match="rounding hides"):
        flr.kernel_ridge(X * [1e9, 1, 1], y, kernel="linear", method="nystrom")
    flr.kernel_ridge_cv(X * [1e5, 1, 1], X[:, 1], kernel="linear", fit_intercept=True)
    assert "still falling" in caplog.text
    with pytest.raises(ValueError, match="NaN or infinity"):
        flr.kernel_ridge(X, y, kernel="poly").predict(X * 1e120)
