"""`flr.grouped` on rows in memory, and on stacks."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from many_fits import Rows
from numpy.testing import assert_allclose, assert_array_equal
from oracles import exact_fit, relative_error
from problems import conditioned, gaussian
from scipy.sparse import csr_array

import fastlinreg as flr
from fastlinreg._batched.results import Results
from fastlinreg._data.blocks import Side, key_index
from fastlinreg._data.columns.levels import factorize
from fastlinreg._solvers.plan import overridden

quiet = pytest.mark.filterwarnings("ignore::fastlinreg.AccuracyWarning")
X, y = gaussian(120, 3)
CODES = np.random.default_rng(0).permutation(120) % 4


@pytest.fixture
def in_lanes(monkeypatch):
    """Fail if any fit is left to the general solver."""
    monkeypatch.setattr(Results, "fit_alone", lambda *_: pytest.fail("a fit left the compiled solver"))


@quiet
@pytest.mark.parametrize("seed", range(25))
def test_each_group_is_the_fit_of_its_rows(seed, instruction_set):
    random = np.random.default_rng([seed, len(instruction_set)])
    sizes = random.choice([1, 2, 3, 7, 20, 45, 150, 300], 11)
    keys = random.permutation(100)[:11].repeat(sizes)
    keys, min_rows = random.permutation(keys) if seed % 2 else keys, int(random.choice([1, 1, 4]))
    rows = Rows.drawn(random, len(keys))
    fits = flr.grouped(rows.X, rows.y, by=keys, min_rows=min_rows, **rows.options)
    assert_array_equal(fits.keys, np.unique(keys))
    for index, key in enumerate(fits.keys):
        rows.assert_alone(fits, index, keys == key, min_rows=min_rows)


@quiet
@pytest.mark.parametrize("alpha", [0, 1e-6])
def test_the_guarantee_holds_at_every_condition_number(alpha, instruction_set):
    problems = [conditioned(30, 4, 10.0**power, seed=power) for power in range(11)]
    fits = flr.grouped(*map(np.array, zip(*problems, strict=True)), alpha=alpha)
    for coef, (X, y) in zip(fits.coef, problems, strict=True):
        assert relative_error(coef, X, y, alpha=alpha) <= 1e-10


def test_hard_groups_get_their_minimum_norm_answers_and_one_warning(in_lanes, instruction_set):
    X, y = (values.reshape(6, 20, -1).copy() for values in gaussian(120, 3))
    X[1, :, 1], X[2, :, 2], X[3, :, 0] = 0.1, 2 * X[2, :, 0], np.round(X[3, :, 0])
    X[3, :, 1:] = np.eye(2)[np.arange(20) % 2]
    weights = np.ones((6, 20))
    weights[4, 2:] = 0
    with pytest.warns(flr.AccuracyWarning, match="4 of 6 fits are rank-deficient") as caught:
        fits = flr.grouped(X, y[..., 0], sample_weight=weights, std_err=True)
    assert len(caught) == 1
    assert_array_equal(fits.rank, [3, 2, 2, 2, 1, 3])
    for i in range(6):
        coef, intercept = exact_fit(X[i], y[i, :, 0], sample_weight=weights[i])
        assert_allclose([*fits.coef[i], fits.intercept[i]], [*coef, intercept], rtol=1e-12, atol=1e-14)
    assert fits.coef[1, 1] == 0
    assert_array_equal(np.isnan(fits.std_err[:4]), [[0, 0, 0], [0, 1, 0], [1, 0, 1], [0, 1, 1]])
    assert_array_equal(np.isnan(fits.intercept_std_err), [0, 1, 0, 1, 1, 0])


@quiet
def test_kelvin_depends_on_celsius(in_lanes):
    both = np.column_stack([X, X[:, 0] + 273.15])
    fits = flr.grouped(both, y, by=CODES)
    assert_array_equal(fits.rank, 3)
    assert_allclose(fits.coef, [flr.ols(both[i == CODES], y[i == CODES]).coef for i in range(4)], rtol=1e-10)


@quiet
def test_the_rounding_of_a_dependence_does_not_stand_in_for_a_tiny_column():
    z = np.random.default_rng(21).standard_normal((60, 8, 3))
    stack = np.stack([z[..., 0], 0.002 * z[..., 0], 1e-24 * z[..., 1]], axis=2)
    shares = [[1 / (1 + 0.002**2), 0.002 / (1 + 0.002**2), 0], [0, 0, 1e24]]
    expected = flr.grouped(z[..., :2], z[..., 2]).coef @ shares
    assert_allclose(flr.grouped(stack, z[..., 2]).coef, expected, rtol=1e-10)
    assert_allclose([fit.coef for fit in map(flr.ols, stack, z[..., 2])], expected, rtol=1e-10)


@pytest.mark.parametrize("size", [1e-200, 1e-170, 1e-40, 1e40, 1e170])
def test_a_group_of_extreme_size_is_right_and_spoils_no_other(size):
    plain = flr.grouped(X, y, by=CODES, std_err=True)
    units = np.where((CODES == 1)[:, None], [size, 1, 1], 1)
    fits = flr.grouped(X * units, y, by=CODES, std_err=True)
    assert_array_equal(fits.coef[[0, 2, 3]], plain.coef[[0, 2, 3]])
    assert_allclose(fits.coef[1] * [size, 1, 1], plain.coef[1], rtol=1e-11)
    assert_allclose(fits.std_err[1] * [size, 1, 1], plain.std_err[1], rtol=1e-9)
    weighted = flr.grouped(X, y, by=CODES, sample_weight=np.where(CODES == 1, size, 1))
    assert_allclose(weighted.coef, plain.coef, rtol=1e-11)


def test_a_group_whose_answer_overflows_is_nan():
    with pytest.warns(flr.AccuracyWarning, match="1 of 4 fits may be inaccurate, first number 2"):
        fits = flr.grouped(X * np.where(CODES == 2, 1e-300, 1)[:, None], y * np.where(CODES == 2, 1e300, 1), by=CODES)
    assert_array_equal(np.isnan(fits.coef).any(axis=1), [0, 0, 1, 0])


def test_what_only_rounding_varies_in_is_counted():
    stamps = 1_700_000_000_000_000_000 + np.arange(120) * 10_000 + np.arange(120) // 30 * 10**15
    with pytest.warns(flr.AccuracyWarning, match="4 of 4 fits may be inaccurate"):
        flr.grouped(stamps[:, None], y, by=np.arange(120) // 30)
    centred = (X - X.mean(axis=1, keepdims=True)).astype(np.float32)
    with pytest.warns(flr.AccuracyWarning, match="2 of 2 fits may be inaccurate"):
        flr.grouped(centred, y, by=CODES % 2)


@pytest.mark.parametrize("cond", [1, 1e6])
def test_long_groups_on_any_number_of_threads(cond):
    X, y = conditioned(400_000, 8, cond)
    keys = np.minimum(np.random.default_rng(0).geometric(0.6, len(y)), 8)
    found = []
    for count in 1, 3:
        with flr.threads(count):
            found.append(flr.grouped(X, y, by=keys).coef)
    assert_array_equal(*found)
    assert_allclose(found[0], [flr.ols(X[keys == key], y[keys == key]).coef for key in range(1, 9)], rtol=1e-8)


@quiet
def test_wide_groups_go_one_by_one():
    rows = Rows(X.copy(), y, {"fit_intercept": True, "missing": "drop", "std_err": True})
    rows.X[5, 1] = np.nan
    keys = np.where(np.arange(120) < 2, 9, CODES)
    with overridden(max_lane_features=2):
        fits = flr.grouped(rows.X, y, by=keys, min_rows=3, **rows.options)
        with pytest.raises(ValueError, match="row 5, column 1"):
            flr.grouped(rows.X, y, by=keys)
    for index, key in enumerate(fits.keys):
        rows.assert_alone(fits, index, keys == key, min_rows=3)


DAYS = np.datetime64("2024-02-27") + np.arange(4)
TEXTS = ["", "10", "9", "a longer key "]
KEYS = {
    "negative": (CODES - 2, range(-2, 2)),
    "zeros of both signs": (np.where(CODES, CODES / 2, np.where(y > 3, 0.0, -0.0)), [0, 0.5, 1, 1.5]),
    "list": ([TEXTS[i] for i in CODES], TEXTS),
    "unicode": (np.array(TEXTS)[CODES], TEXTS),
    "pandas": (pd.Series(TEXTS)[CODES].reset_index(drop=True), TEXTS),
    "index": (pd.Index(TEXTS)[CODES], TEXTS),
    "polars": (pl.Series(TEXTS)[CODES], TEXTS),
    "enum": (pl.Series(TEXTS, dtype=pl.Categorical)[CODES], TEXTS),
    "arrow": (pa.array(TEXTS).take(CODES).dictionary_encode(), TEXTS),
    "category of numbers": (pd.Series(CODES * 5, dtype="category"), [0, 5, 10, 15]),
    "objects": (CODES.astype(object) * 5, [0, 5, 10, 15]),
    "days": (DAYS[CODES], DAYS),
    "dates": ([datetime.date(2024, 2, 27) + datetime.timedelta(int(i)) for i in CODES], DAYS),
    "zone": (pd.Series(DAYS[CODES]).dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"), DAYS),
    "zoned objects": (list(pd.DatetimeIndex(DAYS[CODES], tz="UTC").tz_convert("Asia/Tokyo")), DAYS),
    "zoned array": (pd.DatetimeIndex(DAYS[CODES], tz="UTC").tz_convert("Asia/Tokyo").array, DAYS),
    "periods": (pd.PeriodIndex(DAYS[CODES], freq="D"), DAYS),
    "arrow dates": (pd.Series(pa.array(DAYS[CODES]), dtype="date32[pyarrow]"), DAYS),
    "decimals": (pl.Series(CODES * 5).cast(pl.Decimal(5, 1)), [0, 5, 10, 15]),
    "past int64": ([2**63 * bool(i) + int(i) for i in CODES], [0, 2**63 + 1, 2**63 + 2, 2**63 + 3]),
    "a table": (pd.DataFrame(np.c_[CODES // 2, CODES % 2], columns=["k", "k"]), [(0, 0), (0, 1), (1, 0), (1, 1)]),
    "two": ([CODES // 2, np.array(["a", "b"])[CODES % 2]], [(0, "a"), (0, "b"), (1, "a"), (1, "b")]),
}


@pytest.mark.parametrize("kind", KEYS)
def test_keys_keep_their_type_and_are_sorted(kind, tmp_path):
    by, keys = KEYS[kind]
    fits = flr.grouped(X, y, by=by)
    flr.save(fits, tmp_path / "fits.flr")
    alone = [flr.ols(X[i == CODES], y[i == CODES]) for i in range(4)]
    for found in fits, flr.load(tmp_path / "fits.flr"):
        assert list(found.keys) == list(keys)
        assert_allclose(found.coef, [fit.coef for fit in alone])
        assert_allclose(found.predict(X, by), [alone[i].predict(x[None])[0] for i, x in zip(CODES, X, strict=True)])
        assert len(found.to_frame()) == 4


def test_many_keys():
    keys = np.random.default_rng(0).integers(2**62, size=20_000).repeat(3)
    x = np.tile([0.0, 1, 2], 20_000)
    for by in keys, keys.astype(str):
        fits = flr.grouped(x[:, None], x * (keys % 7), by=by)
        assert_allclose(fits.coef[:, 0], fits.keys.astype(np.int64) % 7, atol=1e-14)
        assert_array_equal(fits.keys, np.unique(by))


def test_each_combination_of_keys_finds_its_own_fit_or_none():
    random = np.random.default_rng(0)
    keys = pd.DataFrame({"a": random.integers(5, size=400), "b": random.choice([*"pqrst"], 400)})
    keys["c"] = pd.Timestamp("2020") + pd.to_timedelta(random.integers(5, size=400), "D")
    seen = keys[(keys.a != 2) & (keys.b != "r")].drop_duplicates()[::2].assign(y=lambda rows: rows.index + 1.0)
    fits = flr.grouped(seen.drop(columns="y").assign(x=1.0), seen.y, by=[*"abc"], fit_intercept=False)
    assert_allclose(fits.predict(keys.assign(x=1.0)), keys.merge(seen, how="left").y)


@pytest.mark.parametrize("kind", ["category", "category of numbers", "dictionary", "array"])
def test_batches_that_share_more_keys_than_they_have_rows(kind):
    codes = np.random.default_rng(0).permutation(120) // 2
    keys = codes if kind == "category of numbers" else np.char.add("shop ", codes.astype(str))
    table = pd.DataFrame({"x": X[:, 0], "shop": pd.Categorical(keys)})
    table = X[:, :1] if kind == "array" else pa.table(table) if kind == "dictionary" else table
    rows = flr.source(lambda: [(table[i : i + 10], y[i : i + 10]) for i in range(0, 120, 10)])
    shop = keys if kind == "array" else "shop"
    fits, expected = flr.grouped(rows, by=shop), flr.grouped(X[:, :1], y, by=keys)
    assert fits.keys.tolist() == expected.keys.tolist()
    assert_allclose(fits.coef, expected.coef)
    dummies = np.column_stack([X[:, 0], codes[:, None] == np.arange(60)])
    assert_allclose(flr.ols(rows, absorb=shop).coef, np.linalg.lstsq(dummies, y)[0][:1])
    assert_allclose(
        flr.inference(rows, cov="cluster", groups=shop).std_err,
        flr.inference(X[:, :1], y, cov="cluster", groups=codes).std_err,
    )


def test_a_slice_spells_only_its_own_values():
    column = pd.Series(pd.Categorical([*"edcba", None]))
    codes, values = factorize(column[3:])
    assert ([values[code] for code in codes], len(values)) == (["b", "a", None], 3)
    assert Side(np.array([4, 1]), [*"abcde"]).labels().values == ["b", "e", None]


def test_a_prediction_indexes_the_groups_once_however_many_blocks_it_reads(monkeypatch):
    table, calls = pd.DataFrame({"shop": CODES.astype(str), "x": X[:, 0]}), []
    fits, coded = flr.grouped(table, y, by="shop"), key_index._coded
    monkeypatch.setattr(key_index, "_coded", lambda column: calls.append(column) or coded(column))
    found = fits.predict(flr.source(lambda: [(table[i : i + 10], y[i : i + 10]) for i in range(0, 120, 10)]))
    assert len(calls) == 1
    assert_allclose(found, fits.intercept[CODES] + fits.coef[CODES, 0] * X[:, 0])


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_tables(make, caplog):
    columns = {"shop": [TEXTS[i] for i in CODES], "rank": X[:, 0], "b": X[:, 1], "year": 2020 + CODES % 1}
    fits = flr.grouped(table := make(columns), y, by=["shop", "year"], std_err=True)
    assert not caplog.records
    assert fits.feature_names == ("rank", "b")
    assert_allclose(fits.predict(table), flr.grouped(X[:, :2], y, by=CODES).predict(X[:, :2], CODES))
    assert np.isnan(fits.predict(make(columns | {"year": 2020 + CODES}))).tolist() == (CODES > 0).tolist()
    frame = fits.to_frame()
    assert type(frame) is type(table)
    assert list(getattr(frame, "column_names", None) or frame.columns) == [
        *("shop", "year", "intercept", "rank", "b", "intercept_std_err", "rank_std_err", "b_std_err"),
        *("r2", "mse", "n_rows", "rank_"),
    ]
    assert_array_equal(frame["rank"], fits.coef[:, 0])


@quiet
@pytest.mark.parametrize("n_groups", [2, 60])
def test_sparse_and_categorical_features(n_groups):
    keys, kinds = np.arange(120) % n_groups, CODES % 3
    dense = np.column_stack([X[:, 0], np.eye(3)[kinds]])
    table = pd.DataFrame({"x": X[:, 0], "kind": np.array(["a", "b", "c"])[kinds]})
    for form in csr_array(dense), table:
        assert_allclose(flr.grouped(form, y, by=keys).coef, flr.grouped(dense, y, by=keys).coef, atol=1e-10)
    table.loc[7, "kind"] = dense[7, 1] = np.nan
    assert_allclose(*(flr.grouped(form, y, by=keys, missing="drop").coef for form in (table, dense)), atol=1e-10)


def test_a_stack():
    stack, Y = X.reshape(6, 20, 3), np.column_stack([y, y**2]).reshape(6, 20, 2)
    fits = flr.grouped(stack, Y, sample_weight=np.arange(20), alpha=2)
    assert fits.keys is None
    assert (fits.coef.shape, fits.intercept.shape, fits.r2.shape, len(fits)) == ((6, 2, 3), (6, 2), (6, 2), 6)
    alone = flr.ridge(stack[4], Y[4], sample_weight=np.arange(20), alpha=2)
    assert_allclose(fits.coef[4], alone.coef)
    assert_allclose(fits.predict(stack)[4], alone.predict(stack[4]))
    assert "y1:x2" in fits.to_frame().columns


def with_value(values, index, value):
    values = np.array(values, type(value) if value is not None else object)
    values[index] = value
    return values


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"by": with_value(CODES, 17, np.nan)}, "by has no label at row 17"),
        ({"by": with_value(np.array(TEXTS)[CODES], 17, None), "missing": "drop"}, "by has no label at row 17"),
        ({"by": ["a"] * 119 + [np.nan]}, "by has no label at row 119"),
        ({"by": CODES[1:]}, "each of 119 rows, but there are 120"),
        ({"by": X}, "one value for each row"),
        ({"by": None}, "pass their keys as by"),
        ({"X": with_value(X, (33, 2), np.nan)}, 'row 33, column 2.*missing="drop"'),
        ({"y": with_value(y, 9, np.inf), "missing": "drop", "min_rows": 99}, "y holds infinity at row 9"),
        ({"sample_weight": with_value(np.ones(120), 4, -1.0)}, "negative value -1.0 at row 4"),
        ({"X": with_value(X, (45, 0), np.nan).reshape(6, 20, 3), "y": y.reshape(6, 20), "by": None}, "2, at row 5"),
        ({"X": X.reshape(6, 20, 3), "by": None}, r"y's must be \(6, 20\)"),
        ({"min_rows": 0}, "min_rows must be at least 1"),
        ({"missing": "skip"}, "missing must be"),
        ({"alpha": 1, "std_err": True}, "std_err=True is for least squares"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(ValueError, match=message):
        flr.grouped(**{"X": X, "y": y, "by": CODES} | arguments)


def test_an_accent_is_one_key_however_it_is_stored(tmp_path):
    X, y = gaussian(60, 1)
    table = pl.DataFrame({"key": ["cafe\u0301", "caf\u00e9", "cafe"] * 20, "x": X[:, 0]})
    table.write_csv(tmp_path / "rows.csv")
    fits = flr.grouped(table, y, by="key")
    assert list(fits.keys) == ["cafe", "caf\u00e9"]
    assert_allclose(fits.predict(flr.scan(tmp_path / "rows.csv")), fits.predict(table), equal_nan=False)
