"""ElasticNet and Lasso."""

from typing import Any, Self

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.exceptions import ConvergenceWarning

from .._base import flag, non_negative
from .._data.readers import Reader
from .._solvers.lasso import LassoFit, fit_lasso, warn_unless_optimal
from .._solvers.problem import Effort, LassoProblem, RidgeProblem
from .._stored import public
from .base import LinearModel

_NO_LIMIT = 10**9


def effort_for(tol: float, max_iter: int | None) -> Effort:
    """Violations within t alpha leave a duality gap within about t times the target's variance.

    That is what scikit-learn's tol bounds. Going further than it asks costs next to nothing.
    """
    tol, max_iter = min(non_negative("tol", tol) / 2, 1e-6), _NO_LIMIT if max_iter is None else max_iter
    return Effort.iterative(tol, max_iter, want_duality_gap=True, convergence_warning=ConvergenceWarning)


class PenalisedModel(LinearModel):
    """What the Lasso's estimators share, with and without cross-validation."""

    positive: bool
    copy_X: bool
    selection: str
    tol: float
    max_iter: int | None

    def _problem(self, reader: Reader, alpha: Any, l1_ratio: Any) -> LassoProblem:
        flag("copy_X", self.copy_X)
        if self.selection not in ("cyclic", "random"):
            raise ValueError(f'selection must be "cyclic" or "random", not {self.selection!r}.')
        unpenalised = RidgeProblem.checked(0.0, self.fit_intercept, positive=self.positive)._replace(drop_rounding=True)
        return LassoProblem.checked(unpenalised, alpha, l1_ratio, None, reader.schema)

    def _effort(self) -> Effort:
        return effort_for(self.tol, self.max_iter)

    def _adopt(self, found: LassoFit, effort: Effort, *, is_warm: bool = False) -> None:
        fit, single = found.fit, len(found.n_iter) == 1
        with np.errstate(all="ignore"):
            variances = fit.mse / (1 - np.asarray(fit.r2))
        warn_unless_optimal(fit.converged or bool((found.duality_gaps <= self.tol * variances).all()), effort)
        self._set_model(fit)
        n_iter = [max(0 if is_warm else 1, count) for count in found.n_iter]
        self.n_iter_ = n_iter[0] if single else n_iter
        self.dual_gap_ = found.duality_gaps[0] if single else found.duality_gaps


@public
class ElasticNet(PenalisedModel):
    """`flr.lasso` as a replacement for scikit-learn's ElasticNet.

    `tol` bounds the duality gap, as there. `precompute`, `copy_X`, `selection` and `random_state`
    are accepted and have no effect.

    Attributes
    ----------
    coef_, sparse_coef_, intercept_, dual_gap_, n_iter_, n_features_in_, feature_names_in_
        As in scikit-learn, but always float64.
    """

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        precompute: Any = False,
        max_iter: int | None = 1000,
        copy_X: bool = True,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.copy_X = copy_X
        self.tol = tol
        self.warm_start = warm_start
        self.positive = positive
        self.random_state = random_state
        self.selection = selection

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Fit to X (n x d) and y (n, or n x k). Input is always checked, which costs nothing here."""
        X, reader = self._training_rows(X, y, sample_weight)
        problem, effort, start = self._problem(reader, self.alpha, self.l1_ratio), self._effort(), None
        if flag("warm_start", self.warm_start) and hasattr(self, "coef_"):
            start = np.atleast_2d(np.asarray(self.coef_, dtype=np.float64))
            if start.shape != (reader.schema.n_targets, reader.schema.n_features):
                shape = np.shape(self.coef_)
                raise ValueError(f"warm_start cannot go on from coef_ of shape {shape}: the data's differs.")
        found = fit_lasso(reader, problem, effort, start)
        self._match_features(X, reset=True)
        self._adopt(found, effort, is_warm=start is not None)
        return self

    @property
    def sparse_coef_(self) -> Any:
        return csr_matrix(np.atleast_2d(self.coef_))


@public
class Lasso(ElasticNet):
    """`flr.lasso` as a replacement for scikit-learn's Lasso: an `ElasticNet` with `l1_ratio=1`."""

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        precompute: Any = False,
        copy_X: bool = True,
        max_iter: int | None = 1000,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        super().__init__(
            alpha,
            l1_ratio=1.0,
            fit_intercept=fit_intercept,
            precompute=precompute,
            max_iter=max_iter,
            copy_X=copy_X,
            tol=tol,
            warm_start=warm_start,
            positive=positive,
            random_state=random_state,
            selection=selection,
        )
