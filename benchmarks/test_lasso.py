"""The Lasso and cross-validation beside their peers, on one grid and to one duality gap."""

from contextlib import ExitStack

import celer
import numpy as np
import outside_peers
import pytest
import skglm
import workloads
from checks import relative_gap
from harness import Peer, Work
from sklearn import linear_model

import fastlinreg as flr

GAP = 1e-6
PEER_TOL = 5e-7  # that gap, in scikit-learn's and celer's terms
SLOW_ROUNDS = 3

pytestmark = pytest.mark.filterwarnings("ignore:::celer", "ignore:::skglm", "ignore:::numba")


@pytest.fixture
def outside(tmp_path):
    """adelie and glmnet, where they are installed."""
    with ExitStack() as stack:
        yield lambda X, y, alphas, **targets: outside_peers.start(stack, tmp_path, X, y, alphas, GAP, targets)


def grid(X, y, count=100, eps=1e-2):
    return abs(y @ X).max() / len(y) * np.geomspace(1, eps, count)


def assert_solved(coefs, X, y, alphas):
    assert max(relative_gap(coef, X, y, alpha) for coef, alpha in zip(coefs, alphas, strict=True)) <= GAP


@pytest.mark.parametrize("n", [500_000], ids=["500k x 100"])
def test_lasso(race, rows, n):
    X, y = workloads.gaussian(rows(n), 100)
    peer = Peer("scikit-learn", lambda: linear_model.Lasso(0.05, tol=PEER_TOL).fit(X, y), 6)
    fit = race(lambda: flr.lasso(X, y, alpha=0.05), peer, work=Work.of_gram(*X.shape))
    assert_solved([fit.coef], X - X.mean(axis=0), y - y.mean(), [0.05])


@pytest.mark.parametrize("n", [500_000], ids=["500k x 100, 5 folds"])
def test_lasso_cv(race, rows, n):
    X, y = workloads.gaussian(rows(n), 100)
    theirs = linear_model.LassoCV(cv=5, tol=PEER_TOL)
    peer = Peer("scikit-learn", lambda: theirs.fit(X, y), 30)
    found = race(lambda: flr.lasso_cv(X, y), peer, work=Work.of_gram(*X.shape), rounds=SLOW_ROUNDS)
    np.testing.assert_allclose([found.alphas, found.mse], [theirs.alphas_, theirs.mse_path_.mean(axis=1)], rtol=1e-3)
    assert_solved([found.fit.coef], X - X.mean(axis=0), y - y.mean(), [found.alpha])


@pytest.mark.parametrize("n", [500_000], ids=["500k x 100, 20 alphas"])
def test_ridge_leave_one_out(race, rows, n):
    X, y = workloads.gaussian(rows(n), 100)
    theirs = linear_model.RidgeCV(np.geomspace(1e6, 1e-2, 20))
    peer = Peer("scikit-learn", lambda: theirs.fit(X, y), 15)
    found = race(lambda: flr.ridge_cv(X, y, alphas=theirs.alphas), peer, rounds=SLOW_ROUNDS)
    assert found.mse.min() == pytest.approx(-theirs.best_score_, rel=1e-10)


@pytest.mark.parametrize(("kind", "target"), [("wide", 4), ("sparse", 6)], ids=["500 x 20k", "sparse 20k x 100k"])
def test_lasso_path(race, outside, small, kind, target):
    if kind == "wide":
        X, y = workloads.wide_lasso(*((50, 1_000) if small else (500, 20_000)))
    else:
        X, y = workloads.sparse_lasso(*((500, 3_000, 20_000) if small else (20_000, 100_000, 2_000_000)))
    alphas = grid(X, y)
    peer = Peer("celer", lambda: celer.celer_path(X, y, "lasso", alphas=alphas, tol=PEER_TOL, max_iter=100), target)
    path = race(
        lambda: flr.lasso_path(X, y, alphas=alphas, fit_intercept=False), peer, *outside(X, y, alphas), rounds=3
    )
    assert_solved(path.coefs, X, y, alphas)


@pytest.mark.parametrize(
    ("shape", "divisor", "targets"),
    [
        pytest.param((500, 20_000), 100, {"celer": 2, "skglm": 2}, id="500 x 20k, alpha_max / 100"),
        pytest.param((1_000, 1_000), 10, {"adelie": 1.2}, id="1,000 x 1,000, alpha_max / 10"),
        pytest.param((1_000, 1_000), 100, {"adelie": 1.2}, id="1,000 x 1,000, alpha_max / 100"),
    ],
)
def test_lasso_one_alpha(race, outside, small, shape, divisor, targets):
    X, y = workloads.wide_lasso(*((50, 1_000) if small else shape))
    alpha = grid(X, y)[0] / divisor
    # skglm's tol bounds the violation of the optimality conditions. It gets the loosest that reaches the gap.
    for tol in alpha * np.logspace(-2, -8, 13):
        theirs = skglm.Lasso(alpha, fit_intercept=False, tol=tol).fit(X, y)
        if relative_gap(theirs.coef_, X, y, alpha) <= GAP:
            break
    peers = (
        Peer("celer", lambda: celer.Lasso(alpha, fit_intercept=False, tol=PEER_TOL).fit(X, y), targets.get("celer")),
        Peer("skglm", lambda: theirs.fit(X, y), targets.get("skglm")),
        *outside(X, y, [alpha], **targets),
    )
    assert_solved([race(lambda: flr.lasso(X, y, alpha=alpha, fit_intercept=False), *peers).coef], X, y, [alpha])
