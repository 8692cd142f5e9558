import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import exact_fit
from problems import LAYOUTS, dummies, gaussian, in_batches
from scipy.sparse import csr_array

import fastlinreg as flr
from fastlinreg._solvers.plan import overridden
from fastlinreg._solvers.problem import DescentProblem

# One for each way that a step is taken: on the Gram matrix, on dense rows and on sparse rows.
FORMS = {"tall": (60, 5, np.asarray), "wide": (13, 83, np.asarray), "sparse": (40, 300, csr_array)}


@pytest.fixture(params=FORMS)
def problem(request):
    n, d, store = FORMS[request.param]
    X, y = gaussian(n, d)
    if store is csr_array:
        X *= np.random.default_rng(1).random(X.shape) < np.linspace(0.02, 0.9, d) ** 4
    return X, y, store


def centred(X, y, weights=None):
    return X - np.average(X, axis=0, weights=weights), y - np.average(y, weights=weights)


def eigenvalues(X):
    values = np.linalg.svd(X, compute_uv=False) ** 2
    return values[values > 1e-20 * values[0]]


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("alpha", [0, 3])
@pytest.mark.parametrize("weighted", [True, False])
def test_the_iterates_are_the_textbooks(problem, fit_intercept, alpha, weighted):
    X, y, store = problem
    s = np.arange(len(y)) % 4 if weighted else np.ones(len(y))
    A, b = centred(X, y, s) if fit_intercept else (X, y)
    step = 0.9 * s.sum() / (eigenvalues(A * np.sqrt(s)[:, None])[0] + alpha)
    trail = [np.linspace(-1, 1, X.shape[1])]
    for _ in range(25):
        trail.append(trail[-1] - step * 2 / s.sum() * (A.T @ (s * (A @ trail[-1] - b)) + alpha * trail[-1]))

    options = {"alpha": alpha, "step_size": step, "fit_intercept": fit_intercept, "sample_weight": s}
    fit = flr.gradient_descent(store(X), y, w0=trail[0], tol=0, max_iter=25, history=True, **options)
    assert (fit.n_iter, fit.step_size, fit.converged, fit.n_passes) == (25, step, False, 1)
    assert_allclose(fit.history.coef, trail, atol=1e-12)
    assert_allclose(fit.history.loss, [(s @ (b - A @ w) ** 2 + alpha * w @ w) / s.sum() for w in trail], rtol=1e-9)
    assert_array_equal(fit.coef, fit.history.coef[-1])
    assert fit.mse == pytest.approx(np.average((y - fit.predict(X)) ** 2, weights=s), rel=1e-9)
    assert_allclose(flr.gd_operator(store(X), y, **options)(trail[3]), trail[4], atol=1e-12)


@pytest.mark.parametrize("momentum", [True, False])
@pytest.mark.parametrize("alpha", [0, 2])
def test_the_default_step_reaches_the_minimum_norm_solution(problem, alpha, momentum):
    X, y, store = problem
    fit = flr.gradient_descent(store(X), y, alpha=alpha, momentum=momentum, tol=1e-12)
    coef, intercept = exact_fit(X, y, alpha=alpha)
    assert fit.converged
    assert_allclose(np.append(fit.coef, fit.intercept), np.append(coef, intercept), atol=1e-8)


@pytest.mark.parametrize("alpha", [0, 7])
def test_the_operator(alpha):
    X, y = gaussian(50, 4)
    X *= [1, 2, 3, 4]
    A, b = centred(X, y)
    high, *_, low = eigenvalues(A) + alpha
    operator = flr.gd_operator(X, y, alpha=alpha)
    assert operator.step_size == operator.best_step == pytest.approx(50 / (low + high))
    assert operator.max_step == pytest.approx(50 / high)
    assert operator.gram_cond == pytest.approx(high / low)
    assert operator.contraction == pytest.approx((high / low - 1) / (high / low + 1))
    summed_step = 2 * operator.step_size / 50
    assert_allclose(operator.M, np.eye(4) - summed_step * (A.T @ A + alpha * np.eye(4)), atol=1e-14)
    assert_allclose(operator.b, summed_step * A.T @ b)
    assert_allclose(np.linalg.solve(np.eye(4) - operator.M, operator.b), exact_fit(X, y, alpha=alpha)[0])
    for share in (0.1, 0.9, 1.01, 2):
        other = flr.gd_operator(X, y, alpha=alpha, step_size=share * operator.best_step)
        assert other.contraction == pytest.approx(np.linalg.norm(other.M, 2))
        assert other.contraction > operator.contraction


@pytest.mark.parametrize("share", [0.3, 1, 1.02])
def test_the_observed_rate_is_the_predicted_one(share):
    X, y = gaussian(50, 4)
    X *= [1, 2, 3, 4]
    operator = flr.gd_operator(X, y, step_size=share * flr.gd_operator(X, y).best_step)
    fit = flr.gradient_descent(X, y, step_size=operator.step_size, tol=0, max_iter=120, history=True)
    errors = np.linalg.norm(fit.history.coef - exact_fit(X, y)[0], axis=1)
    rates = errors[1:] / errors[:-1]
    assert rates.max() <= operator.contraction + 1e-8
    assert rates[-1] == pytest.approx(operator.contraction, rel=1e-3)


