"""Checking covariances given by hand, and putting them in the form that the Gram pass yields."""

import numpy as np

from ..._base import Floats, whole_number
from ..blocks import Scaling, Schema
from ..columns.arrays import as_floats
from ..columns.dataframes import from_table
from ..columns.names import by_feature
from .sums import Sums

# On the scale of correlations: room for covariances that were computed in float32.
_TOLERANCE = 1e-6


def sums_from_covariance(
    cov_x: object, cov_xy: object, var_y: object, mean_x: object, mean_y: object, n: int | None
) -> tuple[Schema, Sums]:
    table = from_table("cov_x", cov_x)
    names = table.names if table else None
    xx, xy = as_floats("cov_x", cov_x), by_feature("cov_xy", cov_xy, names)
    if xx.ndim != 2 or xx.shape[0] != xx.shape[1] or not xx.size:
        raise ValueError(f"cov_x must be a square matrix, but its shape is {xx.shape}.")
    d = len(xx)
    if xy.ndim not in (1, 2) or len(xy) != d or not xy.size:
        raise ValueError(f"cov_xy must have a row for each of the {d} features, but its shape is {xy.shape}.")
    k = xy.size // d

    covariance = np.full((d + k, d + k), np.nan)  # what is not given stays unknown
    covariance[:d, :d], covariance[:d, d:], covariance[d:, :d] = xx, xy.reshape(d, k), xy.reshape(d, k).T
    if var_y is not None:
        np.fill_diagonal(covariance[d:, d:], _vector("var_y", as_floats("var_y", var_y), k))
    means = np.zeros((d + k, 2))
    if mean_x is not None:
        means[:d, 0] = _vector("mean_x", by_feature("mean_x", mean_x, names), d)
    if mean_y is not None:
        means[d:, 0] = _vector("mean_y", as_floats("mean_y", mean_y), k)
    _check_possible(covariance, d)

    n = None if n is None else whole_number("n", n)
    sums = Sums(n, n, 1.0, means, covariance / 2 + covariance.T / 2, Scaling.identity(d, k))
    sizes = np.fmax(abs(means[:, 0]), np.sqrt(covariance.diagonal()))
    sums = sums.in_units(Scaling.for_sizes(sizes, 1, d))
    weight = float(n or 1)
    return Schema(d, k, names, xy.ndim == 1, range(k)), sums._replace(weight=weight, products=weight * sums.products)


def _vector(argument: str, values: Floats, length: int) -> Floats:
    if values.ndim > 1 or values.size != length:
        raise ValueError(f"{argument} must have {length} value{'s' * (length > 1)}, but its shape is {values.shape}.")
    return values


def _check_possible(covariance: Floats, d: int) -> None:
    variances = covariance.diagonal()
    if (variances < 0).any():
        raise ValueError(f"{'cov_x' if (variances[:d] < 0).any() else 'var_y'} holds a negative variance.")
    spread = np.sqrt(np.where(variances > 0, variances, 1))
    correlation = covariance / spread / spread[:, None]
    among_x = correlation[:d, :d]
    if abs(among_x - among_x.T).max() > _TOLERANCE:
        raise ValueError("cov_x is not symmetric, so it is not a covariance matrix.")
    values, vectors = np.linalg.eigh(among_x)
    if values[0] < -_TOLERANCE:
        raise ValueError("cov_x is not positive semi-definite, so it is not a covariance matrix.")
    explained = (1 / (values + 2 * _TOLERANCE)) @ (vectors.T @ correlation[:d, d:]) ** 2
    if (explained > correlation.diagonal()[d:] + _TOLERANCE).any():
        raise ValueError("var_y is less than the variance that cov_x and cov_xy explain. Check all three.")
