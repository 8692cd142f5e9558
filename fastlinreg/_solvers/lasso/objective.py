"""The elastic net's penalty in the solver's units, and what every solver of it offers."""

from abc import ABC, abstractmethod
from copy import copy
from typing import NamedTuple

import numpy as np

from ..._base import Floats, Indices
from ..problem import ROUNDING, ColumnStats, LassoProblem

_TINY = float(np.finfo(float).tiny)


class Terms(NamedTuple):
    """The objective |r|^2 / 2 + sum(l1 |w| + l2 w^2 / 2), and the violation that each coordinate is allowed."""

    l1: Floats
    l2: Floats
    slack: Floats
    positive: bool


class Penalty:
    """One target's penalty at an alpha of 1. It carries the total weight, which the loss then need not."""

    def __init__(self, stats: ColumnStats, target: int, problem: LassoProblem) -> None:
        units_squared, exponents = stats.units()
        y_exponent = stats.scaling.targets[target - stats.d]
        factors = 1.0 if problem.penalty_factor is None else problem.penalty_factor
        with np.errstate(over="ignore", invalid="ignore"):
            self.unit = stats.weight * np.sqrt(units_squared)
            self.l2 = (1 - problem.l1_ratio) * factors * stats.weight * units_squared
            if not stats.scaling.is_identity:
                self.unit, self.l2 = np.ldexp(self.unit, exponents - y_exponent), np.ldexp(self.l2, 2 * exponents)
            self.l1 = problem.l1_ratio * factors * self.unit
        self.positive, is_constant = problem.unpenalised.positive, ~stats.varies
        if not (np.isfinite(self.l2) & np.isfinite(self.unit) & (self.unit > 0) | is_constant).all():
            raise ValueError("X and y are so large or small that the penalty does not fit in float64. Rescale them.")
        self.l1[is_constant], self.l2[is_constant] = np.inf, 0

    def at_infinity(self) -> "Level":
        """For a large enough alpha, only features without an l1 penalty may move."""
        limit = copy(self)
        limit.l1, limit.l2 = np.where(self.l1 > 0, np.inf, 0), np.zeros(len(self.l1))
        return Level(limit, 1.0, 0.0)

    def largest_alpha(self, gradient: Floats) -> float:
        """The least alpha that keeps every penalised coefficient at 0, given the gradient there."""
        correlations = np.maximum(gradient, 0) if self.positive else abs(gradient)
        with np.errstate(over="ignore"):
            largest = np.divide(correlations, self.l1, out=np.zeros(len(correlations)), where=self.l1 > 0).max()
        return float(min(largest, np.finfo(float).max))


class Level(NamedTuple):
    """A point on the path: the penalty at one alpha, with a tolerance. `terms` evaluates it for some features."""

    penalty: Penalty
    alpha: float
    tol: float

    def terms(self, columns: Indices | slice = slice(None)) -> Terms:
        penalty, alpha = self.penalty, max(self.alpha, _TINY)  # an infinite l1 stays infinite
        with np.errstate(over="ignore"):
            # Half of tol, so that the conditions still hold when someone else's rounding checks them.
            slack = alpha * self.tol / 2 * penalty.unit[columns]
            return Terms(alpha * penalty.l1[columns], alpha * penalty.l2[columns], slack, penalty.positive)


def with_rounding(terms: Terms, coef: Floats, norms: Floats, y_norm: float) -> Terms:
    """No slack can be less than the rounding error in the gradient. These features must include the support."""
    rounding = ROUNDING * (y_norm + float(abs(coef) @ norms))
    return Terms(terms.l1, terms.l2, np.maximum(terms.slack, rounding * norms), terms.positive)


class LassoSolver(ABC):
    """The coefficients for one target, which each call of `solve` takes as its starting point."""

    coef: Floats
    gradient: Floats  # X'r at `coef`, at least for every feature that is near its bound

    @abstractmethod
    def solve(self, level: Level, max_iter: int) -> tuple[int, bool]:
        """Return the iterations taken, and whether every feature now meets its optimality condition."""

    @abstractmethod
    def restart(self, coef: Floats) -> None: ...

    @abstractmethod
    def rss(self) -> float: ...

    def whole_gradient(self) -> Floats:
        return self.gradient


def duality_gaps(terms: Terms, coef: Floats, gradient: Floats, rss: Floats) -> Floats:
    """For each row, a bound on the objective's excess, from the residual scaled to be dual feasible."""
    l1, l2, _, positive = terms
    if not (live := np.isfinite(l1)).all():
        l1, l2, coef, gradient = l1[live], l2[live], coef[:, live], gradient[:, live]
    correlations = gradient - l2 * coef
    if not l1.all():  # the dual of a smooth objective has no constraint to scale into
        return np.asarray(correlations**2 @ np.divide(0.5, l2, out=np.zeros(len(l2)), where=l2 > 0))
    scale = 1 / ((correlations if positive else abs(correlations)) / l1).max(axis=1, initial=1.0)
    gaps = (1 - scale) ** 2 * (rss + coef**2 @ l2) / 2 + abs(coef) @ l1 - scale * (coef * correlations).sum(axis=1)
    return np.asarray(np.maximum(gaps, 0))
