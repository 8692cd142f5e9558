"""Whether the features that a Cholesky factor left out really depend on the others.

The Gram matrix shows only that they lie within about 1e-7 of the basis.
"""

from fractions import Fraction

import numpy as np

from ..._base import Floats
from ..._data.moments import Sums
from .factor import dependence_floor
from .refinement import Regressions

# Targets that would reveal a residual of this relative norm confirm the rank as far as the accuracy guarantee goes.
_MIN_DETECTABLE_RESIDUAL = 1e-10
_MAX_DENOMINATOR = 1000
# A number known less exactly than this matches some simple ratio by chance.
_MAX_UNCERTAINTY = 1e-9


def rank_is_confirmed(regressions: Regressions) -> bool:
    """After refinement: whether each dependent feature's residual on the basis is only rounding."""
    stats, factor = regressions.stats, regressions.factor
    m = factor.n_dependent
    if m == 0:
        return True
    squared_coef = regressions.coef[:m, factor.basis, 0] ** 2
    rss = regressions.rss[:m]
    if factor.penalty is not None:
        rss = rss + factor.penalty[factor.dependent] + squared_coef @ factor.penalty[factor.basis]
    tolerance = stats.rounding_floor + dependence_floor(stats) * factor.scale**2
    return bool((rss <= tolerance[factor.dependent] + squared_coef @ tolerance[factor.basis]).all())


def rank_is_plausible(regressions: Regressions, gram: Floats, sums: Sums) -> bool:
    """Without the rows: whether the dependencies look exact.

    They do if too few rows force them. Otherwise a dependent feature's residual must have no mean, and no
    correlation with the targets. Targets that are fitted closely would show none anyway, and then the columns
    must also combine in simple ratios, as dummies and totals do and as columns close by accident do not.
    """
    stats, factor, n_rows = regressions.stats, regressions.factor, sums.n_weighted
    m, rank = factor.n_dependent, factor.rank
    if m == 0 or (n_rows is not None and rank >= n_rows - stats.has_intercept):
        return True

    combinations, targets = regressions.coef[:m, factor.basis, 0], regressions.columns[m:]
    rounding = np.sqrt(stats.rounding_floor) + factor.rounding * factor.scale
    of_features = rounding[factor.dependent] + abs(combinations) @ rounding[factor.basis]
    of_targets = np.nan_to_num(stats.norms[targets]) + factor.largest * regressions.sizes[m:]
    correlations = (
        gram[np.ix_(targets, factor.dependent)].T - factor.lower[rank : rank + m] @ factor.lower[rank + m :].T
    )
    if (abs(correlations) > np.outer(of_features, of_targets)).any():
        return False
    if not stats.has_intercept:
        offsets = sums.means[factor.dependent, 0] - combinations @ sums.means[factor.basis, 0]
        if (abs(offsets) * np.sqrt(stats.weight) > of_features / factor.smallest).any():
            return False

    # A feature's residual meets a target's at an angle whose cosine is about 1 / sqrt(n).
    residual_sd = np.sqrt(np.nan_to_num(regressions.rss[m:]).clip(0) / (n_rows or np.inf))
    relative_rounding = (of_features / factor.scale[factor.dependent]).max()
    if (relative_rounding * of_targets < _MIN_DETECTABLE_RESIDUAL * residual_sd).any():
        return True

    errors = regressions.errors[:m] + of_features / factor.smallest
    uncertainties = np.outer(errors, 1 / factor.scale[factor.basis])
    present = abs(combinations) > uncertainties
    if not stats.scaling.is_identity:
        to_user = stats.scaling.features[factor.dependent, None] - stats.scaling.features[factor.basis]
        combinations, uncertainties = np.ldexp([combinations, uncertainties], to_user.clip(-100, 100))
    return all(map(_is_simple_ratio, abs(combinations[present]).tolist(), uncertainties[present].tolist()))


def _is_simple_ratio(value: float, uncertainty: float) -> bool:
    relative, ratio = uncertainty / value, max(value, 1 / value)
    if abs(ratio - round(ratio)) <= relative * ratio <= 1000 * _MAX_UNCERTAINTY:
        return True
    gap = abs(ratio - Fraction(ratio).limit_denominator(_MAX_DENOMINATOR))
    return gap <= relative * ratio <= _MAX_UNCERTAINTY
