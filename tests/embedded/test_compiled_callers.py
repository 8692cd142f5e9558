"""The kernels that are written in C, from Python and from Numba."""

import subprocess
import sys

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import exact_fit, relative_error
from problems import LAYOUTS, conditioned, gaussian

from fastlinreg import kernels


@numba.njit
def least_squares_in_njit(X, y, alpha, coef):
    return kernels.least_squares(X, y, alpha, coef)


@numba.njit(parallel=True)
def bootstrap(X, y, draws):
    coefs, ranks = np.empty((len(draws), X.shape[1])), np.empty(len(draws), np.intp)
    for i in numba.prange(len(draws)):
        ranks[i] = kernels.least_squares(X[draws[i]], y[draws[i]], 0, coefs[i])
    return coefs, ranks


@numba.njit(parallel=True)
def lassos(Xs, ys):
    m, _, d = Xs.shape
    coefs = np.zeros((m, d))
    for i in numba.prange(m):
        gram = np.zeros((d, d))
        kernels.gram_update(Xs[i], np.zeros(d), gram)
        kernels.cd_epochs(gram, Xs[i].T @ ys[i], coefs[i], 0, 1, 500)
    return coefs


@pytest.mark.parametrize("solve", [kernels.least_squares, least_squares_in_njit])
@pytest.mark.parametrize("alpha", [0.0, 0.5])
@pytest.mark.parametrize("condition", [1e1, 1e5, 1e9])
@pytest.mark.usefixtures("instruction_set")
def test_the_accuracy_guarantee(solve, alpha, condition):
    X, y = conditioned(70, 6, condition)
    coef = np.empty(6)
    assert solve(X, y, alpha, coef) == 6
    assert relative_error(coef, X, y, fit_intercept=False, alpha=alpha) < 1e-10


@pytest.mark.parametrize(
    ("n", "d", "scale", "rank"), [(30, 5, 1, 3), (2, 9, 1, 2), (30, 5, 1e200, 3), (30, 5, 1e-200, 3), (4, 150, 1, 4)]
)
def test_the_minimum_norm_answer(n, d, scale, rank):
    X, y = gaussian(n, d)
    X[:, 1], X[:, 2] = 4 * X[:, 0], 0
    coef = np.empty(d)
    assert least_squares_in_njit(X * scale, y, 0.0, coef) == rank
    assert_allclose(coef * scale, exact_fit(X, y, fit_intercept=False)[0], atol=1e-12)


@pytest.mark.parametrize("name", ["Fortran", "strided", "read-only"])
def test_any_layout(name):
    (X, y), store, coef = gaussian(40, 3), LAYOUTS[name], np.zeros(6)
    least_squares_in_njit(store(X), store(y), 0.0, coef[::-2])
    assert_allclose(coef[::-2], np.linalg.lstsq(X, y)[0])
    assert_array_equal(coef[::2], 0)


def test_no_rows_or_no_columns():
    coef = np.ones(2)
    assert kernels.least_squares(np.ones((0, 2)), np.ones(0), 0, coef) == 0
    assert_array_equal(coef, 0)
    assert kernels.least_squares(np.ones((2, 0)), np.ones(2), 0, np.ones(0)) == 0


@pytest.mark.parametrize("scale", [1, 1e200], ids=["compiled", "by the general solver"])
def test_a_bootstrap_in_prange(scale):
    X, y = gaussian(8, 5)
    draws = np.random.default_rng(0).integers(8, size=(60, 8))
    coefs, ranks = bootstrap(X * scale, y, draws)
    assert_allclose(coefs * scale, [np.linalg.lstsq(X[rows], y[rows], 1e-12)[0] for rows in draws], atol=1e-9)
    assert_array_equal(ranks, [min(5, len(set(rows))) for rows in draws])


def test_gram_update_and_cd_epochs_in_prange():
    X, y = gaussian(600, 3)
    Xs, ys = X.reshape(20, 30, 3), y.reshape(20, 30)
    assert_allclose(lassos(Xs, ys), [np.linalg.solve(X.T @ X + np.eye(3), y @ X) for X, y in zip(Xs, ys, strict=True)])


@pytest.mark.parametrize("d", [3, 200])
def test_a_value_that_is_not_finite_spoils_only_its_own_problem(d):
    X, y = gaussian(9, d)
    X[4, 1] = np.inf
    with pytest.raises(ValueError, match="must be finite"):
        kernels.least_squares(X, y, 0, np.ones(d))
    coefs, ranks = bootstrap(X, y, np.array([[0, 1, row] for row in range(2, 9)]))
    assert ranks.tolist() == [3, 3, -1, 3, 3, 3, 3]
    assert_array_equal(np.isnan(coefs).all(axis=1), ranks < 0)


def test_the_kernels_may_be_first_named_in_compiled_code():
    script = """
import numba, numpy as np, fastlinreg as flr
assert numba.njit(lambda X, y, w: flr.kernels.least_squares(X, y, 0, w))(np.eye(2), np.ones(2), np.ones(2)) == 2
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("solve", [kernels.least_squares, least_squares_in_njit])
def test_bad_input(solve):
    (X, y), coef = gaussian(9, 3), np.ones(3)
    for arguments in (X, y[:8], 0.0, coef), (X, y, 0.0, coef[:2]), (X, y, -1.0, coef), (X, y, np.nan, coef):
        with pytest.raises(ValueError, match="must"):
            solve(*arguments)
    assert_array_equal(coef, 1)
    with pytest.raises((ValueError, numba.TypingError), match="read-only"):
        solve(X, y, 0.0, LAYOUTS["read-only"](np.ones(3)))
