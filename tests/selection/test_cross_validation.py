from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracles import exact_fit
from problems import correlated, dummies, gaussian, in_batches
from scipy.sparse import csr_array
from sklearn import linear_model
from sklearn.model_selection import KFold, LeaveOneOut, PredefinedSplit, ShuffleSplit, TimeSeriesSplit

import fastlinreg as flr
from fastlinreg._solvers.problem import LassoProblem, ValidationProblem

SHAPES = [(83, 9), (31, 210)]
TIGHT = {"tol": 1e-13, "max_iter": 10**6}


def bootstrap(n):
    random = np.random.default_rng(0)
    return [(random.integers(n, size=n), random.integers(n, size=7)) for _ in range(3)]


def as_pairs(cv, n):
    if isinstance(cv, list):
        return cv
    splitter = KFold(cv) if isinstance(cv, int) else cv if hasattr(cv, "split") else PredefinedSplit(cv)
    return list(splitter.split(np.zeros(n)))


FOLDS = {
    "number": lambda n: 4,
    "labels": lambda n: np.arange(n) % 3,
    "shuffled": lambda n: KFold(3, shuffle=True, random_state=0),
    "time series": lambda n: TimeSeriesSplit(3, gap=2),
    "overlapping": lambda n: ShuffleSplit(4, train_size=0.6, test_size=0.3, random_state=0),
    "bootstrap": bootstrap,
}


def refitted_errors(fit, X, y, weights, pairs, alphas):
    """Each fold's error, the slow way."""
    errors = np.empty((len(pairs), len(alphas)))
    for (train, test), row in zip(pairs, errors, strict=True):
        for i, alpha in enumerate(alphas):
            residuals = y[test] - fit(X[train], y[train], sample_weight=weights[train], alpha=alpha).predict(X[test])
            row[i] = np.average(residuals**2, axis=0, weights=weights[test]).mean()
    return errors


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("kind", FOLDS)
@pytest.mark.usefixtures("current_scikit_learn")
def test_lasso_cv_agrees_with_scikit_learn(shape, kind):
    X, y = correlated(*shape)
    cv, weights = FOLDS[kind](len(y)), np.linspace(0.5, 2, len(y))
    peer = linear_model.LassoCV(alphas=8, eps=0.02, cv=as_pairs(cv, len(y)), **TIGHT).fit(X, y, weights)
    found = flr.lasso_cv(X, y, alphas=8, eps=0.02, cv=cv, sample_weight=weights, tol=1e-10)
    assert_allclose(found.alphas, peer.alphas_)
    assert_allclose(found.mse, peer.mse_path_.mean(axis=1), rtol=1e-6)
    assert_allclose(found.mse_se, peer.mse_path_.std(axis=1, ddof=1) / np.sqrt(peer.mse_path_.shape[1]), rtol=1e-5)
    assert found.alpha == pytest.approx(peer.alpha_)
    assert_allclose(found.fit.coef, peer.coef_, atol=1e-7)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("kind", ["number", "labels", "overlapping"])
@pytest.mark.parametrize(("fit", "validate"), [(flr.lasso, flr.lasso_cv), (flr.ridge, flr.ridge_cv)])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("sparse", [False, True])
def test_folds_equal_refits_with_standardize_redone(use_solver, shape, kind, fit, validate, fit_intercept, sparse):
    problem, on_rows = (LassoProblem, "working_set") if fit is flr.lasso else (ValidationProblem, "refit")
    use_solver(problem, "gram" if shape[0] > shape[1] else on_rows, max_guaranteed_sparse=100)
    X, y = correlated(*shape, k=2, density=0.6)
    X[:, 1] = np.where(np.arange(len(X)) == 3, 5, 0.1)  # constant in one fold's training rows
    cv, weights = FOLDS[kind](len(y)), np.arange(len(y)) % 5 / 2
    options = {"standardize": True, "fit_intercept": fit_intercept} | ({"tol": 1e-10} if fit is flr.lasso else {})
    found = validate(csr_array(X) if sparse else X, y, alphas=[0.2, 1], cv=cv, sample_weight=weights, **options)
    errors = refitted_errors(lambda *a, **b: fit(*a, **b, **options), X, y, weights, as_pairs(cv, len(y)), [1, 0.2])
    assert_allclose(found.mse, errors.mean(axis=0), rtol=1e-6)
    assert_allclose(found.fit.coef, fit(X, y, alpha=found.alpha, sample_weight=weights, **options).coef, atol=1e-7)


