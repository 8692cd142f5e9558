"""LinearRegression and Ridge."""

from abc import abstractmethod
from functools import cached_property
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from .._base import Floats, flag, non_negative, whole_number
from .._data.moments import Moments
from .._data.readers import Reader
from .._data.sources import open_data
from .._models import Fit
from .._solvers.least_squares import RidgeFit, fit_ridge
from .._solvers.plan import blas_policy
from .._solvers.problem import Effort, RidgeProblem, Triangle
from .._stored import public
from .base import LinearModel

_SOLVERS = ("auto", "svd", "cholesky", "lsqr", "sparse_cg", "sag", "saga", "lbfgs")
# A fit that needed no Moments still takes them for partial_fit, up to this many columns (8 MB).
_MAX_COLUMNS_KEPT = 1024


class _LeastSquares(LinearModel):
    positive: bool
    copy_X: bool
    tol: float
    _moments: Moments | None
    _has_rank = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to X (n x d) and y (n, or n x k), forgetting any earlier rows."""
        X, reader = self._training_rows(X, y, sample_weight)
        fit, triangle = self._solve(reader, reader.is_sparse)
        sums = reader.sums() if reader.schema.n_columns <= _MAX_COLUMNS_KEPT else reader.known_sums
        self._match_features(X, reset=True)
        self._moments = None if sums is None else Moments(reader.schema, sums)
        self._adopt(fit, triangle)
        return self

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add rows to those seen so far, and fit to them all. After an error, nothing has changed.

        Only the rows' Moments are kept, so there is no refinement. An `AccuracyWarning` says when
        that matters.
        """
        X, reader = self._training_rows(X, y, sample_weight)
        is_first = not hasattr(self, "_moments")
        if not is_first:
            self._match_features(X, reset=False)
        moments = Moments(reader.schema, reader.sums())
        if not is_first:
            if self._moments is None:
                raise ValueError(
                    "fit kept no Moments of so many features and targets, so partial_fit cannot add to it. "
                    "Use partial_fit on a new estimator, from the first batch on."
                )
            moments = self._moments + moments
        fit, triangle = self._solve(open_data(moments, None, None), reader.is_sparse)
        if is_first:
            self._match_features(X, reset=True)
        self._moments = moments
        self._adopt(fit, triangle)
        return self

    def _solve(self, reader: Reader, is_sparse: bool) -> RidgeFit:
        flag("copy_X", self.copy_X)
        non_negative("tol", self.tol)
        problem = RidgeProblem.checked(self._alpha(), self.fit_intercept, positive=self.positive)
        singular = self._has_rank and not is_sparse
        effort = Effort(want_rank=self._has_rank, want_singular_values=singular, convergence_warning=ConvergenceWarning)
        return fit_ridge(reader, problem._replace(drop_rounding=True), effort)

    @abstractmethod
    def _alpha(self) -> ArrayLike:
        """Check the estimator's own parameters, and return its penalty."""

    @abstractmethod
    def _adopt(self, fit: Fit, triangle: Triangle | None) -> None:
        """Set the fitted attributes."""


@public
class LinearRegression(_LeastSquares):
    """`flr.ols` as a replacement for scikit-learn's LinearRegression, with `partial_fit` added.

    `copy_X`, `tol` and `n_jobs` are accepted and have no effect: X is never changed, the rank is
    decided as in `flr.ols`, and `flr.threads` sets the threads.

    Attributes
    ----------
    coef_, intercept_, n_features_in_, feature_names_in_
        As in scikit-learn, but always float64.
    rank_, singular_
        The rank and singular values of the centred X; those past the rank are 0. Both are None
        after an iterative solver, and `singular_` is for sparse X. It is computed when first read.
    """

    _has_rank = True
    _singular: Triangle | Floats | None  # the Triangle until `singular_` is read

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        tol: float = 1e-6,
        n_jobs: int | None = None,
        positive: bool = False,
    ) -> None:
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.tol = tol
        self.n_jobs = n_jobs
        self.positive = positive

    def _alpha(self) -> float:
        return 0.0

    def _adopt(self, fit: Fit, triangle: Triangle | None) -> None:
        self._set_model(fit, flatten=False)
        self.rank_, self._singular = fit.rank, triangle
        self._n_singular = min(fit.n_rows or 0, self.n_features_in_)
        self.__dict__.pop("singular_", None)

    @cached_property
    def singular_(self) -> Floats | None:
        check_is_fitted(self)
        if isinstance(triangle := self._singular, Triangle):
            with blas_policy(len(triangle.matrix)):
                values = triangle.singular_values()
            self._singular = np.pad(values, (0, max(self._n_singular - len(values), 0)))
        return cast("Floats | None", self._singular)

    def __getstate__(self) -> dict[str, Any]:
        getattr(self, "singular_", None)  # which takes the place of the much larger triangle
        return super().__getstate__()


@public
class Ridge(_LeastSquares):
    """`flr.ridge` as a replacement for scikit-learn's Ridge, with `partial_fit` added.

    `copy_X`, `max_iter`, `tol`, `solver` and `random_state` are accepted and have no effect: X is
    never changed, and the method is chosen from the data and run to full accuracy.

    Attributes
    ----------
    coef_, intercept_, n_features_in_, feature_names_in_
        As in scikit-learn, but always float64.
    solver_
        The `method` of the fit.
    n_iter_
        For each target, the iterations of an iterative solver, or 1 after a direct one.
    """

    def __init__(
        self,
        alpha: ArrayLike = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-4,
        solver: str = "auto",
        positive: bool = False,
        random_state: Any = None,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.max_iter = max_iter
        self.tol = tol
        self.solver = solver
        self.positive = positive
        self.random_state = random_state

    def _alpha(self) -> ArrayLike:
        if self.solver not in _SOLVERS:
            raise ValueError(f"solver must be one of {', '.join(_SOLVERS)}, not {self.solver!r}.")
        if self.max_iter is not None:
            whole_number("max_iter", self.max_iter)
        return self.alpha

    def _adopt(self, fit: Fit, triangle: Triangle | None) -> None:
        self._set_model(fit)
        self.solver_ = fit.method
        self.n_iter_ = np.full(np.size(fit.intercept), fit.n_iter or 1)
