"""`flr.rolling` on rows in memory."""

import datetime
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from many_fits import Rows
from numpy.testing import assert_allclose, assert_array_equal
from oracles import relative_error
from problems import conditioned, gaussian
from statsmodels.regression.rolling import RollingOLS

import fastlinreg as flr
from fastlinreg._batched.results import Results
from fastlinreg._runtime import listener

pytestmark = pytest.mark.filterwarnings("ignore::fastlinreg.AccuracyWarning")
X, y = gaussian(300, 3)
TIMES = pd.Timestamp("2024-03-01") + pd.to_timedelta(np.random.default_rng(0).integers(3, size=300).cumsum(), "h")


def drawn_windows(random, n):
    """The options of `rolling`, and a function from a row to its window's rows and their decay."""
    keys = random.integers(random.choice([1, 1, 3]), size=n)
    keys = np.sort(keys) if random.random() < 0.3 else keys
    window = [None, 1, 3, 8, 9, 16, 25, 60][random.integers(8)]
    half_life = [None, None, None, 2.5, 40][random.integers(5)]
    options = {"window": window, "half_life": half_life, "by": keys if keys.any() else None}
    options["min_rows"] = int(random.choice([1, min(3, window or 3)]))
    if random.random() < 0.4:
        steps = random.choice([0, 1, 2, 30], n, p=[0.4, 0.4, 0.18, 0.02])
        options["on"] = steps.cumsum() * random.choice([1, 0.5]).item() - 1000 * keys
        options["on"] = options["on"].astype(int) if random.random() < 0.5 else options["on"]

    def window_of(t):
        rows = np.flatnonzero(keys[: t + 1] == keys[t])
        ages = options["on"][t] - options["on"][rows] if "on" in options else np.arange(len(rows))[::-1]
        kept = ages < (window or np.inf)
        return rows[kept], 0.5 ** (ages[kept] / (half_life or np.inf))

    return options, window_of


@pytest.mark.parametrize("seed", range(20))
def test_each_window_is_the_fit_of_its_rows(seed, instruction_set):
    random = np.random.default_rng([seed, len(instruction_set)])
    rows, (options, window_of) = Rows.drawn(random, 150), drawn_windows(random, 150)
    fits = flr.rolling(rows.X, rows.y, **rows.options, **options)
    for t in range(150):
        rows.assert_alone(fits, t, *window_of(t), options["min_rows"])


@pytest.mark.parametrize("d", range(1, 13))
def test_every_width(d, instruction_set):
    X, y = gaussian(400, d)
    fits = flr.rolling(X, y, window=70)
    assert_allclose(fits.coef[69::11], [flr.ols(X[t - 70 : t], y[t - 70 : t]).coef for t in range(70, 401, 11)])


@pytest.mark.parametrize("cond", [1, 1e3, 1e6, 1e9])
def test_against_exact_arithmetic(cond, instruction_set):
    X, y = conditioned(200, 4, cond)
    fits, fading = flr.rolling(X, y, window=40), flr.rolling(X, y, half_life=8)
    for t in 40, 133, 200:
        assert relative_error(fits.coef[t - 1], X[t - 40 : t], y[t - 40 : t]) <= 1e-10
        assert relative_error(fading.coef[t - 1], X[:t], y[:t], sample_weight=0.5 ** (np.arange(t)[::-1] / 8)) <= 1e-10


@pytest.mark.parametrize("options", [{"window": 252}, {"window": 90_000}, {}, {"half_life": 3}, {"half_life": 5_000}])
def test_long_series_on_any_number_of_threads(options, monkeypatch):
    monkeypatch.setattr(Results, "fit_alone", lambda *_: pytest.fail("a fit left the compiled solver"))
    random, n = np.random.default_rng(1), 200_000
    X = np.column_stack([1.7e9 + 0.1 * np.arange(n), 100 + random.standard_normal(n).cumsum(), np.arange(n) < 50])
    rows, found = Rows(X, X[:, 1] + random.standard_normal(n), {"fit_intercept": True}), []
    for count in 1, 3:
        with flr.threads(count):
            found.append(flr.rolling(X, rows.y, **options))
    assert_array_equal(found[0].coef, found[1].coef)
    for t in 99_999, 150_003, n - 1:
        ages = np.arange(min(options.get("window", n), t + 1))[::-1]
        rows.assert_alone(found[0], t, t - ages, 0.5 ** (ages / options.get("half_life", np.inf)))


