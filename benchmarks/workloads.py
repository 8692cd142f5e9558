"""Generated data for the benchmarks."""

import numpy as np


def labels(X, seed=1):
    random = np.random.default_rng(seed)
    return X @ random.standard_normal(X.shape[1]) + 3 + random.standard_normal(X.shape[0])


def gaussian(n, d):
    X = np.random.default_rng(0).standard_normal((n, d))
    return X, labels(X)


def wavy(n, d):
    random = np.random.default_rng(0)
    X = random.standard_normal((n, d))
    return X, np.sin(X).sum(axis=1) + 0.1 * random.standard_normal(n)


def conditioned(n, d, condition):
    random = np.random.default_rng(0)
    rotation = np.linalg.qr(random.standard_normal((d, d)))[0]
    X = random.standard_normal((n, d)) @ (np.geomspace(1, 1 / condition, d)[:, None] * rotation)
    return X, labels(X)


def with_dummies(n, d):
    """The last ten columns are all the dummies of two factors, so with an intercept two are redundant."""
    random = np.random.default_rng(0)
    factors = [np.eye(levels)[random.integers(levels, size=n)] for levels in (4, 6)]
    X = np.hstack([random.standard_normal((n, d - 10)), *factors])
    return X, labels(X)


def sparse(n, d, per_row):
    from scipy.sparse import random_array

    X = random_array((n, d), density=per_row / d, format="csr", random_state=np.random.default_rng(0))
    return X, labels(X)


def wide_lasso(n, d):
    """Fortran order, neighbours correlated 0.6, one true coefficient for ten rows, and centred labels."""
    random = np.random.default_rng(0)
    X = np.asfortranarray(random.standard_normal((n, d)))
    for j in range(1, d):
        X[:, j] = 0.6 * X[:, j - 1] + 0.8 * X[:, j]
    return X, _sparse_signal(X, n // 10, random)


def sparse_lasso(n, d, n_entries):
    """CSC, with column j drawn with odds 1 / (j + 20), 300 true coefficients, and centred labels."""
    from scipy.sparse import csc_matrix

    random = np.random.default_rng(0)
    odds = 1 / (np.arange(d) + 20)
    places = random.integers(n, size=n_entries), random.choice(d, n_entries, p=odds / odds.sum())
    X = csc_matrix((random.standard_normal(n_entries), places), shape=(n, d))
    return X, _sparse_signal(X, 300, random)


def _sparse_signal(X, n_true, random):
    """Labels with noise a third of the signal."""
    coef = np.zeros(X.shape[1])
    coef[random.choice(len(coef), n_true, replace=False)] = random.standard_normal(n_true)
    signal = X @ coef
    y = signal + random.standard_normal(len(signal)) * signal.std() / 3
    return y - y.mean()


def with_category(n, d, n_levels):
    import pandas as pd

    X, y = gaussian(n, d)
    random = np.random.default_rng(2)
    codes = random.integers(n_levels, size=n)
    levels = pd.Categorical.from_codes(codes, [f"level {i:04}" for i in range(n_levels)])
    return pd.DataFrame(X).add_prefix("x").assign(kind=levels), y + random.standard_normal(n_levels)[codes]


def table_file(path, n, d, repeats=1):
    """Write `gaussian` as CSV or Parquet, with the label in a column y. Return its X and y."""
    import polars as pl

    X, y = gaussian(n, d)
    rows = pl.concat([pl.DataFrame(X).with_columns(y=y).lazy()] * repeats)
    (rows.sink_csv if path.suffix == ".csv" else rows.sink_parquet)(path)
    return X, y


def embeddings(n, d, k):
    """float32 Gaussian columns whose scales fall from 1 to 0.03, then rotated, and k noisy targets."""
    random = np.random.default_rng(0)
    rotation = np.linalg.qr(random.standard_normal((d, d)))[0]
    X = (random.standard_normal((n, d)) * np.geomspace(1, 0.03, d)) @ rotation
    Y = X @ random.standard_normal((d, k)) / np.sqrt(d) + random.standard_normal((n, k))
    return X.astype(np.float32), Y.astype(np.float32)


def with_offsets(X):
    """Random walks about 100, and in the first column a timestamp."""
    return np.column_stack([1.7e9 + 60.0 * np.arange(len(X)), 100 + 0.01 * X[:, 1:].cumsum(axis=0)])


def panel(kind, n_workers=100_000, n_years=20, d=5):
    """Columns of workers in firms over years, and y, whose slopes are all 1. There are 20 workers to a firm.

    Each year, every worker joins a "random" firm. Or 0.5% are "movers" to any, or on a "ring" to the 20 nearest.
    """
    random, n_firms, shape = np.random.default_rng(0), n_workers // 20, (n_workers, n_years)
    near = random.integers(1, 11, shape) * random.choice([-1, 1], shape)
    jumps = near if kind == "ring" else random.integers(n_firms, size=shape)
    jumps *= random.random(shape) < (1 if kind == "random" else 0.005)
    firm = (random.integers(n_firms, size=(n_workers, 1)) + jumps.cumsum(axis=1)).ravel() % n_firms
    levels = dict(zip(("worker", "year"), np.indices(shape).reshape(2, -1), strict=True)) | {"firm": firm}

    def column():
        effects = sum(random.standard_normal(codes.max() + 1)[codes] for codes in levels.values())
        return effects + random.standard_normal(len(firm))

    features = {f"x{j}": column() for j in range(d)}
    return features | levels, sum(features.values()) + column()