@pytest.mark.parametrize("shape", [(40, 6), (15, 14), (15, 80)])
@pytest.mark.parametrize("kind", ["plain", "sparse", "timestamp", "sparse timestamp", "dependent"])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_leave_one_out_equals_refits(shape, kind, fit_intercept):
    X, y = correlated(*shape, k=2)
    n, alphas = len(y), [30, 1, 1e-3]
    if "timestamp" in kind:
        X[:, 0] = 1.7e9 + 86400e3 * np.arange(n)
    if kind == "dependent":
        X[:, :3], X[:, 3] = dummies(n, 3), 0
    weights = np.arange(n) % 4 / 2
    given = csr_array(X) if "sparse" in kind else X
    found = flr.ridge_cv(given, y, alphas=alphas, sample_weight=weights, fit_intercept=fit_intercept)

    pairs = [(train, test) for train, test in LeaveOneOut().split(X) if weights[test[0]]]
    errors = refitted_errors(
        lambda *a, **b: flr.ridge(*a, **b, fit_intercept=fit_intercept), X, y, weights, pairs, alphas
    )
    errors *= weights[weights > 0, None]
    assert_allclose(found.mse, errors.mean(axis=0), rtol=1e-7)
    assert_allclose(found.mse_se, errors.std(axis=0, ddof=1) / np.sqrt(len(errors)), rtol=1e-7)


@pytest.mark.parametrize("shape", [(60_000, 12), (20, 70)])
def test_leave_one_out_standardises_once(shape):
    X, y = correlated(*shape)
    alphas = np.geomspace(1e4, 0.1, 6)
    peer = linear_model.RidgeCV(alphas, store_cv_results=True).fit(X / X.std(axis=0), y)
    for data in [(X, y), (in_batches(X, y, size=7001),), (X * 1e200, y)]:
        found = flr.ridge_cv(*data, alphas=alphas, standardize=True)
        assert_allclose(found.mse, peer.cv_results_.mean(axis=0), rtol=1e-9)
        assert_allclose(found.mse_se, peer.cv_results_.std(axis=0, ddof=1) / np.sqrt(len(y)), rtol=1e-8)


@pytest.mark.parametrize("size", [1, 1e6, 1e9])
@pytest.mark.parametrize("others", [0, 1])
@pytest.mark.parametrize("standardize", [False, True])
def test_leave_one_out_when_a_row_fits_itself(size, others, standardize):
    X, y = correlated(30, 4)
    X[:, 3] *= others
    X[4, 3] = size
    alphas, scaled = [1e4, 1, 1e-12], X / X.std(axis=0) if standardize else X
    errors = refitted_errors(flr.ridge, scaled, y, np.ones(30), as_pairs(30, 30), alphas)
    assert_allclose(flr.ridge_cv(X, y, alphas=alphas, standardize=standardize).mse, errors.mean(axis=0), rtol=1e-5)
    assert_allclose(flr.RidgeCV(alphas, store_cv_results=True).fit(scaled, y).cv_results_, errors, rtol=1e-5)


@pytest.mark.parametrize("cv", [5, ShuffleSplit(3, random_state=0)])
@pytest.mark.parametrize(("fit", "validate"), [(flr.lasso, flr.lasso_cv), (flr.ridge, flr.ridge_cv)])
def test_errors_far_below_the_labels_variance(cv, fit, validate):
    X, y = correlated(60, 4)
    y, alphas = y + 1e8 * X[:, 0], [1e-7, 1e-9]
    errors = refitted_errors(fit, X, y, np.ones(60), as_pairs(cv, 60), alphas)
    assert_allclose(validate(X, y, alphas=alphas, cv=cv).mse, errors.mean(axis=0), rtol=1e-4)


