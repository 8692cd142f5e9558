"""Generated data for the benchmarks."""

import numpy as np


def labels(X, seed=1):
    random = np.random.default_rng(seed)
    return X @ random.standard_normal(X.shape[1]) + 3 + random.standard_normal(X.shape[0])


def gaussian(n, d):
    X = np.random.default_rng(0).standard_normal((n, d))
    return X, labels(X)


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
