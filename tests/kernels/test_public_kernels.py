"""`flr.kernels`, and how the Numba kernels are compiled."""

import os
import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import LAYOUTS, gaussian
from sklearn.linear_model import ElasticNet

import fastlinreg as flr
from fastlinreg import kernels
from fastlinreg._kernels.jit import gradient, lms, radial, rls

STORES = {name: LAYOUTS[name] for name in ("C", "Fortran", "strided")}


@numba.njit
def gd_steps_in_njit(M, b, w, n_steps):
    kernels.gd_steps(M, b, w, n_steps)


@numba.njit
def lms_steps_in_njit(X, y, w, step_size):
    return kernels.lms_steps(X, y, w, step_size=step_size)


@pytest.mark.parametrize("store", STORES.values(), ids=STORES)
@pytest.mark.parametrize("shape", [(0, 3), (1, 1), (300, 7), (50, 45)])
@pytest.mark.usefixtures("instruction_set")
def test_gram_update(shape, store):
    X, d = gaussian(*shape)[0], shape[1]
    shift, before = np.arange(d) / 3, np.arange(d * d, dtype=float).reshape(d, d)
    out = store(before.copy())
    kernels.gram_update(store(X), store(shift), out)
    assert_allclose(out, before + (X - shift).T @ (X - shift), rtol=1e-12)


@pytest.mark.parametrize("store", STORES.values(), ids=STORES)
def test_cd_epochs(store):
    X, y = gaussian(40, 6)
    G, c, expected = X.T @ X / 40, X.T @ y / 40, np.ones(6)
    w = store(expected.copy())
    for j in [*range(6)] * 2:
        pull = c[j] - G[j] @ expected + G[j, j] * expected[j]
        expected[j] = np.sign(pull) * max(abs(pull) - 0.3, 0) / (G[j, j] + 0.1)
    kernels.cd_epochs(store(G), store(c), w, 0.3, 0.1, 2)
    assert_allclose(w, expected)
    kernels.cd_epochs(G, c, w, 0.3, 0.1, 5000)
    assert_allclose(w, ElasticNet(0.4, l1_ratio=0.75, fit_intercept=False, tol=1e-14).fit(X, y).coef_, atol=1e-9)


@pytest.mark.parametrize(
    ("gd_steps", "store"),
    [(kernels.gd_steps, STORES["C"]), (kernels.gd_steps, STORES["strided"]), (gd_steps_in_njit, STORES["C"])],
)
@pytest.mark.parametrize("d", [1, 8, 27])
def test_gd_steps(gd_steps, store, d):
    M, b = gaussian(d, d)
    M, expected = M / (3 * d), np.ones(d)
    w = store(expected.copy())
    for _ in range(5):
        expected = M @ expected + b
    gd_steps(store(M), store(b), w, 5)
    assert_allclose(w, expected)


@pytest.mark.parametrize("lms_steps", [kernels.lms_steps, lms_steps_in_njit])
def test_lms_steps_stops_before_a_bad_row(lms_steps):
    X, y = gaussian(50, 3)
    expected = np.ones(3)
    for x, label in zip(X[:30], y, strict=False):
        expected += 0.02 * (label - x @ expected) * x
    for bad in (np.nan, 1e6):
        X[30], w = bad, np.ones(3)
        assert lms_steps(X, y, w, 0.01) == 30
        assert_allclose(w, expected)


@numba.njit
def rbf_in_njit(X, Y, gamma, v, matrix, product):
    kernels.rbf_block(X, Y, gamma, matrix)
    kernels.rbf_matvec(X, Y, gamma, v, product)


@pytest.mark.parametrize("shape", [(0, 3, 2), (3, 0, 2), (2, 2, 0), (7, 133, 5)])
@pytest.mark.parametrize(("compiled", "store"), [(True, STORES["C"]), (False, STORES["C"]), (False, STORES["strided"])])
def test_rbf_block_and_matvec(shape, compiled, store):
    n, m, d = shape
    random = np.random.default_rng(0)
    X, Y, v = random.random((n, d)), random.random((m, d)), random.random(m)
    matrix, product = store(np.ones((n, m))), store(np.ones(n))
    (rbf_in_njit if compiled else rbf_in_njit.py_func)(store(X), store(Y), 2, store(v), matrix, product)
    assert_allclose(matrix, np.exp(-2 * ((X[:, None] - Y) ** 2).sum(axis=2)), rtol=1e-14)
    assert_allclose(product, matrix @ v)