def test_at_the_largest_step_the_iterate_oscillates_for_ever():
    X, y = gaussian(50, 2)
    operator = flr.gd_operator(X, y, step_size=flr.gd_operator(X, y).max_step)
    w = np.zeros(2)
    for _ in range(2000):
        w = operator(w)
    assert operator.contraction == pytest.approx(1)
    assert_allclose(operator(operator(w)), w, atol=1e-9)
    assert np.linalg.norm(operator(w) - w) > 0.1


@pytest.mark.parametrize("momentum", [True, False])
def test_steps_below_the_limit_converge_and_the_rest_raise(problem, momentum):
    X, y, store = problem
    limit = len(y) / eigenvalues(centred(X, y)[0])[0]
    for share in (0.5, 0.7, 0.995):
        assert flr.gradient_descent(store(X), y, step_size=share * limit, momentum=momentum).converged
    for share in (1, 1.001, 1e6):
        with pytest.raises(flr.DivergenceError, match=f"must be below {limit:.6g}"):
            flr.gradient_descent(store(X), y, step_size=share * limit, momentum=momentum, tol=0, max_iter=2)


@pytest.mark.parametrize("alpha", [0, 300])
def test_the_basis_of_the_rows_gives_the_same_limit_and_steps(alpha):
    X, y = gaussian(12, 100)
    rows, labels = centred(X, y)
    limit = len(y) / (eigenvalues(rows)[0] + alpha)
    with pytest.raises(flr.DivergenceError, match=f"must be below {limit:.6g}"):
        flr.gradient_descent(X, y, alpha=alpha, step_size=1.0001 * limit, tol=0, max_iter=100)
    step_size, w = 0.9999 * limit, np.zeros(100)
    for _ in range(100):
        w += 2 * step_size / len(y) * ((labels - rows @ w) @ rows - alpha * w)
    assert_allclose(flr.gradient_descent(X, y, alpha=alpha, step_size=step_size, tol=0, max_iter=100).coef, w)


def test_dependent_columns_keep_the_null_part_of_the_start():
    z = np.arange(-3.0, 4)
    X, y = np.column_stack([2 * z, z, 0 * z]), 5 * z
    assert_allclose(flr.gradient_descent(X, y).coef, [2, 1, 0])
    assert_allclose(flr.gradient_descent(X, y, w0=[1, -2, 7]).coef, [3, -1, 7])
    operator = flr.gd_operator(X, y)
    assert (operator.gram_cond, operator.contraction) == pytest.approx((1, 0), abs=1e-12)
    assert operator.best_step == pytest.approx(7 / (2 * 5 * z @ z))
    assert flr.gd_operator(X, y, alpha=2).gram_cond == pytest.approx((5 * z @ z + 2) / 2)


@pytest.mark.parametrize("power", [-300, 300])
@pytest.mark.parametrize("constant", [0.0, 3.0])
@pytest.mark.parametrize("shape", [(50, 4), (10, 100)])
def test_a_constant_column_keeps_its_start_in_any_units(shape, constant, power):
    X, y = gaussian(*shape)
    X[:, -1], start = constant, np.ones(shape[1])
    plain = flr.gradient_descent(X, y, w0=start)
    scaled = flr.gradient_descent(np.ldexp(X, power), y, w0=np.ldexp(start, -power))
    assert np.ldexp(scaled.coef[-1], power) == plain.coef[-1] == 1
    assert_allclose(scaled.predict(np.ldexp(X, power)), plain.predict(X), atol=1e-5)


def test_all_dummies_and_an_intercept():
    X, y = dummies(60, 3, 4), gaussian(60, 1)[1]
    assert_allclose(flr.gradient_descent(X, y, tol=1e-13).coef, exact_fit(X, y)[0], atol=1e-10)
    values = eigenvalues(centred(X, y)[0])
    assert flr.gd_operator(X, y).gram_cond == pytest.approx(values[0] / values[-1])


def test_momentum_takes_about_the_square_root_of_the_steps():
    X, y = gaussian(300, 6)
    X *= np.geomspace(1, 60, 6)
    plain, fast = (flr.gradient_descent(X, y, momentum=momentum) for momentum in (False, True))
    assert fast.n_iter < 12 * plain.n_iter**0.5 < plain.n_iter / 5


@pytest.mark.parametrize("offset", [100, 1.7e9])
def test_a_feature_far_from_zero(offset):
    x = offset + np.arange(100.0)[:, None]
    fit = flr.gradient_descent(x, 2 * x[:, 0] + 1)
    assert (fit.coef[0], fit.intercept) == pytest.approx((2, 1), abs=1e-14 * offset)


