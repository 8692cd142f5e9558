"""One random table through every Source: each public function agrees with NumPy's answer, or names the order."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from packaging.version import Version
from sklearn.model_selection import TimeSeriesSplit

import fastlinreg as flr

NUMBERS = ["a", "b", "c"]
FEATURES = [*NUMBERS, "colour"]


def random_table(seed):
    """`t` numbers the rows, `c` depends on `shop` alone, and `b` has gaps."""
    random = np.random.default_rng(seed)
    n = int(random.integers(150, 250))
    shop, colour = random.integers(0, 40, n), random.choice(["red", "green", "blue"], n)
    a, b, c = random.standard_normal(n), random.normal(5, 2, n), random.standard_normal(40)[shop]
    noise = random.standard_normal(n) + random.standard_normal(40)[shop]
    table = pd.DataFrame({"t": range(n), "a": a, "b": b, "c": c, "colour": colour, "shop": shop})
    return table.assign(
        b=np.where(random.random(n) < 0.05, np.nan, b),
        region=random.choice([f"r{i}" for i in range(35)], n),
        fold=random.choice(list("pqrs"), n),
        w=random.choice([0, 0.5, 1, 3], n),
        y=2 * a + 3 * b - c + (colour == "red") + noise,
    )


class Store(NamedTuple):
    """`rows(features, weight, *side)` gives a Source, and `column(name)` what to pass as `groups` or `cv`."""

    rows: Callable[..., Any]
    column: Callable[[str], Any] = str
    arrays: Callable[[], Any] | None = None  # X, y and weights for the estimators


def of_frame(frame, select=lambda frame, names: frame[names]):
    def rows(features, weight, *side):
        return flr.source(select(frame, [*features, *side]), frame["y"], sample_weight=weight and frame[weight])

    return Store(rows, arrays=lambda: (select(frame, NUMBERS), frame["y"], frame["w"]))


def of_scan(paths):
    return Store(lambda features, weight, *side: flr.scan(paths, target="y", features=features, weight=weight))


def of_arrays(table, convert):
    coded = table.assign(colour=table["colour"].factorize(sort=True)[0])

    def column(name, chunk=45):
        return convert(
            coded[name].to_numpy(float) if name not in ("fold", "region") else table[name].to_numpy("U"), chunk
        )

    def rows(features, weight, *side):
        X, categorical = convert(coded[features].to_numpy(), 60), [3] if "colour" in features else None
        return flr.source(X, column("y", 70), sample_weight=weight and column(weight), categorical=categorical)

    return Store(rows, column, lambda: (column(NUMBERS, 60), column("y"), column("w")))


def of_batches(table, order):
    def rows(features, weight, *side):
        def batches():
            for some in np.array_split(order(len(table)), 3):
                batch = table.iloc[some]
                yield batch[[*features, *side]], batch["y"], *([batch[weight]] if weight else [])

        return flr.source(batches)

    return Store(rows)


def written(table, folder, suffix):
    """In two files, with the gaps."""
    for i, part in enumerate([table[:70], table[70:]]):
        writer = {"csv": "write_csv", "parquet": "write_parquet", "arrow": "write_ipc"}[suffix]
        getattr(pl.from_pandas(part), writer)(folder / f"{i}.{suffix}")
    return str(folder / f"*.{suffix}")


def lazy(table):
    return pl.concat([pl.from_pandas(table[i : i + 50]).lazy() for i in range(0, len(table), 50)])


def lazy_joined(table):
    return lazy(table[["shop", "c"]].drop_duplicates()).join(lazy(table.drop(columns="c")), on="shop")


def chunked(table):
    return dd.from_pandas(table, npartitions=3).dropna()


def merged(table):
    shops = dd.from_pandas(table[["shop", "c"]].drop_duplicates(), npartitions=2)
    return chunked(table.drop(columns="c")).merge(shops, on="shop")


def of_series(frame):
    """With the targets passed as Dask's own series."""
    store = of_frame(frame)
    return Store(lambda features, weight, *side: store.rows(features, weight), frame.__getitem__, store.arrays)


