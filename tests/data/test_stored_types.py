"""Values whose stored type is coarser or finer than float64, and statistics that mislead without a label."""

import json
from datetime import date, datetime
from pathlib import Path

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from problems import gaussian, in_batches
from pyarrow import parquet
from scipy.sparse import csr_array

import fastlinreg as flr
from fastlinreg._cli import main

I = np.arange(20)  # noqa: E741
EPOCH = 1_700_000_000_000_000_000
TIMES = (EPOCH + 1000 * I)[:, None]


@pytest.mark.parametrize("step", [1000, 10, 1])
def test_integers_that_float64_rounds_together(step):
    X = (EPOCH + step * I)[:, None]
    with pytest.warns(flr.AccuracyWarning, match="Column 0 of X.*Subtract an origin"):
        fit = flr.ols(X, I)
    assert fit.error_estimate >= abs(fit.coef[0] * step - 1)
    assert flr.ols(X - X.min(), I).coef[0] == pytest.approx(1 / step, rel=1e-15)


def from_csv(folder):
    pd.DataFrame({"t": TIMES[:, 0], "y": I}).to_csv(folder / "rows.csv", index=False)
    return flr.scan(folder / "rows.csv", target="y")


@pytest.mark.parametrize(
    "call",
    [
        lambda _: flr.lasso(TIMES.astype(np.uint64), I),
        lambda _: flr.ols(I[:, None], -TIMES[:, 0]),
        lambda _: flr.ridge(csr_array(TIMES), I),
        lambda _: flr.ols([[int(t), i**0.5] for i, t in enumerate(TIMES[:, 0])], I),
        lambda _: flr.ols(TIMES.astype(object), I),
        lambda _: flr.ols(np.vstack([[0], TIMES[1:]]), I, sample_weight=I > 0),
        lambda _: flr.ols(pd.DataFrame(TIMES, dtype="Int64"), I),
        lambda _: flr.inference(pl.DataFrame({"kind": list("ab") * 10, "t": TIMES[:, 0]}), I**2),
        lambda _: flr.moments(in_batches(TIMES, I, size=1)),
        lambda _: flr.kernel_ridge(da.from_array(TIMES, 7), I),
        lambda _: flr.ridge_cv(da.from_array(TIMES, 7), I),
        lambda _: flr.RLS().update(TIMES, I),
        lambda _: flr.Ridge().fit(pd.DataFrame(TIMES.astype("datetime64[ns]")), I),
        lambda _: flr.lagged(TIMES, 0, lags=1),
        lambda _: flr.ols(np.column_stack([EPOCH + 10**14 * I, EPOCH + 10**14 * I + 500 * (I % 3)]), I % 3),
        lambda folder: flr.ols(from_csv(folder)),
        lambda _: flr.ols(
            flr.scan(pl.LazyFrame({"t": TIMES[:, 0].astype("M8[ns]"), "y": I}), target="y", features=["t"])
        ),
    ],
)
def test_such_integers_warn_wherever_they_come_from(call, tmp_path):
    with pytest.warns(flr.AccuracyWarning) as caught:
        call(tmp_path)
    assert sum("Subtract an origin" in str(warning.message) for warning in caught) == 1


def test_long_integers_that_vary_enough_or_not_at_all_do_not_warn():
    X = np.column_stack([EPOCH + 86_400 * 10**9 * I + 1, np.full(20, EPOCH + 1)])
    for rows in flr.source(X, I), in_batches(X, I, size=1):
        assert_allclose(flr.ols(rows).coef, [1 / 86_400e9, 0], rtol=1e-12)
    assert flr.ols(TIMES.astype(float), I).error_estimate < 1e-10  # floats are what they are


def normalised(n, d, dtype=np.float32):
    random = np.random.default_rng(0)
    X = random.normal(0.5, 1, (n, d)).astype(dtype)
    X = (X - X.mean(axis=1, keepdims=True)) / X.std(axis=1, keepdims=True)
    return X, X @ random.standard_normal(d) + random.standard_normal(n)


