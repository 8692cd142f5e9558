import json
import pickle
from html.parser import HTMLParser

import mpmath
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from oracles import exact_moments
from problems import conditioned, dummies, gaussian, in_batches
from scipy.sparse import csr_array
from sklearn.datasets import load_diabetes
from statsmodels.stats.outliers_influence import variance_inflation_factor

import fastlinreg as flr

X, y = load_diabetes(return_X_y=True, scaled=False)
GROUPS = X[:, 0].astype(int)
COVARIANCES = {
    "classical": ({}, {}),
    **{name: ({"cov": name}, {"cov_type": name}) for name in ("HC0", "HC1", "HC2", "HC3")},
    "cluster": (
        {"cov": "cluster", "groups": GROUPS.astype(str)},
        {"cov_type": "cluster", "cov_kwds": {"groups": GROUPS}},
    ),
    **{
        f"HAC {lag}": ({"cov": "HAC", "max_lag": lag}, {"cov_type": "HAC", "cov_kwds": {"maxlags": lag}})
        for lag in (0, 4, 90)
    },
    "HAC": ({"cov": "HAC"}, {"cov_type": "HAC", "cov_kwds": {"maxlags": 5}}),
}
NAMES = {
    "params": "params",
    "std_err": "bse",
    "t": "tvalues",
    "p": "pvalues",
    "r2": "rsquared",
    "adj_r2": "rsquared_adj",
}
NAMES |= {"f": "fvalue", "aic": "aic", "bic": "bic"}


@pytest.mark.parametrize("cov", COVARIANCES)
@pytest.mark.parametrize("weights", [np.ones(442), 1 / X[:, 2]], ids=["plain", "weighted"])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_statsmodels_on_real_data(cov, weights, fit_intercept):
    ours, theirs = COVARIANCES[cov]
    design = sm.add_constant(X) if fit_intercept else X
    expected = sm.WLS(y, design, weights).fit(**theirs)
    for rows in flr.source(X, y, sample_weight=weights), in_batches(csr_array(X), y, weights, size=37):
        found = flr.inference(rows, fit_intercept=fit_intercept, **ours)
        for name, their_name in NAMES.items():
            assert_allclose(getattr(found, name), getattr(expected, their_name), rtol=1e-8, err_msg=name)
        assert found.residual_sd == pytest.approx(expected.scale**0.5, rel=1e-10)
        assert_allclose(found.conf_int(0.9), expected.conf_int(0.1), rtol=1e-8)
        interval = expected.get_prediction(design[:9], weights=np.ones(9)).conf_int(obs=True, alpha=0.2)
        assert_allclose(found.predict_interval(X[:9], 0.8), interval, rtol=1e-8)


def test_variance_inflation_and_moments():
    found, from_moments = flr.inference(X, y), flr.inference(flr.moments(X, y))
    assert_allclose(found.vif, [variance_inflation_factor(sm.add_constant(X), j) for j in range(1, 11)], rtol=1e-8)
    assert_allclose([*from_moments.std_err, from_moments.aic], [*found.std_err, found.aic])
    assert np.isnan(flr.inference(flr.moments(X, y, X[:, 2])).aic)
    assert_allclose(pickle.loads(pickle.dumps(found)).predict_interval(X), found.predict_interval(X))


@pytest.mark.parametrize(
    "name",
    [
        "Norris",
        "Pontius",
        "NoInt1",
        "NoInt2",
        "Filip",
        "Longley",
        "Wampler1",
        "Wampler2",
        "Wampler3",
        "Wampler4",
        "Wampler5",
    ],
)
@pytest.mark.usefixtures("instruction_set")
def test_nist(reference_data, name):
    certified = json.loads((reference_data / "nist/certified.json").read_text())[name]
    data = np.loadtxt(reference_data / "nist" / certified["file"], delimiter=",", skiprows=1)
    X = data[:, 1:] if certified["n_predictors"] > 1 else data[:, 1:] ** np.arange(1, certified["degree"] + 1)
    found = flr.inference(X, data[:, 0], fit_intercept=certified["intercept"])
    expected = map(float, [*certified["standard_errors"], certified["residual_sd"], certified["r_squared"]])
    assert_allclose([*found.std_err, found.residual_sd, found.r2], [*expected], rtol=1e-6 if name == "Filip" else 1e-10)


