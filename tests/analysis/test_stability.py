"""Sensitivity and influence."""

from fractions import Fraction

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, strategies as st
from numpy.linalg import norm
from numpy.testing import assert_allclose
from oracles import exact_fit
from problems import dummies, gaussian, in_batches
from scipy.sparse import csr_array
from sklearn.datasets import load_diabetes

import fastlinreg as flr

SEEDS = st.integers(0, 2**32)


def test_the_worked_values():
    found = flr.sensitivity(np.ones((3, 1)), [2, 3, 4], dy=[0, 0, 6], fit_intercept=False)
    assert (*found.shift, found.pinv_norm, found.bound, found.gram_cond) == pytest.approx((2, 3**-0.5, 2 * 3**0.5, 1))


@given(SEEDS, st.sampled_from([(12, 3), (40, 6), (5, 9), (6, 80)]), st.booleans(), st.sampled_from([0, 1e-3, 0.1, 9]))
def test_the_shift_is_a_refit_and_within_its_bound(seed, shape, fit_intercept, size):
    X, y = gaussian(*shape, seed=seed)
    random = np.random.default_rng(seed + 1)
    dX, dy = size * random.standard_normal(shape), random.standard_normal(len(y))
    found = flr.sensitivity(X, y, dX=dX, dy=dy, fit_intercept=fit_intercept)

    A, b, dA, db = (values - fit_intercept * values.mean(axis=0) for values in (X, y, dX, dy))
    w, values = np.linalg.pinv(A, 1e-10) @ b, np.linalg.svd(A, compute_uv=False)
    values = values[values > 1e-10]
    assert_allclose(found.shift, np.linalg.pinv(A + dA, 1e-10) @ (b + db) - w, atol=1e-9)
    assert (found.pinv_norm, found.gram_cond) == pytest.approx((1 / values[-1], (values[0] / values[-1]) ** 2))
    assert norm(found.shift) <= found.bound
    margin = values[-1] - norm(dA, 2)
    if size and (margin <= 0 or len(values) < shape[1]):
        assert found.bound == np.inf
    else:
        expected = (norm(db) + norm(dA, 2) * norm(w)) / margin + norm(dA, 2) * norm(b - A @ w) / margin**2
        assert found.bound == pytest.approx(expected)


@given(SEEDS, st.booleans())
def test_the_bound_on_labels_is_reached_in_the_worst_direction(seed, fit_intercept):
    X, y = gaussian(20, 4, seed=seed)
    worst = np.linalg.svd(X - fit_intercept * X.mean(axis=0))[0][:, 3]
    found = flr.sensitivity(X, y, dy=3 * worst, fit_intercept=fit_intercept)
    assert norm(found.shift) == pytest.approx(found.bound)


def test_a_change_too_small_to_store_keeps_its_digits():
    x, y, dx = [1, 2, 4], [3, 1, 5], [Fraction(1, 10**20), 0, 0]
    moved = np.add(x, dx)
    expected = moved @ y / (moved @ moved) - Fraction(25, 21)
    found = flr.sensitivity(np.c_[x], y, dX=np.c_[dx].astype(float), fit_intercept=False)
    assert found.shift[0] == pytest.approx(float(expected), rel=1e-12, abs=0)


def test_sensitivity_on_other_forms():
    X, Y = gaussian(50, 3, k=2)
    dX, dY = (0.01 * values for values in gaussian(50, 3, k=2, seed=1))
    expected = [flr.sensitivity(X, y, dX=dX, dy=dy) for y, dy in zip(Y.T, dY.T, strict=True)]
    for data, change, unit in [
        ((in_batches(X, Y, size=7),), dX, 1),
        ((csr_array(X), Y), csr_array(dX), 1),
        ((X * 1e200, Y), dX * 1e200, 1e200),
    ]:
        found = flr.sensitivity(*data, dX=change, dy=dY)
        assert_allclose(found.shift * unit, [each.shift for each in expected])
        assert_allclose(found.bound * unit, [each.bound for each in expected])
    assert flr.sensitivity(flr.moments(X, Y)).pinv_norm == pytest.approx(expected[0].pinv_norm)
    for bad in ({"dy": dY[1:]}, {"dX": dX[:, :2]}, {"dy": dY * np.nan}, {"dy": dY[:, 0]}):
        with pytest.raises(ValueError, match="dX and dy must be like"):
            flr.sensitivity(X, Y, **bad)


