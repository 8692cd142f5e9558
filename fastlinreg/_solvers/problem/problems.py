"""What each model minimises, apart from the effort to be spent on it. All values here have been checked."""

from typing import Any, Literal, NamedTuple, TypeAlias

from ..._base import ConvergenceWarning, Floats, flag, non_negative, positive_or_auto, whole_number
from ..._data.blocks import Schema
from ..._data.columns.names import by_feature
from .arguments import check_alpha


class RidgeProblem(NamedTuple):
    """Ridge, and with alpha = 0 least squares."""

    alpha: float | Floats = 0.0  # or one for each target
    fit_intercept: bool = True
    positive: bool = False
    standardize: bool = False
    rcond: float | None = None
    mean_loss: bool = False  # alpha weighs against the mean squared error, as the Lasso's does
    drop_rounding: bool = False  # drop a direction that is only float32's rounding, rather than warn of it
    feature_errors: Floats | None = None  # the norm of the rounding in each computed feature

    @staticmethod
    def checked(alpha: Any, fit_intercept: Any, *, positive: Any = False, standardize: Any = False) -> "RidgeProblem":
        intercept, positive = flag("fit_intercept", fit_intercept), flag("positive", positive)
        return RidgeProblem(check_alpha(alpha), intercept, positive, flag("standardize", standardize))

    @property
    def is_penalised(self) -> bool:
        """Whether alpha is positive for every target."""
        return self.alpha > 0 if isinstance(self.alpha, float) else bool(self.alpha.all())


class LassoProblem(NamedTuple):
    """The elastic net."""

    unpenalised: RidgeProblem  # the intercept, the constraint and the units
    alpha: float
    l1_ratio: float
    penalty_factor: Floats | None = None

    @staticmethod
    def checked(unpenalised: RidgeProblem, alpha: Any, l1_ratio: Any, factors: Any, schema: Schema) -> "LassoProblem":
        if non_negative("l1_ratio", l1_ratio) > 1:
            raise ValueError(f"l1_ratio must be from 0 to 1, not {l1_ratio}.")
        if factors is not None:
            factors, d = by_feature("penalty_factor", factors, schema.feature_names), schema.n_features
            if factors.shape != (d,):
                raise ValueError(
                    f"penalty_factor must have one value for each of {d} features, not shape {factors.shape}."
                )
            non_negative("penalty_factor", factors.min())
        return LassoProblem(unpenalised, non_negative("alpha", alpha), float(l1_ratio), factors)

    @property
    def penalises_any(self) -> bool:
        """Whether a positive alpha would penalise any feature."""
        return self.penalty_factor is None or bool(self.penalty_factor.any())


class DescentProblem(NamedTuple):
    """Ridge by gradient descent, whose iterates depend on the step."""

    ridge: RidgeProblem
    step_size: float | None = None  # None to take it from the eigenvalues
    momentum: bool = False

    @staticmethod
    def checked(alpha: Any, fit_intercept: Any, step_size: Any, momentum: Any = False) -> "DescentProblem":
        ridge = RidgeProblem.checked(non_negative("alpha", alpha), fit_intercept)
        return DescentProblem(ridge, positive_or_auto("step_size", step_size), flag("momentum", momentum))


class KernelProblem(NamedTuple):
    """The fields are the arguments of `kernel_ridge`."""

    kernel: Any
    degree: float
    coef0: float
    fit_intercept: bool
    method: str
    n_centers: int
    seed: int
    alpha: float | Floats = 1.0
    gamma: float | None = None


class ValidationProblem(NamedTuple):
    """Ridge's error on held-out rows."""

    ridge: RidgeProblem
    n_folds: int | None  # None for leave-one-out


Problem: TypeAlias = RidgeProblem | LassoProblem | DescentProblem | KernelProblem | ValidationProblem


class Effort(NamedTuple):
    """How far to go, and what to report beside the model. It never changes the plan."""

    refine: bool | Literal["auto"] = "auto"
    extra_refinement: bool = True  # take a small problem beyond the accuracy guarantee, at the cost of a pass
    tol: float = 0.0  # this and max_iter stop the Lasso and gradient descent
    max_iter: int = 0
    want_rank: bool = True  # for ridge, it takes a factorisation of its own
    want_cond: bool = True  # beside the rank
    want_singular_values: bool = False
    want_duality_gap: bool = False
    want_history: bool = False
    convergence_warning: type[Warning] = ConvergenceWarning

    @staticmethod
    def iterative(tol: Any, max_iter: Any, **others: Any) -> "Effort":
        return Effort(tol=non_negative("tol", tol), max_iter=whole_number("max_iter", max_iter), **others)
