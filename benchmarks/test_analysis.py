"""Standard errors and influence beside statsmodels."""

import pytest
import statsmodels.api as sm
import workloads
from harness import Peer, peak_allocation
from numpy.testing import assert_allclose

import fastlinreg as flr


@pytest.mark.parametrize("n", [1_000_000], ids=["1M x 8"])
def test_hc3_errors(race, rows, n):
    X, y = workloads.gaussian(rows(n), 8)
    design = sm.add_constant(X)

    def theirs():
        return sm.OLS(y, design).fit(cov_type="HC3").bse

    assert_allclose(race(lambda: flr.inference(X, y, cov="HC3"), Peer("statsmodels", theirs, 15)).std_err, theirs())


@pytest.mark.parametrize("n", [1_000_000], ids=["1M x 20"])
def test_influence(race, rows, n):
    X, y = workloads.gaussian(rows(n), 20)
    design = sm.add_constant(X)

    def theirs():
        found = sm.OLS(y, design).fit().get_influence()
        return found.hat_matrix_diag, found.cooks_distance[0]

    found = race(lambda: flr.influence(X, y), Peer("statsmodels", theirs), rounds=3)
    assert_allclose([found.leverage, found.cooks_distance], theirs(), rtol=1e-8, atol=1e-16)
    assert peak_allocation(lambda: flr.influence(X, y)) < 4 * y.nbytes + 0.05 * X.nbytes + 32e6
