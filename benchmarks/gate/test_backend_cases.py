"""The performance gate's cases for lstsq, the classifiers and the accelerator. See docs/performance-gate.md."""

import numpy as np
import pytest
import workloads
from sklearn.linear_model import RidgeClassifier

import fastlinreg as flr


@pytest.mark.parametrize("shape", [(50, 5), (200_000, 20)], ids=["small", "tall"])
def test_lstsq(measure, shape):
    X, y = workloads.gaussian(*shape)
    assert measure(lambda: flr.lstsq(X, y))[0] == pytest.approx(np.linalg.lstsq(X, y)[0])


@pytest.mark.parametrize("estimator", ["RidgeClassifier", "RidgeClassifierCV"])
def test_classifier(measure, estimator):
    X, y = workloads.gaussian(1_000, 10)
    assert measure(lambda: getattr(flr, estimator)().fit(X, y > 3)).score(X, y > 3) > 0.8


def test_accelerated_classifier(measure):
    X, y = workloads.gaussian(100_000, 20)
    labels = y > np.median(y)
    flr.accelerate.install()
    try:
        assert measure(lambda: RidgeClassifier().fit(X, labels)).score(X, labels) > 0.8
    finally:
        flr.accelerate.uninstall()