@pytest.mark.parametrize("d", [40, 100])
def test_an_alpha_of_zero_is_scored_as_the_model_that_it_gives(d):
    X, y = correlated(30, d)
    errors = refitted_errors(flr.lasso, X, y, np.ones(30), pairs := as_pairs(2, 30), [1, 0])
    assert_allclose(flr.lasso_cv(X, y, alphas=[0, 1], cv=np.array(pairs)).mse, errors.mean(axis=0), rtol=1e-5)


@pytest.mark.parametrize("validate", [flr.lasso_cv, flr.ridge_cv])
def test_the_one_standard_error_rule(validate):
    X, y = correlated(60, 20)
    best, simple = (validate(X, y, cv=5, rule=rule) for rule in ("min", "1se"))
    i = best.mse.argmin()
    assert best.alpha == best.alphas[i]
    assert simple.alpha == best.alphas[best.mse <= best.mse[i] + best.mse_se[i]].max() > best.alpha
    assert f"alpha {simple.alpha:.4g}" in repr(simple)


@pytest.mark.parametrize("validate", [flr.lasso_cv, flr.ridge_cv])
def test_all_folds_and_alphas_come_from_one_pass(validate):
    X, y = correlated(90_000, 8)
    labels = np.arange(len(y)) % 5
    named = in_batches(pd.DataFrame(X).add_prefix("x").assign(fold=labels), y, size=7001)
    assert validate(named, cv="fold", alphas=20).fit.n_passes == 1
    # Otherwise a stream is read once more: to count it, or to see that it keeps its order.
    for kind, cv, n_passes in [("number", 5, 2), ("labels", labels, 2), ("splitter", TimeSeriesSplit(3), 2)]:
        in_memory, streamed = validate(X, y, cv=cv, alphas=20), validate(in_batches(X, y, size=7001), cv=cv, alphas=20)
        assert (in_memory.fit.n_passes, streamed.fit.n_passes) == (1, n_passes), kind
        assert_allclose(streamed.mse, in_memory.mse, rtol=1e-7)


def test_folds_far_from_each_other_lose_no_digits():
    X, y = correlated(100, 3)
    X[:, 0] += 1.7e9
    X[:20, 1] += 1e7
    errors = refitted_errors(flr.ridge, X, y, np.ones(100), as_pairs(5, 100), [1])
    assert_allclose(flr.ridge_cv(X, y, alphas=[1], cv=5).mse, errors.mean(), rtol=1e-6)


def test_cv_may_name_a_column():
    X, y = correlated(60, 3)
    table = pd.DataFrame(X, columns=list("abc")).assign(fold=np.arange(60) % 4)
    found = flr.lasso_cv(flr.source(table, y), cv="fold")
    assert found.fit.feature_names == ("a", "b", "c")
    assert_allclose(found.mse, flr.lasso_cv(X, y, cv=list("wxyz" * 15)).mse)


@pytest.mark.parametrize("validate", [flr.lasso_cv, flr.ridge_cv])
@pytest.mark.parametrize("d", [3, 80])
@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"cv": 11}, ValueError, "11 folds, but there are only 10 rows"),
        ({"cv": 1}, ValueError, "at least 2"),
        ({"cv": 2.5}, TypeError, "cv must be|no column names"),
        ({"cv": "fold"}, TypeError, "cv must be|no column names"),
        ({"cv": [0, 1] * 4}, ValueError, "each of 8 rows, but there are 10"),
        ({"cv": [0] * 10}, ValueError, "at least 2"),
        ({"cv": [0, np.nan] * 5}, ValueError, "no label at row 1"),
        ({"cv": [([0, 1], [10])]}, ValueError, "row numbers below 10"),
        ({"cv": [([0, 1], [])]}, ValueError, "no test rows"),
        ({"cv": 2, "sample_weight": [0] * 5 + [1] * 5}, ValueError, "zero for all of fold 0's test rows"),
        ({"cv": [0, 1] * 5, "sample_weight": [1] * 7 + [np.nan] * 3}, ValueError, "NaN.* at row 7"),
        ({"rule": "best"}, ValueError, "rule must be"),
        ({"alphas": [-1]}, ValueError, "alphas must be"),
    ],
)
def test_bad_folds(validate, d, options, error, message):
    with pytest.raises(error, match=message):
        validate(*correlated(10, d), **options)


