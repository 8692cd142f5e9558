"""Checks the built extension against NumPy. ci/package runs it on the installed wheel, outside the checkout."""

import numpy as np
import regressions
from numpy.testing import assert_allclose, assert_raises_regex

random = np.random.default_rng(0)
Xs, ys, coefs = random.standard_normal((4, 30, 3)), random.standard_normal((4, 30)), np.empty((3, 4)).T
Xs[3, :, 2] = Xs[3, :, 0]
assert regressions.fit_each(Xs, ys, coefs) == 2
assert_allclose(coefs, [np.linalg.lstsq(X, y)[0] for X, y in zip(Xs, ys, strict=True)])

X, y, G, w = Xs[0], ys[0], np.zeros((3, 3)), np.zeros(3)
regressions.lasso(X, np.zeros(3), G, y @ X, w, 0)
assert_allclose(w, coefs[0])

regressions.descend(np.eye(3) - G / 100, y @ X / 100, w := np.zeros(6)[::2], 500)
assert_allclose(w, coefs[0])

w = np.zeros(3)
assert regressions.learn(np.tile(X, (20, 1)), np.tile(X[:, 0], 20), w, 0.05) == 600
assert_allclose(w, [1, 0, 0], atol=1e-9)

regressions.smooth(X, X[:5], y[:5], K := np.empty((5, 30)).T, out := np.empty(30))
assert_allclose(K, np.exp(-0.5 * ((X[:, None] - X[:5]) ** 2).sum(axis=2)))
assert_allclose(out, K @ y[:5])

for function, *arguments in [
    (regressions.fit_each, Xs, ys[:, :29], coefs),
    (regressions.lasso, X, np.zeros(2), G, w, w, 0),
    (regressions.lasso, X, np.zeros(3), G, w[:2], w, 0),
    (regressions.descend, G, y, w, 1),
    (regressions.learn, X, y[:5], w, 0.1),
    (regressions.smooth, X, X[:4], y[:5], K, out),
    (regressions.smooth, X, X[:5], y[:4], K, out),
]:
    assert_raises_regex(ValueError, "must", function, *arguments)
print("The Cython extension works.")
