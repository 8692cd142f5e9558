"""The one way in to gradient descent: it picks a safe step, descends, and checks the result."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from ..._base import AccuracyWarning, DivergenceError, Floats, warn
from ..._data.readers import Reader
from ..._models import Fit, History
from ..plan import Shape, first_answer
from ..problem import DescentProblem, Effort, RidgeProblem, Solution, as_fit, in_user_units, starting_point
from .loss import Descent, Loss, Schedule
from .on_gram import GramLoss


def _on_rows(reader: Reader, problem: RidgeProblem, effort: Effort) -> Loss:
    from .on_rows import RowLoss  # scipy.sparse is slow to import

    return RowLoss(reader, problem, effort)


SOLVERS: dict[str, Callable[[Reader, RidgeProblem, Effort], Loss]] = {"gram": GramLoss, "rows": _on_rows}


def fit_by_descent(reader: Reader, problem: DescentProblem, effort: Effort, w0: ArrayLike | None) -> Fit:
    schema = reader.schema
    start = starting_point(w0, schema.coef_shape, schema.feature_names)
    loss = first_answer(SOLVERS, Shape.of(reader), problem, reader, problem.ridge, effort._replace(refine=False))
    stats, tol = loss.stats, effort.tol
    step, max_momentum = _safe_step(loss, problem)
    to_user = loss.target_exponents - loss.exponent

    states, converged, converged_if_scaled = [], True, True
    for i, target in enumerate(stats.targets.tolist()):
        state = loss.start(target, np.zeros(stats.d), history=effort.want_history)
        at_zero = state.neg_gradient.copy()
        if start is not None:
            with np.errstate(over="ignore", invalid="ignore"):
                state = loss.start(target, np.ldexp(start[i], -to_user[i]), history=effort.want_history)
            if not math.isfinite(state.gradient_norm):
                raise ValueError("w0 is too large: the gradient there overflows.")
        reference = at_zero if at_zero.any() else state.neg_gradient.copy()
        gradient_tol = tol * float(np.linalg.norm(reference))
        loss.descend(target, state, Schedule(step, max_momentum, gradient_tol if tol else -1.0, effort.max_iter))
        converged &= state.gradient_norm <= gradient_tol
        converged_if_scaled &= _is_small_if_scaled(loss, state.neg_gradient, reference, tol)
        states.append(state)

    n_iter = max(state.n_steps for state in states)
    if tol and not converged:
        faster = "" if problem.momentum else "set momentum=True, "
        message = f"Gradient descent did not converge in {n_iter:,} steps, so the coefficients may be far off. "
        message += f"Give the columns similar sizes, {faster}raise max_iter, or use flr.ridge."
        warn(message, effort.convergence_warning)
    elif tol and not converged_if_scaled:
        warn(
            "The gradient is within tol only because some columns are tiny beside others, and their coefficients "
            "may be far off. Give the columns similar sizes, or use flr.ridge.",
            AccuracyWarning,
        )

    w = np.array([state.w for state in states])
    rss = np.array([state.loss - loss.alpha * (state.w @ state.w) for state in states])
    method = "gradient descent" + "+momentum" * problem.momentum
    with np.errstate(over="ignore"):
        intercepts = stats.intercepts(np.ldexp(w, -loss.excess), stats.targets)
    excess = loss.excess if loss.excess.any() else None
    solution = Solution(w, intercepts, rss, None, method, excess, n_iter, converged)
    fit = as_fit(in_user_units(stats, [solution], stats.targets), reader)
    fit.step_size, fit._rate = problem.step_size or loss.step_size_of(step), loss.rate(step, problem.momentum)
    fit.history = _history(loss, states, schema.y_is_vector) if effort.want_history else None
    return fit


def _safe_step(loss: Loss, problem: DescentProblem) -> tuple[float, float]:
    """The step, and the most momentum that is safe with it."""
    if problem.step_size is None:
        if problem.momentum and (curvature := loss.curvature()):
            return 1 / curvature, 1.0
        return loss.default_step(), 0.0
    step = loss.step_of(problem.step_size)
    curvature = loss.curvature(step)
    if not 0 < step < math.inf or (curvature and not loss.step_size_of(2 / curvature)):
        raise ValueError(f'step_size={problem.step_size:.6g} is out of all proportion to X. Rescale X, or use "auto".')
    if curvature and problem.step_size >= (limit := loss.step_size_of(2 / curvature)) * (1 - 1e-12):
        message = f"step_size={problem.step_size:.6g} does not converge on this data: it must be below {limit:.6g}. "
        raise DivergenceError(message + f'Try {limit / 2:.2g}, or "auto".')
    # A step past 1 / curvature multiplies the error along the top eigenvector by -flip.
    # Momentum m makes that at most flip (1 + 2 m), which must stay below 1.
    flip = step * curvature - 1
    max_momentum = min(1.0, (1 / flip - 1) / 4) if flip > 0 else 1.0
    return step, max_momentum if problem.momentum else 0.0


def _is_small_if_scaled(loss: Loss, neg_gradient: Floats, reference: Floats, tol: float) -> bool:
    """Whether the gradient would be small with the columns scaled to unit norm, too."""
    norms = np.sqrt(np.where(loss.stats.varies, loss.diagonal, np.inf))
    if not norms.all():  # a sum of squares underflowed
        return False
    return bool(np.linalg.norm(neg_gradient / norms) <= max(tol, 1e-8) ** 0.5 * np.linalg.norm(reference / norms))


def _history(loss: Loss, states: list[Descent], y_is_vector: bool) -> History:
    """A target that has converged stays where it is while others go on."""
    steps = np.arange(max(state.n_steps for state in states) + 1)
    rows = np.stack([np.concatenate(s.history or [])[np.minimum(steps, s.n_steps)] for s in states], axis=1)
    with np.errstate(over="ignore", under="ignore"):
        losses = np.ldexp(rows[..., -1] / loss.stats.weight, 2 * loss.target_exponents)
        coef = np.ldexp(rows[..., :-1], (loss.target_exponents - loss.exponent)[:, None])
    return History(losses[:, 0], coef[:, 0]) if y_is_vector else History(losses, coef)
