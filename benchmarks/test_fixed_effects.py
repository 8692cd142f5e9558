"""Panels with three absorbed effects, and errors clustered by firm."""

import subprocess
from functools import cache, partial

import pandas as pd
import polars as pl
import pyfixest
import pytest
import workloads
from harness import Peer, in_a_process, peak_allocation
from numpy.testing import assert_allclose
from outside_peers import HERE, has_r_package

import fastlinreg as flr

pytestmark = pytest.mark.filterwarnings("ignore:::pyfixest")
EFFECTS = ["worker", "firm", "year"]
FORMULA = "y ~ x0 + x1 + x2 + x3 + x4 | worker + firm + year"


def ours(table, y):
    return flr.inference(table, y, absorb=EFFECTS, cov="cluster", groups="firm")


def table_of(kind, n_workers):
    columns, y = workloads.panel(kind, n_workers)
    return pd.DataFrame(columns), y


@pytest.mark.parametrize(
    "kind", ["random", *(pytest.param(kind, marks=pytest.mark.slow) for kind in ("movers", "ring"))]
)
def test_panel(race, small, tmp_path, kind):
    table, y = table_of(kind, 1_000 if small else 100_000)
    whole, slopes = table.assign(y=y), {}

    def by_pyfixest(demeaner):
        fit = pyfixest.feols(
            FORMULA, whole, vcov={"CRV1": "firm"}, demeaner=demeaner, copy_data=False, store_data=False
        )
        slopes[type(demeaner)] = fit.coef().to_numpy()

    def by_fixest():
        for name in whole:
            whole[name].to_numpy(float).tofile(tmp_path / name)
        command = ["Rscript", HERE / "outside/fixest_peer.R", tmp_path, FORMULA, str(flr.info()["threads"])]
        elapsed, *slopes["fixest"] = map(float, subprocess.check_output(command).split())
        return elapsed

    is_easy = kind == "random"
    peers = [Peer("pyfixest by LSMR", partial(by_pyfixest, pyfixest.LsmrDemeaner()), 1 if is_easy else 5)]
    if is_easy:  # the others need its LSMR
        peers.append(Peer("pyfixest", partial(by_pyfixest, pyfixest.MapDemeaner()), 8))
    if has_r_package("fixest"):  # which is timed once on the others
        peers.append(Peer("fixest", by_fixest if is_easy else cache(by_fixest), 1 if is_easy else 5, times_itself=True))
    found = race(lambda: ours(table, y), *peers, rounds=3)
    for theirs in slopes.values():
        assert_allclose(found.params, theirs, rtol=1e-4)
    assert small or peak_allocation(lambda: ours(table, y)) < len(y) * (2 * 5 * 8 + 16 * len(EFFECTS))


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["random", "movers", "ring"])
def test_ten_times_the_rows_and_levels(race, small, kind):
    tenth, whole = (table_of(kind, n_workers // (500 if small else 1)) for n_workers in (100_000, 1_000_000))
    found = race(lambda: ours(*whole), Peer("a tenth", lambda: ours(*tenth)), rounds=3)
    assert_allclose(found.params, 1, atol=5 * found.std_err.max())


def test_one_effect_from_parquet(report, small, tmp_path):
    table, y = table_of("movers", 1_000 if small else 500_000)
    pl.DataFrame({name: table[name].to_numpy() for name in table} | {"y": y}).write_parquet(
        path := tmp_path / "a.parquet"
    )
    del table, y
    job = f"fit = flr.ols(flr.scan({str(path)!r}, target='y', features=[f'x{{j}}' for j in range(5)]), absorb='worker')"
    measured = in_a_process("flr.scan, flr.ols", job, "assert fit.converged and fit.rank == 5")
    path.unlink()
    report(measured)
    assert measured.peak_bytes < 600e6