def test_moments_cannot_be_cross_validated():
    with pytest.raises(ValueError, match="needs the rows"):
        flr.lasso_cv(flr.moments(*correlated(10, 3)))


@pytest.mark.parametrize("shape", [(40, 4), (12, 80)])
@pytest.mark.parametrize("power", [-400, 400])
@pytest.mark.parametrize(("validate", "cv"), [(flr.ridge_cv, None), (flr.ridge_cv, 3), (flr.lasso_cv, 3)])
def test_labels_whose_fourth_powers_do_not_fit(shape, power, validate, cv):
    X, y = correlated(*shape)
    plain, scaled = validate(X, y, alphas=5, cv=cv), validate(X, np.ldexp(y, power), alphas=5, cv=cv)
    assert_allclose(np.ldexp([scaled.mse, scaled.mse_se], -2 * power), [plain.mse, plain.mse_se], rtol=1e-6)
    assert_allclose(np.ldexp(scaled.fit.coef, -power), plain.fit.coef, atol=1e-7)


@pytest.mark.parametrize("shape", [(40, 6), (12, 80)])
def test_each_target_chooses_its_alpha_whatever_the_others_size(shape):
    X, y = correlated(*shape)
    model = flr.RidgeCV(alphas=np.logspace(-2, 4, 13), alpha_per_target=True)
    plain = model.fit(X, np.column_stack([y, y])).best_score_
    assert_allclose(model.fit(X, np.outer(y, [1e100, 1e-100])).best_score_, plain * [1e200, 1e-200])
    assert model.alpha_[0] == model.alpha_[1]


@pytest.mark.parametrize("d", [11, 100])
@pytest.mark.parametrize("alpha", [1, 1e-14, 1e-20])
@pytest.mark.parametrize("kind", ["duplicate", "sum", "near", "sparse", "long column", "same label"])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_leave_one_out_with_rows_that_depend_on_others(d, alpha, kind, fit_intercept):
    random = np.random.default_rng(0)
    X, y = random.integers(-99, 99, (12, d)) / 64, random.standard_normal(12)
    X[:, 0] *= 2**14 if kind == "long column" else 1
    X[-1], y[-1] = X[0] + (kind == "sum") * (X[1] - X[2]), y[0] if kind == "same label" else y[-1]
    X[-1] += (kind == "near") * 1e-6 * random.standard_normal(d)
    found = flr.ridge_cv(csr_array(X) if kind == "sparse" else X, y, alphas=[alpha], fit_intercept=fit_intercept)
    refits = (
        exact_fit(np.delete(X, i, 0), np.delete(y, i), alpha=alpha, fit_intercept=fit_intercept) for i in range(12)
    )
    assert_allclose(found.mse, np.mean([(y[i] - X[i] @ w - b) ** 2 for i, (w, b) in enumerate(refits)]), rtol=1e-5)


@pytest.mark.parametrize("kind", ["number", "labels", "overlapping"])
@pytest.mark.parametrize("form", [flr.source, lambda X, y: in_batches(X, y, size=300)])
def test_folds_too_ill_conditioned_for_their_sums_are_refined(kind, form):
    """Only the difference of a start and an end time explains y."""
    random = np.random.default_rng(0)
    start, duration = 1.7e9 + random.uniform(0, 3e8, 2000), random.uniform(0, 5, 2000)
    X, y = np.column_stack([start, start + duration]), duration + 0.1 * random.standard_normal(2000)
    cv, alphas = FOLDS[kind](2000), [1e4, 100, 1]
    errors = refitted_errors(flr.ridge, X, y, np.ones(2000), as_pairs(cv, 2000), alphas).mean(axis=0)
    assert_allclose(flr.ridge_cv(form(X, y), alphas=alphas, cv=cv).mse, errors, rtol=1e-6)
    assert flr.RidgeCV(alphas, cv=as_pairs(cv, 2000)).fit(X, y).best_score_ > 0.99


