"""Fits with absorbed effects, beside exact fits with dummies."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from panels import LAYOUTS, dummies, panel, slope_error
from scipy.sparse import csr_array

import fastlinreg as flr
from fastlinreg._kernels.laplacian import ApproximateCholesky
from fastlinreg._solvers.plan import overridden


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_accuracy_guarantee(layout, seed):
    (X, y, codes), random = panel(layout, seed), np.random.default_rng(seed)
    weights = random.integers(0, 6, len(y)) * 2.0 ** random.integers(-4, 4, len(y)) if seed % 2 else None
    X, alpha = X * 10.0 ** random.integers(-7, 7, 3) + [0, 0, 1e3], 3 * (seed > 1)
    fit = flr.ridge(X, y, alpha=alpha, sample_weight=weights, absorb=codes)
    assert slope_error(fit.coef, X, y, codes, weights, alpha) <= fit.error_estimate <= 1e-10
    if not alpha:
        weights = np.ones(len(y)) if weights is None else weights
        rows = weights > 0
        residuals = y[rows] - fit.predict(X[rows], absorb=[own[rows] for own in codes])
        assert abs(dummies(codes)[rows].T @ (weights[rows] * residuals)).max() < 1e-7 * (1 + abs(fit.intercept))
        assert fit.mse == pytest.approx(np.average(residuals**2, weights=weights[rows]), rel=1e-6)
        assert fit.r2 == pytest.approx(1 - fit.mse / np.cov(y, aweights=weights, ddof=0))


@pytest.mark.parametrize("gap", [1e-3, 1e-6, 1e-9])
@pytest.mark.parametrize("layout", ["one", "three", "ring"])
@pytest.mark.usefixtures("instruction_set")
def test_features_that_only_the_effects_make_nearly_dependent(layout, gap):
    X, y, codes = panel(layout)
    X[:, 1] = X[:, 0] + gap * X[:, 1] + 5 * np.sin(codes[0])
    fit = flr.ols(X, y, absorb=codes)
    assert fit.rank == 3
    assert slope_error(fit.coef, X, y, codes) <= min(fit.error_estimate, 1e-10)


@pytest.mark.parametrize("layout", ["one", "three"])
@pytest.mark.parametrize(("scale", "shift"), [(1e-7, 0), (1, 1.7e9), (1e-200, 0), (1e200, 0)])
def test_a_feature_in_any_units_is_kept(layout, scale, shift):
    X, y, codes = panel(layout)
    X[:, 0] = X[:, 0].round(3) + shift - shift
    expected = flr.inference(X, y, absorb=codes, cov="HC1")
    found = flr.inference(X * [scale, 1, 1] + [shift, 0, 0], y, absorb=codes, cov="HC1")
    assert_allclose(found.params * [scale, 1, 1], expected.params, rtol=1e-10)
    assert_allclose(found.t, expected.t, rtol=1e-8)


@pytest.mark.parametrize("layout", ["one", "three", "ring"])
@pytest.mark.parametrize(("scale", "dtype"), [(1e6, "f8"), (1e-9, "f8"), (1, "f4")])
def test_a_feature_that_the_effects_explain(layout, scale, dtype):
    X, y, codes = panel(layout)
    X[:, 1] = scale * sum(np.sin(own + 0.5) for own in codes)
    X = X.astype(dtype)
    with pytest.warns(flr.AccuracyWarning, match="explain 'x1' entirely"):
        found = flr.inference(X, y, absorb=codes)
    expected = flr.inference(X[:, ::2], y, absorb=codes)
    assert (found.params[1], found.identified.tolist(), found.names[1]) == (0, [True, False, True], "x1")
    assert_allclose([found.params[::2], found.std_err[::2]], [expected.params, expected.std_err], rtol=1e-9)


def test_every_feature_or_the_target_may_be_explained():
    X, y, codes = panel("crossed")
    with pytest.warns(flr.AccuracyWarning, match="entirely"):
        assert not flr.inference(np.column_stack(codes), y, absorb=codes).identified.any()
    with pytest.warns(flr.AccuracyWarning, match="explain y entirely"):
        found = flr.inference(X, np.sin(codes[0]) + codes[1], absorb=codes)
    assert (found.params.tolist(), found.r2, found.fit.mse) == ([0, 0, 0], 1, 0)
    assert np.isnan(found.within_r2)


def test_the_edges_of_float64():
    X, y, codes = panel("crossed", d=2)
    assert_allclose(flr.ols(X.round() + 1e15, y, absorb=codes).coef, flr.ols(X.round(), y, absorb=codes).coef)
    with pytest.raises(ValueError, match="too extreme"):
        flr.ols(X * 1e-200, y, sample_weight=np.full(60, 1e-200), absorb=codes)


def test_features_that_depend_on_each_other_through_the_effects():
    X, y, codes = panel("three")
    more = np.column_stack([X, 2 * X[:, 0] + np.sin(codes[1]) + 100 * codes[0]])
    found, expected = flr.inference(more, y, absorb=codes), flr.inference(X, y, absorb=codes)
    assert found.identified.tolist() == [False, True, True, False]
    assert_allclose(found.params, [expected.params[0] / 5, *expected.params[1:], expected.params[0] * 2 / 5])
    assert_allclose(found.std_err[1:3], expected.std_err[1:])


@pytest.mark.parametrize("d", [1, 2, 6, 11])
def test_several_targets_are_each_their_own_fit(d):
    X, Y, codes = panel("three", n=120, d=d, k=3)
    fit = flr.ridge(csr_array(X), Y, alpha=[0, 1, 2], absorb=codes)
    for j in range(3):
        alone = flr.ridge(X, Y[:, j], alpha=j, absorb=codes)
        assert_allclose(fit.coef[j], alone.coef, rtol=1e-9)
        assert_allclose(fit.predict(X, absorb=codes)[:, j], alone.predict(X, absorb=codes), atol=1e-7)


def test_the_other_options_of_a_fit():
    X, y, codes = panel("crossed")
    D, spreads = dummies(codes), X.std(axis=0)
    within = X - D @ np.linalg.lstsq(D, X)[0], y - D @ np.linalg.lstsq(D, y)[0]
    assert_allclose(flr.ols(X, y, absorb=codes, positive=True).coef, flr.ols(*within, positive=True).coef)
    standardised = flr.ridge(X, y, alpha=9, standardize=True, absorb=codes)
    assert_allclose(standardised.coef * spreads, flr.ridge(X / spreads, y, alpha=9, absorb=codes).coef)
    without = flr.ols(X, y, absorb=codes, fit_intercept=False)
    assert without.intercept == 0
    assert_allclose(without.predict(X, absorb=codes), flr.ols(X, y, absorb=codes).predict(X, absorb=codes))


def test_each_effect_has_mean_zero_and_the_smaller_in_each_component():
    X, y, (workers, firms) = panel("disconnected")
    fit = flr.ols(X, y, absorb=[workers, firms])
    of_workers, of_firms = (
        values[levels.searchsorted(own)]
        for (levels, values), own in zip(fit.effects.values(), (workers, firms), strict=True)
    )
    assert_allclose([of_workers.mean(), *np.bincount(workers % 3, of_firms)], 0, atol=1e-12)


def ring_of_firms(n_firms=3000, size=12):
    """Few workers move, and only next door. y has no noise, so the slopes are (1, 2)."""
    random, worker = np.random.default_rng(0), np.arange(n_firms * size * 4) // 4
    year = np.arange(len(worker)) % 4
    firm = (worker // size + (year > 1) * (worker % size < 2) * (1 + worker % 2)) % n_firms
    X = random.standard_normal((len(worker), 2)) + np.sin(firm / 500)[:, None]
    return X, X @ [1, 2] + 9 * np.cos(firm / 300) + np.sin(worker) + year, [worker, firm, year]


def test_a_badly_connected_panel_takes_few_steps_on_any_threads():
    X, y, codes = ring_of_firms()
    fit = flr.ols(X, y, absorb=codes)
    assert fit.n_iter < 100
    assert_allclose(fit.coef, [1, 2], rtol=1e-12)
    assert np.ptp(fit.effects[1].values - 9 * np.cos(np.arange(3000) / 300)) < 1e-6
    with flr.threads(1):
        assert_array_equal(flr.ols(X, y, absorb=codes).effects[1].values, fit.effects[1].values)


def test_it_warns_if_it_cannot_meet_its_goal():
    X, y, codes = ring_of_firms(300)
    with overridden(max_absorb_steps=4), pytest.warns(flr.ConvergenceWarning, match="in 4 steps"):
        fit = flr.ols(X, y, absorb=codes)
    assert not fit.converged
    assert 1e-10 < abs(fit.coef - [1, 2]).max() < fit.error_estimate


@pytest.mark.parametrize(("n_edges", "most"), [(0, 1 + 1e-9), (600, 12)], ids=["a tree", "a random graph"])
def test_the_approximate_factor_is_near_the_laplacian(n_edges, most):
    random, n = np.random.default_rng(0), 120
    pairs = np.vstack(
        [
            np.column_stack([np.arange(1, n), random.integers(np.arange(1, n))]),
            *(random.choice(n, 2, replace=False) for _ in range(n_edges)),
        ]
    )
    weights, incidence = 10 ** random.uniform(-2, 2, len(pairs)), np.eye(n)[pairs[:, 0]] - np.eye(n)[pairs[:, 1]]
    product = incidence.T * weights @ incidence
    ApproximateCholesky(n, pairs, weights).solve(product)
    values = np.sort(np.linalg.eigvals(product).real)[1:]
    assert 1 <= values[-1] / values[0] < most
