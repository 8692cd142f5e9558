import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import gaussian
from scipy.sparse import csr_array
from sklearn import linear_model
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastlinreg as flr

X, SCORES = gaussian(90, 5, k=3, noise=3)
SCORES = (SCORES - SCORES.mean(axis=0)) / SCORES.std(axis=0)
LABELS = {
    "two": SCORES[:, 0] > 1,
    "three": SCORES.argmax(axis=1) * 10,
    "text": np.array(["b", "a", "c"])[SCORES.argmax(axis=1)],
    "series": pd.Series(np.array(["b", "a", "c"])[SCORES.argmax(axis=1)], dtype="category"),
    "several": (SCORES > 0).astype(int),
}


@parametrize_with_checks([flr.RidgeClassifier(), flr.RidgeClassifierCV()])
@pytest.mark.filterwarnings("ignore:Can't check dok sparse matrix", "ignore:The number of unique classes")
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("y", LABELS.values(), ids=LABELS)
@pytest.mark.parametrize("class_weight", [None, "balanced"])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("RidgeClassifier", {"alpha": 3}),
        ("RidgeClassifierCV", {"alphas": [0.1, 10, 1000], "store_cv_results": True}),
        ("RidgeClassifierCV", {"alphas": [0.1, 10, 1000], "cv": 3}),
    ],
)
def test_they_agree_with_their_namesakes(name, options, class_weight, y):
    weights = np.linspace(0.5, 2, len(X))
    ours, theirs = (getattr(home, name)(class_weight=class_weight, **options) for home in (flr, linear_model))
    assert ours.get_params() == theirs.get_params()
    ours.fit(X, y, weights), theirs.fit(X, y, weights)
    for attribute in {name for name in vars(theirs) if name.endswith("_")} - {"solver_", "n_iter_", "classes_"}:
        assert_allclose(getattr(ours, attribute), getattr(theirs, attribute), rtol=1e-9, strict=True)
    assert_array_equal(ours.classes_, theirs.classes_, strict=True)
    assert_array_equal(ours.predict(csr_array(X)), theirs.predict(X))
    assert_allclose(ours.decision_function(X), theirs.decision_function(X))


@pytest.mark.parametrize("kind", ["two", "text"])
def test_a_scoring_sees_the_labels_that_refits_predict(kind):
    y, alphas = LABELS[kind], [1e4, 1]
    refits = [cross_val_predict(linear_model.RidgeClassifier(alpha), X, y, cv=LeaveOneOut()) for alpha in alphas]
    model = flr.RidgeClassifierCV(alphas, scoring="accuracy").fit(X, y)
    assert (model.alpha_, model.best_score_) == (1, (refits[1] == y).mean())
    assert (refits[0] == y).mean() < model.best_score_


def test_several_labels_may_be_true_and_false():
    expected = flr.RidgeClassifier().fit(X, LABELS["several"]).coef_
    assert_array_equal(flr.RidgeClassifier().fit(X, LABELS["several"] > 0).coef_, expected)


@pytest.mark.parametrize("weights", [np.array([1, 2]), {True: -1}, "even"])
def test_bad_class_weights(weights):
    with pytest.raises(ValueError, match="class_weight"):
        flr.RidgeClassifier(class_weight=weights).fit(X, LABELS["two"])


@pytest.mark.parametrize(
    ("y", "message"),
    [(SCORES[:, 0], "Unknown label type"), (np.where(LABELS["two"], np.nan, 1), "NaN"), (LABELS["two"][1:], "89")],
)
def test_bad_labels(y, message):
    with pytest.raises(ValueError, match=message):
        flr.RidgeClassifier().fit(X, y)