def test_statsmodels_agrees():
    gaps = np.where(np.arange(300) % 41 == 7, np.nan, y)
    theirs = RollingOLS(gaps, np.column_stack([np.ones(300), X]), 30).fit()
    ours = flr.rolling(X, gaps, window=30, missing="drop", min_rows=4, std_err=True)
    assert_allclose(np.column_stack([ours.intercept, ours.coef])[29:], theirs.params[29:], rtol=1e-8)
    assert_allclose(np.column_stack([ours.intercept_std_err, ours.std_err])[29:], theirs.bse[29:], rtol=1e-8)
    assert_allclose(ours.r2[29:], theirs.rsquared[29:])
    assert_array_equal(np.isnan(flr.rolling(X, y, window=30).mse), np.arange(300) < 29)


@pytest.mark.parametrize(
    "span", ["1d", "24h", "23h 60min", datetime.timedelta(1), np.timedelta64(1, "D"), pd.Timedelta("1D")]
)
def test_pandas_agrees(span):
    x, target = pd.Series(X[:, 0], TIMES), pd.Series(y, TIMES)
    ours = flr.rolling(x.to_frame("x"), target, window=span, on=TIMES.tz_localize("UTC"))
    frame = ours.to_frame()
    assert frame.index.equals(TIMES)
    assert_allclose(frame["x"], x.rolling("1D").cov(target) / x.rolling("1D").var())
    assert_array_equal(ours.n_rows, x.rolling("1D").count())
    fading = flr.rolling(X[:, :1], y, half_life=12)
    assert_allclose(fading.coef[:, 0], x.ewm(halflife=12).cov(target) / x.ewm(halflife=12).var())


def test_timestamps_outliers_and_constants(instruction_set):
    random = np.random.default_rng(0)
    x = random.standard_normal(2000)
    target = x + 0.1 * random.standard_normal(2000)
    plain = flr.rolling(x[:, None], target, window=100)
    assert_allclose(flr.rolling(1.7e9 + x[:, None], target, window=100).coef, plain.coef, rtol=1e-6)
    for outlier in 1e12, 1e300:
        spoilt = flr.rolling(np.where(np.arange(2000) == 500, outlier, x)[:, None], target, window=100)
        assert_allclose(spoilt.coef[600:], plain.coef[600:], rtol=1e-13)
        assert abs(spoilt.coef[500:600]).max() < 10 / outlier
    stuck = flr.rolling(np.column_stack([x, np.where(np.arange(2000) < 700, x**2, 0.1)]), target, window=100)
    assert_array_equal(stuck.rank[798:801], [2, 1, 1])
    assert_array_equal(stuck.coef[799:, 1], 0)
    assert_allclose(stuck.coef[799:, 0], plain.coef[799:, 0], rtol=1e-12)


@pytest.mark.parametrize("window", [5, 20])
@pytest.mark.parametrize("row", [20, 23, 26])
def test_a_fill_value_touches_only_the_windows_that_hold_it(window, row, instruction_set):
    plain, is_clear = flr.rolling(X, y, window=window), (np.arange(300) - row) % 300 >= window
    filled = np.where(np.arange(300)[:, None] == row, 9.96921e36, np.column_stack([X, y]))
    for fits in flr.rolling(X, filled[:, 3], window=window), flr.rolling(filled[:, :3], y, window=window):
        assert_allclose(fits.coef[is_clear], plain.coef[is_clear], rtol=1e-9)


def test_a_constant_target(instruction_set):
    fits = flr.rolling(X, np.where(np.arange(300) < 100, y, 0.1), window=50)
    assert_array_equal(fits.coef[149:], 0)
    assert_array_equal(np.column_stack([fits.intercept, fits.r2, fits.mse])[149:], [[0.1, 1, 0]] * 151)