def test_close_fits_are_scored_with_coefficients_that_are_as_close():
    X, z = gaussian(300, 4)[0], np.random.default_rng(5).standard_normal((2, 300))
    X[:, 1] = X[:, 0] + 5e-5 * z[0]
    y, alphas = X[:, 2] + z[0] + 1e-7 * z[1], [1e-12, 1e-14, 0]
    errors = refitted_errors(flr.ridge, X, y, np.ones(300), as_pairs(3, 300), alphas)
    assert_allclose(flr.ridge_cv(X, y, alphas=alphas, cv=3).mse, errors.mean(axis=0), rtol=1e-3)


def test_a_total_among_the_columns_costs_the_folds_no_pass():
    random = np.random.default_rng(0)
    a, b = random.integers(0, 10**5, (2, 2000)).astype(float)
    X, y, alphas = np.column_stack([a, b, a + b]), a / 1e4 + random.standard_normal(2000), [10, 1, 0.1]
    found = flr.ridge_cv(X, y, alphas=alphas, cv=5)
    assert found.fit.n_passes <= flr.ridge(X, y, alpha=found.alpha).n_passes
    errors = refitted_errors(flr.ridge, X, y, np.ones(2000), as_pairs(5, 2000), alphas)
    assert_allclose(found.mse, errors.mean(axis=0), rtol=1e-7)


@pytest.mark.parametrize(("seed", "d"), [(0, 150), (1, 800), (2, 800)])
@pytest.mark.parametrize("form", [csr_array, np.asarray])
def test_folds_equal_refits_where_rare_features_are_duplicates_once_standardised(seed, d, form):
    random = np.random.default_rng(seed)
    X = random.standard_normal((60, d)) * (random.random((60, d)) < 0.02)
    y = X[:, ::10].sum(axis=1) + 0.1 * random.standard_normal(60)
    found = flr.lasso_cv(form(X), y, alphas=6, eps=0.01, cv=3, standardize=True, tol=1e-10)
    refit = partial(flr.lasso, standardize=True, tol=1e-10)
    assert_allclose(
        found.mse, refitted_errors(refit, X, y, np.ones(60), as_pairs(3, 60), found.alphas).mean(axis=0), rtol=1e-7
    )


def test_the_final_fit_of_wide_data_with_huge_columns():
    X, y = gaussian(6, 12)
    X[:, :3] *= 1e25
    assert_allclose(flr.ridge_cv(X, y, alphas=[1.0]).fit.coef, exact_fit(X, y, alpha=1.0)[0], rtol=1e-9)


@pytest.mark.parametrize("cv", [None, 4])
@pytest.mark.parametrize("rule", ["min", "1se"])
@pytest.mark.parametrize("shape", [(80, 6), (30, 90)])
def test_an_alpha_for_each_target_is_what_each_would_get_alone(cv, rule, shape):
    random = np.random.default_rng(0)
    X = random.standard_normal(shape)
    Y = X[:, :3].sum(axis=1)[:, None] + random.standard_normal((len(X), 3)) * [0.1, 3, 30]
    options = {"alphas": np.geomspace(1e-2, 1e4, 25), "cv": cv, "rule": rule, "sample_weight": np.arange(len(X)) % 3}
    found = flr.ridge_cv(X, Y, alpha_per_target=True, **options)
    alone = [flr.ridge_cv(X, y, **options) for y in Y.T]
    assert found.alpha.tolist() == [own.alpha for own in alone]
    assert len(set(found.alpha)) > 1 or (rule == "1se" and X.shape[1] > len(X))  # where all are too noisy
    assert_allclose(found.fit.coef, [own.fit.coef for own in alone], rtol=1e-8)
    assert "for each target" in repr(found)
