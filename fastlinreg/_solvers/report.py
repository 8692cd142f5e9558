"""Turning Solutions into models in the user's units, and warning where they fall short."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._data.entry import schema_of
from .._data.moments import Moments
from .._data.reader import Reader
from .._types import Floats, Indices
from .._warnings import WORTH_A_WARNING, AccuracyWarning, ConvergenceWarning, warn
from .design import Design, worst_ratio
from .jobs import Job, Solution
from .results import Fit
from .route import Route


class Models(NamedTuple):
    """Linear models, one to a row, and the worst that can be said of how they were found."""

    coef: Floats
    intercept: Floats
    mse: Floats
    r2: Floats
    error: float | None
    method: str
    n_iter: int | None
    converged: bool
    has_intercept: bool

    def take(self, rows: Indices) -> "Models":
        return self._replace(coef=self.coef[rows], intercept=self.intercept[rows], mse=self.mse[rows], r2=self.r2[rows])


def solve_targets(route: Route, alpha: float | Floats) -> Models:
    """A model for each target, with one alpha or its own."""
    design = route.design
    targets = design.targets
    if isinstance(alpha, float):
        return in_user_units(design, route.solve([Job(alpha, targets)]), targets)
    jobs = [Job(value, targets[alpha == value]) for value in np.unique(alpha).tolist()]
    solved = np.concatenate([job.targets for job in jobs])
    return in_user_units(design, route.solve(jobs), solved).take(np.argsort(solved))


def in_user_units(design: Design, solutions: Sequence[Solution], targets: Indices) -> Models:
    """`targets` names the column of [X y] for each row of the solutions in turn."""
    if len(solutions) == 1:
        return _convert(design, solutions[0], targets)
    models, start = [], 0
    for solution in solutions:
        models.append(_convert(design, solution, targets[start : start + len(solution.coef)]))
        start += len(solution.coef)
    return stack(models)


def stack(models: Sequence[Models]) -> Models:
    if len(models) == 1:
        return models[0]
    coef, intercept, mse, r2, errors, methods, iterations, converged, _ = zip(*models, strict=True)
    return Models(
        np.concatenate(coef),
        np.concatenate(intercept),
        np.concatenate(mse),
        np.concatenate(r2),
        None if None in errors else max(errors),
        max(methods, key=_rung),
        None if None in iterations else max(iterations),
        all(converged),
        models[0].has_intercept,
    )


def as_fit(
    models: Models, data: Reader | Moments, n_rows: int | None, rank: int | None = None, cond: float | None = None
) -> Fit:
    """`models` has a row for each of the data's targets."""
    schema = schema_of(data)
    single, rounding = schema.y_is_vector, 0.0 if isinstance(data, Moments) else data.rounding
    return Fit(
        coef=models.coef[0] if single else models.coef,
        intercept=models.intercept.item() if single else models.intercept,
        mse=models.mse.item() if single else models.mse,
        r2=models.r2.item() if single else models.r2,
        n_rows=n_rows,
        feature_names=schema.feature_names,
        method=models.method,
        n_passes=0 if isinstance(data, Moments) else data.n_passes,
        rank=rank,
        cond=cond,
        error_estimate=None if models.error is None else models.error + rounding,
        n_iter=models.n_iter,
        converged=models.converged,
        n_dropped=0 if isinstance(data, Moments) else data.n_dropped,
        _recipe=schema.recipe,
        _has_intercept=models.has_intercept,
    )


def warn_if_short(models: Models, *, had_rows: bool, convergence: type[Warning] = ConvergenceWarning) -> None:
    if not models.converged:
        warn(
            f"{models.method} stopped after {models.n_iter} iterations without converging, so the coefficients may "
            "be far off. Columns are nearly dependent: centre those far from 0, fit an intercept, or raise alpha.",
            convergence,
        )
    if models.error is not None and models.error > WORTH_A_WARNING:
        size = f"by {models.error:.0e} of their size" if models.error < 1 else "entirely"
        remedy = (
            "Drop or combine such columns, or use ridge."
            if had_rows
            else "One pass cannot resolve that: fit on the rows or a Source, and leave refinement on."
        )
        cause = "the columns are nearly dependent, or explain almost nothing of y"
        warn(f"The coefficients may be wrong {size}: {cause}. {remedy}", AccuracyWarning)


def _rung(method: str) -> tuple[bool, bool]:
    return "qr" in method, "refinement" in method


def _convert(design: Design, solution: Solution, targets: Indices) -> Models:
    coef, intercept, error = solution.coef, solution.intercept, solution.error
    squares = [0.0 if left < 0 else left for left in solution.residual_squares.tolist()]
    mse = np.array([left / design.weight for left in squares])
    pairs = zip(squares, design.squares[targets].tolist(), strict=True)
    r2 = np.array([1 - left / total if total != 0 else 1.0 for left, total in pairs])

    if design.exponents is not None or solution.excess is not None:
        exponents = design.all_exponents()
        change = exponents[targets, None] - exponents[: design.d] - (0 if solution.excess is None else solution.excess)
        with np.errstate(over="ignore", under="ignore"):
            coef, intercept = np.ldexp(coef, change), np.ldexp(intercept, exponents[targets])
            mse = np.ldexp(mse, 2 * exponents[targets])
        if not (np.isfinite(coef).all() and np.isfinite(intercept).all()):
            raise ValueError("The coefficients are too large for float64. Rescale X or y.")
        scale = design.lengths[: design.d]
        lost = abs((np.ldexp(coef, -change) - solution.coef) * scale).max(axis=1)
        if worst_ratio(lost, abs(solution.coef * scale).max(axis=1)) > WORTH_A_WARNING:
            raise ValueError("The coefficients are too small for float64. Rescale X or y.")
    has_intercept = design.remainder is not None
    return Models(coef, intercept, mse, r2, error, solution.method, solution.n_iter, solution.converged, has_intercept)
