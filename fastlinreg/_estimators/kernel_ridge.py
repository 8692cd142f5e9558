"""KernelRidge and KernelRidgeCV."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import kernel_metrics, pairwise_kernels

from .._base import Floats, non_negative
from .._selection.kernel_ridge import validate_kernel
from .._solvers.kernel_ridge.arguments import KERNELS, kernel_problem
from .._solvers.kernel_ridge.entry import checked_rows, fit_kernel
from .._solvers.kernel_ridge.functions import CustomKernel, as_points
from .._solvers.kernel_ridge.model import KernelFit
from .._solvers.problem import Effort, check_alpha
from .._stored import public
from .base import Regressor

_EFFORT = Effort(convergence_warning=ConvergenceWarning)


class _KernelModel(Regressor):
    kernel: Any

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = isinstance(self.kernel, str) and self.kernel == "precomputed"
        return tags

    def _adopt(self, X: Any, fit: KernelFit) -> None:
        self._match_features(X, reset=True)
        fit._inputs = fit._inputs._replace(input_names=None)  # scikit-learn checks the names
        self._fit, self.dual_coef_, self.X_fit_ = fit, fit.dual_coef, fit.centers

    def _predict(self, X: Any) -> Floats:
        fit = self._fit
        if self.dual_coef_ is not fit.dual_coef:  # the user has set it
            fit = replace(fit, dual_coef=np.asarray(self.dual_coef_, dtype=np.float64))
        return fit.predict(X)


@public
class KernelRidge(_KernelModel):
    """`flr.kernel_ridge` as a replacement for scikit-learn's KernelRidge.

    It is exact, and needs no n x n matrix where one would not fit. Kernels that `flr.kernel_ridge`
    lacks come from scikit-learn. As there, a callable takes two rows and `kernel_params`.

    Attributes
    ----------
    dual_coef_, X_fit_, n_features_in_, feature_names_in_
        As in scikit-learn, but float64, and `X_fit_` is a copy.
    """

    def __init__(
        self,
        alpha: ArrayLike = 1,
        *,
        kernel: str | Callable[..., float] = "linear",
        gamma: float | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
    ) -> None:
        self.alpha = alpha
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to X (n x d) and y (n, or n x k)."""
        alpha, gamma = check_alpha(self.alpha), None if self.gamma is None else non_negative("gamma", self.gamma)
        problem = kernel_problem(self._kernel(), self.degree, self.coef0, False, "auto", None, 0)
        X, reader = self._training_rows(X, y, sample_weight)
        self._adopt(X, fit_kernel(reader, problem._replace(alpha=alpha, gamma=gamma), _EFFORT))
        if self.X_fit_ is None:
            self.X_fit_ = as_points(checked_rows(reader)).copy()
        return self

    def _kernel(self) -> Any:
        if callable(self.kernel):
            parameters = self.kernel_params or {}
        elif self.kernel in (*KERNELS, "polynomial"):
            return self.kernel.replace("polynomial", "poly")
        elif self.kernel in kernel_metrics():
            parameters = {"coef0": self.coef0} | ({} if self.gamma is None else {"gamma": self.gamma})
        else:
            names = ", ".join(kernel_metrics())
            raise ValueError(f"kernel must be a function, precomputed or one of {names}, not {self.kernel!r}.")
        return CustomKernel(partial(pairwise_kernels, metric=self.kernel, filter_params=True, **parameters), True)


@public
class KernelRidgeCV(_KernelModel):
    """`flr.kernel_ridge_cv` as a scikit-learn estimator.

    Attributes
    ----------
    alpha_, gamma_
        The chosen values.
    alphas_, mse_
        The alphas tried, descending, and their held-out errors at `gamma_`.
    dual_coef_, intercept_, X_fit_, n_features_in_, feature_names_in_
        The model: `X_fit_` holds its centres, and is None for a precomputed kernel.
    """

    def __init__(
        self,
        alphas: ArrayLike = 20,
        *,
        gammas: ArrayLike | None = None,
        cv: Any = None,
        kernel: str | Callable[[Any, Any], Any] = "rbf",
        degree: float = 3,
        coef0: float = 1.0,
        fit_intercept: bool = False,
        method: str = "auto",
        n_centers: int | None = None,
        seed: int = 0,
    ) -> None:
        self.alphas = alphas
        self.gammas = gammas
        self.cv = cv
        self.kernel = kernel
        self.degree = degree
        self.coef0 = coef0
        self.fit_intercept = fit_intercept
        self.method = method
        self.n_centers = n_centers
        self.seed = seed

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Choose alpha and gamma on X (n x d) and y (n, or n x k), and fit with them."""
        problem = kernel_problem(
            self.kernel, self.degree, self.coef0, self.fit_intercept, self.method, self.n_centers, self.seed
        )
        if self.cv is None:
            (X, reader), folds = self._training_rows(X, y, sample_weight), None
        else:
            X, reader, folds = self._training_folds(X, y, sample_weight, self.cv)
        found = validate_kernel(reader, folds, problem, _EFFORT, self.alphas, self.gammas)
        self._adopt(X, found.fit)
        self.alpha_, self.gamma_, self.alphas_, self.mse_ = found.alpha, found.gamma, found.alphas, found.mse
        self.intercept_ = found.fit.intercept
        return self
