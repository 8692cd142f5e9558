"""Public data with published answers. docs/contributing.md describes the folder."""

import json
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import scipy.linalg
from oracles import relative_error
from sklearn.datasets import load_svmlight_file

import fastlinreg as flr

# Correct digits of the worst coefficient in the exact solution, once the data is rounded to float64.
NIST_LIMITS = {
    "Norris": 14.1,
    "Pontius": 13.5,
    "NoInt1": 14.7,
    "NoInt2": 15,
    "Filip": 7.6,
    "Longley": 14.6,
    "Wampler1": 15,
    "Wampler2": 13.2,
    "Wampler3": 15,
    "Wampler4": 15,
    "Wampler5": 15,
}


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize("name", NIST_LIMITS)
def test_nist_to_within_half_a_digit_of_the_limit(reference_data, name):
    certified = json.loads((reference_data / "nist/certified.json").read_text())[name]
    data = np.loadtxt(reference_data / "nist" / certified["file"], delimiter=",", skiprows=1)
    X = data[:, 1:] if certified["n_predictors"] > 1 else data[:, 1:] ** np.arange(1, certified["degree"] + 1)
    fit = flr.ols(X, data[:, 0], fit_intercept=certified["intercept"])

    found = [fit.intercept, *fit.coef] if certified["intercept"] else fit.coef
    worst = max(abs(Fraction(a) / Fraction(b) - 1) for a, b in zip(found, certified["coefficients"], strict=True))
    assert worst <= 10 ** (0.5 - NIST_LIMITS[name])
    assert fit.rank == X.shape[1]
    assert fit.r2 == pytest.approx(float(certified["r_squared"]), rel=1e-9)
    deviation = np.sqrt(fit.mse * len(X) / (len(X) - len(found)))
    assert deviation == pytest.approx(float(certified["residual_sd"]), rel=1e-7, abs=1e-14)


def test_prostate_table(reference_data):
    data = pd.read_csv(reference_data / "prostate/prostate.csv")
    book = pd.read_csv(reference_data / "prostate/esl_table_3_3.csv", index_col="term")["ls"]
    X, train = data.loc[:, "lcavol":"pgg45"], data["train"] == "T"
    X = (X - X.mean()) / X.std()
    fit = flr.ols(X[train], data["lpsa"][train])

    np.testing.assert_allclose([fit.intercept, *fit.coef], book[["Intercept", *fit.feature_names]], atol=5e-4)
    test_error = ((fit.predict(X[~train]) - data["lpsa"][~train]) ** 2).mean()
    assert test_error == pytest.approx(book["Test Error"], abs=5e-4)


@pytest.mark.parametrize("form", ["csr", "csc", "dense"])
def test_well1850(reference_data, form):
    X, y = load_svmlight_file(reference_data / "sparse/well1850.svmlight")
    expected = scipy.linalg.lstsq(X.toarray(), y, lapack_driver="gelsy")[0]
    fit = flr.ols(X.toarray() if form == "dense" else X.asformat(form), y, fit_intercept=False)
    assert np.linalg.norm(fit.coef - expected) < 1e-11 * np.linalg.norm(expected)
    assert fit.rank == 712
    assert fit.cond == pytest.approx(111.3, rel=0.02)


@pytest.mark.parametrize("alpha", [0, 1e-3])
def test_gasoline_spectra(reference_data, alpha):
    data = pd.read_csv(reference_data / "wide/gasoline.csv").to_numpy()
    X, y = data[:, 1:], data[:, 0]
    fit = flr.ridge(X, y, alpha=alpha)
    assert relative_error(fit.coef, X, y, alpha=alpha) <= fit.error_estimate <= 1e-10
    assert fit.rank == 59
