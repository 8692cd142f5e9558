"""Costs that can be counted without a clock."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy
from packaging.version import Version
from problems import conditioned, correlated, dummies, gaussian
from scipy.sparse import csr_array, random_array

import fastlinreg as flr


def peak_allocation(call):
    call()  # imports and caches are not the call's cost
    tracemalloc.start()
    try:
        with flr.threads(2):
            call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("fit", "condition", "dependent", "passes"),
    [
        (flr.ols, 10, False, 1),
        (flr.ols, 1e4, False, 2),
        (flr.ols, 10, True, 2),
        (flr.ols, 1e9, False, 3),
        (flr.moments, 1e9, False, 1),
        (lambda source: flr.ridge(source, alpha=1e4), 1e9, True, 1),
        (flr.ridge_path, 10, False, 1),
        (flr.ridge_path, 1e4, False, 2),
    ],
)
def test_passes_over_the_data(fit, condition, dependent, passes):
    X, y = conditioned(60_000, 8, condition, spread=0)
    X = np.column_stack([X, dummies(len(X), 3, 4)]) if dependent else X
    calls = []
    result = fit(flr.source(lambda: calls.append(1) or [(X, y)]))
    assert len(calls) == getattr(result, "n_passes", passes) == passes


def test_iterations_of_lsmr():
    X = random_array((20_000, 3000), density=0.003, format="csr", random_state=np.random.default_rng(0))
    y = np.random.default_rng(1).standard_normal(20_000)
    assert flr.ridge(X * 10.0 ** (np.arange(3000) % 4), y).n_iter < 90


@pytest.mark.parametrize(
    ("store", "megabytes"),
    [
        (np.asarray, 1),
        (np.asfortranarray, 1),
        (lambda X: X.astype(np.float32), 1),
        (lambda X: X[::-1, ::-1], 1),
        (lambda X: X.astype(np.int64), 1),
        (pd.DataFrame, 1),
        (pl.DataFrame, 1),
        (lambda X: X.astype(">f8"), 24),
        (lambda X: pd.DataFrame(X).astype("Float64"), 24),
    ],
    ids=["C", "Fortran", "float32", "strided", "int64", "pandas", "Polars", "big-endian", "nullable"],
)
def test_a_tall_fit_does_not_copy_its_64_megabytes(store, megabytes):
    X, y = gaussian(400_000, 20)
    X, weights = store(X), np.ones(len(y))
    for call in (flr.ols, flr.LinearRegression().fit):
        assert peak_allocation(lambda call=call: call(X, y, sample_weight=weights)) < megabytes * 1e6
    fit = flr.ols(X, y)
    assert peak_allocation(lambda: fit.predict(X)) < 2 * y.nbytes + 10e6


def test_the_later_stages_do_not_copy_either():
    X, y = conditioned(200_000, 20, 1e9)
    assert peak_allocation(lambda: flr.ols(X, y)) < 1e6


def test_sparse_data_is_never_dense():
    X = csr_array(random_array((100_000, 300), density=0.01, random_state=np.random.default_rng(0)))
    y = X @ np.ones(300)
    assert peak_allocation(lambda: flr.ols(X, y)) < 0.1 * 8 * 100_000 * 300


@pytest.mark.parametrize(
    ("code", "allowed"),
    [("", set()), ("flr.ols([[0], [1]], [0, 1]); flr.ridge([[0], [1]], [0, 1])", {"numpy", "scipy.linalg"})],
)
def test_modules_imported(code, allowed):
    script = f"import sys, fastlinreg as flr\n{code}\nprint(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-P", "-c", script], capture_output=True, text=True, check=True).stdout
    heavy = {"numpy", "scipy.linalg", "scipy.sparse", "scipy.optimize", "threadpoolctl", "click", "rich"}
    heavy |= {"sklearn", "numba", "pandas", "polars", "pyarrow", "dask", "matplotlib"}
    if "scipy.linalg" in allowed and Version(scipy.__version__) < Version("1.17"):
        heavy.remove("scipy.sparse")  # which scipy.linalg imports itself
    assert heavy & set(loaded.split()) == allowed


def test_blocks_without_weight_are_not_copied():
    X, y = gaussian(400_000, 20)
    weights = (np.arange(len(y)) > len(y) / 2).astype(float)
    assert peak_allocation(lambda: flr.ols(X, y, sample_weight=weights)) < 1e6


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_resident_memory_which_includes_the_kernels_own():
    script = """
import re, numpy as np, fastlinreg as flr
peak = lambda: 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
X = np.random.default_rng(0).standard_normal((500_000, 21))
flr.ols(X[:100, 1:], X[:100, 0])
before = peak()
with flr.threads(2):
    flr.ols(X[:, 1:], X[:, 0], refine=True)
print((peak() - before) / X.nbytes)
"""
    assert float(subprocess.run([sys.executable, "-P", "-c", script], capture_output=True, check=True).stdout) < 0.05


@pytest.mark.parametrize(
    ("validate", "cv"),
    [(flr.lasso_cv, 5), (flr.lasso_cv, np.arange(400_000) % 5), (flr.ridge_cv, 5), (flr.ridge_cv, None)],
)
def test_cross_validation_stays_within_the_memory_limit(validate, cv):
    X, y = gaussian(400_000, 20)
    assert peak_allocation(lambda: validate(X, y, cv=cv)) < 0.05 * X.nbytes + 32e6


@pytest.mark.parametrize("shape", [(300, 100), (60, 600)])
def test_iterations_of_the_lasso_on_correlated_columns(shape):
    assert flr.lasso(*correlated(*shape), alpha=1e-3).n_iter < 200


def test_feature_maps_and_kernel_predictions_stay_small():
    X, y = gaussian(100_000, 8)
    rows = flr.source(X, y).polynomial(3)  # 131 MB if it were whole
    assert peak_allocation(lambda: flr.ridge(rows).predict(X)) < 40e6
    fit = flr.kernel_ridge(X[:1000], y[:1000])  # its matrix with X would take 800 MB
    assert peak_allocation(lambda: fit.predict(X)) < 10e6
    assert peak_allocation(lambda: flr.kernel_ridge(X, y, method="nystrom", n_centers=400)) < 120e6  # of 320 MB


def test_influence_and_robust_errors_stay_within_the_memory_limit():
    X, y = gaussian(400_000, 20)
    assert peak_allocation(lambda: flr.influence(X, y)) < 4 * y.nbytes + 8e6
    assert peak_allocation(lambda: flr.inference(X, y, cov="HAC")) < 8e6


@pytest.mark.parametrize("cv", [40, np.arange(40)], ids=["count", "labels"])
def test_the_memory_of_wide_lasso_cv_does_not_grow_with_many_folds(cv):
    X, y = gaussian(40, 700)
    assert peak_allocation(lambda: flr.lasso_cv(X, y, alphas=[1, 0.5], cv=cv)) < 20e6
