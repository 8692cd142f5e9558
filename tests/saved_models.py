"""One model of each kind. tests/data/version-1 holds them as that version of the format saved them."""

import numpy as np
import pandas as pd

import fastlinreg as flr

I = np.arange(12.0)  # noqa: E741
TABLE = pd.DataFrame({"x": I / 4, "kind": list("ab") * 6})
LABELS = I * I / 16 + 3 * (I % 2)


def _taught(learner, X, y):
    learner.update(X, y)
    return learner


MODELS = {
    "fit": lambda: flr.ridge(flr.source(TABLE, LABELS, drop_first=True).polynomial(2), alpha=0.5),
    "kernel-fit": lambda: flr.kernel_ridge(TABLE, LABELS, gamma=0.5, fit_intercept=True),
    "moments": lambda: flr.moments(TABLE, LABELS),
    "lms": lambda: _taught(flr.LMS(taps=3), I, LABELS),
    "rls": lambda: _taught(flr.RLS(0.9, 0.5), TABLE, LABELS),
}

# tests/data/release-0.1 holds these as that release pickled them, after a fit on NUMBERS and LABELS.
NUMBERS = pd.DataFrame({"x": I / 4, "z": I % 3})
ESTIMATORS = {
    name: getattr(flr, name)
    for name in [
        *("LinearRegression", "Ridge", "RidgeCV", "Lasso", "LassoCV", "ElasticNet", "ElasticNetCV"),
        *("KernelRidge", "KernelRidgeCV", "GDRegressor", "LMSRegressor", "RLSRegressor"),
    ]
}
RESULTS = {
    "Fit": lambda: flr.ols(NUMBERS, LABELS, fit_intercept=False),
    "Inference": lambda: flr.inference(NUMBERS, LABELS),
}
