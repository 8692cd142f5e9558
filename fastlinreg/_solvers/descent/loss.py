"""The loss that descent minimises, and its limits on the step.

Descent depends on the features' relative sizes, so it cannot work in the Gram pass's units, which
differ by column. It divides all features by one power of two, which for ordinary data is 1.
Here a step is on the summed loss: w <- w + step * neg_gradient.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._base import Floats
from ..._runtime import require_memory
from ..problem import ColumnStats


class Schedule(NamedTuple):
    step: float
    max_momentum: float
    gradient_tol: float  # stop at a gradient of this norm,
    max_steps: int  # or after this many steps in all


@dataclass(slots=True)
class Descent:
    """One target's progress."""

    w: Floats
    neg_gradient: Floats  # X'(y - Xw) - alpha w
    loss: float  # |y - Xw|^2 + alpha |w|^2
    previous: Floats  # where the last step would have ended without momentum
    k: int = 0  # the steps since the momentum was last restarted
    n_steps: int = 0
    history: list[Floats] | None = None  # blocks of rows [w, loss]

    @property
    def gradient_norm(self) -> float:
        return math.sqrt(np.einsum("i,i", self.neg_gradient, self.neg_gradient))

    def record(self, rows: Floats) -> None:
        assert self.history is not None
        require_memory(3 * self.n_steps * len(self.w), "The history", "Lower max_iter, or leave history off.")
        self.history.append(rows)


class Loss(ABC):
    def __init__(self, stats: ColumnStats, alpha: float | Floats) -> None:
        assert isinstance(alpha, float)
        self.stats, scaling = stats, stats.scaling
        varies = stats.sum_squares[: stats.d] > 0
        self.exponent = int(scaling.features[varies].max()) if varies.any() else 0
        self.target_exponents = scaling.targets
        self.excess = self.exponent - scaling.features
        # Each feature's scale relative to the Gram pass. A constant one is 0 in both, and its ratio might overflow.
        self.units = np.ldexp(1.0, np.where(varies, -self.excess, 0))
        self.alpha = _ldexp(alpha, -2 * self.exponent - scaling.weight)
        if self.alpha > 2.0**500:
            raise ValueError("alpha is too large beside the squares of X for descent. Rescale X, or use flr.ridge.")
        self.diagonal = stats.sum_squares[: stats.d] * self.units**2 + self.alpha

    def step_of(self, step_size: float) -> float:
        return _ldexp(2 * step_size / self.stats.weight, 2 * self.exponent)

    def step_size_of(self, step: float) -> float:
        return _ldexp(step * self.stats.weight / 2, -2 * self.exponent)

    def start(self, target: int, w: Floats, *, history: bool = False) -> Descent:
        neg_gradient, loss = self.evaluate(target, w)
        return Descent(w.copy(), neg_gradient, loss, w.copy(), history=[np.append(w, loss)[None]] if history else None)

    def rate(self, step: float, momentum: bool) -> float | None:
        """The factor by which a step multiplies the error, where the whole spectrum is known."""
        return None

    @abstractmethod
    def evaluate(self, target: int, w: Floats) -> tuple[Floats, float]:
        """The negative gradient and the loss at w, for a column of [X y]."""

    @abstractmethod
    def default_step(self) -> float:
        """The best fixed step, or as near to it as is safe."""

    @abstractmethod
    def curvature(self, step: float | None = None) -> float:
        """The largest eigenvalue of X'X + alpha I, or a bound on it that is tight enough to judge `step` by."""

    @abstractmethod
    def descend(self, target: int, state: Descent, schedule: Schedule) -> None:
        """Advance the state until the schedule stops it."""


def _ldexp(value: float, exponent: int) -> float:
    with np.errstate(over="ignore", under="ignore"):
        return float(np.ldexp(value, exponent))