def test_long_gaps_in_time():
    on = np.arange(300) + np.arange(300) // 50 * np.array([0, 100, 300, 3000, 10**6, 10**12]).repeat(50)
    fits, rows = flr.rolling(X, y, half_life=3, on=on, min_rows=1), Rows(X, y, {"fit_intercept": True})
    for t in range(300):
        rows.assert_alone(fits, t, np.arange(t + 1), 0.5 ** ((on[t] - on[: t + 1]) / 3))


def test_predictions_and_saving(tmp_path):
    keys = np.arange(300) % 3
    table = pd.DataFrame({"k": np.array(["a", "b", "c"])[keys], "t": TIMES, "x": X[:, 0]})
    table.index = pd.MultiIndex.from_arrays([TIMES.tz_localize("Asia/Tokyo"), TIMES.to_period("D"), table["k"]])
    fits = flr.rolling(table, y, window="3d", on="t", by="k", std_err=True)
    flr.save(fits, tmp_path / "fits.flr")
    for found in fits, flr.load(tmp_path / "fits.flr"), pickle.loads(pickle.dumps(fits)):
        assert found.keys is None
        assert_allclose(found.predict(table), fits.intercept + fits.coef[:, 0] * X[:, 0])
        lagged = found.predict(table, lag=1)
        assert np.isnan(lagged[:6]).all()
        assert_allclose(lagged[3:], fits.intercept[:-3] + fits.coef[:-3, 0] * X[3:, 0])
        pd.testing.assert_frame_equal(found.to_frame(), fits.to_frame())
    with pytest.raises(ValueError, match="each of 300 rows, but X has 5"):
        fits.predict(table[:5])
    assert repr(fits).startswith("Fits of 300 windows: 1 feature. 3 of them NaN")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"window": 0}, "window must be"),
        ({"window": "0d", "on": TIMES}, "window must be above 0"),
        ({"window": 2.5}, "window must be a whole number"),
        ({"half_life": -1}, "half_life must be"),
        ({"window": "30d"}, "on= must give"),
        ({"window": 30, "on": TIMES}, "on holds times, so window must be a timedelta"),
        ({"half_life": "1h", "on": np.arange(300)}, "on holds numbers, so half_life must be a number"),
        ({"window": "1M", "on": TIMES}, "months and years vary"),
        ({"window": 5, "min_rows": 6}, "min_rows is 6"),
        ({"on": np.r_[0:200, 198:298]}, "on goes backwards at row 200, to 198 from 199"),
        ({"on": np.r_[0:200, 197:297], "by": np.arange(300) % 2}, "row 200, to 197 from 198 in its group"),
        ({"on": np.r_[0:299, np.nan]}, "on has no time at row 299"),
        ({"on": np.r_[0:299, np.inf]}, "on holds infinity at row 299"),
        ({"on": ["May"] * 300}, "on holds text, such as 'May'"),
        ({"y": np.r_[y[:3], np.nan, y[4:]], "window": 100}, "y holds NaN or a missing value at row 3"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        flr.rolling(**{"X": X, "y": y} | arguments)


def test_a_result_too_large_is_refused_before_any_work():
    with pytest.raises(MemoryError, match="The results of 1,000,000,000,000 fits"):
        flr.rolling(np.broadcast_to(1.0, (10**12, 3)), np.broadcast_to(1.0, 10**12), window=5)


def test_memory_is_the_result_and_little_else():
    X, y = gaussian(400_000, 8)
    tracemalloc.start()
    with flr.threads(2):
        flr.rolling(X, y, window=500)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.15 * 400_000 * 13 * 8


@pytest.mark.parametrize("job", [{"window": 20_000}, {"window": 100}, None])
def test_progress_is_reported_and_ctrl_c_stops_the_work(job):
    X, y = gaussian(30_000, 30)
    shares = []

    def listen(_, share):
        shares.append(share)
        if share > 0.2:
            raise KeyboardInterrupt

    token = listener.set(listen)
    with flr.threads(1), pytest.raises(KeyboardInterrupt):
        flr.rolling(X, y, **job) if job else flr.grouped(X, y, by=np.arange(30_000) // 50)
    listener.reset(token)
    assert shares == sorted(shares)
    assert 0.2 < shares[-1] < 0.6
