import multiprocessing
import operator
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_array_equal
from problems import conditioned, gaussian
from threadpoolctl import threadpool_info

import fastlinreg as flr
from fastlinreg._runtime.cores import cpu_quota
from fastlinreg._runtime.pool import MergeTree, for_each


def fit_and_count_threads():
    return flr.ols(*conditioned(200_000, 6, 1e8)).coef, flr.info()["threads"]


@pytest.mark.parametrize("shape", [(400_000, 5), (30_000, 70), (3_000, 600)])
def test_moments_are_bit_identical_at_any_thread_count(shape):
    X, y = gaussian(*shape)
    results = []
    for count in (1, 2, 3, 7):
        with flr.threads(count):
            moments = flr.moments(X, y)
        results.append((moments.xx.tobytes(), moments.xy.tobytes(), moments.mean_x.tobytes()))
    assert len(set(results)) == 1


@pytest.mark.parametrize("n", [1, 2, 5, 8, 13])
def test_the_merge_tree_has_one_shape_whatever_the_order_of_arrival(n):
    def merged(order, merge, leaf):
        tree = MergeTree(merge)
        for index in order:
            tree.add(int(index), leaf(int(index)))
        return tree.total()

    orders = [np.random.default_rng(seed).permutation(n) for seed in range(5)]
    assert len({merged(order, lambda a, b: (a, b), int) for order in orders}) == 1
    assert merged(orders[0], operator.add, lambda i: [i]) == list(range(n))


@pytest.mark.parametrize("count", [1, 3])
def test_a_pass_uses_the_threads_that_it_is_allowed(count):
    together, seen = threading.Barrier(count, timeout=30), set()

    def task(index):
        seen.add(threading.get_ident())
        together.wait()

    with flr.threads(count):
        for_each(task, 12)
    assert len(seen) == count


def test_ctrl_c_stops_a_pass_once_the_running_blocks_end():
    caller, both_running, started, ended = threading.get_ident(), threading.Barrier(2, timeout=30), [], []

    def task(index):
        started.append(index)
        both_running.wait()
        if threading.get_ident() == caller:
            raise KeyboardInterrupt
        time.sleep(0.2)
        ended.append(index)

    with flr.threads(2), pytest.raises(KeyboardInterrupt):
        for_each(task, 100)
    assert (len(started), len(ended)) == (2, 1)


def test_no_block_is_lost_when_a_helper_is_queued_but_its_thread_cannot_start(monkeypatch):
    submit, both_running, done = ThreadPoolExecutor.submit, threading.Barrier(2, timeout=30), []

    def queue_then_fail(pool, work):
        submit(pool, work)
        raise RuntimeError("can't start new thread")

    def task(index):
        both_running.wait()
        time.sleep(0.1 * (threading.current_thread() is not threading.main_thread()))
        done.append(index)

    monkeypatch.setattr(ThreadPoolExecutor, "submit", queue_then_fail)
    with flr.threads(2):
        for_each(task, 2)
    assert sorted(done) == [0, 1]


def test_the_limit_covers_the_blas(monkeypatch):
    svdvals, seen = scipy.linalg.svdvals, set()

    def watched(*arguments, **options):
        seen.update(library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas")
        return svdvals(*arguments, **options)

    monkeypatch.setattr(scipy.linalg, "svdvals", watched)
    with flr.threads(1):
        assert len(flr.LinearRegression().fit(*gaussian(300, 100)).singular_) == 100
    assert seen == {1}


def test_the_limit_is_local_to_its_context():
    default = flr.info()["threads"]
    with flr.threads(default + 5), ThreadPoolExecutor(1) as other:
        assert flr.info()["threads"] == default + 5
        assert other.submit(flr.info).result()["threads"] == default
    assert flr.info()["threads"] == default


@pytest.mark.parametrize(("count", "error"), [(0, ValueError), (1.5, TypeError), (True, TypeError)])
def test_a_bad_limit(count, error):
    with pytest.raises(error, match="number of threads"), flr.threads(count):
        pass


def test_the_environment_sets_the_default(monkeypatch):
    monkeypatch.delenv("FASTLINREG_NUM_THREADS", raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", "1,4")
    assert flr.info()["threads"] == 1
    monkeypatch.setenv("FASTLINREG_NUM_THREADS", "5")
    assert flr.info()["threads"] == 5
    monkeypatch.setenv("FASTLINREG_NUM_THREADS", "many")
    with pytest.raises(ValueError, match="FASTLINREG_NUM_THREADS"):
        flr.info()


@pytest.mark.parametrize(
    ("files", "quota"),
    [
        ({"cpu.max": "250000 100000\n"}, 3),
        ({"cpu.max": "max 100000\n"}, None),
        ({"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, None),
    ],
)
def test_container_quotas(tmp_path, files, quota):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert cpu_quota(tmp_path) == quota


def test_fits_from_four_threads_at_once_agree_and_restore_the_blas():
    X, y = conditioned(40_000, 40, 1e8)
    expected, blas_before = flr.ols(X, y).coef, threadpool_info()
    with ThreadPoolExecutor(4) as callers:
        for fit in callers.map(lambda _: flr.ols(X, y), range(8)):
            assert_array_equal(fit.coef, expected)
    assert threadpool_info() == blas_before


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_fit_fork_fit():
    expected, _ = fit_and_count_threads()
    with multiprocessing.get_context("fork").Pool(1) as child:
        assert_array_equal(child.apply_async(fit_and_count_threads).get(timeout=60)[0], expected)


def test_joblib_workers_share_the_cores(monkeypatch):
    monkeypatch.delenv("FASTLINREG_NUM_THREADS", raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    X, y = conditioned(200_000, 6, 1e8)
    work = joblib.delayed(lambda: (flr.ols(X, y).coef, flr.info()["threads"]))
    for coef, threads in joblib.Parallel(2, timeout=120)(work() for _ in range(2)):
        assert_array_equal(coef, flr.ols(X, y).coef)
        assert threads <= max(1, joblib.cpu_count() // 2)
