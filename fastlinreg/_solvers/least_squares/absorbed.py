"""Least squares and ridge with fixed effects."""

from typing import Any

from ..._data.sources import effects_of, open_rows
from ..._models import Fit
from ..absorb import absorb_effects
from ..problem import ColumnStats, Effort, RidgeProblem
from .entry import fit_ridge
from .tall import TallSolver


def fit_absorbed(X: Any, y: Any, sample_weight: Any, absorb: Any, problem: RidgeProblem, effort: Effort) -> Fit:
    keyed = effects_of(X, y, sample_weight, absorb)
    absorbed = absorb_effects(keyed.attach(open_rows(keyed.source, None, None, "absorb")), keyed)
    within = problem._replace(fit_intercept=False, feature_errors=absorbed.feature_errors)
    solver = TallSolver(absorbed.reader, within, effort)
    solver.stats.standardise_like(ColumnStats.of(absorbed.raw, problem))
    return absorbed.completed(fit_ridge(absorbed.reader, within, effort, solver)[0], problem.fit_intercept)
