"""Everyday shapes away from tall dense data. Estimators and their scikit-learn namesakes get the same arguments."""

import numpy as np
import pytest
import workloads
from checks import assert_optimal, relative_gap
from harness import Peer, Work
from numpy.testing import assert_allclose
from sklearn import linear_model

import fastlinreg as flr

pytestmark = pytest.mark.filterwarnings("ignore:::sklearn")


@pytest.fixture
def namesakes(race):
    """Race an estimator with its namesake. Return both, fitted."""

    def run(name, X, y, target, parameters=None, **options):
        ours, theirs = (getattr(library, name)(**parameters or {}) for library in (flr, linear_model))
        return race(lambda: ours.fit(X, y), Peer("scikit-learn", lambda: theirs.fit(X, y), target), **options), theirs

    return run


@pytest.fixture
def sized(small):
    return lambda *sizes: [max(size // 10, min(size, 30)) if small else size for size in sizes]


@pytest.mark.parametrize(
    ("n", "d", "target", "iterations"),
    [
        pytest.param(2_000, 5_000, 1.5, 1, id="2,000 x 5,000"),
        pytest.param(2_000, 2_000, 1.5, 1, id="2,000 x 2,000"),
        pytest.param(100, 1_000, 1.5, 20, id="100 x 1,000"),
        pytest.param(200, 10, 8, 100, id="200 x 10"),
    ],
)
def test_Ridge(namesakes, sized, n, d, target, iterations):
    X, y = workloads.gaussian(*sized(n, d))
    ours, _ = namesakes("Ridge", X, y, target, iterations=iterations)
    assert_optimal(ours.coef_, ours.intercept_, X, y, alpha=1)


def test_Ridge_predicts_one_row(race):
    X, y = workloads.gaussian(200, 10)
    ours, theirs, row = flr.Ridge().fit(X, y), linear_model.Ridge().fit(X, y), X[:1]
    peer = Peer("scikit-learn", lambda: theirs.predict(row), 8)
    assert_allclose(race(lambda: ours.predict(row), peer, iterations=500), theirs.predict(row))


@pytest.mark.parametrize(
    ("shape", "target"),
    [((50_000, 768, 100), 1.2), ((5_000, 1_024, 2_000), 1)],
    ids=["50k x 768, 100 targets", "5,000 x 1,024, 2,000 targets"],
)
def test_Ridge_on_float32_embeddings(namesakes, sized, shape, target):
    X, Y = workloads.embeddings(*sized(*shape))
    n, d, k = shape
    ours, _ = namesakes("Ridge", X, Y, target, work=Work(4 * n * (d + k), n * d * (d + 2 * k) + 2 * k * d * d))
    assert_optimal(ours.coef_[-1], ours.intercept_[-1], X.astype(float), Y[:, -1].astype(float), alpha=1)


@pytest.mark.parametrize(
    ("shape", "cv", "target"),
    [((500, 5_000), None, 1.5), ((100_000, 50), 5, 50)],
    ids=["leave-one-out, 500 x 5,000", "5 folds, 100k x 50"],
)
def test_RidgeCV(namesakes, sized, shape, cv, target):
    parameters = {"alphas": np.logspace(-2, 4, 20), "cv": cv}
    ours, theirs = namesakes("RidgeCV", *workloads.gaussian(*sized(*shape)), target, parameters, rounds=3 if cv else 7)
    assert ours.best_score_ == pytest.approx(theirs.best_score_, rel=1e-9)


@pytest.mark.parametrize("shape", [(5_000, 512, 2_000)], ids=["float32 5,000 x 512, 2,000 targets"])
def test_RidgeCV_alpha_per_target(namesakes, sized, shape):
    X, Y = workloads.embeddings(*sized(*shape))
    parameters = {"alphas": np.logspace(-2, 4, 12), "alpha_per_target": True}
    ours, theirs = namesakes("RidgeCV", X, Y, 3, parameters, rounds=3)
    theirs.fit(X.astype(float), Y[:, :5].astype(float))
    assert_allclose(ours.best_score_[:5], theirs.best_score_, rtol=1e-7)  # float32 data has float32 residuals
    assert_allclose(ours.coef_[:5], theirs.coef_, atol=1e-10)


@pytest.mark.parametrize("d", [1_000, 2_048, 2_049, 5_000], ids="20k x {:,}".format)
def test_LinearRegression_sparse(namesakes, sized, d):
    X, y = workloads.sparse(*sized(20_000, d), 10)
    ours, _ = namesakes("LinearRegression", X, y, 1.2, rounds=11)
    assert_optimal(ours.coef_, ours.intercept_, X, y)


@pytest.mark.parametrize("shape", [(20_000, 100_000)], ids=["20k x 100k, tol=1e-10"])
def test_Ridge_sparse(namesakes, sized, shape):
    X, y = workloads.sparse(*sized(*shape), 100)
    ours, _ = namesakes("Ridge", X, y, 1.5, {"tol": 1e-10})
    assert_optimal(ours.coef_, ours.intercept_, X, y, alpha=1)


@pytest.mark.parametrize("shape", [(20_000, 2_000)], ids=["20k x 2,000, 5 targets"])
def test_sparse_ridge_with_an_alpha_for_each_target(race, sized, shape):
    X, _ = workloads.sparse(*sized(*shape), 10)
    Y, alphas = np.column_stack([workloads.labels(X, seed) for seed in range(5)]), np.logspace(-2, 2, 5)
    peer = Peer("one alpha for all", lambda: flr.ridge(X, Y), 0.9)
    fit = race(lambda: flr.ridge(X, Y, alpha=alphas), peer, rounds=11)
    for coef, intercept, y, alpha in zip(fit.coef, fit.intercept, Y.T, alphas, strict=True):
        assert_optimal(coef, intercept, X, y, alpha=alpha)


@pytest.mark.parametrize("divisor", [10, 100], ids="100 x 1,000, alpha_max / {}".format)
def test_Lasso(namesakes, divisor):
    X, y = workloads.wide_lasso(100, 1_000)
    alpha = abs(y @ X).max() / len(y) / divisor
    ours, _ = namesakes("Lasso", X, y, 1.5, {"alpha": alpha}, iterations=10)
    assert relative_gap(ours.coef_, X - X.mean(axis=0), y, alpha) <= 1e-6


@pytest.mark.parametrize("kind", ["sparse 20k x 2,000", "100k, 2,000 levels"])
def test_ridge_cv_of_many_sparse_columns(race, sized, kind):
    is_sparse = kind.startswith("sparse")
    X, y = (
        workloads.sparse(*sized(20_000, 2_000), 10) if is_sparse else workloads.with_category(*sized(10**5, 10, 2_000))
    )
    found = race(lambda: flr.ridge_cv(X, y), rounds=3)
    assert found.fit.mse < found.mse.min() < 1.3  # the noise has variance 1
    assert_allclose(found.fit.coef, flr.ridge(X, y, alpha=found.alpha).coef, atol=1e-8)


@pytest.mark.parametrize("shape", [(100_000, 10, 2_000)], ids=["100k, 2,000 levels"])
def test_influence_with_a_category(race, sized, shape):
    X, y = workloads.with_category(*sized(*shape))
    assert race(lambda: flr.influence(X, y), rounds=3).leverage.sum() == pytest.approx(10 + X["kind"].nunique())


@pytest.mark.parametrize(
    ("cov", "n_levels"), [("HC1", 2_000), ("cluster", 500)], ids=["HC1, 2,000 levels", "50,000 clusters, 500 levels"]
)
def test_robust_errors_with_a_category(race, sized, cov, n_levels):
    X, y = workloads.with_category(*sized(100_000, 10, n_levels))
    groups = np.random.default_rng(3).permutation(len(y)) // 2 if cov == "cluster" else None
    assert_allclose(
        race(lambda: flr.inference(X, y, cov=cov, groups=groups), rounds=3).std_err[1:11], len(y) ** -0.5, rtol=0.1
    )
