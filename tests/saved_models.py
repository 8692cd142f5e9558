"""What users store and call. Run under a release, it writes that release's pickles and signatures to a folder.

tests/samples/version-1 holds MODELS as that version of the format saved them.
"""

import inspect
import json
import pickle
import sys
from pathlib import Path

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

# tests/samples/release-0.1 holds these as that release pickled them, after a fit on NUMBERS and LABELS.
NUMBERS = pd.DataFrame({"x": I / 4, "z": I % 3})
ESTIMATORS = {
    name: getattr(flr, name)
    for name in [
        *("LinearRegression", "Ridge", "RidgeCV", "Lasso", "LassoCV", "ElasticNet", "ElasticNetCV"),
        *("KernelRidge", "KernelRidgeCV", "GDRegressor", "LMSRegressor", "RLSRegressor"),
    ]
}
ESTIMATORS |= {
    "KernelRidge-rbf": lambda: flr.KernelRidge(kernel="rbf", gamma=0.3),
    "KernelRidge-chi2": lambda: flr.KernelRidge(kernel="chi2", gamma=0.3),
    "GDRegressor-history": lambda: flr.GDRegressor(history=True, momentum=True),
    "LMSRegressor-average": lambda: flr.LMSRegressor(average=True, decay=0.5),
    "RidgeCV-folds": lambda: flr.RidgeCV(cv=3),
    "Ridge-positive": lambda: flr.Ridge(positive=True, fit_intercept=False),
}
RESULTS = {
    "Fit": lambda: flr.ols(NUMBERS, LABELS, fit_intercept=False),
    "Inference": lambda: flr.inference(NUMBERS, LABELS),
    "Inference-rescaled": lambda: flr.inference(NUMBERS.assign(c=1.0) * 1e200, LABELS),
    "Inference-no-intercept": lambda: flr.inference(NUMBERS, LABELS, fit_intercept=False, cov="HC1"),
    "Fit-selected": lambda: flr.ols(flr.moments(flr.source(NUMBERS, LABELS).polynomial(2)).select([3, 0])),
    "Fit-mapped": lambda: flr.ols(flr.source(NUMBERS, LABELS).map(np.tanh)),
    "Moments-rescaled": lambda: flr.moments(NUMBERS * 1e200, LABELS),
    "CrossValidation": lambda: flr.lasso_cv(NUMBERS, LABELS, cv=3, alphas=5),
    "Path": lambda: flr.ridge_path(NUMBERS, LABELS, alphas=3),
}


def behaviour(model):
    if isinstance(model, flr.Moments):
        return flr.ols(model).predict(TABLE)
    if isinstance(model, flr.LMS):
        return model.update(LABELS / 9, LABELS)
    return model.update(TABLE, LABELS + 1) if isinstance(model, flr.RLS) else model.predict(TABLE[["kind", "x"]])


def signatures():
    """The parameters of every public function, class, method and command. Attributes have none."""
    from fastlinreg._cli import main

    found = {f"fastlinreg {name}": _options(command) for name, command in main.commands.items()}
    pending = [(name, getattr(flr, name)) for name in flr.__all__]
    for name, value in pending:
        found[name] = _parameters(value) if callable(value) and name not in ("Moments", "Inference") else []
        if inspect.ismodule(value):
            pending += [(f"{name}.{member}", getattr(value, member)) for member in value.__all__]
        elif inspect.isclass(value) and not issubclass(value, Exception):
            ours = [vars(base) for base in value.__mro__ if base.__module__.startswith("fastlinreg")]
            members = {m for names in ours for m in names if m[0] != "_" and not m.endswith("_request")}
            pending += [(f"{name}.{member}", getattr(value, member)) for member in sorted(members)]
    return found


def _parameters(value):
    if inspect.isclass(value) and issubclass(value, Exception):
        return [base.__name__ for base in value.__mro__]
    parameters = inspect.signature(value).parameters.values()
    return [
        [p.name, p.kind.name, "" if p.default is p.empty else repr(p.default)] for p in parameters if p.name[0] != "_"
    ]


def _options(command):
    return [
        [name, "OPTION", "" if option.required else "optional"] for option in command.params for name in option.opts
    ]


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    fitted = {name: lambda make=make: make().fit(NUMBERS, LABELS) for name, make in ESTIMATORS.items()}
    for name, make in (fitted | RESULTS | {f"saved-{name}": make for name, make in MODELS.items()}).items():
        if not (path := folder / f"{name}.pickle").exists():
            path.write_bytes(pickle.dumps(make()))
    functions = {name: value for name in flr.__all__ if inspect.isfunction(value := getattr(flr, name))}
    (folder / "functions.pickle").write_bytes(pickle.dumps(functions))
    lines = ",\n".join(f" {json.dumps(name)}: {json.dumps(value)}" for name, value in signatures().items())
    (folder / "signatures.json").write_text(f"{{\n{lines}\n}}\n")
