"""Files beside only reading them, a large category beside glum, and Dask beside memory."""

import os
import pickle
from unittest.mock import patch

import dask
import dask.array as da
import glum
import polars as pl
import pytest
import workloads
from distributed import Client, LocalCluster
from harness import Peer, in_a_process
from numpy.testing import assert_allclose

import fastlinreg as flr

FILES = pytest.mark.parametrize(
    ("name", "n"), [("a.parquet", 5_000_000), ("a.csv", 1_000_000)], ids=["Parquet 5M x 20", "CSV 1M x 20"]
)


@pytest.fixture
def path(tmp_path, name):
    yield tmp_path / name
    (tmp_path / name).unlink()  # pytest would keep its gigabytes


@FILES
def test_ols_from_a_file(race, rows, path, n):
    expected = flr.ols(*workloads.table_file(path, rows(n), 20))
    peer = Peer(
        "Polars, only reading", lambda: (pl.read_csv if path.suffix == ".csv" else pl.read_parquet)(path), 1 / 1.25
    )
    assert_allclose(race(lambda: flr.ols(flr.scan(path, target="y")), peer).coef, expected.coef)


@FILES
@pytest.mark.parametrize("repeats", [1, pytest.param(10, marks=pytest.mark.slow)], ids=["once", "ten times the rows"])
def test_process_memory(report, rows, path, n, repeats):
    workloads.table_file(path, rows(n), 20, repeats)
    job = f"fit = flr.ols(flr.scan({str(path)!r}, target='y'))"
    measured = in_a_process("flr.scan, flr.ols", job, f"assert fit.n_rows == {repeats * rows(n)}")
    report(measured)
    assert measured.peak_bytes < 600e6


@pytest.mark.parametrize("n", [2_000_000], ids=["2M x (10 + 1,000 levels)"])
def test_ridge_with_a_category(race, rows, small, n):
    X, y = workloads.with_category(rows(n), 10, 50 if small else 1_000)
    theirs = glum.GeneralizedLinearRegressor(alpha=1 / len(y), l1_ratio=0)
    fit = race(lambda: flr.ridge(X, y), Peer("glum", lambda: theirs.fit(X, y), 3), rounds=5)
    assert_allclose(fit.coef, theirs.coef_, atol=1e-5)


@pytest.mark.parametrize("n", [4_000_000], ids=["4M x 20 in 8 chunks"])
def test_ols_on_dask(race, benchmark, rows, n):
    X, y = workloads.gaussian(rows(n), 20)
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    environment = patch.dict(os.environ)  # the cluster sets OMP_NUM_THREADS in this process too
    with (
        flr.threads(flr.info()["threads"]),
        environment,
        LocalCluster(**settings) as cluster,
        Client(cluster) as client,
    ):
        size = len(y) // 8
        pieces = client.scatter([(X[i : i + size], y[i : i + size]) for i in range(0, len(y), size)], hash=False)
        chunked = [
            da.concatenate(
                [da.from_delayed(dask.delayed(piece)[i], (size, *whole.shape[1:]), float) for piece in pieces]
            ).persist()
            for i, whole in enumerate((X, y))
        ]
        fit = race(lambda: flr.ols(*chunked), Peer("in memory", lambda: flr.ols(X, y), 0.5))
    benchmark.extra_info["note"] = f"{len(pickle.dumps(flr.moments(X[:size], y[:size]))):,} bytes from each chunk"
    assert_allclose(fit.coef, flr.ols(X, y).coef)
