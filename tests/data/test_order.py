"""Rows whose parts could be read apart, and Sources that may not keep their order."""

import warnings

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from packaging.version import Version
from problems import gaussian, in_batches

import fastlinreg as flr
from fastlinreg._data.files import lazy_order
from fastlinreg._data.readers.passes import Order
from fastlinreg._data.sources.dask import order as dask_order

RANDOM = np.random.default_rng(0)
SHOPS = pd.DataFrame({"shop": range(40), "b": RANDOM.standard_normal(40), "shock": RANDOM.standard_normal(40)})
SALES = pd.DataFrame({"t": range(2000), "shop": RANDOM.integers(0, 40, 2000), "a": RANDOM.standard_normal(2000)})
TABLE = SALES.merge(SHOPS).eval("y = 2 * a + 3 * b").eval("noisy = y + shock").eval("w = 1 + t % 3")
ORDER = "depends on the order of the rows"


def chunked(table=TABLE):
    return dd.from_pandas(table, npartitions=3)


def merged():
    return chunked(TABLE.drop(columns="b")).merge(chunked(SHOPS[["shop", "b"]]), on="shop")


def reshuffled(*arrays):
    def batches():
        order = RANDOM.permutation(len(arrays[0]))
        return (tuple(array[some] for array in arrays) for some in np.array_split(order, 3))

    return flr.source(batches)


@pytest.mark.parametrize(
    "reorder",
    [
        merged,
        lambda: chunked().shuffle("shop"),
        lambda: chunked().sort_values("shop"),
        lambda: chunked().set_index("shop"),
        lambda: chunked().map_partitions(lambda rows: rows.sample(frac=1)),
        lambda: merged().repartition(npartitions=5),
    ],
)
def test_the_columns_of_a_dask_frame_stay_together(reorder):
    frame = reorder()
    assert_allclose(flr.ols(frame[["a", "b"]], frame.y, sample_weight=frame.w).coef, [2, 3])


@pytest.mark.parametrize("features", [["a", "b"], ["a", "b", "kind"]])
def test_steps_that_dask_cannot_optimise_for_two_users(features):
    frame = chunked(TABLE.assign(kind=TABLE.w.astype(str) + "x")).shuffle("shop").categorize(["kind"])
    assert_allclose(flr.ols(frame[features], frame.y).coef[:2], [2, 3])


def test_the_columns_of_a_dask_array_stay_together():
    rows = da.from_array(TABLE[["a", "b", "y"]].to_numpy(), 500)
    for array in rows.map_blocks(np.random.permutation), merged()[["a", "b", "y"]].to_dask_array():
        assert_allclose(flr.ols(array[:, :2], array[:, 2] * 1).coef, [2, 3])


def test_rows_that_are_gathered_come_from_one_evaluation():
    frame, rows = merged()[["a", "b", "noisy"]].repartition(npartitions=6), TABLE[:5][["a", "b"]]
    found = flr.kernel_ridge(frame[["a", "b"]], frame.noisy, kernel="linear")
    assert_allclose(np.sort(found.centers[:, 0]), np.sort(TABLE.a))
    assert_allclose(found.predict(rows), flr.ridge(TABLE[["a", "b"]], TABLE.noisy, fit_intercept=False).predict(rows))


@pytest.mark.parametrize("apart", [lambda frame: frame.y.compute().to_numpy(), lambda frame: frame.y.values])
def test_targets_from_another_evaluation_are_not_trusted(apart):
    frame = merged()
    with (
        warnings.catch_warnings(action="error"),
        pytest.raises((ValueError, UserWarning), match=f"Matching y.*{ORDER}"),
    ):
        flr.ols(frame[["a", "b"]], apart(frame))


def test_what_is_beside_a_frame_that_the_users_code_shuffles():
    frame = chunked().map_partitions(lambda rows: rows.sample(frac=1).reset_index(drop=True))
    X, again = frame[["a", "b"]], frame.compute()
    for call in (
        lambda: flr.ols(X, again.y.to_numpy()),
        lambda: flr.ols(X.values, frame.y.values),
        lambda: flr.inference(X, frame.noisy, cov="cluster", groups=again.shop.to_numpy()),
        lambda: flr.inference(X, frame.noisy, cov="cluster", groups=again.shop.reset_index(drop=True)),
    ):
        with pytest.raises(ValueError, match=ORDER):
            call()


@pytest.mark.skipif(Version(dask.__version__) < Version("2026"), reason="needs required_columns")
def test_users_code_through_which_dask_pushes_a_choice_of_columns():
    narrowed = chunked().map_partitions(lambda rows: rows.sample(frac=1), required_columns=[])
    assert_allclose(flr.ols(narrowed[["a", "b"]], narrowed.y).coef, [2, 3])


