"""The RBF kernel and kernel ridge beside scikit-learn, and at sizes that it cannot reach."""

import numpy as np
import pytest
import workloads
from harness import Peer, Work, in_a_process
from numpy.testing import assert_allclose
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel

import fastlinreg as flr


@pytest.mark.parametrize(("n", "d", "target"), [(5_000, 16, 4), (4_000, 500, 2.5)], ids=["5,000 x 16", "4,000 x 500"])
def test_rbf_kernel(race, small, n, d, target):
    X = workloads.gaussian(500 if small else n, d)[0]
    K = race(
        lambda: flr.rbf_kernel(X),
        Peer("scikit-learn", lambda: rbf_kernel(X), target),
        work=Work(8 * len(X) ** 2, d * len(X) ** 2),
    )
    assert_allclose(K, rbf_kernel(X), atol=1e-12)


@pytest.mark.parametrize(("n", "target"), [(10_000, 6), (2_000, None)], ids=["10k x 8", "2,000 x 8"])
def test_kernel_ridge(race, small, n, target):
    X, y = workloads.wavy(500 if small else n, 8)
    peer = Peer("scikit-learn", lambda: KernelRidge(0.1, kernel="rbf").fit(X, y), target)
    fit = race(lambda: flr.kernel_ridge(X, y, alpha=0.1), peer, rounds=3)
    assert np.linalg.norm(rbf_kernel(X) @ fit.dual_coef + 0.1 * fit.dual_coef - y) <= 1e-10 * np.linalg.norm(y)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("n", "method", "megabytes"),
    [(50_000, "auto", 2_000), (1_000_000, "nystrom", 500)],
    ids=["50k, exact", "1M, Nystrom"],
)
def test_kernel_ridge_at_scale(report, rows, n, method, megabytes):
    setup = f"X, y = workloads.wavy({rows(n)}, 8)"
    check = "assert np.std(fit.predict(X[:1000]) - y[:1000]) < 0.5 * y.std()"
    measured = in_a_process(setup, f"fit = flr.kernel_ridge(X, y, alpha=0.1, method={method!r})", check)
    report(measured)
    assert measured.peak_bytes < megabytes * 1e6