def test_a_small_gradient_that_hides_a_wrong_coefficient_warns():
    i = np.arange(365)
    X = np.column_stack([1.7e9 + 86400 * i, i % 7 >= 5])
    with pytest.warns(flr.AccuracyWarning, match="tiny beside others"):
        flr.gradient_descent(X, i / 64 + 10 * X[:, 1], tol=1e-6)
    assert flr.gd_operator(X, i).gram_cond == pytest.approx(X[:, 0].var() / X[:, 1].var(), rel=1e-3)


def test_running_out_of_steps_warns(problem):
    X, y, store = problem
    with pytest.warns(flr.ConvergenceWarning, match="3 steps"):
        assert not flr.gradient_descent(store(X), y, max_iter=3).converged


@pytest.mark.parametrize(("of_x", "of_y"), [(1e200, 1e200), (1e-200, 1e-190), (1, 1e250), (1e40, 1)])
def test_extreme_sizes(problem, of_x, of_y):
    X, y, store = problem
    fit = flr.gradient_descent(store(X * of_x), y * of_y, tol=1e-12, history=True)
    assert_allclose(fit.coef * (of_x / of_y), exact_fit(X, y)[0], atol=1e-8)
    assert_allclose(fit.history.coef[-1], fit.coef, rtol=1e-10)


def test_nothing_to_learn(problem):
    X, y, store = problem
    for fit in flr.gradient_descent(store(X), 0 * y + 0.1), flr.gradient_descent(store(0 * X + 0.1), y, momentum=True):
        assert (fit.n_iter, fit.converged, fit.coef.any()) == (0, True, False)
    assert flr.gradient_descent(store(X), 0 * y, tol=0, max_iter=4).n_iter == 4


def test_each_target_descends_alone(problem):
    X, y, store = problem
    Y = np.column_stack([y, X[:, -1], 0 * y])
    fit = flr.gradient_descent(store(X), Y, history=True)
    assert fit.history.coef.shape == (fit.n_iter + 1, 3, X.shape[1])
    assert_allclose(fit.coef, [flr.gradient_descent(store(X), column).coef for column in Y.T], atol=1e-12)


def test_every_form_of_data(problem):
    X, y, _ = problem
    expected = flr.gradient_descent(X, y, tol=1e-12).coef
    forms = [(store(X), store(y)) for store in LAYOUTS.values()]
    for data in [*forms, (pd.DataFrame(X), y), (flr.moments(X, y),), (in_batches(X, y, size=7),)]:
        assert_allclose(flr.gradient_descent(*data, tol=1e-12).coef, expected, atol=1e-8)


@pytest.mark.parametrize("options", [{"alpha": 2, "tol": 0, "max_iter": 90}, {"momentum": True}, {}])
def test_the_basis_of_the_rows_changes_no_iterate(options):
    X, y = gaussian(20, 100)
    X[:, 0], X[3], X[:, 1] = 0, X[2], 9 * X[:, 1]
    options = options | {"w0": np.arange(100) / 50, "sample_weight": np.arange(20) % 3, "history": True}
    fit = flr.gradient_descent(X, y, **options)
    with overridden(min_row_basis_width=np.inf) as answered:
        swept = flr.gradient_descent(X, y, **options)
    assert answered == [(DescentProblem, "rows")]
    assert fit.n_iter == swept.n_iter > 30
    assert fit.coef[0] == 0
    assert_allclose(fit.history.loss, swept.history.loss, atol=1e-9)
    assert_allclose(fit.history.coef, swept.history.coef, atol=1e-9)


def test_a_tiny_column_keeps_its_digits_in_the_basis_of_the_rows():
    X, y = gaussian(20, 600)
    X[:, 0] *= 1e-20
    assert_allclose(flr.gradient_descent(X, y, tol=0, max_iter=200).coef, exact_fit(X, y)[0], rtol=1e-8)


def test_sweeps_do_not_depend_on_the_threads():
    X, y = gaussian(257, 2500)
    found = []
    for n in (1, 3):
        with flr.threads(n):
            found.append(flr.gradient_descent(X, y, tol=1e-12).coef)
    assert_allclose(*found, atol=1e-13)
    assert_allclose(found[0], np.linalg.lstsq(*centred(X, y), rcond=1e-10)[0], atol=1e-9)


@pytest.mark.parametrize(
    ("options", "error", "text"),
    [
        ({"step_size": 0}, ValueError, "step_size must be finite and above 0"),
        ({"step_size": "best"}, ValueError, '"auto"'),
        ({"step_size": None}, TypeError, "step_size"),
        ({"alpha": -1}, ValueError, "alpha"),
        ({"momentum": 0.9}, TypeError, "momentum must be True or False"),
        ({"w0": [1]}, ValueError, "w0 must have the shape"),
        ({"w0": [1e308, 1e308]}, ValueError, "w0 is too large"),
    ],
)
def test_bad_options(options, error, text):
    with pytest.raises(error, match=text):
        flr.gradient_descent(*gaussian(10, 2), **options)
