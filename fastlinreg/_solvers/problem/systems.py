"""The linear systems that a ridge problem comes down to, and their solutions in the solver's units."""

from dataclasses import dataclass
from typing import NamedTuple

from ..._base import Floats, Indices, Mask


class LinearSystem(NamedTuple):
    """(X'X + alpha I) w = X'y, for some targets."""

    alpha: float
    targets: Indices  # columns of [X y]
    allowed: Mask | None = None  # the features that may have a coefficient; None for all


@dataclass(slots=True)
class Solution:
    """A row or entry for each target of a LinearSystem."""

    coef: Floats
    intercept: Floats
    rss: Floats  # residual sums of squares
    error: float | None  # the worst relative error in the scaled norm, where it can be estimated
    method: str
    excess: Indices | int | None = None  # see ColumnStats.bounded_penalty
    n_iter: int | None = None
    converged: bool = True
