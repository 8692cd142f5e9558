"""The minimum-norm solution of a rank-deficient problem, from a basic solution (Björck, 1996, chapter 2).

Each dependent feature is a combination of the basis: a row of T. If u solves the problem on the
basis alone, so do the coefficients z on the dependent features and u - T'z on the basis, for any z.

The norm is taken in the user's units, where columns may differ in size by many orders. A rounding
error in T that ties a large column to a small one would then pass for a cheap way to shrink the
small one's large coefficient. So the zeros of T are made exact, and kept so.
"""

import numpy as np
import scipy.linalg

from ..._base import Floats, Indices
from ..problem import EPS, ROUNDING, worst_ratio
from .refinement import Regressions

_MAX_TABLEAU_ENTRY = 2.0
_MAX_ROUNDING_OVER_RESIDUAL = 100


def minimum_norm_solution(regressions: Regressions) -> tuple[Floats, float]:
    """Return the targets' coefficients, and their worst relative error."""
    stats, factor = regressions.stats, regressions.factor
    m = factor.n_dependent
    basis, dependent = factor.basis.copy(), factor.dependent.copy()
    tableau = regressions.coef[:, basis, 0]  # T, and below it u for each target
    tableau[:m] = _with_exact_zeros(regressions, tableau[:m])

    factors, exponents = stats.units()
    exponents = exponents - (exponents[factor.features].max() + exponents[factor.features].min()) // 2
    units = np.ldexp(np.sqrt(factors), exponents.clip(-900, 900))
    with np.errstate(over="ignore", under="ignore"):
        # With no large entry in T, its normal equations are well conditioned (Gu and Eisenstat, 1996).
        while abs(t := tableau[:m] * units[basis] / units[dependent, None]).max() > _MAX_TABLEAU_ENTRY:
            _exchange(tableau, basis, dependent, *divmod(int(abs(t).argmax()), len(basis)))
        z = _dependent_coef(t, tableau[m:] * units[basis]) / units[dependent]

        coef = np.zeros((len(z), stats.d))
        coef[:, dependent], coef[:, basis] = z, tableau[m:] - z @ tableau[:m]

        # An error in T moves z by that error times the coefficients, both in the user's units.
        sizes = np.log2(factor.scale[dependent] / units[dependent])
        sizes = sizes[:, None] - np.log2(factor.scale[basis] / units[basis])
        gains = np.where(tableau[:m] != 0, np.exp2(2 * sizes.clip(0, 200)), 0)
        moved = np.linalg.norm(abs(coef[:, basis] * factor.scale[basis]) @ gains.T, axis=1)
    errors = regressions.errors[m:] + worst_ratio(regressions.errors[:m], regressions.sizes[:m]) * moved
    errors += len(factor.features) ** 0.5 * ROUNDING * regressions.sizes[m:]
    norms = np.linalg.norm(coef * factor.scale, axis=1)
    return coef, worst_ratio(errors, np.maximum(norms, regressions.sizes[m:] / len(factor.features) ** 0.5))


def null_vectors(regressions: Regressions) -> Floats:
    """A row for each dependent or constant feature: a combination that is 0 in every row, with exact zeros."""
    factor, m = regressions.factor, regressions.factor.n_dependent
    outside = np.append(factor.dependent, np.setdiff1d(np.arange(regressions.stats.d), factor.features))
    null: Floats = (outside[:, None] == np.arange(regressions.stats.d)).astype(np.float64)
    null[:m, factor.basis] = -_with_exact_zeros(regressions, regressions.coef[:m, factor.basis, 0])
    return null


def effect_of_penalty(regressions: Regressions, penalty: Floats) -> float:
    """A bound on how far a penalty would move the minimum-norm solution, relative to its scaled norm."""
    factor = regressions.factor
    involved = null_vectors(regressions)[: factor.n_dependent, factor.features].any(axis=0)
    with np.errstate(all="ignore"):
        ratios = penalty[factor.features] / factor.scale[factor.features] ** 2
        # A move is shared among dependent features in the penalty's norm, which may be this far from the scaled one.
        obliqueness = np.sqrt(ratios[involved].max() / ratios[involved].min()) if involved.any() else 1.0
        return float(np.nan_to_num(obliqueness * ratios.max() / factor.smallest**2, nan=np.inf))


def _with_exact_zeros(regressions: Regressions, combinations: Floats) -> Floats:
    """Zero the entries of T that the data cannot tell from 0, unless together they matter to the fit."""
    factor = regressions.factor
    m, sizes = factor.n_dependent, abs(combinations) * factor.scale[factor.basis]
    rounding = np.sqrt(regressions.stats.rounding_floor)
    residual_norms = rounding[factor.dependent] + abs(combinations) @ rounding[factor.basis]
    if regressions.n_steps:  # with few rows, most of the rounding may lie along the basis, and little be left
        left = np.sqrt(regressions.rss[:m])
        residual_norms = np.clip(residual_norms, left, _MAX_ROUNDING_OVER_RESIDUAL * left)
    tolerance = (residual_norms + regressions.errors[:m] + EPS**1.5 * regressions.sizes[:m])[:, None]
    is_small = sizes <= tolerance / factor.smallest
    effects = np.linalg.norm(np.where(is_small, combinations, 0) @ factor.lower[: factor.rank], axis=1, keepdims=True)
    return np.where(np.where(effects <= 2 * tolerance, is_small, sizes <= tolerance), 0, combinations)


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


def _dependent_coef(t: Floats, u: Floats) -> Floats:
    """For each row of u, the z that minimises |u - t'z|^2 + |z|^2, from the smaller side of t."""
    small = t if len(t) <= t.shape[1] else t.T
    factor = scipy.linalg.cho_factor(np.eye(len(small)) + small @ small.T, check_finite=False)
    solved = scipy.linalg.cho_solve(factor, t @ u.T if small is t else u.T, check_finite=False)
    return np.asarray(solved if small is t else t @ solved, dtype=np.float64).T
