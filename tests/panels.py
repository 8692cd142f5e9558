"""Panels, and their exact fits with a dummy for every level."""

from fractions import Fraction

import numpy as np

LAYOUTS = ["one", "crossed", "three", "nested", "repeated", "disconnected", "chain", "ring", "age"]


def levels(layout, n, random):
    i, a, b = np.arange(n), random.integers(n // 6, size=n), random.integers(5, size=n)
    return {
        "one": [a],
        "crossed": [a, b],
        "three": [b, a, random.integers(3, size=n)],
        "nested": [a, a // 3, b],
        "repeated": [a, b, 7 - b],
        "disconnected": [a, b % 2 + 2 * (a % 3)],
        "chain": [np.where(i < 16, 100 + i // 2, a), np.where(i < 15, 100 + (i + 1) // 2, b)],
        "ring": [i // 4, (i + 2) % n // 4],
        "age": [a, b, b - a % 4],
    }[layout]


def panel(layout, seed=0, n=60, d=3, k=None):
    """X, y and the levels. The features are correlated with the effects."""
    random = np.random.default_rng(seed)
    codes = levels(layout, n, random)
    Z = random.standard_normal((n, d + (k or 1)))
    for own in codes:
        Z += 3 * random.standard_normal((np.ptp(own) + 1, Z.shape[1]))[own - own.min()]
    Y = Z[:, :d] @ random.standard_normal((d, k or 1)) + Z[:, d:]
    return Z[:, :d].copy(), Y if k else Y[:, 0], codes


def dummies(codes):
    return np.hstack([own[:, None] == np.unique(own) for own in codes]).astype(float)


def exact_slopes(X, y, codes, weights=None, alpha=0):
    """By Gaussian elimination in rational numbers, and the norms of the features once the dummies are eliminated."""
    rational = np.vectorize(Fraction, otypes=[object])
    D, (n, d) = dummies(codes), X.shape
    Z, m = np.column_stack([D.astype(int).astype(object), rational(X), rational(y)]), D.shape[1]
    gram = (Z.T * rational(np.ones(n) if weights is None else weights)) @ Z
    for j in range(m + d):
        if j == m:
            norms = np.sqrt(gram.diagonal()[m:-1].astype(float))
            gram[range(m, m + d), range(m, m + d)] += Fraction(alpha)
        if gram[j, j]:
            gram[j] /= gram[j, j]
            for i in range(min(j, m), len(gram)):
                if i != j and gram[i, j]:
                    gram[i, j:] -= gram[i, j] * gram[j, j:]
    return gram[m:-1, -1].astype(float), norms


def slope_error(coef, *problem, **options):
    exact, norms = exact_slopes(*problem, **options)
    return np.linalg.norm((coef - exact) * norms) / np.linalg.norm(exact * norms)
