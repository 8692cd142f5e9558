import pickle
from pathlib import Path

import pytest
from numpy.testing import assert_allclose
from saved_models import ESTIMATORS, LABELS, NUMBERS, RESULTS

import fastlinreg as flr
from fastlinreg._estimators import base

FIRST_RELEASE = Path(__file__).parent / "data/release-0.1"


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


@pytest.mark.parametrize("name", RESULTS)
def test_results_of_the_first_release_print_the_same(name):
    assert repr(from_first_release(name)).split("error estimate")[0] == repr(RESULTS[name]()).split("error estimate")[0]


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
