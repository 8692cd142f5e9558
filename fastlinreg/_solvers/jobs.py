"""What solvers are asked for, and what they return."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from .._data.options import flag
from .._types import Floats, Indices, Mask


@dataclass(slots=True)
class Options:
    fit_intercept: bool
    positive: bool = False
    standardize: bool = False
    rcond: float | None = None
    refine: bool | Literal["auto"] = "auto"
    describe: bool = True  # find the rank and condition of X, which for ridge takes a factor of its own
    polish: bool = True  # refine a small problem beyond the promise, at the cost of a pass
    mean_loss: bool = False  # alpha weighs against the mean squared error, as the Lasso's does
    drop_rounding: bool = False  # drop a direction that is only float32's rounding, rather than warn of it

    @classmethod
    def checked(cls, fit_intercept: object, *, positive: object = False, standardize: object = False) -> "Options":
        return cls(flag("fit_intercept", fit_intercept), flag("positive", positive), flag("standardize", standardize))


class Job(NamedTuple):
    """One system to solve."""

    alpha: float
    targets: Indices  # columns of [X y]
    allowed: Mask | None = None  # the features that may have a coefficient; None for all


@dataclass(slots=True)
class Solution:
    """The answer to a Job, with a row or entry for each of its targets."""

    coef: Floats
    intercept: Floats
    residual_squares: Floats
    error: float | None  # the worst relative error in the scaled norm, where it can be estimated
    method: str
    excess: Indices | int | None = None  # see Design.bounded_penalty
    n_iter: int | None = None
    converged: bool = True