def without_the_sum(X, y, alpha=0.0):
    """Least squares among the coefficients that sum to 0."""
    basis = np.linalg.svd(np.ones((1, X.shape[1])))[2][1:]
    return flr.ridge(X.astype(float) @ basis.T, y, alpha=alpha).coef @ basis


@pytest.mark.parametrize(("n", "d"), [(60, 4), (2000, 16), (3000, 300)])
def test_estimators_drop_what_is_only_float32_rounding(n, d):
    X, y = normalised(n, d)
    model = flr.LinearRegression().fit(X, y)
    assert_allclose(model.coef_, without_the_sum(X, y), atol=1e-4)
    assert (model.rank_, model.singular_[-1], len(model.singular_)) == (d - 1, 0, d)
    assert model.score(X.astype(np.float16), y) == pytest.approx(model.score(X, y), abs=1e-3)
    with pytest.warns(flr.AccuracyWarning, match="constant but for their rounding"):
        assert abs(flr.ols(X, y).coef).max() > 1e3


@pytest.mark.parametrize(
    "model", [flr.Ridge(0), flr.Ridge(1e-10), flr.RidgeCV([1e-10]), flr.Lasso(0), flr.LinearRegression()], ids=repr
)
@pytest.mark.parametrize(
    "store", [np.asarray, pl.DataFrame, csr_array, da.from_array, lambda X: pd.DataFrame(X, dtype="Float32")]
)
def test_they_drop_it_from_any_table(model, store):
    X, y = normalised(500, 8)
    assert_allclose(model.fit(store(X), y).coef_, without_the_sum(X, y), atol=1e-4)


def test_rounding_among_finer_columns_in_float16_and_in_wide_data():
    X, y = normalised(500, 8, np.float16)
    table = pd.DataFrame(X).assign(time=1.7e9 + np.arange(500) % 3).rename(columns=str)
    model = flr.LinearRegression().fit(table, y + table.time % 1e5)
    assert model.rank_ == 8
    assert_allclose(model.coef_, [*without_the_sum(X, y), 1], atol=0.1)
    assert abs(flr.LinearRegression().partial_fit(X, y).coef_).max() < 5

    factors, y = gaussian(40, 5)
    wide = (factors @ np.random.default_rng(1).standard_normal((5, 200))).astype(np.float32)
    model = flr.LinearRegression().fit(wide, y)
    assert model.rank_ == 5
    assert_allclose(model.predict(wide), flr.ols(factors, y).predict(factors), atol=1e-4)


@pytest.mark.parametrize(
    "call",
    [
        lambda X, y: flr.ridge(X, y, alpha=1e-10),
        lambda X, y: flr.ridge_path(X, y, alphas=[1, 1e-10]),
        lambda X, y: flr.inference(X, y),
        lambda X, y: flr.ols(in_batches(X, y, size=99)),
        lambda X, y: flr.ols(flr.source(X, y).polynomial(1)),
    ],
)
def test_functions_warn_of_it(call):
    with pytest.warns(flr.AccuracyWarning, match="constant but for their rounding"):
        call(*normalised(500, 8))


def test_float32_that_needs_no_care():
    X, y = normalised(500, 8)
    assert_allclose(flr.ridge(X, y).coef, flr.ridge(X.astype(float), y).coef, atol=1e-9)
    assert flr.ols(X, y, rcond=1e-5).rank == flr.ols(X[:, 1:], y).rank == 7


@pytest.mark.parametrize(("first", "dtype"), [(2018, np.float16), (16_000_000, np.float32)])
def test_whole_numbers_are_not_rounding_however_little_they_explain(first, dtype):
    X, y = gaussian(200, 2)
    X = np.column_stack([first + np.arange(200) % 3, X]).astype(dtype)
    expected = flr.ols(X.astype(float), y).coef
    assert_allclose([flr.LinearRegression().fit(X, y).coef_, flr.ols(X, y).coef], [expected] * 2)


