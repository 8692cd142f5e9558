"""The shortest of the solutions that dependent features allow.

Each dependent feature is a combination of the basis: a row of T. If u solves the problem on the
basis alone, so do the coefficients z on the dependent features and u - T'z on the basis, for any z.

"Shortest" is meant in the user's units, where columns may differ in size by many orders. A rounding
error in T that ties a large column to a small one would then pass for a cheap way to shorten the
small one's large coefficient. So the zeros of T are made exact, and kept so.
"""

import numpy as np
import scipy.linalg

from ..._base import Floats, Indices
from ..problem import EPS, ROUNDING, worst_ratio
from .refinement import Regressions

_MAX_ENTRY = 2.0


def minimum_norm_solution(found: Regressions) -> tuple[Floats, float]:
    """Return the targets' coefficients, and their worst relative error."""
    stats, factor = found.stats, found.factor
    m = factor.n_dependent
    basis, dependent = factor.basis.copy(), factor.dependent.copy()
    tableau = found.coef[:, basis, 0]  # T, and below it u for each target
    tableau[:m] = _without_noise(found, tableau[:m])

    squares, exponents = stats.units()
    exponents = exponents - (exponents[factor.features].max() + exponents[factor.features].min()) // 2
    units = np.ldexp(np.sqrt(squares), exponents.clip(-900, 900))
    with np.errstate(over="ignore", under="ignore"):
        # With no large entry in T, its normal equations are well conditioned.
        while abs(t := tableau[:m] * units[basis] / units[dependent, None]).max() > _MAX_ENTRY:
            _exchange(tableau, basis, dependent, *divmod(int(abs(t).argmax()), len(basis)))
        z = _share(t, tableau[m:] * units[basis]) / units[dependent]

        coef = np.zeros((len(z), stats.d))
        coef[:, dependent], coef[:, basis] = z, tableau[m:] - z @ tableau[:m]

        # An error in T moves z by that error times the coefficients, both in the user's units.
        sizes = np.log2(factor.scale[dependent] / units[dependent])[:, None] - np.log2(
            factor.scale[basis] / units[basis]
        )
        gains = np.where(tableau[:m] != 0, np.exp2(2 * sizes.clip(0, 200)), 0)
        moved = np.linalg.norm(abs(coef[:, basis] * factor.scale[basis]) @ gains.T, axis=1)
    errors = found.errors[m:] + worst_ratio(found.errors[:m], found.sizes[:m]) * moved
    errors += len(factor.features) ** 0.5 * ROUNDING * found.sizes[m:]
    norms = np.linalg.norm(coef * factor.scale, axis=1)
    return coef, worst_ratio(errors, np.maximum(norms, found.sizes[m:] / len(factor.features) ** 0.5))


def null_vectors(found: Regressions) -> Floats:
    """A row for each dependent or constant feature: a combination that is 0 in every row, with exact zeros."""
    factor, m = found.factor, found.factor.n_dependent
    outside = np.append(factor.dependent, np.setdiff1d(np.arange(found.stats.d), factor.features))
    null: Floats = (outside[:, None] == np.arange(found.stats.d)).astype(np.float64)
    null[:m, factor.basis] = -_without_noise(found, found.coef[:m, factor.basis, 0])
    return null


def effect_of_penalty(found: Regressions, penalty: Floats) -> float:
    """A bound on how far a penalty would move the shortest solution, relative to its scaled norm."""
    factor = found.factor
    involved = null_vectors(found)[: factor.n_dependent, factor.features].any(axis=0)
    with np.errstate(all="ignore"):
        shares = penalty[factor.features] / factor.scale[factor.features] ** 2
        # A move is shared among dependent features in the penalty's norm, which may be this far from the scaled one.
        obliqueness = np.sqrt(shares[involved].max() / shares[involved].min()) if involved.any() else 1.0
        return float(np.nan_to_num(obliqueness * shares.max() / factor.smallest**2, nan=np.inf))


def _without_noise(found: Regressions, combinations: Floats) -> Floats:
    """Zero the entries of T that the data cannot tell from 0, unless together they matter to the fit."""
    factor = found.factor
    m, scale = factor.n_dependent, factor.scale[factor.basis]
    if found.n_steps:
        inexact = np.sqrt(found.rss[:m])
    else:
        rounding_floor = np.sqrt(found.stats.rounding_floor)
        inexact = rounding_floor[factor.dependent] + abs(combinations) @ rounding_floor[factor.basis]
    blur = (inexact + found.errors[:m] + EPS**1.5 * found.sizes[:m])[:, None]
    doubtful = abs(combinations) * scale <= blur / factor.smallest
    effects = np.linalg.norm(np.where(doubtful, combinations, 0) @ factor.lower[: factor.rank], axis=1, keepdims=True)
    return np.where(np.where(effects <= 2 * blur, doubtful, abs(combinations) * scale <= blur), 0, combinations)


def _exchange(tableau: Floats, basis: Indices, dependent: Indices, row: int, column: int) -> None:
    """Swap a dependent feature with one of the basis, in place."""
    pivot_row, pivot = tableau[row].copy(), tableau[row, column]
    factors = tableau[:, column] / pivot
    removed = np.outer(factors, pivot_row)
    tableau -= removed
    tableau[abs(tableau) <= 8 * EPS * abs(removed)] = 0
    tableau[:, column] = factors
    tableau[row] = -pivot_row / pivot
    tableau[row, column] = 1 / pivot
    basis[column], dependent[row] = dependent[row], basis[column]


def _share(t: Floats, u: Floats) -> Floats:
    """For each row of u, the z that minimises |u - t'z|^2 + |z|^2, from the smaller side of t."""
    small = t if len(t) <= t.shape[1] else t.T
    factor = scipy.linalg.cho_factor(np.eye(len(small)) + small @ small.T, check_finite=False)
    if small is t:
        return np.asarray(scipy.linalg.cho_solve(factor, t @ u.T, check_finite=False).T, dtype=np.float64)
    return np.asarray((t @ scipy.linalg.cho_solve(factor, u.T, check_finite=False)).T, dtype=np.float64)
