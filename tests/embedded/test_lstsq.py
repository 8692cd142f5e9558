"""`flr.lstsq`, beside NumPy's and exact arithmetic."""

import numpy as np
import pandas as pd
import pytest
from numpy.linalg import LinAlgError
from numpy.linalg.tests import test_linalg
from numpy.testing import assert_allclose, assert_array_equal
from oracles import relative_error
from problems import LAYOUTS, conditioned, gaussian

import fastlinreg as flr
from fastlinreg._solvers.plan import lstsq_plan

SHAPES = {"small": (60, 6), "tall": (90_000, 6)}


class TestWithNumPysOwnCases(test_linalg.TestLstsq):
    @pytest.fixture(autouse=True)
    def ours(self, monkeypatch):
        class Linalg:
            lstsq, svd = staticmethod(flr.lstsq), staticmethod(np.linalg.svd)

        monkeypatch.setattr(test_linalg, "linalg", Linalg)


def assert_same(a, b, rcond=None):
    ours, theirs = flr.lstsq(a, b, rcond), np.linalg.lstsq(a, b, rcond)
    for found, expected in zip(ours, theirs, strict=True):
        assert (type(found), found.shape, found.dtype) == (type(expected), expected.shape, expected.dtype)
    (x, rss, rank, s), eps = theirs, np.finfo(theirs[3].dtype).eps
    assert ours[2] == rank
    cond = float(s[0]) / float(s[rank - 1]) if rank else 1
    assert_allclose(ours[0], x, rtol=0, atol=abs(x).max(initial=0) * (1e-10 + 4 * eps + 1e-14 * cond**2))
    assert_allclose(ours[1], rss, rtol=1e-9 + 4 * eps + 1e-14 * cond, atol=1e-24 * np.sum(np.abs(b) ** 2.0))
    assert_allclose(ours[3], s, rtol=1e-10 + 4 * eps, atol=1e-13 * s.max(initial=0))


@pytest.mark.parametrize("seed", range(150))
def test_random_problems_agree_with_numpy(seed):
    random = np.random.default_rng(seed)
    n, d = (int(np.exp(random.uniform(0, np.log(most)))) for most in (300, 130))
    n = n if seed % 5 else 30_000_000 // (d + 2) // (d + 52) * 2
    rank = random.integers(min(n, d) + 1) if seed % 3 == 0 else min(n, d)
    a = random.standard_normal((n, d))
    if rank < min(n, d):  # exactly, in any type
        a = random.integers(-9, 9, (n, rank)) @ random.integers(-9, 9, (rank, d)).astype(float)
    a = a * 2.0 ** random.integers(-8, 8, d) if seed % 2 else a
    k = [(), (1,), (3,), (40,)][random.integers(3 + (n < 1000))]
    b = a @ random.standard_normal((d, *k)) + random.standard_normal((n, *k)) * 10.0 ** random.integers(-4, 2)
    a_type, b_type = random.choice(["f8", "f8", "f8", "f4", "i8", "c16"], 2)
    assert_same(a.astype(a_type, random.choice(["C", "F"])), b.astype(b_type), random.choice([None, 1e-10, 1e-3, 0.3]))


def test_the_shapes_take_their_solvers():
    assert all(lstsq_plan(*shape, 1) == (name,) for name, shape in SHAPES.items())


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
@pytest.mark.parametrize("condition", [1e1, 1e4, 1e7, 1e9])
def test_it_keeps_the_accuracy_guarantee(shape, condition):
    a, b = conditioned(*shape, condition, spread=0)
    x, _, rank, s = flr.lstsq(a, b, 1e-14)
    assert rank == shape[1]
    assert relative_error(x, a, b, fit_intercept=False) < 1e-10
    assert_allclose(flr.lstsq(a * 2.0**-200, b, 1e-14)[0] * 2.0**-200, x, rtol=1e-9)
    if shape[0] < 100:
        assert_allclose(flr.lstsq(a, np.tile(b[:, None], 200), 1e-14)[0][:, -1], x, rtol=1e-9)
    assert_allclose(s, np.linalg.svd(a, compute_uv=False), rtol=1e-10, atol=1e-14 * s[0])


