"""Answers found another way: exact and high-precision arithmetic on the stored values."""

from fractions import Fraction

import mpmath
import numpy as np

DIGITS = 120


def whole_numbers(values):
    """An array as Python integers, and the power of two that they are to be multiplied by."""
    fractions, exponents = np.frexp(np.asarray(values, dtype=float))
    least = int(exponents[fractions != 0].min(initial=0))
    mantissas = np.ldexp(fractions, 53).astype(np.int64).astype(object)
    return mantissas << np.where(fractions != 0, exponents - least, 0).astype(object), Fraction(2) ** (least - 53)


def exact_moments(Z, weights=None, centred=True):
    """The total weight, the means and the sums of products of Z's columns, as Fractions."""
    Z, unit = whole_numbers(Z)
    weights, weight_unit = whole_numbers(np.ones(len(Z)) if weights is None else weights)
    total, sums, products = weights.sum(), weights @ Z, (Z.T * weights) @ Z
    means = sums * (unit / total)
    if centred:
        products = (products * total - np.outer(sums, sums)) * Fraction(1, total)
    return total * weight_unit, means, products * (unit * unit * weight_unit)


def exact_fit(X, y, *, sample_weight=None, fit_intercept=True, alpha=0.0):
    """The ridge or least-squares coefficients and intercept; of minimum norm, where there are many."""
    X = np.asarray(X, dtype=float)
    n, d = X.shape
    if d > n + 8 and sample_weight is None:
        return _exact_wide_fit(X, y, fit_intercept, alpha)
    _, means, products = exact_moments(np.column_stack([X, y]), sample_weight, fit_intercept)
    with mpmath.workdps(DIGITS):
        products, means = _to_mpf(products), _to_mpf(means)
        coef = _solve_minimum_norm(products[:d, :d], products[:d, d], alpha)
        return coef.astype(float), float(means[d] - means[:d] @ coef) if fit_intercept else 0.0


def _exact_wide_fit(X, y, fit_intercept, alpha):
    n, d = X.shape
    Z, unit = whole_numbers(np.column_stack([X, y]))
    sums = Z.sum(axis=0) if fit_intercept else np.zeros(d + 1, dtype=object)
    Z, unit = n * Z - sums, unit / n
    with mpmath.workdps(2 * DIGITS):
        dual = _solve_minimum_norm(_to_mpf(Z[:, :d] @ Z[:, :d].T * unit**2), _to_mpf(Z[:, d] * unit), alpha)
        coef, means = dual @ Z[:, :d] * _to_mpf(np.array([unit]))[0], _to_mpf(sums * unit)
        return coef.astype(float), float(means[d] - means[:d] @ coef)


def _to_mpf(fractions):
    return np.vectorize(lambda f: mpmath.mpf(f.numerator) / f.denominator, otypes=[object])(fractions)


def _solve_minimum_norm(gram, right, alpha):
    """The minimum-norm solution is ridge's as alpha goes to 0, and there are digits enough to go there."""
    size = len(gram)
    least = min((value for value in gram.diagonal() if value > 0), default=1)
    system = np.column_stack([gram + np.eye(size, dtype=int) * (alpha or least * mpmath.mpf(10) ** -55), right])
    for j in range(size):
        system[j] /= system[j, j]
        others = np.arange(size) != j
        system[others] -= np.outer(system[others, j], system[j])
    return system[:, -1]


def scaled_columns(X, sample_weight=None, fit_intercept=True):
    """The weighted, centred columns at unit length, and their lengths."""
    X = np.asarray(X, dtype=float)
    weights = np.ones(len(X)) if sample_weight is None else np.asarray(sample_weight, dtype=float)
    for _ in range(2 * fit_intercept):
        X = X - np.average(X, axis=0, weights=weights)
    X = X * np.sqrt(weights)[:, None]
    lengths = np.linalg.norm(X, axis=0)
    return X / np.where(lengths > 0, lengths, 1), lengths


def relative_error(coef, X, y, **problem):
    """The error that the accuracy guarantee speaks of: relative, each coefficient times its column's norm."""
    exact, _ = exact_fit(X, y, **problem)
    _, lengths = scaled_columns(X, problem.get("sample_weight"), problem.get("fit_intercept", True))
    return np.linalg.norm((coef - exact) * lengths) / np.linalg.norm(exact * lengths)


def worst_violation(
    coef, intercept, X, y, alpha, *, l1_ratio=1.0, penalty_factor=1.0, sample_weight=None, positive=False, scale=1.0
):
    """How far an elastic net's optimality conditions are from holding, as a share of alpha.

    `scale` holds the features' standard deviations, if the penalty is on standardised ones.
    """
    weights = np.ones(len(y)) if sample_weight is None else sample_weight
    gradient = (weights * (y - X @ coef - intercept)) @ X / weights.sum() / scale
    l1, l2 = (alpha * share * np.asarray(penalty_factor) for share in (l1_ratio, 1 - l1_ratio))
    at_zero = (gradient if positive else abs(gradient)) - l1
    return np.where(coef == 0, at_zero, abs(gradient - l2 * coef * scale - l1 * np.sign(coef))).max() / alpha
