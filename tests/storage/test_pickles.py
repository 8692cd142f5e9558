import io
import json
import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from saved_models import ESTIMATORS, LABELS, MODELS, NUMBERS, RESULTS, behaviour, signatures

import fastlinreg as flr
from fastlinreg import _stored
from fastlinreg._estimators import base

FIRST_RELEASE = Path(__file__).parents[1] / "samples/release-0.1"


def from_first_release(name):
    """Those files are never rewritten."""
    return pickle.loads((FIRST_RELEASE / f"{name}.pickle").read_bytes())


@pytest.mark.parametrize("name", ESTIMATORS)
def test_estimators_of_the_first_release_predict_and_go_on(name):
    old, new = from_first_release(name), ESTIMATORS[name]().fit(NUMBERS, LABELS)
    assert old.get_params() == new.get_params()
    assert_allclose(old.predict(NUMBERS), new.predict(NUMBERS), rtol=1e-6)
    if hasattr(new, "partial_fit"):
        assert_allclose(old.partial_fit(NUMBERS, LABELS + 1).coef_, new.partial_fit(NUMBERS, LABELS + 1).coef_)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_estimators_of_the_first_release_keep_every_fitted_attribute(name):
    old, new = from_first_release(name), ESTIMATORS[name]().fit(NUMBERS, LABELS)
    for model in old, pickle.loads(pickle.dumps(old)):
        for attribute in (name for name in vars(old) if name.endswith("_")):
            found, expected = getattr(model, attribute), getattr(new, attribute)
            if np.asarray(expected).dtype.kind == "f":
                assert_allclose(found, expected, rtol=1e-6, atol=1e-9, err_msg=attribute)
            elif attribute == "history_" and expected:
                assert_allclose(found.loss[:5], expected.loss[:5])
            elif attribute != "n_iter_":
                assert np.array_equal(found, expected), attribute


@pytest.mark.parametrize("name", RESULTS)
def test_results_of_the_first_release_print_and_predict_the_same(name):
    old, new = from_first_release(name), RESULTS[name]()
    if name != "Inference-no-intercept":  # that release kept no R2 about the mean
        assert (
            re.split("error estimate|converged in", repr(old))[0]
            == re.split("error estimate|converged in", repr(new))[0]
        )
    rows = NUMBERS.assign(c=1.0) * (1e200 if "rescaled" in name else 1)
    if isinstance(new, flr.Inference):
        assert_allclose(old.predict_interval(rows), new.predict_interval(rows))
    elif isinstance(new, flr.Moments):
        assert_allclose(flr.ols(old + new).predict(rows), flr.ols(new).predict(rows))
    elif isinstance(new, flr.Fit):
        assert_allclose(old.predict(rows), new.predict(rows))


@pytest.mark.parametrize("name", MODELS)
def test_pickled_models_of_the_first_release_go_on(name):
    assert_allclose(behaviour(from_first_release(f"saved-{name}")), behaviour(MODELS[name]()), rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("name", ["KernelRidge-rbf", "RLSRegressor"])
def test_a_pickle_loads_before_the_package_is_imported(name):
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer).n_features_in_)"
    stored = (FIRST_RELEASE / f"{name}.pickle").read_bytes()
    assert subprocess.run([sys.executable, "-c", code], input=stored, capture_output=True).stdout.strip() == b"2"


def test_every_call_of_the_first_release_is_still_valid():
    now = signatures()
    for name, before in json.loads((FIRST_RELEASE / "signatures.json").read_text()).items():
        assert [entry for entry in now[name] if entry in before] == before, name
        added = [entry for entry in now[name] if entry not in before]
        assert all(default or kind == "VAR_KEYWORD" for _, kind, default in added), name
        positional = [entry for entry in before if entry[1] == "POSITIONAL_OR_KEYWORD"]
        assert now[name][: len(positional)] == positional, name


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_pickle_records_its_release(name):
    model = ESTIMATORS[name]()
    before = dict(vars(model))
    assert flr.__version__.encode() in (stored := pickle.dumps(model))
    assert vars(pickle.loads(stored)) == vars(model) == before


def test_a_pickle_from_a_later_release_warns(monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(base, "__version__", "0.10.0")
        stored = pickle.dumps(flr.Ridge().fit(NUMBERS, LABELS))
    with pytest.warns(UserWarning, match=r"pickled by fastlinreg 0\.10\.0, which is newer"):
        assert pickle.loads(stored).n_features_in_ == 2


@pytest.mark.parametrize("name", [*ESTIMATORS, *RESULTS, *MODELS])
def test_a_pickle_names_no_file_that_could_move(name):
    class Unpickler(pickle.Unpickler):
        def find_class(self, module, name):
            assert module in ("fastlinreg", "fastlinreg._stored") or not module.startswith("fastlinreg"), name
            return super().find_class(module, name)

    made = ESTIMATORS[name]().fit(NUMBERS, LABELS) if name in ESTIMATORS else (RESULTS | MODELS)[name]()
    assert type(Unpickler(io.BytesIO(pickle.dumps(made))).load()) is type(made)


def test_public_functions_in_pickles_are_found_again():
    """A pipeline may hold one, and a kernel fit its kernel."""
    old = from_first_release("functions")
    assert len(old) == 24
    for name, function in old.items():
        assert function is getattr(flr, name)
        assert b"fastlinreg._" not in pickle.dumps(function)


def test_no_file_takes_the_place_of_a_former_module():
    """The stand-in for old pickles would hide it."""
    for path in _stored._FORMER_MODULES:
        place = Path(flr.__file__).parent.joinpath(*path.split("."))
        assert not place.with_suffix(".py").exists()
        assert not (place / "__init__.py").exists()