def test_unequal_weights_are_no_evidence_for_rounding():
    X, y = normalised(2000, 8)
    for weights in np.exp(2 * np.random.default_rng(0).standard_normal((30, 2000))):
        assert flr.LinearRegression().fit(X, y, weights).rank_ == 7


def test_a_total_that_was_summed_in_float32_beside_another_weak_column():
    random = np.random.default_rng(0)
    X = random.lognormal(size=(2000, 100)).astype(np.float32)
    twin = (X[:, 0] * (1 + 2e-6 * random.standard_normal(2000))).astype(np.float32)
    model = flr.LinearRegression().fit(np.column_stack([X, twin, X.cumsum(axis=1)[:, -1]]), random.random(2000))
    assert model.rank_ == 101


@pytest.mark.parametrize("d", [10, 100])
def test_rows_that_were_centred_from_far_away(d):
    X, y = gaussian(2000, d)
    X = (X + 10).astype(np.float32)
    assert flr.LinearRegression().fit(X - X.mean(axis=1, keepdims=True), y).rank_ == d - 1


def test_weak_directions_that_explain_the_target_together_are_kept():
    random = np.random.default_rng(0)
    X = (100 + random.normal(size=(1000, 300)) + 10 * random.normal(size=(1000, 1))).astype(np.float16)
    y = X.astype(float) @ random.normal(size=300) + random.normal(size=1000) * 300**0.5
    assert_allclose(flr.LinearRegression().fit(X, y).coef_, flr.ols(X.astype(float), y).coef)


def test_coarse_columns_that_are_all_alike_in_strength_are_kept():
    X = np.random.default_rng(0).normal(100, 0.2, (20, 50)).astype(np.float16)
    assert flr.LinearRegression().fit(X, I).rank_ == 19


def test_a_category_column_does_not_hide_the_others_type():
    X, y = normalised(500, 8)
    table = pd.DataFrame(X).add_prefix("x").assign(k=pd.Categorical(np.arange(500) % 3))
    assert_allclose(flr.LinearRegression().fit(table, y).coef_[:8], without_the_sum(X, y), atol=0.01)


@pytest.mark.skipif(pl.__version__.startswith("1."), reason="Polars 1 has the file refused, as the LazyFrame is")
def test_int96_times_past_the_range_of_nanoseconds(tmp_path):
    times = [datetime(year, 1, 1) for year in (1500, 2020, 2300, 9999)]
    table = pa.table({"t": times, "y": [(time.date() - date(1970, 1, 1)).days for time in times]})
    parquet.write_table(table, path := tmp_path / "rows", use_deprecated_int96_timestamps=True, store_schema=False)
    fit = flr.ols(flr.scan(path, target="y", features=["t"]))
    assert (fit.coef[0], fit.mse) == pytest.approx((1, 0))
    with pytest.raises(ValueError, match=r"INT96.*Pass the file's path"):
        flr.ols(flr.scan(pl.scan_parquet(path), target="y", features=["t"]))


def test_r2_without_an_intercept_says_what_it_is_against(tmp_path):
    path = Path(__file__).parents[1] / "samples/full-dummies.csv"
    rows = flr.scan(path, target="y")
    result = flr.inference(rows, fit_intercept=False)
    for shown in repr(result), result._repr_html_():
        assert "R2 0.9999 against 0, with no intercept (0.1707 about the mean)" in shown
    flr.save(result.fit, tmp_path / "model")
    small = flr.ols([[1], [2]], [1, 3], fit_intercept=False)
    for fit in flr.load(tmp_path / "model"), flr.lasso_cv(rows, cv=2, fit_intercept=False), small:
        assert "against 0" in repr(fit)
    assert "against" not in repr(flr.inference(rows)) + repr(flr.ols([[1], [2]], [1, 2]))
    output = CliRunner().invoke(main, ["fit", str(path), "--target", "y", "--no-intercept", "--json"]).stdout
    assert json.loads(output)["r2_against"] == "zero"
