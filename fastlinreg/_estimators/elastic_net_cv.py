"""ElasticNetCV and LassoCV."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import column_or_1d

from .._selection.entry import validate_lasso
from .._solvers.lasso import warn_unless_optimal
from .._solvers.problem import AlphaGrid
from .._stored import public
from .elastic_net import PenalisedModel
from .lock import one_at_a_time
from .routing import route, routed_folds, router


class _PathCV(PenalisedModel):
    eps: float
    alphas: ArrayLike
    cv: Any

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Choose the penalty by cross-validation, and fit X (n x d) and y (n) with it.

        With metadata routing on, `params` may hold what the splitter asks for, such as `groups`.
        """
        cv = routed_folds(5 if self.cv is None else self.cv, X, y, route(self, sample_weight, params))
        X, reader, folds = self._training_folds(X, y, sample_weight, cv)
        if reader.schema.n_targets > 1:
            raise ValueError(f"{type(self).__name__} takes one target. For several, use flr.lasso_cv.")
        if not reader.schema.y_is_vector:
            with one_at_a_time():
                column_or_1d(y, warn=True)
            reader.schema = reader.schema._replace(y_is_vector=True)
        grid, effort = AlphaGrid.checked(self.alphas, self.eps), self._effort()
        candidates = [self._problem(reader, 0.0, ratio) for ratio in np.ravel(getattr(self, "l1_ratio", 1.0)).tolist()]
        if not candidates:
            raise ValueError("l1_ratio must hold at least one value.")

        problem, refit, alphas, errors, converged = validate_lasso(reader, folds, candidates, effort, grid, "min")
        warn_unless_optimal(converged, effort)
        self._match_features(X, reset=True)
        self._adopt(refit, effort)
        self.alpha_, self.mse_path_ = np.float64(problem.alpha), np.squeeze(np.swapaxes(errors, 1, 2))
        self.alphas_ = alphas if grid.given is None and len(alphas) > 1 else alphas[0]
        if hasattr(self, "l1_ratio"):
            self.l1_ratio_ = np.float64(problem.l1_ratio)
        return self

    def get_metadata_routing(self) -> Any:
        """The splitter may ask for metadata."""
        return router(self, self.cv)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        return tags


@public
class LassoCV(_PathCV):
    """`flr.lasso_cv` as a replacement for scikit-learn's LassoCV.

    `precompute`, `copy_X`, `verbose`, `n_jobs`, `selection` and `random_state` are accepted and have no effect.

    Attributes
    ----------
    alpha_, alphas_, mse_path_, coef_, intercept_, dual_gap_, n_iter_, n_features_in_, feature_names_in_
        As in scikit-learn, but always float64.
    """

    def __init__(
        self,
        *,
        eps: float = 1e-3,
        alphas: ArrayLike = 100,
        fit_intercept: bool = True,
        precompute: Any = "auto",
        max_iter: int = 1000,
        tol: float = 1e-4,
        copy_X: bool = True,
        cv: Any = None,
        verbose: int = False,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        self.eps = eps
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.tol = tol
        self.copy_X = copy_X
        self.cv = cv
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.positive = positive
        self.random_state = random_state
        self.selection = selection


@public
class ElasticNetCV(_PathCV):
    """As `LassoCV`, with one `l1_ratio` or a list of them to choose from. The choice is `l1_ratio_`."""

    def __init__(
        self,
        *,
        l1_ratio: ArrayLike = 0.5,
        eps: float = 1e-3,
        alphas: ArrayLike = 100,
        fit_intercept: bool = True,
        precompute: Any = "auto",
        max_iter: int = 1000,
        tol: float = 1e-4,
        cv: Any = None,
        copy_X: bool = True,
        verbose: int = 0,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        self.l1_ratio = l1_ratio
        self.eps = eps
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.tol = tol
        self.cv = cv
        self.copy_X = copy_X
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.positive = positive
        self.random_state = random_state
        self.selection = selection
