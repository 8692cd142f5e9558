"""Splitters and scorers, and the metadata that scikit-learn routes to them."""

from typing import Any, NamedTuple

import numpy as np
from sklearn import get_config
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from .._base import Floats
from .._data.columns.arrays import is_dask
from .lock import one_at_a_time


class Routed(NamedTuple):
    to_splitter: dict[str, Any]
    to_scorer: dict[str, Any] | None  # None if routing is off

    def for_scorer(self, weights: Floats | None) -> dict[str, Any]:
        if self.to_scorer is not None:
            return self.to_scorer
        return {} if weights is None else {"sample_weight": weights}


def _is_routing() -> bool:
    return bool(get_config()["enable_metadata_routing"])


def router(estimator: Any, cv: Any, scorer: Any = None) -> Any:
    found = MetadataRouter(owner=type(estimator).__name__).add_self_request(estimator)
    if scorer is not None:
        found.add(scorer=scorer, method_mapping=MethodMapping().add(caller="fit", callee="score"))
    splitter = cv if hasattr(cv, "get_metadata_routing") else None
    return found.add(splitter=splitter, method_mapping=MethodMapping().add(caller="fit", callee="split"))


def scorer_for(scoring: Any, default: str) -> Any:
    """The default is weighted, as an estimator's own `score` is."""
    if scoring is None and _is_routing():
        return get_scorer(default).set_score_request(sample_weight=True)
    return get_scorer(default if scoring is None else scoring)


def route(estimator: Any, sample_weight: Any, params: dict[str, Any]) -> Routed:
    if not _is_routing():
        if params:
            raise ValueError(
                f"Passing extra keyword arguments to {type(estimator).__name__}.fit is only supported if "
                f"enable_metadata_routing=True, which sklearn.set_config sets. It was given {', '.join(params)}."
            )
        return Routed({}, None)
    routed = process_routing(estimator, "fit", **_with_weights(params, sample_weight))
    return Routed(routed["splitter"]["split"], routed.get("scorer", {}).get("score", {}))


def routed_folds(cv: Any, X: Any, y: Any, routed: Routed) -> Any:
    return list(cv.split(X, y, **routed.to_splitter)) if routed.to_splitter else cv


def grid_scores(
    model: Any, alphas: Floats, scorer: Any, cv: Any, rows: tuple[Any, Any], weights: Any, params: dict[str, Any]
) -> Floats:
    """The mean score of each alpha, from a fit for each fold."""
    if _is_routing():
        model.set_fit_request(sample_weight=True)
    options = {"refit": False, "error_score": "raise", "n_jobs": 1}  # on the thread that holds the lock
    search = GridSearchCV(model, {"alpha": alphas}, scoring=scorer, cv=cv, **options)
    with one_at_a_time(wanted=not (callable(scorer) or any(map(is_dask, rows)))):
        return np.asarray(search.fit(*rows, **_with_weights(params, weights)).cv_results_["mean_test_score"])


def _with_weights(params: dict[str, Any], weights: Any) -> dict[str, Any]:
    return params if weights is None else {**params, "sample_weight": weights}