def test_files_on_dask(tmp_path):
    """With few of its columns, a merge of Parquet needs no shuffle, though the whole frame does."""
    chunked(TABLE.drop(columns=["b", "shock"])).to_parquet(tmp_path / "left")
    dd.from_pandas(SHOPS.assign(c=1.0, d=2.0, e=3.0), npartitions=2).to_parquet(tmp_path / "right")
    TABLE.to_csv(tmp_path / "rows.csv")
    frame = dd.read_parquet(tmp_path / "left").merge(dd.read_parquet(tmp_path / "right"), on="shop", how="left")
    assert dask_order.order_of(dask_order.lineage_of(frame[["a"]])) == Order.OPEN
    assert dask_order.order_of(dask_order.lineage_of(dd.read_csv(tmp_path / "rows.csv")[["a"]])) == Order.KEPT


@pytest.mark.parametrize("fix", [lambda frame: frame.sort_values("t"), lambda frame: frame.persist()])
def test_the_advice_for_dask_works(fix):
    frame = fix(merged())
    targets = frame.y.compute().to_numpy()
    assert_allclose(flr.ols(frame[["a", "b"]], targets).predict(frame[["a", "b"]]), targets, atol=1e-12)


def test_passes_that_agree_on_an_open_order_still_warn():
    with dask.config.set({"dataframe.shuffle.method": "tasks"}):
        frame = merged()
        with pytest.warns(UserWarning, match=f"HAC.*{ORDER}, and nothing guarantees"):
            found = flr.inference(frame[["a", "b"]], frame.noisy, cov="HAC")
    assert_allclose(found.params, flr.inference(TABLE[["a", "b"]], TABLE.noisy).params)


@pytest.mark.parametrize(
    ("step", "order"),
    [
        (lambda f: f[f.a > 0].assign(c=f.a - f.a.mean(), d=f.a.shift(), e=f.a.cumsum()), Order.KEPT),
        (lambda f: dd.concat([f, f]).repartition(npartitions=2), Order.KEPT),
        (lambda f: f.merge(SHOPS, on="shop", how="left"), Order.KEPT),
        (lambda f: f.groupby("shop").mean(), Order.KEPT),
        (lambda f: f[["a"]].join(f[["b"]].repartition(npartitions=2)), Order.KEPT),
        (lambda f: dd.merge_asof(f[["a"]], f[["b"]], left_index=True, right_index=True), Order.KEPT),
        (lambda f: f.set_index("a"), Order.KEPT),
        (lambda f: f.shuffle("shop").persist(), Order.KEPT),
        (lambda f: f.map_partitions(lambda rows: rows), Order.CHECKED),
        (lambda f: f.sort_values("shop"), Order.OPEN),
        (lambda f: f.drop_duplicates(), Order.OPEN),
        (lambda f: f.sort_values("t").shuffle("shop"), Order.OPEN),
        (lambda f: f.shuffle("shop").values, Order.OPEN),
        (lambda f: dd.from_dask_array(f.shuffle("shop").values), Order.OPEN),
        (lambda f: dd.from_delayed(f.shuffle("shop").to_delayed(), meta=f._meta), Order.OPEN),
        (lambda f: f.to_dask_array(lengths=True)[[5, 1, 900]].rechunk(2), Order.CHECKED),
        (lambda f: f.to_dask_array(lengths=True).persist(), Order.KEPT),
        (lambda f: dd.from_map(lambda i: TABLE[i::2], [0, 1]), Order.CHECKED),
        (lambda f: dd.from_delayed(f.to_delayed(), meta=f._meta), Order.CHECKED),
    ],
)
def test_what_is_known_of_dasks_order(step, order):
    assert dask_order.order_of(dask_order.lineage_of(step(chunked()))) == order


@pytest.mark.parametrize(
    ("step", "order"),
    [
        (lambda f: f.filter(pl.col("a") > 0).with_columns(JOIN=pl.col("a").shift().over("shop")).head(9), Order.KEPT),
        (lambda f: pl.concat([f, f]).rename({"a": "c"}).drop("b").with_row_index(), Order.KEPT),
        (lambda f: f.group_by("shop", maintain_order=True).first(), Order.KEPT),
        (lambda f: f.unique(maintain_order=True), Order.KEPT),
        (lambda f: f.unique().sort("shop", "t", descending=True), Order.KEPT),
        (lambda f: f.sort("shop", maintain_order=True), Order.KEPT),
        (lambda f: f.join(f, on="t", maintain_order="left"), Order.CHECKED),
        (
            lambda f: f.unique().sort("t").with_columns(u=pl.col("t") * 2).unique("t", maintain_order=True),
            Order.CHECKED,
        ),
        (lambda f: f.unique().sort("t").join_asof(f.sort("t"), on="t"), Order.CHECKED),
        (lambda f: f.with_columns(pl.col("a").fill_null(pl.col("a").mode().first())), Order.KEPT),
        (lambda f: f.select(pl.all().shuffle()), Order.CHECKED),
        (lambda f: f.sort("t").with_columns(pl.col("a").interpolate_by("t"), construct=pl.col("b")), Order.CHECKED),
        (lambda f: f.sort("shop").drop("shop"), Order.OPEN),
        (lambda f: f.sort("shop").drop("shop").with_row_index("shop"), Order.OPEN),
        (lambda f: f.sort("shop").with_columns(pl.Series("shop", range(2000))), Order.OPEN),
        (
            lambda f: f.sort("shop").with_columns(pl.when(pl.col("a") < 9).then(pl.col("shop") + pl.col("a"))),
            Order.OPEN,
        ),
        (lambda f: f.select(pl.all().top_k_by("shop", 50)), Order.OPEN),
        (lambda f: f.sort("shop").with_columns(shop=pl.col("t")), Order.OPEN),
        (lambda f: f.sort("shop").with_columns(pl.col("a") + 1, pl.col("shop") * 9999 + pl.col("t")), Order.OPEN),
        (lambda f: f.sort("shop").drop("shop").rename({"t": "shop"}), Order.OPEN),
        (lambda f: pl.concat([f.sort("t").head(5), f.tail(5).unique()]), Order.OPEN),
        (lambda f: f.map_batches(lambda rows: rows), Order.CHECKED),
        (lambda f: f.join(f, on="t"), Order.OPEN),
        (lambda f: f.join(f, on="t", maintain_order="left").join(f, on="t", suffix="2"), Order.OPEN),
        (lambda f: f.unique().sort("shop", maintain_order=True), Order.OPEN),
        (lambda f: f.sort("t").unique(), Order.OPEN),
        (lambda f: f.select(pl.col("t").unique()), Order.OPEN),
    ],
)
def test_what_is_known_of_polars_order(step, order):
    assert lazy_order.order_of(step(pl.from_pandas(TABLE).lazy())) == order