@pytest.mark.parametrize(
    ("n", "d", "k"), [(60, 20, 20), (60, 6, 200), (6, 60, 200), (3000, 20, 30), (3000, 20, 150), (9, 2000, 2)]
)
def test_many_targets_or_columns(n, d, k):
    a, b = gaussian(n, d, k=k)
    a = a - a.mean(axis=0) * (n > d)
    for scale in 1, 1e-5, 0:
        assert_same(a * np.r_[scale, np.ones(d - 1)], b)
    assert_same(a, a @ np.ones((d, k)) + 1e-4 * b)
    assert_same(a * 1e170, b)
    if n > d:
        graded = np.linalg.qr(a).Q * np.geomspace(1, 0.01, d) @ np.linalg.qr(a[:d]).Q
        assert_allclose(flr.lstsq(graded, graded @ np.ones((d, k)))[0], 1, rtol=1e-13)
    with pytest.raises(LinAlgError, match=r"b\[0, 0\] is nan"):
        flr.lstsq(a, b * np.nan)


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_rank_depends_on_the_units_as_in_numpy(shape):
    a, b = gaussian(*shape)
    for scale in 0, 1e-18, 1e-9, 1e150:
        assert_same(a * [scale, 1, 1, 1, 1, 1], b)
    for scale in 0, 1e-170, 1e170:
        assert_same(a * scale, b)
    assert_same(a, 0 * b)
    for rcond in -1, 0, 1, 2:
        assert_same(a, b, rcond)


@pytest.mark.parametrize("name", [name for name in LAYOUTS if name != "long double"])
def test_any_layout(name):
    (a, b), store = gaussian(40, 4, k=2), LAYOUTS[name]
    assert_same(store(a), store(b))


def test_lists_tables_and_other_types():
    a, b = gaussian(9, 2)
    assert_same(a.tolist(), b.tolist())
    assert_same(pd.DataFrame(a), pd.Series(b))
    assert_same(a > 0, b > 0)
    assert_same(a.astype(">f8"), b.astype(">f4"))
    for dtype in np.float16, np.longdouble, object:
        with pytest.raises(TypeError):
            flr.lstsq(a.astype(dtype), b)


@pytest.mark.parametrize("shape", [(7, 3), (3, 7), (3, 3), (0, 2), (4, 0), (130, 120)])
@pytest.mark.parametrize("k", [(), (2,)])
@pytest.mark.parametrize("dtype", ["f8", "f4", "c16"])
def test_a_stack_is_each_of_its_problems(shape, k, dtype):
    random = np.random.default_rng(0)
    a, b = (
        random.standard_normal((2, 3, *shape)).astype(dtype),
        random.standard_normal((2, 3, shape[0], *k)).astype(dtype),
    )
    a[1, 1, :, :1] = 0
    x, rss, rank, s = flr.lstsq(a, b)
    assert (rss.shape, rank.shape, x.dtype) == ((2, 3, *k), (2, 3), dtype)
    for at in np.ndindex(2, 3):
        expected = np.linalg.lstsq(a[at], b[at])
        tolerance = 1e-4 if dtype == "f4" else 1e-9
        assert rank[at] == expected[2]
        assert_allclose(x[at], expected[0], rtol=tolerance, atol=tolerance)
        assert_allclose(rss[at], (abs(b[at] - a[at] @ expected[0]) ** 2).sum(axis=0), rtol=tolerance, atol=tolerance)
        assert_allclose(s[at], expected[3], atol=tolerance)


def test_a_long_stack_does_not_depend_on_the_threads():
    a, b = (part.reshape(3000, 20, -1) for part in gaussian(60_000, 4))
    with flr.threads(1):
        alone = flr.lstsq(a, b)
    for found, expected in zip(flr.lstsq(a, b), alone, strict=True):
        assert_array_equal(found, expected)


@pytest.mark.parametrize("shape", [*SHAPES.values(), (5, 9), (200, 200), (4, 9, 3)])
@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("name", ["a", "b"])
def test_a_value_that_is_not_finite_is_named(shape, value, name):
    arrays = {"a": np.random.default_rng(0).standard_normal(shape), "b": np.ones(shape[:-1])}
    arrays[name].flat[2] = value
    with pytest.raises(LinAlgError, match=rf"^{name}\[(0, )*2\] is {value}"):
        flr.lstsq(**arrays)


@pytest.mark.parametrize(
    ("a", "b"), [((3,), (3,)), ((3, 2), (4,)), ((3, 2), (3, 1, 1)), ((5, 3, 2), (3,)), ((3, 2), ())]
)
def test_shapes_that_do_not_match(a, b):
    with pytest.raises(LinAlgError):
        flr.lstsq(np.ones(a), np.ones(b))
