"""Inputs that other libraries get wrong, each with its right answer."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import exact_fit, relative_error
from problems import LAYOUTS, dummies, gaussian, in_batches
from scipy.sparse import csr_array

import fastlinreg as flr


def from_moments(X, y, sample_weight=None, **options):
    return flr.ols(flr.moments(X, y, sample_weight), **options)


def from_batches(X, y, sample_weight=None, **options):
    weights = np.ones(len(y)) if sample_weight is None else sample_weight
    return flr.ols(in_batches(X, y, weights, size=len(y) // 7 + 1), **options)


@pytest.fixture(
    params=[
        flr.ols,
        partial(flr.ridge, alpha=0),
        lambda X, y, **options: flr.ols(csr_array(X), y, **options),
        from_batches,
        from_moments,
    ],
    ids=["ols", "ridge", "sparse", "batches", "moments"],
)
def solve(request):
    return request.param


def test_a_timestamp_and_a_flag(solve):
    i = np.arange(365)
    flag = i % 7 >= 5
    fit = solve(np.column_stack([1.7e9 + 86400 * i, flag]), i / 64 + 10 * flag)
    assert_allclose(fit.coef, [1 / 5529600, 10], rtol=1e-13)


def test_float32_far_from_zero(solve):
    i = np.arange(200_000)
    X = np.column_stack([10000 + i % 7, 10000 + i % 5]).astype(np.float32)
    fit = solve(X, 2 * X[:, 0] - X[:, 1] + 7)
    assert_allclose(fit.coef, [2, -1], rtol=1e-13)
    assert fit.intercept == pytest.approx(7, abs=1e-9)


def test_consecutive_timestamps(solve):
    i = np.arange(20.0)
    assert_allclose(solve(1.7e9 + i[:, None], 3 + 2 * i).coef, [2], rtol=1e-14)


def test_consecutive_timestamps_beside_a_column_of_ones():
    i = np.arange(20.0)
    X, y = np.column_stack([np.ones(20), 1.7e9 + i]), 3 + 2 * i
    assert_allclose(flr.ols(X, y, fit_intercept=False).coef, [3 - 3.4e9, 2], rtol=1e-15)
    with pytest.warns(flr.AccuracyWarning):
        from_moments(X, y, fit_intercept=False)


def test_huge_steps(solve):
    i = np.arange(10.0)
    fit = solve(2e14 + 1e13 * i[:, None], 9 - i)
    assert_allclose([*fit.coef, fit.intercept], [-1e-13, 29], rtol=1e-14)


@pytest.mark.parametrize("n", [60, 50_000])
def test_all_dummies_of_two_factors(solve, n):
    X = dummies(n, 3, 5)
    y = X @ np.arange(8) + np.random.default_rng(0).standard_normal(n)
    fit = solve(X, y)
    assert_allclose([fit.coef[:3].sum(), fit.coef[3:].sum()], 0, atol=1e-12)
    assert relative_error(fit.coef, X, y) < 1e-12
    assert fit.rank == 6
    assert "qr" not in fit.method


@pytest.mark.parametrize("n", [5, 100, 100_000])
@pytest.mark.parametrize("spread", [10, 1e-3])
def test_celsius_and_kelvin_share_the_slope(solve, n, spread):
    random = np.random.default_rng(0)
    celsius = 15 + spread * random.standard_normal(n)
    y = 3 * celsius + spread * random.standard_normal(n)
    fit = solve(np.column_stack([celsius, celsius + 273.15]), y)
    assert_allclose(fit.coef, np.polyfit(celsius - 15, y, 1)[0] / 2, rtol=1e-9)
    assert fit.rank == 1


def test_a_dependency_does_not_leak_into_columns_of_other_sizes(solve):
    random = np.random.default_rng(0)
    celsius, tiny, huge, noise = random.standard_normal((4, 400)) * [[10], [1e-12], [1e12], [1]]
    levels = dummies(400, 4)
    y = celsius + 1e12 * tiny + 1e-12 * huge + levels @ np.arange(4) + noise
    fit = solve(np.column_stack([celsius, celsius + 273.15, tiny, huge, levels]), y)
    exact, intercept = exact_fit(np.column_stack([celsius, celsius, tiny, huge, levels]), y)
    assert_allclose(fit.coef, exact, rtol=1e-10)
    assert fit.intercept == pytest.approx(intercept - 273.15 * exact[1], rel=1e-10)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("shape", [(50, 3), (60_000, 3), (10, 100)])
def test_a_constant_column_gets_exactly_zero(solve, weighted, shape):
    X, y = gaussian(*shape)
    X[:, 1] = 0.1
    X[:, 2] = np.where(np.arange(len(X)) % 2, 0.3, 0.1 + 0.2)  # constant but for rounding
    weights = np.random.default_rng(0).random(len(y)) if weighted else None
    assert_array_equal(solve(X, y, sample_weight=weights).coef[1:3], 0)


def test_a_column_that_is_constant_wherever_there_is_weight(solve):
    X, y = gaussian(300, 2)
    weights = (np.arange(300) % 10 == 3) * 0.7
    X[weights > 0, 1] = 0.1
    assert solve(X, y, sample_weight=weights).coef[1] == 0


@pytest.mark.parametrize("shape", [(1, 3), (1, 100), (40, 3), (10, 100)])
def test_a_constant_label_or_a_single_row(solve, shape):
    X, _ = gaussian(*shape)
    fit = solve(X, np.full(len(X), 0.1), sample_weight=np.linspace(1, 2, len(X)))
    assert_array_equal(fit.coef, 0)
    assert (fit.intercept, fit.mse, fit.r2) == (0.1, 0, 1)


@pytest.mark.parametrize(
    ("X", "y", "coef"),
    [
        ([[1, 0, 2, 1], [0, 1, 1, 3]], [1, 2], np.array([1, 7, 9, 22]) / 41),
        ([[1], [1], [1]], [2, 3, 4], [3]),
        ([[1], [1], [1]], [2, 3, 10], [5]),
        (np.vander(np.arange(5), 3, increasing=True), (np.arange(5) - 1) ** 2, [1, -2, 1]),
        ([[0, 1], [0, 2], [0, 3]], [2, 4, 6], [0, 2]),
        ([[2, 1], [4, 2], [-6, -3]], [5, 10, -15], [2, 1]),
        ([[0, 0], [0, 0]], [1, 2], [0, 0]),
    ],
)
def test_worked_values(solve, X, y, coef):
    fit = solve(np.array(X), np.array(y), fit_intercept=False)
    assert_allclose(fit.coef, coef, rtol=1e-13)
    assert fit.intercept == 0


@pytest.mark.parametrize(
    ("of_x", "of_y", "of_weights"),
    [
        (1e200, 1, 1),
        (1e-200, 1, 1),
        (1e300, 1e300, 1),
        (1e-300, 1e-300, 1),
        (1, 1e250, 1),
        (1, 1, 1e307),
        (1e-9, 1, 1e-305),
    ],
)
@pytest.mark.parametrize("shape", [(80, 3), (10, 70)])
def test_values_whose_squares_overflow_or_underflow(solve, of_x, of_y, of_weights, shape):
    X, y = gaussian(*shape)
    weights = np.linspace(1, 2, len(y))
    plain = flr.ols(X, y, sample_weight=weights)
    fit = solve(X * of_x, y * of_y, sample_weight=weights * of_weights)
    assert_allclose([*fit.coef * of_x / of_y, fit.intercept / of_y], [*plain.coef, plain.intercept], rtol=1e-9)
    assert fit.r2 == pytest.approx(plain.r2)


def test_extreme_columns_side_by_side_and_zero_in_some_blocks(solve):
    X, y = gaussian(700, 3)
    X[:350, 0] = X[350:, 2] = 0
    sizes = np.array([1e-250, 1, 1e250])
    assert_allclose(solve(X * sizes, y).coef * sizes, flr.ols(X, y).coef, rtol=1e-12)


@pytest.mark.parametrize("shape", [(40, 3), (10, 70)])
@pytest.mark.parametrize(("size", "alpha"), [(1e-200, 1), (1e200, 1), (1e150, 1e300), (1e-150, 1e-300), (1, 1e300)])
def test_ridge_with_extreme_values(shape, size, alpha):
    X, y = gaussian(*shape)
    expected = exact_fit(X * size, y, alpha=alpha * (size < 1e200))[0]
    assert_allclose(flr.ridge(X * size, y, alpha=alpha).coef, expected, rtol=1e-9)
    assert_allclose(flr.ridge_path(X * size, y, alphas=[alpha] * 9).coefs[0], expected, rtol=1e-9)


@pytest.mark.parametrize(("of_x", "of_y", "word"), [(1e-200, 1e200, "large"), (1e200, 1e-200, "small")])
def test_coefficients_beyond_float64_are_refused(of_x, of_y, word):
    X, y = gaussian(20, 2)
    with pytest.raises(ValueError, match=f"too {word} for float64"):
        flr.ols(X * of_x, y * of_y)


@pytest.mark.parametrize("shape", [(90, 4), (12, 70)])
def test_weights_drop_and_repeat_rows(solve, shape):
    X, y = gaussian(*shape)
    weights = np.arange(len(y)) % 4
    repeated = flr.ols(X.repeat(weights, axis=0), y.repeat(weights))
    X[weights == 0], y[weights == 0] = 1e308, -1e308
    fit = solve(X, y, sample_weight=weights)
    assert_allclose([*fit.coef, fit.intercept, fit.r2], [*repeated.coef, repeated.intercept, repeated.r2], rtol=1e-9)


def test_one_row_far_heavier_than_the_rest(solve):
    X, y = gaussian(200, 3)
    weights = np.where(np.arange(200) == 77, 1e25, 1)
    assert relative_error(solve(X, y, sample_weight=weights).coef, X, y, sample_weight=weights) < 1e-12


def test_sparse_columns_of_very_different_sizes(solve):
    random = np.random.default_rng(0)
    X = random.standard_normal((300, 12)) * (random.random((300, 12)) < 0.2)
    y, weights = X.sum(axis=1) + 1 + 0.01 * random.standard_normal(300), random.random(300)
    X *= 10.0 ** np.arange(12)
    assert_allclose(solve(X, y, sample_weight=weights).coef, exact_fit(X, y, sample_weight=weights)[0], rtol=1e-12)


def test_sorted_rows_whose_first_block_is_far_from_the_rest(solve):
    X, y = gaussian(300_000, 2)
    X[:, 0] = 1.7e9 + np.sort(X[:, 0])
    X[:50, 1] += 1e9
    assert relative_error(solve(X, y).coef, X, y) < 1e-12


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("shape", [(500, 4), (40_000, 30), (10, 80)])
def test_layouts_give_the_same_fit_and_are_left_alone(layout, shape):
    arrays = (*gaussian(*shape), np.linspace(0, 1, shape[0]))
    X, y, weights = stored = [LAYOUTS[layout](array) for array in arrays]
    fit, plain = flr.ols(X, y, sample_weight=weights), flr.ols(*arrays[:2], sample_weight=arrays[2])
    assert_allclose(fit.coef, plain.coef, rtol=1e-11)
    assert_allclose(fit.predict(X), arrays[0] @ plain.coef + plain.intercept, atol=1e-11)
    for after, before in zip(stored, arrays, strict=True):
        assert_array_equal(after, before)


@pytest.mark.parametrize("dtype", ["?", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", ">i4", "O"])
def test_every_real_dtype_is_read_as_its_values(dtype):
    values = np.random.default_rng(0).integers(0, 2 if dtype == "?" else 127, (400, 6)).astype(dtype)
    fit, plain = (flr.ols(Z[:, :4], Z[:, 4], sample_weight=Z[:, 5]) for Z in (values, values.astype(float)))
    assert_array_equal(fit.coef, plain.coef)
    assert fit.coef.dtype == fit.predict(values[:, :4]).dtype == np.float64


def test_a_fit_keeps_none_of_the_callers_arrays():
    X, y = gaussian(30, 3)
    alphas, probe = np.array([2.0, 1.0]), X.copy()
    fit, moments, path = flr.ols(X, y), flr.moments(X, y), flr.ridge_path(X, y, alphas=alphas)
    before = fit.predict(probe), flr.ols(moments).coef
    X[:], y[:], alphas[:] = np.nan, np.nan, np.nan
    assert_array_equal(fit.predict(probe), before[0])
    assert_array_equal(flr.ols(moments).coef, before[1])
    assert_array_equal(path.alphas, [2, 1])


def test_more_than_two_billion_elements(tmp_path):
    X = np.memmap(tmp_path / "holes", np.uint8, "w+", shape=(2**28 + 1000, 8))
    y = np.memmap(tmp_path / "labels", np.uint8, "w+", shape=len(X))
    X[-500:] = np.random.default_rng(0).integers(0, 8, (500, 8))
    y[-500:] = X[-500:] @ np.arange(8) + np.arange(500) % 3
    tail = np.vstack([X[-500:], np.zeros(8)]), np.append(y[-500:], 0)
    expected = exact_fit(*tail, sample_weight=[1] * 500 + [len(X) - 500])[0]
    assert_allclose(flr.ols(X, y).coef, expected, rtol=1e-10)


def test_more_than_two_billion_rows_in_total():
    X, y = gaussian(1000, 3)
    moments = flr.moments(X, y)
    for _ in range(23):
        moments += moments
    fit = flr.ols(moments)
    assert fit.n_rows == 1000 * 2**23
    assert_allclose(fit.coef, exact_fit(X, y)[0], rtol=1e-13)
