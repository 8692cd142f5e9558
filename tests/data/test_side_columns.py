"""Folds and groups, indexes and masks: what comes beside the features."""

from functools import partial
from itertools import combinations

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from problems import in_batches
from pyarrow import feather
from scipy import stats

import fastlinreg as flr

RANDOM = np.random.default_rng(0)
SHOP, YEAR = RANDOM.integers(0, 40, 600), RANDOM.integers(0, 30, 600)
x = SHOP / 10 + YEAR / 10 + RANDOM.standard_normal(600)
y = pd.Series(x + SHOP / 2 + RANDOM.standard_normal(30)[YEAR] + RANDOM.standard_normal(600), name="y")
TABLE = pd.DataFrame({"shop": SHOP, "x": x, "year": YEAR})
X = TABLE[["x"]]


def clustered(*rows, groups, **options):
    return flr.inference(*rows, cov="cluster", groups=groups, **options)


def in_a_file(folder, table, **options):
    table.assign(y=y).to_csv(folder / "rows.csv", index=False)
    return flr.scan(folder / "rows.csv", target="y", **options)


@pytest.mark.parametrize(
    "make",
    [
        lambda _: flr.source(TABLE[["shop", "x"]], y, categorical=["shop"]),
        lambda _: flr.source(TABLE[["shop", "x"]], y, categorical=[0]),
        lambda _: flr.source(lambda: [(TABLE[["shop", "x"]], y)], categorical=[0]),
        lambda _: flr.source(dd.from_pandas(TABLE[["shop", "x"]], npartitions=2), y, categorical=["shop"]),
        lambda folder: in_a_file(folder, TABLE[["shop", "x"]], categorical=["shop"]),
        lambda folder: in_a_file(
            folder, TABLE.astype({"shop": "category"}), features=["SHOP", "x"], categorical=["shop"]
        ),
    ],
)
def test_a_named_column_may_be_a_feature_too(make, tmp_path, caplog):
    found = clustered(make(tmp_path), groups="shop")
    peer = sm.OLS(y, np.column_stack([np.eye(40)[SHOP], x])).fit(cov_type="cluster", cov_kwds={"groups": SHOP})
    assert_allclose([found.params[-1], found.std_err[-1]], [peer.params.iloc[-1], peer.bse.iloc[-1]])
    assert not caplog.text


def test_a_named_column_may_be_a_numeric_feature_of_a_file(tmp_path):
    found = clustered(in_a_file(tmp_path, TABLE, features=["shop", "x"]), groups="shop")
    assert_allclose(found.std_err, clustered(TABLE[["shop", "x"]], y, groups=SHOP).std_err)


def test_positions_count_the_named_column():
    assert clustered(flr.source(TABLE, y, categorical=[2]), groups="shop").names[1:3] == ("x", "year=1")


def test_a_column_that_is_set_aside_gets_a_notice(tmp_path, caplog):
    for rows in flr.source(TABLE, y), in_a_file(tmp_path, TABLE), in_batches(TABLE, y, size=200):
        caplog.clear()
        assert clustered(rows, groups="shop").names == ("intercept", "x", "year")
        assert flr.ridge_cv(rows, cv="year").fit.feature_names == ("shop", "x")
        assert [message.split(",")[0] for message in caplog.messages] == [
            "groups names the column 'shop'",
            "cv names the column 'year'",
        ]
    caplog.clear()
    clustered(in_a_file(tmp_path, TABLE, features=["x"]), groups="shop")
    assert not caplog.text


def test_labels_mean_the_same_in_every_batch():
    kinds = [int, float, str]
    rows = flr.source(lambda: [(TABLE[i::3].astype({"shop": kinds[i]}), y[i::3]) for i in range(3)])
    assert_allclose(clustered(rows, groups="shop").std_err, clustered(TABLE, y, groups="shop").std_err)
    assert_allclose(flr.ridge_cv(rows, cv="shop").mse, flr.ridge_cv(TABLE, y, cv="shop").mse)