KEEP_ORDER = {
    "NumPy": lambda t, _: of_arrays(t.dropna(), lambda values, chunk: values),
    "pandas": lambda t, _: of_frame(t.dropna()),
    "Polars": lambda t, _: of_frame(pl.from_pandas(t.dropna())),
    "Arrow": lambda t, _: of_frame(pa.Table.from_pandas(t.dropna()), pa.Table.select),
    "CSV": lambda t, folder: of_scan(written(t, folder, "csv")),
    "Parquet": lambda t, folder: of_scan(written(t, folder, "parquet")),
    "Arrow files": lambda t, folder: of_scan(written(t, folder, "arrow")),
    "batches": lambda t, _: of_batches(t.dropna(), np.arange),
    "lazy scan": lambda t, folder: of_scan(pl.scan_parquet(written(t, folder, "parquet")).filter(pl.col("t") >= 0)),
    "lazy sort": lambda t, _: of_scan(lazy_joined(t).sort("t")),
    "Dask arrays": lambda t, _: of_arrays(t.dropna(), da.from_array),
    "Dask scan": lambda t, folder: of_frame(dd.read_parquet(written(t, folder, "parquet")).dropna()),
    "Dask sort": lambda t, _: of_series(merged(t).sort_values("t")),
}
LOSE_ORDER = {
    "reshuffled": lambda t, _: of_batches(t.dropna(), np.random.default_rng(0).permutation),
    "lazy join": lambda t, _: of_scan(lazy_joined(t)),
    "lazy group-by": lambda t, _: of_scan(lazy(t).group_by("t").first()),
    "lazy unique": lambda t, _: of_scan(lazy(t).unique()),
    "lazy shuffle": lambda t, _: of_scan(lazy(t).sort(pl.col("t").shuffle())),
    "lazy sort with ties": lambda t, _: of_scan(lazy_joined(t).sort("shop")),
    "Dask merge": lambda t, _: of_series(merged(t)),
    "Dask shuffle": lambda t, _: of_frame(chunked(t).shuffle("shop")),
    "Dask index with ties": lambda t, _: of_frame(chunked(t).set_index("fold", drop=False)),
    "Dask group-by": lambda t, _: of_frame(chunked(t).groupby("t").first(split_out=2)),
}
SHUFFLES = ["Dask sort", "Dask merge", "Dask shuffle", "Dask index with ties", "Dask group-by"]


def cases(store, table):
    """Two sets of calls: those that do not depend on the order of the rows, and those that do."""
    weighted, plain, numeric = store.rows(FEATURES, "w"), store.rows(FEATURES, None), store.rows(NUMBERS, None)
    by_fold, fold = store.rows(FEATURES, "w", "fold"), store.column("fold")
    new, n = table[NUMBERS].to_numpy()[:5], len(table)
    model, alphas = flr.ols(table[NUMBERS].to_numpy(), table["y"]), [0.1, 10]

    def clustered(*names):
        rows, groups = store.rows(FEATURES, "w", *names), [store.column(name) for name in names]
        return flr.inference(rows, cov="cluster", groups=groups, use_t=True).std_err

    def drawn():
        return np.sort(flr.plot.residuals(model, numeric, ax=Figure().subplots()).collections[0].get_offsets(), axis=0)

    free = {
        "ols": lambda: flr.ols(weighted, refine=True).coef,
        "ridge": lambda: flr.ridge(weighted.polynomial(2)).coef,
        "ridge_path": lambda: flr.ridge_path(weighted, alphas=alphas).coefs,
        "lasso": lambda: flr.lasso(weighted, alpha=0.1, l1_ratio=0.5).coef,
        "lasso_path": lambda: flr.lasso_path(weighted, alphas=alphas, l1_ratio=0.5).coefs,
        "moments": lambda: flr.moments(weighted).xy,
        "gradient_descent": lambda: flr.gradient_descent(numeric).coef,
        "gd_operator": lambda: flr.gd_operator(numeric, step_size=0.01).M,
        "lasso_cv by label": lambda: flr.lasso_cv(by_fold, cv=fold, alphas=alphas, l1_ratio=0.5).mse,
        "ridge_cv by label": lambda: flr.ridge_cv(by_fold, cv=fold, alphas=alphas).mse_se,
        "kernel_ridge_cv by label": lambda: flr.kernel_ridge_cv(by_fold, cv=fold, alphas=alphas).mse,
        "leave-one-out": lambda: flr.ridge_cv(weighted, alphas=alphas).mse,
        "kernel_ridge": lambda: flr.kernel_ridge(numeric).predict(new),
        "HC3": lambda: flr.inference(weighted, cov="HC3").std_err,
        "clusters": lambda: clustered("shop"),
        "clusters in two ways": lambda: clustered("shop", "region"),
        "sensitivity": lambda: flr.sensitivity(numeric).pinv_norm,
        "plot.residuals": drawn,
    }
    ordered = {
        "predict": lambda: model.predict(numeric),
        "predict_interval": lambda: flr.inference(table[NUMBERS], table["y"]).predict_interval(numeric),
        "influence": lambda: flr.influence(weighted).cooks_distance,
        "HAC": lambda: flr.inference(weighted, cov="HAC").std_err,
        "contiguous folds": lambda: flr.lasso_cv(weighted, alphas=alphas, l1_ratio=0.5).mse,
        "a splitter": lambda: flr.ridge_cv(plain, cv=TimeSeriesSplit(3), alphas=alphas).mse,
        "folds beside": lambda: flr.ridge_cv(plain, cv=table["fold"].to_numpy(), alphas=alphas).mse,
        "groups beside": lambda: flr.inference(plain, cov="cluster", groups=table["shop"].to_numpy(), use_t=True).t,
        "changes beside": lambda: flr.sensitivity(numeric, dy=np.arange(n)).shift,
        "LMS": lambda: flr.LMS(0.001).update(plain),
        "RLS": lambda: flr.RLS(0.99, 0.1).update(numeric),
        "lms_sensitivity": lambda: flr.lms_sensitivity(numeric, step_size=0.001, dy=np.ones(n)).drift,
        "rbf_kernel": lambda: flr.rbf_kernel(numeric),
    }
    if store.arrays:
        X, y, w = store.arrays()
        free |= {
            "score": lambda: flr.LinearRegression().fit(X, y, w).score(X, y, w),
            "partial_fit": lambda: flr.Ridge().partial_fit(X, y, w).coef_,
            "ElasticNet": lambda: flr.ElasticNet(0.1).fit(X, y, w).coef_,
            "RidgeCV": lambda: flr.RidgeCV().fit(X, y, w).best_score_,
            "GDRegressor": lambda: flr.GDRegressor().fit(X, y, w).coef_,
            "KernelRidge": lambda: flr.KernelRidge(kernel="rbf").fit(X, y, w).score(X, y),
        }
        ordered |= {
            "LassoCV": lambda: flr.LassoCV(alphas=alphas).fit(X, y, w).mse_path_,
            "KernelRidgeCV": lambda: flr.KernelRidgeCV(alphas, cv=3).fit(X, y, w).mse_,
            "RidgeCV by folds": lambda: flr.RidgeCV(cv=2).fit(X, y, w).best_score_,
            "RidgeCV's results": lambda: flr.RidgeCV(store_cv_results=True).fit(X, y).cv_results_,
            "LMSRegressor": lambda: flr.LMSRegressor(0.001).fit(X, y).coef_,
            "RLSRegressor": lambda: flr.RLSRegressor(0.99).partial_fit(X, y).coef_,
        }
    return free, ordered