def test_prostate_table(reference_data):
    data = pd.read_csv(reference_data / "prostate/prostate.csv")
    book = pd.read_csv(reference_data / "prostate/esl_table_3_2.csv", index_col="term")
    X, train = data.loc[:, "lcavol":"pgg45"], data["train"] == "T"
    found = flr.inference(((X - X.mean()) / X.std())[train], data["lpsa"][train])
    assert found.names[1:] == tuple(book.index[1:])
    assert_allclose(np.column_stack([found.params, found.std_err, found.t]), book, atol=5e-3)


@pytest.mark.parametrize(("condition", "noise"), [(1e3, 1), (1e7, 1), (2, 1e-6)])
def test_many_ill_conditioned_or_nearly_exact_rows(condition, noise):
    X, y = conditioned(40_000, 3, condition, noise=noise)
    with mpmath.workdps(80):
        products = exact_moments(np.column_stack([X, y]))[2]
        products = mpmath.matrix([[mpmath.mpf(f.numerator) / f.denominator for f in row] for row in products])
        variance, inverse = 1 / (products**-1)[3, 3] / (len(y) - 4), products[:3, :3] ** -1
        expected = [float(mpmath.sqrt(variance * inverse[j, j])) for j in range(3)]
    assert_allclose(flr.inference(X, y).std_err[1:], expected, rtol=1e-8)


@pytest.mark.parametrize("cov", ["classical", "HC3", "cluster", "HAC"])
def test_offsets_extreme_sizes_and_rows_without_weight(cov):
    options, weights = COVARIANCES[cov][0], np.arange(442) % 4
    whole = np.round(X)
    expected = flr.inference(whole, y, sample_weight=weights, **options)
    assert_allclose(flr.inference(whole + 1.7e9, y, sample_weight=weights, **options).t[1:], expected.t[1:])
    sizes = np.geomspace(1e-200, 1e-100, 10)
    found = flr.inference(whole * sizes, y * 1e-150, sample_weight=weights * 1e200, **options)
    assert_allclose([*found.t, found.f, found.residual_sd * 1e50], [*expected.t, expected.f, expected.residual_sd])
    kept = weights > 0
    options = options | ({"groups": GROUPS[kept]} if cov == "cluster" else {})
    found = flr.inference(whole[kept], y[kept], sample_weight=weights[kept], **options)
    assert_allclose([*found.t, found.bic], [*expected.t, expected.bic])


def test_groups_may_name_a_column():
    table = pd.DataFrame(X).add_prefix("x")
    found = flr.inference(table, y, cov="cluster", groups="x0")
    assert_allclose(found.std_err, flr.inference(X[:, 1:], y, cov="cluster", groups=GROUPS).std_err)
    assert np.isnan(
        flr.inference(table, y, cov="cluster", groups="x1", use_t=True).f
    )  # 2 clusters cannot test 9 coefficients


@pytest.mark.parametrize("cov", ["classical", "HC2"])
def test_what_the_data_cannot_identify_is_marked(cov):
    factor = dummies(442, 3)
    full = np.column_stack([X[:, 2], factor, X[:, 3], X[:, 3] + 273.15, np.zeros(442)])
    found, reduced = flr.inference(full, y, cov=cov), flr.inference(full[:, [0, 1, 2, 4]], y, cov=cov)
    assert found.identified.tolist() == [False, True] + [False] * 6
    assert (
        np.isnan([found.std_err, found.t, found.p, *found.conf_int().T]).all(axis=0).tolist()
        == (~found.identified).tolist()
    )
    assert_allclose(
        [found.t[1], found.vif[0], found.f, found.aic], [reduced.t[1], reduced.vif[0], reduced.f, reduced.aic]
    )
    assert repr(found).count("not identified") == 7
    assert_allclose(found.predict_interval(full), reduced.predict_interval(full[:, [0, 1, 2, 4]]))
    assert np.isnan(found.predict_interval(full[:1] + np.eye(7)[1:])).all()
    assert flr.inference(X[:, [2, 3, 3]], y).identified.tolist() == [True, True, False, False]
    assert flr.inference(np.column_stack([X[:, 2], np.full(442, 0.1)]), y).identified.tolist() == [False, True, False]


