"""Gradient descent: the public functions."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from ..._data.columns import as_floats
from ..._data.entry import open_data, schema_of
from ..._data.moments import Moments
from ..._data.options import flag, non_negative, positive_or_auto, starting_point, whole_number
from ..._data.source import Reader
from ..._data.sums import read_sums
from ..._types import Floats
from ..._warnings import AccuracyWarning, ConvergenceWarning, DivergenceError, warn
from ..design import Options, Solution
from ..least_squares import penalisable
from ..report import as_fit, in_user_units
from ..results import Fit, History
from ..routing import suits_gram
from ..tall import Tall
from .loss import Descent, Loss
from .on_gram import GramLoss

# Past this, a sweep over sparse rows is usually cheaper than a product with their Gram matrix.
_MAX_SPARSE_GRAM = 256


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class GDOperator:
    """One step of gradient descent as the affine map w -> Mw + b. Call it on w to take the step.

    Attributes
    ----------
    M, b, step_size
        The map, and the step that it takes. With k targets, b and w are k x d.
    max_step, best_step
        Descent converges for every step below `max_step`, and fastest at `best_step`.
    contraction
        The most that a step of `step_size` leaves of the distance to the solution.
    gram_cond
        The ratio of the extreme eigenvalues of X'X + alpha I. Without alpha, zero eigenvalues are left out.
    """

    __module__ = "fastlinreg"

    M: Floats
    b: Floats
    step_size: float
    max_step: float
    best_step: float
    contraction: float
    gram_cond: float

    def __call__(self, w: ArrayLike) -> Floats:
        coef = as_floats("w", w)
        if coef.shape != self.b.shape:
            raise ValueError(f"w must have the shape of b, {self.b.shape}, not {coef.shape}.")
        return coef @ self.M + self.b

    def __repr__(self) -> str:
        names = "step_size", "max_step", "best_step", "contraction", "gram_cond"
        return f"GDOperator({', '.join(f'{name}={getattr(self, name):.6g}' for name in names)})"


def gd_operator(
    X: Any,
    y: Any = None,
    *,
    alpha: float = 0.0,
    step_size: float | Literal["auto"] = "auto",
    sample_weight: Any = None,
    fit_intercept: bool = True,
) -> GDOperator:
    """The map of one step of `gradient_descent`: M = I - (2 step_size / n)(X'X + alpha I), b = (2 step_size / n) X'y.

    With an intercept, X and y are centred. A step that is too large is no error here: its `contraction` is 1 or more.
    """
    alpha, chosen = non_negative("alpha", alpha), positive_or_auto("step_size", step_size)
    options = Options(flag("fit_intercept", fit_intercept), polish=False)
    data = open_data(X, y, sample_weight)
    loss = _gram_loss(penalisable(data) if alpha else data, alpha, options)
    largest, smallest = loss.largest, loss.smallest
    step = loss.default_step() if chosen is None else loss.step_of(chosen)
    b = np.ldexp(step * loss.pulls, loss.of_labels[:, None] - loss.exponent)
    return GDOperator(
        M=np.eye(loss.design.d) - step * loss.gram,
        b=b[0] if schema_of(data).y_is_vector else b,
        step_size=chosen or loss.step_size_of(step),
        max_step=loss.step_size_of(2 / largest) if largest else math.inf,
        best_step=loss.step_size_of(2 / (largest + smallest) if largest else step),
        contraction=loss.rate(step, momentum=False),
        gram_cond=largest / smallest if smallest else math.inf if largest else 1.0,
    )


def gradient_descent(
    X: Any,
    y: Any = None,
    *,
    alpha: float = 0.0,
    step_size: float | Literal["auto"] = "auto",
    w0: ArrayLike | None = None,
    momentum: bool = False,
    tol: float = 1e-8,
    max_iter: int = 100_000,
    history: bool = False,
    sample_weight: Any = None,
    fit_intercept: bool = True,
) -> Fit:
    """Minimise (|y - Xw|^2 + alpha |w|^2) / n by steps of `step_size` times its gradient.

    With an intercept, descent is on centred data. With weights, n is their sum. The steps needed
    grow with the condition number of X'X, so give the columns similar sizes.

    Parameters
    ----------
    step_size
        "auto" is taken from the eigenvalues, and is safe. A step that would not converge raises
        `DivergenceError`.
    w0
        Where to start; 0 by default.
    momentum
        Nesterov's acceleration with restarts, which needs about the square root of the steps.
    tol, max_iter
        Stop when the gradient's norm is `tol` times its norm at w = 0, or warn after `max_iter`
        steps. `tol=0` takes exactly `max_iter` steps, without a warning.
    history
        Keep the start and every step's result in `history.coef`, and their losses in `history.loss`.
    """
    settings = Settings(alpha, step_size, momentum, tol, max_iter, history, fit_intercept)
    return fit_by_descent(open_data(X, y, sample_weight, once=True), settings, w0)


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
    intercepts, excess = design.intercepts(w * loss.units, design.targets), loss.excess if loss.excess.any() else None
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
        return _gram_loss(data, settings.alpha, settings.options)
    from .on_rows import RowLoss  # scipy.sparse is slow to import

    return RowLoss(data.collect(), settings.alpha, settings.options)


def _gram_loss(data: Reader | Moments, alpha: float, options: Options) -> GramLoss:
    sums, reader = (data._sums, None) if isinstance(data, Moments) else (read_sums(data), data)
    return GramLoss(Tall(schema_of(data).n_features, sums, reader, options), alpha)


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
