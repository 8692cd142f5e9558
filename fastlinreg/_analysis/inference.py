"""Standard errors, tests and intervals."""

import math
import operator
from numbers import Integral
from typing import Any

import numpy as np

from .._base import AccuracyWarning, flag, warn
from .._data.moments import Moments
from .._data.readers import Reader
from .._data.sources import SideColumns, as_source, open_data, open_rows, side_columns_of
from .._solvers.problem import ROUNDING
from . import sandwich
from .orthonormal import Regression
from .summary import Inference

_COVARIANCES = ("classical", "HC0", "HC1", "HC2", "HC3", "cluster", "HAC")
_MIN_CLUSTERS_FOR_NORMAL = 30


def inference(
    X: Any,
    y: Any = None,
    *,
    sample_weight: Any = None,
    fit_intercept: bool = True,
    cov: str = "classical",
    groups: Any = None,
    max_lag: int | None = None,
    use_t: bool | None = None,
) -> Inference:
    """Least squares with standard errors, tests and intervals, as statsmodels' WLS gives them.

    Weights are precisions: each row of positive weight counts once. A categorical column's first
    level is its reference.

    Parameters
    ----------
    cov
        "classical" assumes independent errors of equal variance, and needs only Moments. "HC0" to "HC3"
        allow the variance to differ, "cluster" any correlation within `groups`, and "HAC" correlation
        between rows up to `max_lag` apart.
    groups
        A group id for each row, or the name of a column of X that holds them. A list of either
        clusters in several ways at once.
    max_lag
        By default, 4 (n / 100)^(2/9), rounded down (Newey and West, 1994).
    use_t
        Whether tests and intervals use Student's t, or the normal distribution. By default, classical
        errors and clusters in several ways use t. With clusters, it has one degree of freedom fewer
        than the fewest of them.
    """
    _check_options(cov, groups, max_lag)
    has_intercept, use_t = flag("fit_intercept", fit_intercept), None if use_t is None else flag("use_t", use_t)
    if isinstance(X, Moments):
        X = X._with_references(has_intercept)
    else:
        X, y, sample_weight = as_source(X, y, sample_weight)._with_references(has_intercept), None, None
    if cov == "classical":
        return infer(open_data(X, y, sample_weight), has_intercept, use_t=use_t)
    beside = None if groups is None or isinstance(X, Moments) else SideColumns(X, side_columns_of("groups", groups, X))
    reader = open_rows(beside.source if beside else X, y, sample_weight, f'cov="{cov}"')
    return infer(reader, has_intercept, cov, beside, None if max_lag is None else int(max_lag), use_t)


def infer(
    reader: Reader,
    has_intercept: bool,
    cov: str = "classical",
    groups: SideColumns | None = None,
    max_lag: int | None = None,
    use_t: bool | None = None,
) -> Inference:
    if reader.schema.n_targets > 1:
        raise ValueError(f"Inference takes one target at a time, and y has {reader.schema.n_targets}.")
    if not reader.has_rows and (reader.n_rows is None or np.isnan(reader.sums().products[-1, -1])):
        raise ValueError("Inference needs the number of rows and the spread of y. Give from_covariance n and var_y.")
    regression = Regression(reader, has_intercept)
    basis, n, rss = regression.basis, regression.sums.n_weighted or 0, float(regression.rss[0])
    if n <= basis.rank:
        raise NoFreedomError(
            f"There are no residual degrees of freedom: {n:,} rows are fitted exactly by {basis.rank:,} parameters, "
            "so the noise cannot be estimated. Use more rows or fewer features."
        )

    detail, dof = "", n - basis.rank
    if not reader.has_rows and 1e6 * ROUNDING * basis.stats.sum_squares[-1] > rss:
        message = "The fit is so close that Moments cannot resolve its residuals. Pass the rows, or a Source."
        warn(message, AccuracyWarning)
    if cov == "classical":
        covariance = np.eye(basis.rank) * (rss / (n - basis.rank))
    elif groups is not None:
        covariance, counts = sandwich.clustered(groups.attach(reader), regression, groups.keys, n)
        detail, dof = f" ({' by '.join(f'{count:,}' for count in counts)} groups)", min(counts) - 1
        use_t = len(counts) > 1 if use_t is None else use_t
        if not use_t and min(counts) < _MIN_CLUSTERS_FOR_NORMAL:
            warn(
                f"There are only {min(counts)} clusters, so tests by the normal distribution give p-values that are "
                "too small, and intervals that are too narrow. Pass use_t=True.",
                AccuracyWarning,
            )
    elif cov == "HAC":
        lag = int(4 * (n / 100) ** (2 / 9)) if max_lag is None else max_lag
        if lag >= n:
            raise ValueError(f"max_lag must be below the number of rows, {n:,}, not {lag:,}.")
        covariance, detail = sandwich.autocorrelated(reader, basis, lag), f" (lags up to {lag:,})"
    else:
        covariance = sandwich.heteroskedastic(reader, regression, cov, n)
    t_dof = dof if (cov == "classical" if use_t is None else use_t) else None
    return Inference(regression, covariance * (rss > 0), cov, detail, t_dof, _log_weights(reader, regression))


class NoFreedomError(ValueError):
    """The fit has no residual degrees of freedom."""


def _log_weights(reader: Reader, regression: Regression) -> float:
    """The sum of the weights' logarithms, which is part of the likelihood."""
    if not regression.sums.is_weighted:
        return 0.0
    if not reader.has_rows:
        return math.nan
    return float(reader.reduce(lambda block: np.log((w := block.weights())[w > 0]).sum(), operator.add))


def _check_options(cov: object, groups: object, max_lag: object) -> None:
    if not isinstance(cov, str) or cov not in _COVARIANCES:
        raise ValueError(f"cov must be one of {', '.join(_COVARIANCES)}, not {cov!r}.")
    if (cov == "cluster") != (groups is not None):
        raise ValueError('groups and cov="cluster" go together: give both or neither.')
    if max_lag is not None and cov != "HAC":
        raise ValueError('max_lag is only for cov="HAC".')
    if max_lag is not None and (max_lag is True or not isinstance(max_lag, Integral) or int(max_lag) < 0):
        raise ValueError(f"max_lag must be a whole number of at least 0, not {max_lag!r}.")
