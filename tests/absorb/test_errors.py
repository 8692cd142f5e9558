"""Standard errors with absorbed effects, beside R's fixest and fits with dummies."""

import json
import warnings
from pathlib import Path

import mpmath
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from panels import dummies, panel
from scipy import stats

import fastlinreg as flr

SAMPLES = Path(__file__).parents[1] / "samples/fixest"
CASES, TABLE = json.loads((SAMPLES / "figures.json").read_text())["cases"], pd.read_csv(SAMPLES / "panel.csv")


def in_batches(table, columns, weighted):
    def batches():
        for start in range(0, len(table), 170):
            rows = table[start : start + 170]
            yield rows[columns], rows.y, *[rows.w] * weighted

    return flr.source(batches)


@pytest.mark.parametrize("case", CASES, ids=lambda case: "-".join([*case["absorb"], case["cov"], *case["groups"]]))
@pytest.mark.filterwarnings("ignore:Clustering in several ways gave")
def test_they_equal_those_of_fixest(case):
    columns = ["a", "b", *dict.fromkeys(case["absorb"] + case["groups"])]
    options = {"absorb": case["absorb"], "cov": case["cov"], "groups": case["groups"] or None}
    held = flr.source(TABLE[columns], TABLE.y, sample_weight=TABLE.w if case["weighted"] else None)
    for rows in held, in_batches(TABLE, columns, case["weighted"]):
        found = flr.inference(rows, **options)
        assert found.names == ("a", "b")
        assert f"on {case['n']} rows" in repr(found)
        for name in "params", "std_err", "r2", "adj_r2", "within_r2":
            assert_allclose(getattr(found, name), case[name], rtol=1e-8, err_msg=name)
        assert_allclose(found.p, case["p"], rtol=1e-6)
        assert_allclose(np.ptp(found.conf_int(), axis=1), 2 * stats.t.ppf(0.975, case["t_dof"]) * found.std_err)


@pytest.mark.parametrize("cov", ["classical", "HC0", "HC1", "HC2", "HC3"])
def test_one_effect_gives_the_errors_of_its_dummies(cov):
    X, y, codes = panel("one")
    options = {"cov": cov, "use_t": True, "sample_weight": np.linspace(1, 3, len(y))}
    found = flr.inference(X, y, absorb=codes, **options)
    expected = flr.inference(np.hstack([X, dummies(codes)[:, 1:]]), y, **options)
    assert_allclose([found.std_err, found.p], [expected.std_err[1:4], expected.p[1:4]])
    for name in "r2", "adj_r2", "aic", "bic", "residual_sd":
        assert getattr(found, name) == pytest.approx(getattr(expected, name))
    assert expected.within_r2 is None


def test_a_chain_of_singletons_is_dropped_with_a_notice(caplog):
    X, y, codes = panel("chain")
    found = flr.inference(X, y, absorb=codes)
    assert "Dropped 16 rows alone in a level" in caplog.text
    assert_allclose(found.std_err, flr.inference(X[16:], y[16:], absorb=[own[16:] for own in codes]).std_err)
    assert_allclose(found.params, flr.ols(X, y, absorb=codes).coef)
    assert np.isnan(found.fit.predict(X, absorb=codes)).tolist() == [True] * 16 + [False] * 44


def test_clusters_do_not_hide_a_saturated_fit():
    X, y, _ = panel("one", n=8, d=4)
    with pytest.raises(ValueError, match="no residual degrees of freedom"):
        flr.inference(X, y, absorb=np.arange(8) // 2, cov="cluster", groups=np.arange(8) // 2)


@pytest.mark.parametrize("scale", [1, 1e7, 1e10, 1e17, 1e40])
@pytest.mark.parametrize("seed", [3, 5, 20])
def test_negative_eigenvalues_are_clipped_accurately_in_any_units(seed, scale):
    X, y, codes = panel("crossed", seed)
    X, D = X * [1, 1, scale], dummies(codes)
    a, b = (np.random.default_rng(own).integers(3, size=60) for own in (seed, seed + 99))
    with warnings.catch_warnings(action="ignore"):
        found = flr.inference(X, y, absorb=codes, cov="cluster", groups=[a, b])
    Q, R = np.linalg.qr(X - D @ np.linalg.lstsq(D, X)[0])
    residuals = y - D @ np.linalg.lstsq(D, y)[0]
    scores = np.linalg.solve(R, Q.T * (residuals - Q @ (residuals @ Q)))
    sums = [scores @ dummies([own]) for own in (a, b, 3 * a + b)]
    with mpmath.workdps(120):
        values, vectors = mpmath.eigsy(mpmath.matrix(sums[0] @ sums[0].T + sums[1] @ sums[1].T - sums[2] @ sums[2].T))
        variances = vectors.apply(lambda x: x * x) * values.apply(lambda x: max(x, 0))
    assert np.ptp(found.std_err**2 / np.array(variances.tolist(), float)[:, 0]) < 1e-6  # the factor is common to all


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cov": "HAC"}, '"HAC" is for one series'),
        ({"cov": "HC2"}, '"HC2" needs'),
        ({"cov": "HC3"}, '"HC3" needs'),
        ({"absorb": np.arange(60)}, "Every row is alone"),
        ({"absorb": [np.arange(60) // 2, (np.arange(60) + 1) % 60 // 2]}, "no residual degrees of freedom"),
    ],
)
def test_what_is_refused(options, message):
    X, y, codes = panel("crossed")
    with pytest.raises(ValueError, match=message):
        flr.inference(X, y, **{"absorb": codes} | options)


def test_the_table_and_intervals():
    found = flr.inference(TABLE[["a", "firm"]].rename(columns={"firm": "<b>"}), TABLE.y, absorb="<b>", use_t=False)
    assert "Absorbed '<b>' (" in repr(found)
    assert "intercept" not in repr(found)
    assert "<b>" not in found._repr_html_()
    assert found.p == pytest.approx(2 * stats.norm.sf(abs(found.t)))
    with pytest.raises(ValueError, match="errors of the absorbed effects"):
        found.predict_interval(TABLE)
