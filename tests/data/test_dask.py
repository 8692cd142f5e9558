"""On a real cluster of worker processes, on loopback."""

import os
import tracemalloc

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import relative_error
from problems import conditioned, gaussian, mixed_table

import fastlinreg as flr

X, y = gaussian(600, 4)


pytestmark = pytest.mark.usefixtures("on_cluster")


def test_the_accuracy_ladder():
    X, y = conditioned(3000, 5, 1e9)
    fit = flr.ols(da.from_array(X, 700), da.from_array(y, 700))
    assert fit.method == "qr+refinement"
    assert relative_error(fit.coef, X, y) < 1e-10


def test_chunks_that_are_empty_unknown_or_cut_differently():
    weights, kept = np.arange(600) % 4, np.arange(600) >= 250
    chunked = da.from_array(X, ((100, 0, 1, 499), (3, 1)))
    assert_allclose(
        flr.ridge(chunked, da.from_array(y, 170), sample_weight=weights).coef,
        flr.ridge(X, y, sample_weight=weights).coef,
    )
    unknown = da.from_array(X, (100, 4))[da.from_array(kept, 100)]
    assert_allclose(
        flr.ols(unknown, da.from_array(y, 90)[da.from_array(kept, 90)]).coef, flr.ols(X[kept], y[kept]).coef
    )
    with pytest.raises(ValueError, match="X has 350 rows but y has 600"):
        flr.ols(unknown, y)
    with pytest.raises(ValueError, match="y holds NaN or a missing value at row 0"):
        flr.ols(chunked, np.ma.array(y, mask=np.arange(600) == 0))
    with pytest.raises(ValueError, match="row 433, column 2"):
        flr.ols(da.from_array(np.where(X[433, 2] == X, np.nan, X), 100), y)


@pytest.mark.parametrize(
    "analyse",
    [
        lambda X, y: flr.lasso_cv(X, y, alphas=5).mse,
        lambda X, y: flr.ridge_cv(X, y, alphas=5).mse,
        lambda X, y: flr.inference(X, y, cov="HAC").std_err,
        lambda X, y: flr.influence(X, y).cooks_distance,
        lambda X, y: flr.gradient_descent(X, y).coef,
        lambda X, y: flr.ols(flr.source(X, y).map(np.sin).polynomial(2)).predict(X),
        lambda X, y: flr.kernel_ridge(X, y, method="nystrom", n_centers=20).predict(X),
        lambda X, y: flr.RLS().update(X, y),
        lambda X, y: flr.LinearRegression().fit(X, y).partial_fit(X, y).predict(X),
        lambda X, y: flr.RidgeCV().fit(X, y).coef_,
        lambda X, y: flr.LassoCV(alphas=5).fit(X, y).score(X, y),
    ],
)
def test_as_from_numpy(analyse):
    assert_allclose(analyse(da.from_array(X, 250), da.from_array(y, 250)), analyse(X, y), rtol=1e-7)


def test_dataframes_with_categories():
    table = mixed_table(300).sort_values("colour", ignore_index=True)
    frame = dd.from_pandas(table, npartitions=4)
    frame, table = frame[frame["colour"] != "blue"], table[table["colour"] != "blue"]
    for analyse in (
        lambda X, y: flr.ols(X, y).predict(X),
        lambda X, y: flr.inference(X, y, cov="cluster", groups="size", use_t=True).std_err,
        lambda X, y: flr.Ridge().fit(X[["a", "b"]], y).predict(X[["a", "b"]]),
    ):
        assert_allclose(analyse(frame.drop(columns="y"), frame["y"]), analyse(table.drop(columns="y"), table["y"]))


def test_rows_stay_on_the_workers():
    rows = da.random.default_rng(0).standard_normal((2_000_000, 4), chunks=(500_000, 4))

    targets = rows.sum(axis=1)
    tracemalloc.start()  # this process is both the client and the scheduler
    fit = flr.inference(rows, targets, cov="HC1").fit
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < rows.blocks[0].nbytes / 4
    assert isinstance(fit.predict(rows), da.Array)
    assert isinstance(flr.influence(rows, rows[:, 0] ** 2).leverage, da.Array)


def test_rows_that_change_between_passes():
    shifting = da.from_array(X, 300).map_blocks(lambda block: block + np.random.default_rng().random(), dtype=float)
    with pytest.raises(ValueError, match="changed between passes"):
        flr.ols(shifting, y, refine=True)


def test_a_worker_killed_during_a_fit(tmp_path):
    def die_once(block, block_id=None):
        if block_id == (3, 0) and not (marker := tmp_path / "died").exists():
            marker.touch()
            os._exit(1)
        return block

    rows = da.from_array(X, 100)
    expected = flr.ols(rows, y).coef
    assert_array_equal(flr.ols(rows.map_blocks(die_once, meta=X[:0]), y).coef, expected)
    assert (tmp_path / "died").exists()
