"""Predict tomorrow's high in Seattle from the last five days of weather, and test on a later year.

It needs `pip install vega_datasets`, which holds NOAA's table.
"""

import numpy as np
from sklearn.model_selection import TimeSeriesSplit
from sklearn.preprocessing import StandardScaler
from vega_datasets import local_data

import fastlinreg as flr

X, y = flr.lagged(local_data.seattle_weather().set_index("date"), "temp_max", lags=5)
past = X.index < "2015-01-01"
train, future = flr.source(X[past], y[past]), X[~past]

# Each fold is tested on days after those it was trained on.
folds = TimeSeriesSplit(4)
# A kernel measures distances, so its features need one scale. The model then scales raw rows itself.
scaled = train.map(StandardScaler().fit(X[past]).transform)
models = {
    "OLS": flr.ols(train),
    "ridge": flr.ridge_cv(train, cv=folds, standardize=True).fit,
    "Lasso": flr.lasso_cv(train, cv=folds, standardize=True).fit,
    "kernel ridge": flr.kernel_ridge_cv(scaled, cv=folds, gammas=[0.003, 0.01, 0.03], fit_intercept=True).fit,
}

forecasts = {"same as today": future["temp_max[t]"]} | {name: model.predict(future) for name, model in models.items()}
errors = {name: np.sqrt(np.mean((forecast - y[~past]) ** 2)) for name, forecast in forecasts.items()}
print(f"Root mean squared error on the {len(future)} days of 2015:")
for name, error in errors.items():
    print(f"  {name:<14}{error:.2f} C")
