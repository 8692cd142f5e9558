"""Whether the features that a Cholesky factor left out really depend on the others.

The Gram matrix shows only that they lie within about 1e-7 of the basis.
"""

from fractions import Fraction

import numpy as np

from ..._base import Floats
from ..._data.moments import Sums
from .factor import dependence_floor
from .refinement import Regressions

# Factorized that would show a remainder of this relative length vouch for all that the promise covers.
_WOULD_SHOW = 1e-10
_MAX_DENOMINATOR = 1000
# A number known less exactly than this matches some simple ratio by chance.
_MAX_UNCERTAINTY = 1e-9


def confirmed(found: Regressions) -> bool:
    """After refinement: is what the basis leaves of each dependent feature mere rounding?"""
    stats, factor = found.stats, found.factor
    m = factor.n_dependent
    if m == 0:
        return True
    weights = found.coef[:m, factor.basis, 0] ** 2
    left = found.rss[:m]
    if factor.penalty is not None:
        left = left + factor.penalty[factor.dependent] + weights @ factor.penalty[factor.basis]
    allowed = stats.rounding_floor + dependence_floor(stats) * factor.scale**2
    return bool((left <= allowed[factor.dependent] + weights @ allowed[factor.basis]).all())


def plausible(found: Regressions, gram: Floats, sums: Sums) -> bool:
    """Without rows to ask: do the dependencies look like the exact kind?

    They do if too few rows force them. Otherwise neither the means nor the labels may show a trace
    of a remainder. Factorized with little noise would show none anyway, and then the columns must also
    combine in simple ratios, as dummies and totals do and as columns close by accident do not.
    """
    stats, factor, n_rows = found.stats, found.factor, sums.n_weighted
    m, rank = factor.n_dependent, factor.rank
    if m == 0 or (n_rows is not None and rank >= n_rows - stats.has_intercept):
        return True

    combinations, targets = found.coef[:m, factor.basis, 0], found.columns[m:]
    blur = np.sqrt(stats.rounding_floor) + factor.rounding * factor.scale
    of_features = blur[factor.dependent] + abs(combinations) @ blur[factor.basis]
    of_targets = np.nan_to_num(stats.norms[targets]) + factor.largest * found.sizes[m:]
    traces = gram[np.ix_(factor.dependent, targets)] - factor.lower[rank : rank + m] @ factor.lower[rank + m :].T
    if (abs(traces) > np.outer(of_features, of_targets)).any():
        return False
    if not stats.has_intercept:
        offsets = sums.means[factor.dependent, 0] - combinations @ sums.means[factor.basis, 0]
        if (abs(offsets) * np.sqrt(stats.weight) > of_features / factor.smallest).any():
            return False

    # A remainder meets the labels' residual at an angle whose cosine is about 1 / sqrt(n).
    rounding_floor = np.sqrt(np.nan_to_num(found.rss[m:]).clip(0) / (n_rows or np.inf))
    if ((of_features / factor.scale[factor.dependent]).max() * of_targets < _WOULD_SHOW * rounding_floor).any():
        return True

    errors = found.errors[:m] + of_features / factor.smallest
    uncertainties = np.outer(errors, 1 / factor.scale[factor.basis])
    present = abs(combinations) > uncertainties
    if not stats.scaling.is_identity:
        to_user = stats.scaling.features[factor.dependent, None] - stats.scaling.features[factor.basis]
        combinations, uncertainties = np.ldexp([combinations, uncertainties], to_user.clip(-100, 100))
    return all(map(_is_simple, abs(combinations[present]).tolist(), uncertainties[present].tolist()))


def _is_simple(value: float, uncertainty: float) -> bool:
    relative, ratio = uncertainty / value, max(value, 1 / value)
    if abs(ratio - round(ratio)) <= relative * ratio <= 1000 * _MAX_UNCERTAINTY:
        return True
    gap = abs(ratio - Fraction(ratio).limit_denominator(_MAX_DENOMINATOR))
    return gap <= relative * ratio <= _MAX_UNCERTAINTY
