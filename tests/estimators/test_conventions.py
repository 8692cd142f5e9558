"""Our estimators inside scikit-learn's machinery, and other people's."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import skops.io
from numpy.testing import assert_allclose
from problems import gaussian
from sklearn import config_context, linear_model
from sklearn.metrics import make_scorer, mean_absolute_error
from sklearn.model_selection import GroupKFold

import fastlinreg as flr

X, Y = gaussian(60, 8, noise=6)
WEIGHTS, GROUPS = np.random.default_rng(0).exponential(size=60) ** 3, np.arange(60) % 7
ALPHAS = np.geomspace(0.01, 1000, 11)


@pytest.fixture
def routing():
    with config_context(enable_metadata_routing=True):
        yield


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("RidgeCV", {}),
        ("RidgeCV", {"scoring": "unweighted"}),
        ("RidgeClassifierCV", {}),
        ("LassoCV", {"tol": 1e-10}),
        ("ElasticNetCV", {"tol": 1e-10}),
    ],
)
@pytest.mark.parametrize(("cv", "params"), [(5, {}), (GroupKFold(3), {"groups": GROUPS})])
@pytest.mark.usefixtures("routing", "current_scikit_learn")
def test_metadata_is_routed(name, options, cv, params):
    y = np.greater(Y, Y.mean()) if "Classifier" in name else Y
    if "scoring" in options:
        options = {"scoring": make_scorer(mean_absolute_error).set_score_request(sample_weight=False)}
    ours, theirs = (
        getattr(home, name)(alphas=ALPHAS, cv=cv, **options).fit(X, y, sample_weight=WEIGHTS, **params)
        for home in (flr, linear_model)
    )
    for attribute in {"alpha_", "coef_", "best_score_", "mse_path_"} & set(vars(theirs)):
        assert_allclose(getattr(ours, attribute), getattr(theirs, attribute), rtol=1e-6)


@pytest.mark.usefixtures("routing", "current_scikit_learn")
def test_a_scorer_may_decline_weights():
    scores = []
    for wanted in True, False:
        scorer = make_scorer(mean_absolute_error, greater_is_better=False).set_score_request(sample_weight=wanted)
        ours, theirs = (home.RidgeCV(ALPHAS, scoring=scorer).fit(X, Y, WEIGHTS) for home in (flr, linear_model))
        assert (ours.alpha_, ours.best_score_) == pytest.approx((theirs.alpha_, theirs.best_score_))
        scores.append(ours.best_score_)
    assert scores[0] != pytest.approx(scores[1])


def test_metadata_needs_routing():
    with pytest.raises(ValueError, match="enable_metadata_routing"):
        flr.LassoCV(cv=GroupKFold()).fit(X, Y, groups=GROUPS)


def test_dual_coefficients_set_by_hand_are_used():
    model = flr.KernelRidge(kernel="rbf").fit(X, Y)
    before, model.dual_coef_ = model.predict(X), 2 * model.dual_coef_
    assert_allclose(model.predict(X), 2 * before)


@pytest.mark.parametrize("name", ["LinearRegression", "Ridge"])
@pytest.mark.filterwarnings("ignore:R\\^2 score is not well-defined")
def test_inside_ransac(name):
    options = {"random_state": 0} | ({} if name == "LinearRegression" else {"min_samples": 20})
    models = (getattr(home, name)() for home in (flr, linear_model))
    ours, theirs = (linear_model.RANSACRegressor(model, **options) for model in models)
    assert_allclose(ours.fit(X, Y).predict(X), theirs.fit(X, Y).predict(X), rtol=1e-3)


ESTIMATORS = [name for name in flr.__all__ if hasattr(getattr(flr, name), "get_params")]


@pytest.mark.parametrize("name", ESTIMATORS)
def test_through_skops(name):
    table = pd.DataFrame(X).add_prefix("x")
    model = getattr(flr, name)().fit(table, np.greater(Y, 0) if "Classifier" in name else Y)
    stored = skops.io.dumps(model)
    loaded = skops.io.loads(stored, trusted=skops.io.get_untrusted_types(data=stored))
    assert (loaded.predict(table) == model.predict(table)).all()


def test_a_sparse_table_of_bool_and_float():
    dense = pd.DataFrame({"flag": X[:, 0] > 1, "size": X[:, 1].clip(0)})
    sparse = dense.astype({"flag": pd.SparseDtype(bool, False), "size": pd.SparseDtype(float, 0)})
    expected = linear_model.Ridge().fit(dense, Y).predict(dense)
    assert_allclose(flr.Ridge().fit(sparse, Y).predict(sparse), expected)


def test_with_numbas_compiler_switched_off():
    script = """
import numpy as np, fastlinreg as flr
X, y = np.eye(3), np.arange(3.0)
assert np.allclose(flr.KernelRidge(kernel="rbf", alpha=1e-9).fit(X, y).predict(X), y, atol=1e-6)
assert flr.LMS().update([1.0], 2.0) == 2
flr.kernels.gd_steps(X, y, w := np.zeros(3), 2)
assert (w == 2 * y).all()
import numba
assert numba.njit(own := lambda: 0) is own
"""
    subprocess.run([sys.executable, "-c", script], env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, check=True)