@pytest.mark.parametrize(
    "reorder",
    [
        lambda rows: pl.from_pandas(SHOPS[["shop", "b"]]).lazy().join(rows.drop("b"), on="shop"),
        lambda rows: rows.group_by("t").first(),
        lambda rows: rows.unique(),
    ],
)
def test_a_named_column_of_a_lazy_frame_stays_with_its_rows(reorder):
    rows = flr.scan(reorder(pl.from_pandas(TABLE).lazy()), target="noisy", features=["a", "b"])
    peer = sm.OLS(TABLE.noisy, sm.add_constant(TABLE[["a", "b"]]))
    expected = peer.fit(cov_type="cluster", cov_kwds={"groups": TABLE.shop}).bse
    assert_allclose(flr.inference(rows, cov="cluster", groups="shop").std_err, expected)
    assert_allclose(flr.ridge_cv(rows, cv="shop").mse, flr.ridge_cv(TABLE[["a", "b"]], TABLE.noisy, cv=TABLE.shop).mse)


def test_a_refused_filter_is_unchanged():
    learner = flr.LMS(0.01)
    learner.update(*gaussian(5, 3))
    before = learner.coef
    with pytest.raises(ValueError, match=f"{ORDER}, and they came in another order.*one at a time"):
        learner.update(reshuffled(*gaussian(60, 3)))
    assert (learner.n_seen, *learner.coef) == (5, *before)


def test_rows_that_come_only_once_need_no_check():
    X, y = gaussian(60, 3)
    once = iter([(X[:20], y[:20]), (X[20:], y[20:])])
    assert_allclose(flr.RLS().update(flr.source(lambda: once)), flr.RLS().update(X, y))


def test_a_function_that_gives_other_rows_each_time_cannot_be_checked():
    seeds = iter(range(2))
    with pytest.warns(UserWarning, match="a second pass, made only to check it, gave other rows"):
        errors = flr.RLS().update(flr.source(lambda: [gaussian(20, 3, seed=next(seeds))]))
    assert_allclose(errors, flr.RLS().update(*gaussian(20, 3)))


def test_the_batching_is_no_part_of_the_order():
    (X, y), sizes = gaussian(60, 3), iter(range(7, 99))
    rows = flr.source(lambda: in_batches(X, y, size=next(sizes))._function())
    assert_allclose(flr.inference(rows, cov="HAC").std_err, flr.inference(X, y, cov="HAC").std_err)


def test_leave_one_out_finds_a_row_that_has_moved():
    X, y = gaussian(60, 3)
    X[:, 2], y = np.arange(60) == 7, y.round()  # a leverage of 1, and targets that repeat
    errors = [
        (y[i] - flr.ridge(np.delete(X, i, 0), np.delete(y, i), alpha=1e-13).predict(X[[i]])) ** 2 for i in range(60)
    ]
    assert_allclose(flr.ridge_cv(reshuffled(X, y), alphas=[1e-13]).mse, np.mean(errors))


def test_kernels_on_rows_that_move():
    X, y = gaussian(60, 2)
    with pytest.warns(UserWarning, match="the seed does not fix"):
        fit = flr.kernel_ridge(reshuffled(X, y), method="nystrom", n_centers=60)
    assert_allclose(fit.predict(X), flr.kernel_ridge(X, y).predict(X), atol=1e-5)
    with pytest.raises(ValueError, match=ORDER):
        flr.kernel_ridge(reshuffled(X @ X.T, y), kernel="precomputed")


@pytest.mark.parametrize("table", [chunked(), pl.from_pandas(TABLE).lazy(), flr.source(TABLE)], ids=type)
def test_lags_need_a_table_in_memory(table):
    with pytest.raises(TypeError, match="Sort it by time"):
        flr.lagged(table, "y", lags=2)
