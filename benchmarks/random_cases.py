"""Seeded random fits, each with its counterpart in scikit-learn."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, issparse
from sklearn import kernel_ridge, linear_model
from sklearn.model_selection import GridSearchCV

import fastlinreg as flr

# GDRegressor and RLSRegressor have no counterpart. The share of the cases that each of the others gets:
SHARES = {
    "LinearRegression": 4,
    "Ridge": 5,
    "RidgeCV": 3,
    "Lasso": 3,
    "ElasticNet": 2,
    "LassoCV": 1,
    "ElasticNetCV": 1,
    "KernelRidge": 2,
    "KernelRidgeCV": 0.5,
    "LMSRegressor": 0.5,
}
ONE_TARGET = "LassoCV", "ElasticNetCV", "LMSRegressor"
MAX_VALUES, MAX_OPERATIONS = 3e7, 6e10  # so that scikit-learn takes a second or two at most


@dataclass(frozen=True)
class Case:
    seed: tuple[int, int]
    estimator: str
    n: int
    d: int
    k: int
    form: str  # C, F, table, csr or csc
    dtype: str
    is_weighted: bool
    per_row: int  # entries
    strength: float  # from 0 to 1, of the penalty

    def __str__(self):
        entries = f" {self.per_row}/row" * self.is_sparse
        shape = f"{self.n} x {self.d}, {self.k} {self.form}{entries} {self.dtype}{' weights' * self.is_weighted}"
        return f"{self.seed[1]:>3} {self.estimator:<16} {shape}"

    @property
    def is_sparse(self):
        return self.form in ("csr", "csc")

    def is_affordable(self):
        n, d, k, side = self.n, self.d, self.k, min(self.n, self.d)
        values = n * (self.per_row + k) + d * k
        if self.estimator.startswith("Kernel"):
            operations = n * n * (n + 20 * self.per_row + 2 * k) * (20 if self.estimator.endswith("CV") else 1)
        elif self.estimator == "RidgeCV":
            operations = 15 * side**3 + 8 * (n + d) * side * (side + 3 * k)
            values += n * d * (n > d)
        elif self.estimator.endswith("CV"):
            operations = (3e5 if self.is_sparse else 3e4) * (n * self.per_row + 10 * d)
        elif self.is_sparse or self.estimator in ("Lasso", "ElasticNet"):
            operations = k * (2e3 * (n * self.per_row + n + d) + 3e7)
        else:
            operations = n * d * (side + 2 * k) * (8 if self.estimator == "LinearRegression" else 1)
        return values <= MAX_VALUES and operations <= MAX_OPERATIONS

    @cached_property
    def data(self):
        """X, y and the keywords of `fit`. Features have unequal scales; dense ones have offsets and a common factor."""
        random, n, d = np.random.default_rng(self.seed), self.n, self.d
        scales = np.exp(0.5 * random.standard_normal(d))
        if self.is_sparse:
            rows, columns = np.arange(n, dtype=np.int32).repeat(self.per_row), random.integers(d, size=n * self.per_row)
            values = random.standard_normal(len(rows)) * scales[columns]
            X = csr_array((values, (rows, columns.astype(np.int32))), (n, d)).asformat(self.form)
        else:
            X = random.standard_normal((n, d)) + 0.3 * random.standard_normal((n, 1)) + random.standard_normal(d)
            X *= scales
        signal = X @ (random.standard_normal((d, self.k)) * (np.arange(d) < max(10, min(n, d) // 10))[:, None])
        y = (signal + 3 + (0.1 + signal.std(axis=0) / 2) * random.standard_normal(signal.shape)).astype(self.dtype)
        X = X.astype(self.dtype) if self.is_sparse else X.astype(self.dtype, order="C" if self.form == "C" else "F")
        keywords = {"sample_weight": random.uniform(0.5, 2, n)} if self.is_weighted else {}
        return pd.DataFrame(X).add_prefix("x") if self.form == "table" else X, y if self.k > 1 else y[:, 0], keywords

    def arrays(self):
        """X, Y and the weights in float64."""
        X, y, keywords = self.data
        X = csr_array(X, dtype=float) if issparse(X) else np.asarray(X, float)
        return X, y.astype(float).reshape(self.n, -1), keywords.get("sample_weight", np.ones(self.n))

    def models(self):
        """Ours and scikit-learn's, at their defaults but for alpha and the kernel."""
        name, (X, Y, _), options = self.estimator, self.arrays(), {}
        if name == "KernelRidgeCV":
            grid = {"alpha": [10, 1, 0.1]}
            search = GridSearchCV(kernel_ridge.KernelRidge(kernel="rbf"), grid, scoring="neg_mean_squared_error")
            return flr.KernelRidgeCV(grid["alpha"], cv=5), search
        if name == "LMSRegressor":
            step = 0.1 / (1 + (X * X).sum(axis=1).max())
            once = {"max_iter": 1, "tol": None, "shuffle": False, "learning_rate": "constant"}
            return flr.LMSRegressor(step_size=step), linear_model.SGDRegressor(penalty=None, eta0=2 * step, **once)
        if name in ("Lasso", "ElasticNet"):
            options = {"alpha": abs(X.T @ (Y - Y.mean(axis=0))).max() / self.n * 0.5 * 0.02 ** (1 - self.strength)}
        elif name in ("Ridge", "KernelRidge"):
            options = {"alpha": 0.1 * 1000**self.strength}
        if name == "KernelRidge":
            options["kernel"] = ("rbf", "linear")[self.seed[1] % 2]
        theirs = getattr(kernel_ridge if name == "KernelRidge" else linear_model, name)
        return getattr(flr, name)(**options), theirs(**options)


def draw(seed, index):
    """Sizes are uniform in their logarithms, among those that are affordable."""
    random, shares = np.random.default_rng([seed, index, 1]), np.array(list(SHARES.values()))
    estimator = str(random.choice(list(SHARES), p=shares / shares.sum()))
    form = str(random.choice(["C", "F", "table", "csr", "csc"], p=[0.35, 0.2, 0.15, 0.2, 0.1]))
    dtype = str(random.choice(["float64", "float32"], p=[0.6, 0.4]))
    is_weighted = random.random() < 0.25 and estimator not in ("KernelRidgeCV", "LMSRegressor")
    has_targets = random.random() < 0.3 and estimator not in ONE_TARGET

    def size(least, most):
        return round(least * (most / least) ** random.random())

    while True:
        n, d, k = size(10, 10**6), size(1, 10**5), size(2, 2000) if has_targets else 1
        per_row = min(size(2, 100), max(d // 5, 1)) if form in ("csr", "csc") else d
        case = Case((seed, index), estimator, n, d, k, form, dtype, is_weighted, per_row, random.random())
        if case.is_affordable():
            return case