def test_times_are_the_same_labels_in_any_unit():
    days = TABLE.assign(shop=pd.to_datetime(SHOP, unit="D"))
    rows = flr.source(lambda: [(days[i::2].astype({"shop": f"M8[{u}]"}), y[i::2]) for i, u in enumerate(["s", "ns"])])
    assert_allclose(flr.ridge_cv(rows, cv="shop").mse, flr.ridge_cv(TABLE, y, cv="shop").mse)


def test_labels_stay_with_their_rows_when_weights_underflow():
    kept = np.arange(600) % 3 > 0
    found = clustered(X, y, groups=[str(shop).encode() for shop in SHOP], sample_weight=np.where(kept, 1e200, 1e-200))
    assert_allclose(found.std_err, clustered(X[kept], y[kept], groups=SHOP[kept]).std_err, rtol=1e-3)


@pytest.mark.parametrize("groups", [["shop", "year"], [SHOP, "year"], (TABLE.shop, YEAR.tolist())])
def test_clusters_in_two_ways(groups):
    rows = TABLE.drop(columns=[name for name in ("shop", "year") if not any(name is way for way in groups)])
    found, design = clustered(rows, y, groups=groups), sm.add_constant(X.to_numpy())
    options = {"groups": np.column_stack([SHOP, YEAR]), "use_correction": False}
    peer = sm.OLS(y.to_numpy(), design).fit(cov_type="cluster", cov_kwds=options)
    assert_allclose(found.std_err, peer.bse * np.sqrt(30 / 29 * 599 / 598))
    assert_allclose(found.p, 2 * stats.t.sf(abs(found.t), 29))
    assert "40 by 30 groups" in repr(found)


def test_a_negative_covariance_is_repaired_in_the_users_units():
    random = np.random.default_rng(2)
    X, y, ways = random.normal(3, [1, 100], (40, 2)), random.standard_normal(40), list(random.integers(0, 3, (3, 40)))
    design = sm.add_constant(X)
    scores = (np.linalg.pinv(design) * sm.OLS(y, design).fit().resid).T
    covariance = np.zeros((3, 3))
    for some in (some for size in (1, 2, 3) for some in combinations(ways, size)):
        sums = pd.DataFrame(scores).groupby(list(some)).sum().to_numpy()
        covariance -= (-1) ** len(some) * sums.T @ sums * 3 / 2 * 39 / 37
    values, vectors = np.linalg.eigh(covariance)
    with pytest.warns(flr.AccuracyWarning, match="negative eigenvalues"):
        assert_allclose(clustered(X, y, groups=ways).std_err ** 2, vectors**2 @ values.clip(0))


def test_a_flat_list_as_long_as_the_table_is_a_label_for_each_row():
    table = pd.DataFrame({"a": [1, 2, 4], "b": [0, 1, 1]})
    found = clustered(table, [1, 3, 2], groups=["a", "b", "c"], use_t=True, fit_intercept=False)
    assert_allclose(found.std_err, flr.inference(table, [1, 3, 2], cov="HC1", fit_intercept=False).std_err)
    with pytest.raises(ValueError, match="no column 'yaer'"):
        clustered(TABLE, y, groups=["shop", "yaer"])
    with pytest.raises(ValueError, match="the limit is 10"):
        clustered(X, y, groups=[SHOP] * 11)


def test_a_multiindex_is_one_cluster_for_each_pair():
    with pytest.warns(UserWarning, match=r"several ways, pass a list: groups=\["):
        found = clustered(X, y, groups=pd.MultiIndex.from_arrays([SHOP, YEAR]))
    assert_allclose(found.std_err, clustered(X, y, groups=100 * SHOP + YEAR).std_err)
    with pytest.raises(ValueError, match="cv has no label at row 1"):
        flr.ridge_cv(X[:3], y[:3], cv=pd.MultiIndex.from_arrays([[1, 1, 2], [1, None, 2]]))