def test_a_perfect_fit_and_a_constant_label():
    X = gaussian(20, 2)[0]
    for cov in ("classical", "HC3"):
        found = flr.inference(X, X @ [0.1, 0.7] + 3, cov=cov)
        assert (found.residual_sd, found.r2, found.f, found.aic) == (0, 1, np.inf, -np.inf)
        assert [*found.std_err, *found.p] == [0] * 6
    assert np.isnan(flr.inference(X, np.ones(20)).p).tolist() == [False, True, True]
    assert flr.inference(0 * X, np.arange(20)).std_err[0] == pytest.approx(np.arange(20).std(ddof=1) / 20**0.5)
    with pytest.warns(flr.AccuracyWarning, match="cannot resolve its residuals"):
        flr.inference(flr.moments(X, X.sum(axis=1)))


@pytest.mark.parametrize(
    ("call", "text"),
    [
        (lambda: flr.inference(X[:11], y[:11]), "no residual degrees of freedom"),
        (lambda: flr.inference(np.column_stack([X, np.arange(442) == 7]), y, cov="HC3"), "Row 7 has a leverage of 1"),
        (lambda: flr.inference(X, y, cov="cluster", groups=np.zeros(442)), "at least 2 clusters"),
        (lambda: flr.inference(X, y, cov="cluster", groups=GROUPS[1:]), "441 rows"),
        (lambda: flr.inference(X, y, cov="cluster", groups=np.where(y > 300, np.nan, y)), "no label at row 9"),
        (lambda: flr.inference(X, y, groups=GROUPS), "go together"),
        (lambda: flr.inference(X, y, max_lag=3), "only for"),
        (lambda: flr.inference(X, y, cov="HAC", max_lag=10**12), "below the number of rows"),
        (lambda: flr.inference(X, y, cov="hc3"), "cov must be one of"),
        (lambda: flr.inference(X, X), "one target"),
        (lambda: flr.inference(flr.moments(X, y), cov="HC0"), "Moments hold none"),
        (lambda: flr.inference(flr.Moments.from_covariance([[1]], [1], n=9)), "n and var_y"),
        (lambda: flr.inference(X, y).conf_int(95), "level"),
    ],
)
def test_clear_errors(call, text):
    with pytest.raises(ValueError, match=text):
        call()


def test_names_stay_text():
    names = ["<b>x</b>", "[red]y", "$a$ & $b$", "\x1b[2Jz"]
    found = flr.inference(pd.DataFrame(X[:, :4], columns=names), y)
    assert all(name in repr(found) for name in names[:3])
    assert "\x1b" not in repr(found)
    parser, tags, text = HTMLParser(), [], []
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.append(tag), text.append
    parser.feed(found._repr_html_())
    assert "b" not in tags
    assert all(name in "".join(text) for name in names[:3])
    assert max(piece.count("$") for piece in text) == 1


def test_rounding_is_never_significant():
    X, y = gaussian(200, 3)
    assert np.isnan(flr.inference(X, X @ [1, 0, 3]).p).tolist() == [True, False, True, False]
    groups = np.arange(200) % 4
    found = flr.inference(np.eye(4)[groups][:, 1:], y, cov="cluster", groups=groups, use_t=True)
    assert np.isnan([*found.std_err, found.f]).all()
    start = 1.7e9 + np.round(1e7 * abs(X[:, 0]))
    assert flr.inference(np.column_stack([start, start + 10, X[:, 1]]), y).identified.tolist() == [False] * 3 + [True]
    assert flr.inference(X, y, cov="HAC", max_lag=np.uint8(150)).f == flr.inference(X, y, cov="HAC", max_lag=150).f
