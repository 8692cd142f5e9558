"""ElasticNet and Lasso."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.exceptions import ConvergenceWarning

from .._data.options import flag, non_negative
from .._data.reader import Reader
from .._solvers.jobs import Options
from .._solvers.lasso.api import LassoFit, check_settings, fit_lasso, warn_unless
from .._solvers.lasso.objective import Settings
from .base import LinearModel

_NO_LIMIT = 10**9


class PenalisedModel(LinearModel):
    """What the Lasso's estimators share, with and without cross-validation."""

    positive: bool
    copy_X: bool
    selection: str
    tol: float
    max_iter: int | None

    def _options(self) -> Options:
        flag("copy_X", self.copy_X)
        if self.selection not in ("cyclic", "random"):
            raise ValueError(f'selection must be "cyclic" or "random", not {self.selection!r}.')
        return replace(Options.checked(self.fit_intercept, positive=self.positive), drop_rounding=True)

    def _settings(self, reader: Reader, l1_ratio: Any) -> Settings:
        # Violations within t alpha leave a duality gap within about t times the labels' variance,
        # which is what scikit-learn's tol bounds. Going further than it asks costs next to nothing.
        tol = min(non_negative("tol", self.tol) / 2, 1e-6)
        max_iter = _NO_LIMIT if self.max_iter is None else self.max_iter
        return check_settings(reader, l1_ratio, None, bool(self.positive), tol, max_iter)

    def _adopt(self, found: LassoFit, settings: Settings) -> None:
        fit, single = found.fit, len(found.n_iter) == 1
        with np.errstate(all="ignore"):
            variances = fit.mse / (1 - np.asarray(fit.r2))
        warn_unless(
            fit.converged or bool((found.duality_gaps <= self.tol * variances).all()), settings, ConvergenceWarning
        )
        self._set_model(fit)
        n_iter = [max(1, count) for count in found.n_iter]
        self.n_iter_ = n_iter[0] if single else n_iter
        self.dual_gap_ = found.duality_gaps[0] if single else found.duality_gaps


class ElasticNet(PenalisedModel):
    """`flr.lasso` as a replacement for scikit-learn's ElasticNet.

    `tol` bounds the duality gap, as there. `precompute`, `copy_X`, `selection` and `random_state`
    are accepted and have no effect.

    Attributes
    ----------
    coef_, sparse_coef_, intercept_, dual_gap_, n_iter_, n_features_in_, feature_names_in_
        As in scikit-learn, but always float64.
    """

    __module__ = "fastlinreg"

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
        options = self._options()
        settings, start = self._settings(reader, self.l1_ratio), None
        if flag("warm_start", self.warm_start) and hasattr(self, "coef_"):
            start = np.atleast_2d(np.asarray(self.coef_, dtype=np.float64))
            if start.shape != (reader.schema.n_targets, reader.schema.n_features):
                raise ValueError(
                    f"warm_start cannot go on from coef_ of shape {np.shape(self.coef_)}: the data's differs."
                )
        found = fit_lasso(reader, non_negative("alpha", self.alpha), settings, options, start)
        self._match_features(X, reset=True)
        self._adopt(found, settings)
        return self

    @property
    def sparse_coef_(self) -> Any:
        return csr_matrix(np.atleast_2d(self.coef_))


class Lasso(ElasticNet):
    """`flr.lasso` as a replacement for scikit-learn's Lasso: an `ElasticNet` with `l1_ratio=1`."""

    __module__ = "fastlinreg"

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
