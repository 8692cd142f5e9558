"""The small solver on stacks, whose problems share vectors."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import exact_fit, relative_error, scaled_columns
from problems import conditioned, gaussian

import fastlinreg as flr
from fastlinreg._kernels import gram
from fastlinreg._kernels.table import DenseTable
from fastlinreg._solvers.least_squares.small import SMALL_SOLVER

pytestmark = pytest.mark.usefixtures("instruction_set")
NAMES = "coef", "intercept", "mse", "r2", "error", "rank", "n_steps", "cond"


def solve(problems, alphas=None, *, fit_intercept=True, want_cond=True, with_rows=True):
    """Each problem is X, Y and the weights."""
    weights, means, products, _ = zip(*(gram.summarise(DenseTable(own[:2], own[2])) for own in problems), strict=True)
    X, Y, all_weights = map(np.concatenate, zip(*problems, strict=True))
    ends = np.cumsum([0, *(len(own[0]) for own in problems)])
    rows = (DenseTable((X, Y), all_weights), np.column_stack([ends[:-1], ends[1:]])) if with_rows else (None, None)
    sums = np.array(weights), np.array(means), np.array(products), X.shape[1]
    found = SMALL_SOLVER.solve(*sums, alphas, *rows, fit_intercept, (1e-12, 0.03, 1e-15), want_cond)
    return dict(zip(NAMES, found, strict=True))


def varied(count, d):
    """Of unequal lengths, with condition numbers up to 1e5, and two targets."""
    problems = [conditioned(3 * d + 7 * i + 4, d, 10.0 ** (i % 6), seed=i) for i in range(count)]
    return [(X, np.column_stack([y, y**2]), np.arange(len(y)) % 4 * 0.3) for X, y in problems]


@pytest.mark.parametrize(("count", "d"), [(1, 4), (3, 1), (11, 5), (9, 12)])
@pytest.mark.parametrize(
    ("alpha", "fit_intercept", "want_cond"), [(0, True, True), (0, True, False), (0.5, False, False)]
)
def test_each_problem_gets_its_exact_answer(count, d, alpha, fit_intercept, want_cond):
    problems, alphas = varied(count, d), alpha * np.arange(1, count + 1.0)
    found = solve(problems, alphas if alpha else None, fit_intercept=fit_intercept, want_cond=want_cond)
    assert (found["error"] <= 1e-10).all()
    for i, (X, Y, weights) in enumerate(problems):
        options, target = {"sample_weight": weights, "alpha": alphas[i], "fit_intercept": fit_intercept}, i % 2
        coef, intercept = found["coef"][i, target], found["intercept"][i, target]
        assert relative_error(coef, X, Y[:, target], **options) <= found["error"][i]
        assert intercept == pytest.approx(exact_fit(X, Y[:, target], **options)[1], rel=1e-9)
        residuals = Y[:, target] - X @ coef - intercept
        assert found["mse"][i, target] == pytest.approx(np.average(residuals**2, weights=weights), rel=1e-5)
        if want_cond:
            assert found["cond"][i] == pytest.approx(np.linalg.cond(scaled_columns(X, weights)[0]), rel=1e-5)


@pytest.mark.parametrize("want_cond", [True, False])
@pytest.mark.parametrize("fault", ["dependent", "ill conditioned", "NaN in X", "NaN in y", "no weight", "too few rows"])
def test_a_hard_problem_is_declined_and_leaves_its_neighbours_alone(fault, want_cond):
    problems = varied(10, 4)
    clean = solve(problems, want_cond=want_cond)
    X, Y, weights = problems[3]
    if fault == "dependent":
        X[:, 0] = X[:, 1] + 273.15
    elif fault == "ill conditioned":
        X[:] = conditioned(len(X), 4, 1e9)[0]
    elif fault.startswith("NaN"):
        (X if fault.endswith("X") else Y)[5, 1] = np.nan
    else:
        weights[0 if fault == "no weight" else 4 :] = 0
    found = solve(problems, want_cond=want_cond)
    assert found["error"][3] == np.inf
    for name in NAMES[:-1]:
        assert_array_equal(np.delete(found[name], 3, axis=0), np.delete(clean[name], 3, axis=0), name)


def test_without_the_rows_the_estimate_says_what_is_lost():
    problems = varied(6, 5)
    found = solve(problems, with_rows=False)
    assert not found["n_steps"].any()
    assert found["error"][0] < 1e-12 < 1e-7 < found["error"][5]
    for (X, Y, weights), coef, error in zip(problems, found["coef"], found["error"], strict=True):
        assert relative_error(coef[0], X, Y[:, 0], sample_weight=weights) <= error


def test_constant_features_get_exactly_0():
    X, y = gaussian(30, 3)
    padded = np.column_stack([np.full(30, 0.1), X, np.zeros(30)])
    model, plain = flr.LinearRegression().fit(padded, y), flr.ols(X, y)
    assert_array_equal(model.coef_[[0, -1]], 0)
    assert_allclose(model.coef_[1:-1], plain.coef, rtol=1e-15)
    assert (model.rank_, flr.ols(padded, y).cond) == (3, pytest.approx(plain.cond))
    assert_allclose(model.singular_, np.append(np.linalg.svdvals(X - X.mean(axis=0)), [0, 0]))


@pytest.mark.parametrize("correlation", [0, 1e-9, 0.5, -0.01, 0.999])
@pytest.mark.parametrize("d", [2, 7, 60])
def test_cond_where_eigenvalues_repeat(d, correlation):
    moments = flr.Moments.from_covariance((1 - correlation) * np.eye(d) + correlation, np.ones(d))
    ratio = (1 + (d - 1) * correlation) / (1 - correlation)
    assert flr.ols(moments).cond == pytest.approx(max(ratio, 1 / ratio) ** 0.5, rel=1e-8)