def test_few_clusters_warn_unless_tested_by_students_t():
    with pytest.warns(flr.AccuracyWarning, match="only 2 clusters.*use_t=True"):
        clustered(X, y, groups=SHOP % 2)
    found = clustered(X, y, groups=SHOP % 2, use_t=True)
    peer = sm.OLS(y, sm.add_constant(X)).fit(cov_type="cluster", cov_kwds={"groups": SHOP % 2}, use_t=True)
    assert_allclose(np.column_stack([found.p, found.conf_int()]), np.column_stack([peer.pvalues, peer.conf_int()]))


@pytest.mark.parametrize(("cov", "use_t"), [("classical", False), ("HC1", True)])
def test_the_choice_of_distribution(cov, use_t):
    peer = sm.OLS(y[:12], sm.add_constant(X[:12])).fit(cov_type=cov.replace("classical", "nonrobust"), use_t=use_t)
    assert_allclose(flr.inference(X[:12], y[:12], cov=cov, use_t=use_t).p, peer.pvalues)


MASK = np.arange(600) == 123


@pytest.mark.parametrize(
    "call",
    [
        lambda: flr.ols(da.from_array(X.to_numpy(), 200), da.from_array(np.ma.array(y, mask=MASK), 70)),
        lambda: flr.ols(
            da.from_array(X.to_numpy(), 200), y, sample_weight=da.ma.masked_array(da.ones(600, chunks=70), MASK)
        ),
        lambda: flr.ols(list(np.ma.array(X, mask=MASK)), y),
        lambda: flr.Ridge().fit(list(np.ma.array(X, mask=MASK)), y),
        lambda: flr.Ridge().fit(np.ma.array(X, object, mask=MASK), y),
        lambda: flr.ols(flr.source(np.ma.array(SHOP, mask=MASK)[:, None], y, categorical=[0])),
        lambda: clustered(X, y, groups=np.ma.array(SHOP, mask=MASK)),
        lambda: clustered(X, y, groups=np.ma.array(SHOP.astype(str), mask=MASK)),
        lambda: clustered(da.from_array(X.to_numpy(), 200), y, groups=da.from_array(np.ma.array(SHOP, mask=MASK), 70)),
        lambda: clustered(TABLE.assign(shop=TABLE.shop.astype("Int64").mask(MASK)), y, groups="shop"),
        lambda: clustered(pl.from_pandas(TABLE.assign(shop=TABLE.shop.astype(str).mask(MASK))), y, groups="shop"),
        lambda: flr.lasso_cv(X, y, cv=np.ma.array(SHOP % 3, mask=MASK)),
        lambda: flr.LassoCV(cv=np.ma.array(SHOP % 3, mask=MASK)).fit(X, y),
    ],
)
def test_a_mask_is_a_missing_value(call):
    with pytest.raises(ValueError, match=r"(missing value|no label) at row \d*23"):
        call()


@pytest.mark.usefixtures("current_scikit_learn")
def test_a_score_sees_masks():
    model, masked = flr.Ridge().fit(X, y), np.ma.array(abs(y), mask=MASK)
    for targets, weights in (masked, None), (y, masked):
        with pytest.raises(ValueError, match="NaN"):
            model.score(X, targets, weights)


BACKWARDS = y[::-1]


@pytest.mark.parametrize(
    "call",
    [
        lambda other: flr.ols(X, other),
        lambda other: flr.lasso(flr.source(X, y, sample_weight=abs(other))),
        lambda other: flr.moments(iter([(X, other)])),
        lambda other: flr.Ridge().fit(X, other),
        lambda other: flr.Ridge().fit(X, y).score(X, other),
        lambda other: flr.RLS().update(X, other),
        lambda other: clustered(X, y, groups=other.round(1)),
        lambda other: flr.ridge_cv(X, y, cv=other > 10),
        lambda other: flr.sensitivity(X, y, dy=other),
        lambda other: flr.ols(dd.from_pandas(X, npartitions=3), other),
        lambda other: flr.ols(dd.from_pandas(X, npartitions=3), dd.from_pandas(other, npartitions=2, sort=False)),
    ],
)
def test_the_same_index_in_another_order_warns(call):
    with pytest.warns(UserWarning, match="same index in different orders"):
        call(BACKWARDS)
    for unrelated in (
        BACKWARDS.loc[X.index],
        BACKWARDS.set_axis(range(1, 601)),
        BACKWARDS.set_axis(map(str, range(600))),
    ):
        call(unrelated)


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("fit", [flr.ols, partial(flr.grouped, by="g"), partial(flr.inference, absorb="g")])
def test_a_target_that_is_left_in_the_table_is_pointed_out(make, fit, caplog):
    table = make({"g": np.arange(20) % 2, "x": np.arange(20.0) ** 0.5, "sales": np.arange(20.0) ** 2})
    fit(table, table["sales"] ** 2)
    assert "holds the target" not in caplog.text
    fit(table, table["sales"])
    assert caplog.text.count("X holds the target, 'sales'") == 1


