"""Gradient descent: the public functions."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from ..._base import Floats, flag
from ..._data.columns.arrays import as_floats
from ..._data.sources import open_data
from ..._models import Fit
from ..._stored import public
from ..problem import DescentProblem, Effort
from .entry import fit_by_descent
from .on_gram import GramLoss


@public
@dataclass(frozen=True, slots=True, eq=False, match_args=False, repr=False)
class GDOperator:
    """One step of gradient descent as the affine map w -> Mw + b. Call it on w to take the step.

    Attributes
    ----------
    M, b, step_size
        The map, and the step that it takes. With k targets, b and w are k x d.
    max_step, best_step
        Descent converges for every step below `max_step`, and fastest at `best_step`.
    contraction
        The worst-case factor by which a step of `step_size` multiplies the distance to the solution.
    gram_cond
        The ratio of the extreme eigenvalues of X'X + alpha I. Without alpha, zero eigenvalues are left out.
    """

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
    problem, reader = DescentProblem.checked(alpha, fit_intercept, step_size), open_data(X, y, sample_weight)
    loss, chosen = GramLoss(reader, problem.ridge, Effort(extra_refinement=False)), problem.step_size
    largest, smallest = loss.largest, loss.smallest
    step = loss.default_step() if chosen is None else loss.step_of(chosen)
    b = np.ldexp(step * loss.correlations, loss.target_exponents[:, None] - loss.exponent)
    return GDOperator(
        M=np.eye(loss.stats.d) - step * loss.gram,
        b=b[0] if reader.schema.y_is_vector else b,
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
    problem = DescentProblem.checked(alpha, fit_intercept, step_size, momentum)
    effort = Effort.iterative(tol, max_iter, want_history=flag("history", history))
    return fit_by_descent(open_data(X, y, sample_weight, once=True), problem, effort, w0)