M, V = np.ones((3, 3)), np.ones(3)


@pytest.mark.parametrize(
    "call",
    [
        lambda w: kernels.gram_update(M, V[:2], M.copy()),
        lambda w: kernels.gram_update(M, V, M[:2].copy()),
        lambda w: kernels.cd_epochs(M[:2], V, w, 0, 0, 1),
        lambda w: kernels.cd_epochs(M, V * np.nan, w, 0, 0, 1),
        lambda w: kernels.cd_epochs(0 * M, V, w, 0, 0, 1),
        lambda w: kernels.gd_steps(M, V[:2], w, 1),
        lambda w: kernels.gd_steps(M, M, w, 1),
        lambda w: kernels.gd_steps(M, V, LAYOUTS["read-only"](w), 1),
        lambda w: gd_steps_in_njit(M[:2], V, w, 1),
        lambda w: gd_steps_in_njit(M, V, w, -1),
        lambda w: kernels.lms_steps(M, V[:2], w, 0.1),
        lambda w: kernels.rbf_block(M, M[:2], 1, M.copy()),
        lambda w: kernels.rbf_block(M, np.ones((3, 2)), 1, M.copy()),
        lambda w: kernels.rbf_matvec(M, M, 1, V[:2], w),
        lambda w: kernels.rbf_matvec(M[:2], M, 1, V, w),
        lambda w: rbf_in_njit(M, M, -1, V, M.copy(), w),
        lambda w: lms_steps_in_njit(M, V, w[:2], 0.1),
        lambda w: lms_steps_in_njit(M, V, w, np.nan),
    ],
)
def test_a_wrong_shape_or_value_raises_before_anything_is_written(call):
    w = np.ones(3)
    with pytest.raises(ValueError, match=r"must|no minimum"):
        call(w)
    assert_array_equal(w, 1)


def test_a_wrong_type_raises():
    for w in (V.astype(np.float32), V.astype(">f8"), [1.0, 1, 1]):
        with pytest.raises(TypeError, match="w must be a NumPy array of float64"):
            kernels.gd_steps(M, V, w, 1)
    with pytest.raises(numba.TypingError, match="1-D array of float64"):
        gd_steps_in_njit(M, V, V.astype(np.int64), 1)


@pytest.mark.skipif(platform.machine() != "x86_64" or flr.info()["simd"] == "baseline", reason="reads AVX assembly")
@pytest.mark.parametrize(
    ("kernel", "use"),
    [
        (lms.dense_rows, lambda: flr.LMS().update(M, V)),
        (radial.block, lambda: flr.rbf_kernel(M)),
        (rls.rows, lambda: flr.RLS().update(M, V)),
        (gradient.gram_steps, lambda: flr.gradient_descent(*gaussian(9, 2))),
        (gradient.dense_sweep, lambda: flr.gradient_descent(*gaussian(3, 70))),
    ],
)
def test_the_loops_are_vectorised(kernel, use):
    use()
    fresh = numba.njit(kernel.signatures[:1], error_model="numpy")(kernel.py_func)  # cached code cannot be read
    assert re.search(r"vfn?madd\d+pd\s.*%[yz]mm", fresh.inspect_asm(fresh.signatures[0]))


SCRIPT = """
import fastlinreg as flr
from fastlinreg._kernels.jit.rls import rows
assert flr.RLS().update([1.0], 2.0) == 2
print(sum(rows.stats.cache_hits.values()), rows.stats.cache_path)
"""


def start(environment, folder=None):
    command = [sys.executable, *([] if folder else ["-P"]), "-c", SCRIPT]
    return subprocess.Popen(command, env=os.environ | environment, cwd=folder, stdout=subprocess.PIPE, text=True)


def test_processes_share_a_cold_cache_and_later_ones_compile_nothing(tmp_path):
    environment = {"NUMBA_CACHE_DIR": str(tmp_path)}
    assert all(str(tmp_path) in process.communicate()[0] for process in [start(environment), start(environment)])
    assert start(environment).communicate()[0].startswith("1 ")


def test_an_install_with_nowhere_to_write(tmp_path):
    # Files stand where the folders would go, which stops even root.
    package = tmp_path / "fastlinreg"
    shutil.copytree(Path(flr.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    (blocked := package / "_kernels/jit/__pycache__").touch()
    environment = dict.fromkeys(["NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"], str(blocked / "cache"))
    assert start(environment, tmp_path).communicate()[0] == "0 None\n"