def test_a_target_with_gaps_is_told_from_its_own_past(caplog):
    up = pd.Series([None, *(np.arange(19) % 3 == 0)], dtype="boolean", name="up")
    flr.rolling(up.shift().to_frame(), up, window=9, missing="drop")
    assert "holds the target" not in caplog.text
    for target in up, pd.DataFrame({"other": np.arange(20.0), "up": up}):
        flr.rolling(up.to_frame(), target, window=9, missing="drop")
    assert caplog.text.count("X holds the target, 'up'") == 2


@pytest.mark.parametrize("labels", [[*"abcd"], [1, 2, 3, 4]])
@pytest.mark.parametrize(
    "call",
    [
        lambda X, y, g: flr.inference(X, y, cov="cluster", groups=g, use_t=True),
        lambda X, y, g: flr.ridge_cv(X, y, cv=g),
        lambda X, y, g: flr.grouped(X, y, by=g),
        lambda X, y, g: flr.ols(X, y, absorb=g),
        lambda X, y, g: flr.RidgeClassifier().fit(X, g),
    ],
)
def test_a_null_in_an_arrow_dictionary_is_no_label(call, labels):
    column, x = pa.chunked_array([labels * 4, [*labels * 4, None]]).dictionary_encode(), np.arange(33.0)
    call(x[:32, None], x[:32] ** 2, column[:32])
    with pytest.raises((ValueError, TypeError), match=r"row 32|missing|NaN"):
        call(x[:, None], x**2, column)


