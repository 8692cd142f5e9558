"""Generated problems."""

import numpy as np
import pandas as pd

import fastlinreg as flr


def gaussian(n, d, *, k=None, seed=0, noise=1.0):
    random = np.random.default_rng(seed)
    X = random.standard_normal((n, d)) + random.uniform(-3, 3, d)
    shape = () if k is None else (k,)
    return X, X @ random.standard_normal((d, *shape)) + 2 + noise * random.standard_normal((n, *shape))


def conditioned(n, d, condition, *, seed=0, noise=1e-3, spread=2):
    """Centred columns with about this condition number, then given offsets and sizes up to 10**spread."""
    random = np.random.default_rng(seed)
    rank = min(n - 1, d)
    left = random.standard_normal((n, rank))
    left = np.linalg.qr(left - left.mean(axis=0))[0]
    right = np.linalg.qr(random.standard_normal((d, rank)))[0]
    X = (left * np.geomspace(1, 1 / condition, rank)) @ right.T * np.sqrt(n)
    y = X @ random.standard_normal(d) + noise * random.standard_normal(n)
    return (X + random.uniform(-2, 2, d)) * 10 ** random.uniform(-spread, spread, d), y


def dummies(n, *levels, seed=0):
    random = np.random.default_rng(seed)
    return np.hstack([np.eye(count)[random.permutation(np.arange(n) % count)] for count in levels])


def in_batches(*arrays, size):
    return flr.source(lambda: (tuple(a[i : i + size] for a in arrays) for i in range(0, arrays[0].shape[0], size)))


def _misaligned(X):
    shifted = np.ndarray(X.shape, X.dtype, np.zeros(X.nbytes + 1, np.uint8), offset=1)
    shifted[...] = X
    return shifted


def _read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


def _inside_larger(X):
    larger = np.full((2 * len(X), *(3 * size for size in X.shape[1:])), np.nan)
    view = larger[::2, 1::3] if X.ndim == 2 else larger[::2]
    view[...] = X
    return view


# The same values, stored in other ways.
LAYOUTS = {
    "C": np.ascontiguousarray,
    "Fortran": np.asfortranarray,
    "strided": _inside_larger,
    "reversed": lambda X: np.flip(np.flip(X).copy()),
    "rows reversed": lambda X: X[::-1].copy()[::-1],
    "misaligned": _misaligned,
    "misaligned Fortran": lambda X: _misaligned(X.T).T,
    "big-endian": lambda X: X.astype(X.dtype.newbyteorder(">")),
    "read-only": _read_only,
    "long double": lambda X: X.astype(np.longdouble),
}


def correlated(n, d, *, k=None, seed=0, density=1.0):
    """Neighbouring columns correlated 0.8, of unequal sizes, and a label that depends on a few."""
    random = np.random.default_rng(seed)
    X = random.standard_normal((n, d))
    for j in range(1, d):
        X[:, j] = 0.8 * X[:, j - 1] + 0.6 * X[:, j]
    X = (X + 0.5) * random.uniform(0.5, 2, d) * (random.random((n, d)) < density)
    shape = () if k is None else (k,)
    return X, X[:, :: max(1, d // 5)][:, :5] @ random.normal(0, 2, (min(d, 5), *shape)) + 3 + random.standard_normal(
        (n, *shape)
    )


def mixed_table(n):
    """Two numbers, a text column, a number that stands for a category, and the label y."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "a": random.normal(0, 3, n).round(2),
            "colour": random.choice(["red", "green", "blue"], n),
            "size": random.choice([2, 9, 10], n),
            "b": random.normal(0, 1, n).round(3),
        }
    )
    signal = table["a"] - table["b"] + 4 * (table["colour"] == "red") + table["size"] % 3
    return table.assign(y=(1000 * (signal + random.standard_normal(n))).round(1))