@given(SEEDS, st.sampled_from([0.1, 0.99]))
def test_lms_sensitivity(seed, share):
    X, y = gaussian(30, 3, seed=seed)
    dX, dy = (0.02 * values for values in gaussian(30, 3, seed=seed + 1))
    step = share / (X * X).sum(axis=1).max()
    found = flr.lms_sensitivity(in_batches(X, y, size=8), step_size=step, dX=dX, dy=dy)
    clean, changed = np.zeros((2, 3))
    for t, (x, moved) in enumerate(zip(X, X + dX, strict=True)):
        update = 2 * step * (y[t] + dy[t] - changed @ moved) * moved
        assert_allclose(found.terms[t], update - 2 * step * (y[t] - changed @ x) * x, atol=1e-12)
        clean, changed = clean + 2 * step * (y[t] - clean @ x) * x, changed + update
        assert found.drift[t] == pytest.approx(norm(changed - clean))
    assert_allclose(found.bound, np.cumsum(norm(found.terms, axis=1)))
    assert (found.drift <= found.bound).all()


def test_lms_has_no_bound_after_a_row_that_overshoots():
    assert flr.lms_sensitivity([[1], [3], [1]], [1, 1, 1], step_size=0.25, dy=[2, 0, 0]).bound.tolist() == [
        1,
        np.inf,
        np.inf,
    ]
    with pytest.raises(flr.DivergenceError):
        flr.lms_sensitivity(*gaussian(99, 3), step_size=9)


@pytest.mark.parametrize("weighted", [True, False])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_influence_is_statsmodels(weighted, fit_intercept):
    X, y = (values[:150] for values in load_diabetes(return_X_y=True, scaled=False))
    roots = X[:, 2] ** -0.5 if weighted else np.ones(150)
    theirs = sm.OLS(y * roots, (sm.add_constant(X) if fit_intercept else X) * roots[:, None]).fit().get_influence()
    expected = [
        theirs.hat_matrix_diag,
        theirs.resid_press / roots,
        theirs.resid_studentized_external,
        theirs.cooks_distance[0],
    ]
    for rows, unit in (
        (in_batches(csr_array(X), y, roots**2, size=40), 1),
        (flr.source(X * 1e200, y * 1e-90, sample_weight=roots**2), 1e90),
    ):
        found = flr.influence(rows, fit_intercept=fit_intercept)
        assert_allclose(
            [found.leverage, found.loo_residuals * unit, found.studentized, found.cooks_distance], expected, rtol=1e-8
        )


def test_leave_one_out_residuals_equal_refits():
    X, Y = gaussian(15, 1, k=2)
    X, weights = np.column_stack([1.7e9 + np.arange(15), X, dummies(15, 3)]), np.arange(15) % 5
    found = flr.influence(X, Y, sample_weight=weights)
    for i in range(15):
        _, intercept = exact_fit(X - X[i], Y[:, 1], sample_weight=weights * (np.arange(15) != i))
        assert found.loo_residuals[i, 1] == pytest.approx(Y[i, 1] - intercept)
    assert found.leverage.sum() == pytest.approx(5)
    assert not found.cooks_distance[weights == 0].any()


def test_influence_where_it_is_not_defined():
    X, y = gaussian(12, 2)
    found = flr.influence(np.column_stack([X, np.arange(12) == 4]), y)
    assert found.leverage[4] == 1
    assert (
        np.isnan([found.loo_residuals, found.studentized, found.cooks_distance]).sum(axis=0).tolist()
        == [0] * 4 + [3] + [0] * 7
    )
    assert flr.influence(X[:3], y[:3]).leverage.tolist() == [1] * 3
    perfect = flr.influence(X, X @ [0.1, 0.3])
    assert np.isnan([perfect.studentized, perfect.cooks_distance]).all()
    assert flr.influence(X, X @ [0.1, 0.3] + (np.arange(12) == 5)).studentized[5] > 1e6


@pytest.mark.parametrize("column", [0, 3], ids=["feature", "label"])
def test_one_gross_outlier(column):
    table = np.column_stack(gaussian(200, 3))
    table[5, column] = 999_999_999
    X, y = table[:, :3], table[:, 3]
    found, others = flr.influence(X, y), sm.OLS(np.delete(y, 5), sm.add_constant(np.delete(X, 5, axis=0))).fit()
    prediction = others.get_prediction([1, *X[5]])
    held_out = y[5] - prediction.predicted_mean[0]
    assert (found.loo_residuals[5], found.studentized[5]) == pytest.approx((held_out, held_out / prediction.se_obs[0]))
    assert found.cooks_distance.argmax() == 5