def check(name, seed, folder, only=None):
    table = random_table(seed)
    complete = table.dropna()
    expected = {}
    for calls in cases(KEEP_ORDER["NumPy"](table, folder), complete):
        expected |= calls
    free, ordered = cases((KEEP_ORDER | LOSE_ORDER)[name](table, folder), complete)
    calls = free | ordered
    if name == "Arrow" and Version(sklearn.__version__) < Version("1.9"):
        del calls["RidgeCV by folds"]  # its grid search could not take rows from an Arrow table
    if name in SHUFFLES:  # each takes a tenth of a second, so they share the calls out
        only = only or list(calls)[SHUFFLES.index(name) :: len(SHUFFLES)]
    for case in only or calls:
        call = calls[case]
        if name in LOSE_ORDER and case in ordered:
            with warnings.catch_warnings(action="error"), pytest.raises((ValueError, UserWarning)) as refusal:
                call()
            assert refusal.match("depends on the order of the rows.*(Sort the|Make the function)"), case
        else:
            found = np.asarray(call())
            found = found[~np.isnan(found.reshape(len(found), -1)[:, 0])] if case.startswith("predict") else found
            assert_allclose(found, expected[case](), rtol=1e-6, atol=1e-9, err_msg=case)


@pytest.mark.filterwarnings("ignore:Clustering in several ways")
@pytest.mark.parametrize(("seed", "name"), list(enumerate([*KEEP_ORDER, *LOSE_ORDER]))[1:])
def test_every_function_agrees_or_names_the_order(seed, name, tmp_path):
    check(name, seed, tmp_path)


@pytest.mark.usefixtures("on_cluster")
@pytest.mark.parametrize(
    ("name", "only"),
    [
        ("Dask merge", ["ols", "clusters", "HAC"]),
        ("Dask sort", ["predict"]),
        ("Dask shuffle", ["ridge_cv by label", "kernel_ridge", "score"]),
    ],
)
def test_on_a_cluster_of_processes(name, only, tmp_path):
    check(name, 99, tmp_path, only)
