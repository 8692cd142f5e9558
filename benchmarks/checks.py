"""Checks of a benchmark's answer that are cheap at any size."""

import numpy as np


def assert_optimal(coef, intercept, X, y, *, alpha=0.0, weights=1.0, tolerance=1e-10):
    """The gradient of the ridge objective vanishes, for the coefficients and the intercept."""
    residual = weights * (y - X @ coef - intercept)
    lengths = np.sqrt((X * X).sum(axis=0) + alpha)
    gradient = np.append((residual @ X - alpha * coef) / lengths, residual.sum() / np.sqrt(len(y)))
    assert abs(gradient).max() < tolerance * np.linalg.norm(y)


def relative_gap(coef, X, y, alpha):
    """The Lasso's duality gap at the rescaled residual, as a share of the objective at w = 0. No intercept."""
    residual, l1 = y - X @ coef, alpha * len(y)
    dual = residual * min(1, l1 / abs(residual @ X).max())
    return (residual @ residual + 2 * l1 * abs(coef).sum() - 2 * dual @ y + dual @ dual) / (y @ y)
