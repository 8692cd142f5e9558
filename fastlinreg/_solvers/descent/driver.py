"""Running a descent: choosing the loss and a safe step, and judging where it ended."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..._data.entry import schema_of
from ..._data.moments import Moments
from ..._data.options import flag, non_negative, positive_or_auto, starting_point, whole_number
from ..._data.reader import Reader
from ..._types import Floats
from ..._warnings import AccuracyWarning, ConvergenceWarning, DivergenceError, warn
from ..jobs import Options, Solution
from ..least_squares import penalisable
from ..report import as_fit, in_user_units
from ..results import Fit, History
from ..routing import suits_gram
from ..tall import Tall
from .loss import Descent, Loss
from .on_gram import GramLoss

# Past this, a sweep over sparse rows is usually cheaper than a product with their Gram matrix.
_MAX_SPARSE_GRAM = 256


class Settings:
    def __init__(
        self, alpha: Any, step_size: Any, momentum: Any, tol: Any, max_iter: Any, history: Any, fit_intercept: Any
    ) -> None:
        self.alpha, self.step_size = non_negative("alpha", alpha), positive_or_auto("step_size", step_size)
        self.momentum, self.history = flag("momentum", momentum), flag("history", history)
        self.tol, self.max_iter = non_negative("tol", tol), whole_number("max_iter", max_iter)
        self.options = Options(flag("fit_intercept", fit_intercept), refine=False)


def fit_by_descent(
    data: Reader | Moments, settings: Settings, w0: ArrayLike | None, convergence: type[Warning] = ConvergenceWarning
) -> Fit:
    schema = schema_of(data)
    start = starting_point(w0, schema.coef_shape, schema.feature_names)
    loss = _loss(penalisable(data) if settings.alpha else data, settings)
    design, tol = loss.design, settings.tol
    step, most_momentum = _safe_step(loss, settings)
    to_user = loss.of_labels - loss.exponent

    states, converged, balanced = [], True, True
    for i, target in enumerate(design.targets.tolist()):
        state = loss.start(target, np.zeros(design.d), history=settings.history)
        at_zero = state.downhill.copy()
        if start is not None:
            with np.errstate(over="ignore", invalid="ignore"):
                state = loss.start(target, np.ldexp(start[i], -to_user[i]), history=settings.history)
            if not math.isfinite(state.slope):
                raise ValueError("w0 is too large: the gradient there overflows.")
        reference = at_zero if at_zero.any() else state.downhill.copy()
        enough = tol * float(np.linalg.norm(reference))
        loss.descend(target, state, step, most_momentum, enough if tol else -1.0, settings.max_iter)
        converged &= state.slope <= enough
        balanced &= _balanced(loss, state.downhill, reference, tol)
        states.append(state)

    n_iter = max(state.n_steps for state in states)
    if tol and not converged:
        faster = "" if settings.momentum else "set momentum=True, "
        message = f"Gradient descent did not converge in {n_iter:,} steps, so the coefficients may be far off. "
        warn(message + f"Give the columns similar sizes, {faster}raise max_iter, or use flr.ridge.", convergence)
    elif tol and not balanced:
        message = "The gradient is within tol only because some columns are tiny beside others, and their coefficients "
        warn(message + "may be far off. Give the columns similar sizes, or use flr.ridge.", AccuracyWarning)

    w = np.array([state.w for state in states])
    squares = np.array([state.loss - loss.alpha * (state.w @ state.w) for state in states])
    method = "gradient descent" + "+momentum" * settings.momentum
    with np.errstate(over="ignore"):
        intercepts = design.intercepts(np.ldexp(w, -loss.excess), design.targets)
    excess = loss.excess if loss.excess.any() else None
    solution = Solution(w, intercepts, squares, None, method, excess, n_iter, converged)
    fit = as_fit(in_user_units(design, [solution], design.targets), data, _n_rows(data))
    fit.step_size, fit._rate = settings.step_size or loss.step_size_of(step), loss.rate(step, settings.momentum)
    fit.history = _history(loss, states, schema.y_is_vector) if settings.history else None
    return fit


def _n_rows(data: Reader | Moments) -> int | None:
    return data.n if isinstance(data, Moments) else data.n_rows


def _loss(data: Reader | Moments, settings: Settings) -> Loss:
    if isinstance(data, Moments) or (
        data.schema.n_features <= _MAX_SPARSE_GRAM if data.is_sparse else suits_gram(data)
    ):
        return GramLoss(Tall.of(data, settings.options), settings.alpha)
    from .on_rows import RowLoss  # scipy.sparse is slow to import

    return RowLoss(data.collect(), settings.alpha, settings.options, 0 if settings.tol else settings.max_iter)


def _safe_step(loss: Loss, settings: Settings) -> tuple[float, float]:
    """The step, and the most momentum that is safe with it."""
    if settings.step_size is None:
        if settings.momentum and (curvature := loss.curvature()):
            return 1 / curvature, 1.0
        return loss.default_step(), 0.0
    step = loss.step_of(settings.step_size)
    curvature = loss.curvature(step)
    if not 0 < step < math.inf or (curvature and not loss.step_size_of(2 / curvature)):
        raise ValueError(f'step_size={settings.step_size:.6g} is out of all proportion to X. Rescale X, or use "auto".')
    if curvature and settings.step_size >= (limit := loss.step_size_of(2 / curvature)) * (1 - 1e-12):
        raise DivergenceError(
            f"step_size={settings.step_size:.6g} does not converge on this data: it must be below {limit:.6g}. "
            f'Try {limit / 2:.2g}, or "auto".'
        )
    # A step past 1 / curvature flips the steepest direction's error and leaves the share `flip` of it.
    # Momentum m makes that at most flip (1 + 2 m), which must stay below 1.
    flip = step * curvature - 1
    most_momentum = min(1.0, (1 / flip - 1) / 4) if flip > 0 else 1.0
    return step, most_momentum if settings.momentum else 0.0


def _balanced(loss: Loss, downhill: Floats, reference: Floats, tol: float) -> bool:
    """Whether the gradient would be small with the columns scaled to one length, too."""
    lengths = np.sqrt(np.where(np.isfinite(loss.design.noise), loss.squares, np.inf))
    if not lengths.all():  # its squares underflowed
        return False
    return bool(np.linalg.norm(downhill / lengths) <= max(tol, 1e-8) ** 0.5 * np.linalg.norm(reference / lengths))


def _history(loss: Loss, states: list[Descent], single: bool) -> History:
    """A target that has converged stays where it is while others go on."""
    steps = np.arange(max(state.n_steps for state in states) + 1)
    trails = np.stack([np.concatenate(s.trail or [])[np.minimum(steps, s.n_steps)] for s in states], axis=1)
    with np.errstate(over="ignore", under="ignore"):
        losses = np.ldexp(trails[..., -1] / loss.design.weight, 2 * loss.of_labels)
        coef = np.ldexp(trails[..., :-1], (loss.of_labels - loss.exponent)[:, None])
    return History(losses[:, 0], coef[:, 0]) if single else History(losses, coef)
