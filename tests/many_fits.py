"""Seeded awkward rows, and the comparison of one of many fits with a fit of its rows alone."""

import warnings
from dataclasses import dataclass

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from oracles import scaled_columns

import fastlinreg as flr

KINDS = "plain", "plain", "offset", "trend", "price", "flag", "step", "small", "twin", "near twin", "sum", "outlier"


def awkward_column(random, kind, earlier):
    n, noise = len(earlier[0]), random.standard_normal(len(earlier[0]))
    return {
        "plain": noise,
        "offset": 1.7e9 + noise,
        "trend": 1.7e9 + 60.0 * np.arange(n),
        "price": 100 + noise.cumsum(),
        "flag": 1.0 * (noise > 1.5),
        "step": 0.1 * (np.arange(n) // 37),
        "small": 1e-7 * noise,
        "twin": 2 * earlier[-1],
        "near twin": earlier[0] + 1e-5 * noise,
        "sum": np.round(earlier[0]) + 3,
        "outlier": np.where(random.random(n) < 0.01, 1e12, noise),
    }[kind]


@dataclass
class Rows:
    X: np.ndarray
    y: np.ndarray
    options: dict

    @staticmethod
    def drawn(random, n):
        columns = [random.standard_normal(n)]
        for kind in random.choice(KINDS, random.choice([0, 1, 2, 3, 5, 11])):
            columns.append(awkward_column(random, kind, columns))
        X, targets = np.column_stack(columns), [(), (), (1,), (3,)][random.integers(4)]
        signal = (X - np.median(X, axis=0)) / (X.std(axis=0) + (np.ptp(X, axis=0) == 0))
        noise = random.choice([1, 1, 1e-5]) * random.standard_normal((n, *targets))
        y = signal @ random.standard_normal((X.shape[1], *targets)) + 3 + noise
        options = {"fit_intercept": random.random() < 0.8}
        options |= {"alpha": 10.0 ** random.integers(-2, 3)} if random.random() < 0.25 else {"std_err": True}
        if random.random() < 0.4:
            options["sample_weight"] = random.uniform(0.1, 5, n) * (random.random(n) > 0.1)
        if random.random() < 0.3:
            options["missing"] = "drop"
            for values in X, y, options.get("sample_weight", np.zeros(n)):
                values[random.random(values.shape) < 0.04 / values[0].size] = np.nan
        return Rows(np.asarray(X, order=random.choice(["C", "F"])), y, options)

    def assert_alone(self, fits, index, rows, factors=1.0, min_rows=1):
        """Fit `index` is that of these rows, whose weights are multiplied by the factors."""
        weights = self.options.get("sample_weight", np.ones(len(self.X)))[rows] * factors
        is_complete = ~np.isnan(np.column_stack([self.X[rows], self.y[rows], weights])).any(axis=1)
        X, y, weights = self.X[rows][is_complete], self.y[rows][is_complete], weights[is_complete]
        assert fits.n_rows[index] == len(y)
        if len(y) < min_rows or not weights.any():
            assert np.isnan(fits.coef[index]).all()
            assert np.isnan([fits.intercept[index], fits.mse[index], fits.r2[index]]).all()
            return
        options = {"sample_weight": weights, "fit_intercept": self.options["fit_intercept"]}
        with warnings.catch_warnings(action="ignore"):
            alone = flr.ridge(X, y, alpha=self.options.get("alpha", 0.0), **options)
            if alone.error_estimate > 1e-10:
                return
            assert_same_fit(fits, index, alone, X, y, options)
            if fits.std_err is not None and np.count_nonzero(weights) > alone.rank + options["fit_intercept"]:
                _assert_same_errors(fits, index, alone, X, y, options)


def assert_same_fit(fits, index, alone, X, y, options):
    _, norms = scaled_columns(X, **options)
    _, y_norms = scaled_columns(y.reshape(len(y), -1), **options)
    sizes = np.linalg.norm(alone.coef * norms, axis=-1) + 1e-5 * y_norms
    assert fits.rank[index] == alone.rank
    assert (np.linalg.norm((fits.coef[index] - alone.coef) * norms, axis=-1) <= 2e-10 * sizes).all()
    assert_array_equal(fits.coef[index][..., norms == 0], 0)
    spreads = norms / options["sample_weight"].sum() ** 0.5
    reach = (
        sizes
        / options["sample_weight"].sum() ** 0.5
        * (1 + (abs(X).max(axis=0) / np.where(norms, spreads, np.inf)).sum())
    )
    assert (abs(fits.intercept[index] - alone.intercept) <= 2e-10 * reach + 1e-14 * abs(y).max()).all()
    variances = y_norms**2 / options["sample_weight"].sum()
    assert (abs(fits.mse[index] - alone.mse) <= 1e-6 * alone.mse + 1e-14 * variances).all()
    assert_allclose(fits.r2[index], alone.r2, atol=1e-9)


def _assert_same_errors(fits, index, alone, X, y, options):
    if np.ravel(alone.r2)[-1] < 1 - 1e-20:
        expected = flr.inference(X, y.reshape(len(y), -1)[:, -1], **options).std_err
        found = np.append(np.ravel(fits.intercept_std_err[index])[-1], np.atleast_2d(fits.std_err[index])[-1])
        if np.nansum(expected):  # it takes residuals within the rounding of X for none
            assert_allclose(found[not options["fit_intercept"] :], expected, rtol=1e-5)
