"""The performance gate's cases for descent, the online filters and flr.kernels. See docs/performance-gate.md."""

import numpy as np
import pytest
import workloads
from checks import assert_optimal

import fastlinreg as flr

PROBLEMS = {
    "gram": lambda: (*workloads.gaussian(1_000, 100), 5_000),
    "dense rows": lambda: (*workloads.gaussian(100, 5_000), 50),
    "basis of the rows": lambda: (*workloads.gaussian(100, 5_000), 1_000),
    "sparse rows": lambda: (*workloads.sparse(5_000, 20_000, 40), 100),
}


@pytest.mark.parametrize("problem", PROBLEMS)
def test_gradient_descent(measure, problem):
    X, y, steps = PROBLEMS[problem]()
    fit = measure(lambda: flr.gradient_descent(X, y, tol=0, max_iter=steps))
    assert_optimal(fit.coef, fit.intercept, X, y, alpha=1e-300, tolerance=1e-4)


def test_gd_operator(measure):
    X, y = workloads.gaussian(50_000, 50)
    assert measure(lambda: flr.gd_operator(X, y)).contraction < 0.1


@pytest.mark.parametrize("kind", ["LMS", "sparse LMS", "RLS"])
def test_filter(measure, kind):
    X, y = workloads.sparse(100_000, 200, 10) if "sparse" in kind else workloads.gaussian(20_000, 20)
    assert measure(lambda: getattr(flr, kind[-3:])().update(X, y))[-1000:].std() < 1.2


def test_lms_one_row(measure):
    learner, x = flr.LMS(), np.ones(32)
    learner.update(x, 1.0)
    assert measure(lambda: learner.update(x, 1.0)) == pytest.approx(0.8)


@pytest.mark.parametrize("estimator", ["GDRegressor", "LMSRegressor", "RLSRegressor"])
def test_iterative_estimator(measure, estimator):
    X, y = workloads.gaussian(1_000, 10)
    assert measure(lambda: getattr(flr, estimator)().fit(X, y)).score(X, y) > 0.5