@pytest.mark.parametrize(
    "call",
    [
        lambda X, c: flr.Ridge().fit(X, c),
        lambda X, c: flr.Ridge().fit(pa.table({"c": c}), X[:, 0]),
        lambda X, c: flr.Ridge().fit(pa.table({"c": X[:, 0]}), X[:, 0]).predict(pa.table({"c": c})),
        lambda X, c: flr.Ridge().fit(X, X[:, 0]).score(X, c),
        lambda X, c: flr.Ridge().fit(X, X[:, 0]).score(X, X[:, 0], c),
        lambda X, c: flr.RidgeClassifier().fit(X, pa.table({"c": c})),
        lambda X, c: flr.RidgeClassifier().fit(X, X[:, 0] % 2).score(X, c),
    ],
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.DataConversionWarning", "ignore:invalid value")
def test_nor_is_it_a_number_to_an_estimator(call):
    column, X = pa.chunked_array([[1.0, 2, 3] * 3 + [None]]).dictionary_encode(), np.arange(10.0)[:, None]
    call(X[:9], column[:9])
    with pytest.raises(ValueError, match="NaN"):
        call(X, column)


@pytest.mark.parametrize("make", [pa.table, pd.DataFrame, lambda columns: columns["wait"][:, None]])
def test_a_missing_duration_is_no_number_to_an_estimator(make):
    waits, X = make({"wait": np.array([1, 2, 4, "NaT"], "m8[s]")}), np.arange(4.0)[:, None]
    with pytest.raises(ValueError, match="missing value at row 3"):
        flr.Ridge().fit(waits, X)
    with pytest.raises(ValueError, match="NaN"):
        flr.Ridge().fit(X, X).score(X, waits)


def test_times_in_the_targets_of_a_score():
    X = np.array([[1.0], [2], [4], [7]])
    y = pa.table({"wait": X[:, 0].astype("m8[ms]"), "size": 2 * X[:, 0]})
    assert flr.LinearRegression().fit(X, y).score(X, y) == pytest.approx(1)
    with pytest.raises(ValueError, match="NaT"):
        flr.Ridge().fit(X, X).score(X, pd.Series(pd.to_datetime([1, 2, 4, None], utc=True)))


def test_the_least_integer_is_not_taken_for_a_missing_time():
    table = pd.DataFrame({"a": [1, 2, 4, 7], "b": [-(2**63), 0, 0, 0]})
    found, expected = (flr.Ridge().fit(X, [1, 2, 3, 4]) for X in (table.astype({"a": "category"}), table))
    assert_allclose(found.coef_, expected.coef_)


def test_the_stored_index_of_the_targets_is_no_target(caplog):
    days = np.arange(8.0)
    y = pa.table(pd.DataFrame({"sales": 2 * days}, pd.Index(days, name="day")))
    flr.ols(X := pa.table({"day": days}), y)
    assert "holds the target" not in caplog.text
    assert flr.LinearRegression().fit(X, y).score(X, y) == pytest.approx(1)
    assert_allclose(flr.LinearRegression().fit(pa.table({"day": pd.Categorical(days)}), y).coef_, [[2]])


def test_keys_in_runs():
    keys = pc.run_end_encode(pa.array([1, 1, 2, 2]))
    assert_allclose(flr.grouped([[0], [1], [0], [1]], [1, 2, 3, 5], by=keys).coef, [[1], [2]])


def test_a_path_in_place_of_a_scan():
    fit = flr.ols(flr.source(pl.DataFrame({"x": [*"abab"]}), [1, 2, 1, 2], drop_first=True))
    with pytest.raises(TypeError, match=r"For a file, pass flr\.scan"):
        fit.predict("new.csv")


def test_rows_go_by_position_whatever_the_index():
    with pytest.warns(UserWarning, match=r"y\.loc\[X\.index\]"):
        assert flr.ols(X, BACKWARDS).coef == pytest.approx(np.polyfit(x, BACKWARDS, 1)[0])


@pytest.mark.parametrize("write", [pd.DataFrame.to_parquet, feather.write_feather])
@pytest.mark.parametrize("name", ["id", None])
def test_a_stored_index_is_no_feature(write, name, tmp_path, caplog):
    write(X.assign(y=y).set_axis(pd.Index(SHOP, name=name)), path := tmp_path / "rows")
    stored = name or "__index_level_0__"
    assert flr.ols(flr.scan(path, target="y")).feature_names == ("x",)
    assert f"{stored!r} (pandas' index)" in caplog.text
    assert_allclose(
        flr.ols(flr.scan(path, target="y", features=[stored, "x"])).coef, flr.ols(TABLE[["shop", "x"]], y).coef
    )
    assert_allclose(clustered(flr.scan(path, target="y"), groups=stored).t, clustered(X, y, groups=SHOP).t)


def test_an_arrow_tables_index_is_no_feature(caplog):
    table, expected = pa.Table.from_pandas(TABLE.set_index(["shop", "year"])), flr.ols(X, y).predict(X)
    for model in flr.ols(table, y), flr.LinearRegression().fit(table, y), flr.ols(flr.source(lambda: [(table, y)])):
        assert_allclose(model.predict(table), expected)
    assert caplog.text.count("'shop', 'year' (pandas' index)") == 3
    assert flr.lagged(table, "x", lags=1)[0].column_names == ["x[t]"]
    assert flr.ols(pl.from_pandas(X).with_columns(__index_level_0__=SHOP), y).feature_names == ("x",)
    with_index = flr.LinearRegression().fit(table.replace_schema_metadata(), y)
    assert_allclose(with_index.predict(table), flr.ols(TABLE, y).predict(TABLE))
