import json
import os
import zipfile
from dataclasses import asdict, is_dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from problems import gaussian
from saved_models import MODELS, behaviour
from scipy.sparse import csr_array

import fastlinreg as flr

X, Y = gaussian(30, 3, k=2)
VERSION_1 = Path(__file__).parents[1] / "samples/version-1"
VERSION_2 = Path(__file__).parents[1] / "samples/version-2"


@pytest.fixture
def reloaded(tmp_path):
    def reloaded(model):
        flr.save(model, tmp_path / "model")
        return flr.load(tmp_path / "model")

    return reloaded


@pytest.mark.parametrize("name", MODELS)
def test_version_1_files_load(name, reloaded):
    """Those files are never rewritten."""
    assert_allclose(behaviour(flr.load(VERSION_1 / f"{name}.flr")), behaviour(MODELS[name]()), rtol=1e-9, atol=1e-12)
    assert_array_equal(behaviour(reloaded(model := MODELS[name]())), behaviour(model))


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("gap-level", "g,x\na,1\n,1\nb,2\n", [3, 12, 9]),
        ("decimal-comma", "x;id\n1.250;a\n-99,90;b\n", [2501, np.nan]),
        ("no-header", "0,1\n2,3\n", [4, 14]),
    ],
)
def test_version_2_files_load(write, name, text, expected):
    """Those files are never rewritten."""
    with zipfile.ZipFile(path := VERSION_2 / f"{name}.flr") as archive:
        assert json.loads(archive.read("model.json"))["version"] == 2
    assert_allclose(flr.load(path).predict(flr.scan(write(text))), expected)


def test_saved_fits_load():
    """Shop a has y = 1 + 2 x, and shop b y = 5 - x."""
    groups, windows = (flr.load(VERSION_2 / f"{name}.flr") for name in ("groups", "windows"))
    assert_allclose(groups.predict(pd.DataFrame({"x": [10.0, 10], "shop": ["b", "a"]})), [-5, 21])
    table = windows.to_frame()
    assert_allclose(table["x"], [np.nan, np.nan, 2, -1, 2, -1])
    assert (table["shop"].tolist(), str(table["day"].max().date())) == (["a", "b"] * 3, "2024-01-06")
    assert table.index.tolist() == list("uvwxyz")


@pytest.mark.parametrize(
    "make",
    [
        lambda: flr.ols(X, Y),
        lambda: flr.gradient_descent(pd.DataFrame(X, columns=["$array", "é", "\n"]), Y[:, 0], history=True),
        lambda: flr.ols(flr.Moments.from_covariance(np.eye(3), [1, 2, 3])),
        lambda: flr.ols(flr.moments(flr.source(X * 1e60, Y).polynomial(2)).select([4, 0])),
        lambda: flr.kernel_ridge(csr_array(X), Y, kernel="laplacian"),
        lambda: flr.kernel_ridge(X, Y, kernel="linear", fit_intercept=True, method="nystrom"),
        lambda: flr.kernel_ridge(np.eye(3), Y[:3], kernel="precomputed"),
    ],
)
def test_every_attribute_comes_back(make, reloaded):
    loaded = reloaded(model := make())
    for name in (name for name in model.__slots__ if name[0] != "_" and name != "centers"):
        assert type(getattr(loaded, name)) is type(getattr(model, name)), name
        values = getattr(loaded, name), getattr(model, name)
        assert_equal(*(asdict(value) if is_dataclass(value) else value for value in values), name)
    assert_array_equal(loaded.predict(X), model.predict(X))


@pytest.mark.parametrize(
    "make", [flr.LMS, lambda: flr.LMS(0.01, w0=np.ones((2, 3))), lambda: flr.RLS(0.9, fit_intercept=False)]
)
def test_a_filter_resumes_bit_for_bit(make, reloaded):
    whole, resumed = make(), reloaded(make())
    errors = [resumed.update(X[:11], Y[:11]), (resumed := reloaded(resumed)).update(X[11:], Y[11:])]
    assert_array_equal(np.vstack(errors), whole.update(X, Y))
    assert_array_equal(resumed.coef, whole.coef)
    assert resumed.n_seen == 30


def test_moments_in_extreme_units_still_merge(reloaded):
    halves = flr.moments(X[:9] * 1e200, Y[:9]), flr.moments(X[9:] * 1e200, Y[9:])
    assert_array_equal(flr.ols(reloaded(halves[0]) + halves[1]).coef, flr.ols(sum(halves)).coef)


def rewritten(path, **changes):
    with zipfile.ZipFile(VERSION_1 / "lms.flr") as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            new.writestr(
                name, json.dumps(json.loads(old.read(name)) | changes) if name == "model.json" else old.read(name)
            )
    return path


def test_damaged_foreign_and_newer_files(tmp_path):
    path, whole = tmp_path / "model", (VERSION_1 / "rls.flr").read_bytes()
    for size in range(2, len(whole), 97):
        path.write_bytes(whole[:size])
        with pytest.raises(ValueError, match="damaged or cut short"):
            flr.load(path)
    path.write_bytes(whole[:250] + bytes([whole[250] ^ 1]) + whole[251:])
    with pytest.raises(ValueError, match="damaged"):
        flr.load(path)
    for changes, text in [
        ({"version": 3}, "Upgrade"),
        ({"format": "x"}, "not a model"),
        ({"taps": 9}, "do not fit together"),
    ]:
        with pytest.raises(ValueError, match=text):
            flr.load(rewritten(path, **changes))
    np.savez(tmp_path / "other.npz", X)
    for other in tmp_path / "other.npz", __file__:
        with pytest.raises(ValueError, match="not a model"):
            flr.load(other)


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    (path := tmp_path / "model").write_text("old")
    for model in (
        flr.ols(flr.source(X, Y).map(np.sin)),
        flr.kernel_ridge(X, Y, kernel=np.dot),
        flr.Ridge(),
        flr.ridge_cv(X, Y),
    ):
        with pytest.raises(TypeError, match=r"holds no code|save takes"):
            flr.save(model, path)
    monkeypatch.setattr(os, "fsync", lambda _: os.close(-1))
    with pytest.raises(OSError, match="Bad file"):
        flr.save(flr.ols(X, Y), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
