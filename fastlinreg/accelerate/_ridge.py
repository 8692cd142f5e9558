"""The fitted attributes of scikit-learn's least-squares and ridge estimators."""

from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.linear_model._ridge import _check_gcv_mode

from .._data.blocks import as_block
from .._embedded.lstsq import lstsq
from .._estimators.classifiers import RidgeClassifierCV, encode
from .._estimators.least_squares import LinearRegression, Ridge
from .._estimators.ridge_cv import RidgeCV
from . import _slower
from ._inputs import (
    Attributes,
    Rows,
    as_given,
    decline_early_stop,
    decline_if,
    draw_seeds,
    features,
    has_own_splitter,
    namesake,
)

_MAX_SMALL_VALUES = 20_000  # of wide data, whose rank takes us longer to settle than its SVD


def linear_regression(model: Any, X: Any, y: Any, sample_weight: Any = None) -> Attributes:
    rows = Rows.of(X, y, sample_weight)
    decline_if(model.positive and rows.is_sparse, "scikit-learn refuses positive=True on sparse data")
    _slower.for_least_squares(rows, "auto")
    is_by_svd, (n, d) = not (model.positive or rows.is_sparse), rows.X.shape
    if is_by_svd and n <= d + 1 and n * d <= _MAX_SMALL_VALUES:
        return _truncated(model, rows)
    fitted = namesake(LinearRegression, model)._fit(*rows[:3], keeps_rows=False)
    if not is_by_svd:  # these solvers give float64, until an intercept is set
        return (rows if model.fit_intercept else rows._replace(dtype=fitted.coef_.dtype)).linear_model(fitted)
    rank, values = fitted.rank_, fitted.singular_
    if rank and values[rank - 1] <= 2 * model.tol * values[0]:
        return _truncated(model, rows)
    return rows.linear_model(fitted) | {"rank_": rank, "singular_": rows.typed(values)}


def _truncated(model: Any, rows: Rows) -> Attributes:
    """scikit-learn drops singular values below `tol`, whatever the columns' units, so the script may count on that."""
    block = as_block(*rows[:3])
    block.check()
    X, Y, weights = np.array(block.features(), np.float64), np.array(block.targets(), np.float64), block.weights()
    decline_if(not weights.any(), "every weight is 0")
    x_mean, y_mean = (weights @ part * (model.fit_intercept / weights.sum()) for part in (X, Y))
    for part, mean in (X, x_mean), (Y, y_mean):
        part -= mean
        if rows.weights is not None:
            part *= np.sqrt(weights)[:, None]
    coef, _, rank, values = lstsq(X, Y.reshape(rows.y.shape), model.tol)
    intercept = rows.typed(y_mean.reshape(rows.y.shape[1:]) - x_mean @ coef) if model.fit_intercept else 0.0
    found = {"coef_": rows.typed(coef.T), "intercept_": intercept, "n_features_in_": X.shape[1]}
    return found | {"rank_": int(rank), "singular_": rows.typed(values)}


def ridge(model: Any, X: Any, y: Any, sample_weight: Any = None) -> Attributes:
    rows = Rows.of(X, y, sample_weight)
    solver = _solver_of(model, rows.is_sparse)
    _slower.for_ridge(rows, solver)
    fitted = namesake(Ridge, model)._fit(*rows[:3], keeps_rows=False)
    if solver in ("sag", "saga"):
        draw_seeds(model.random_state, len(fitted.n_iter_))
    n_iter = fitted.n_iter_.astype(np.int32) if solver in ("lsqr", "sag", "saga") else None
    return rows.linear_model(fitted) | {"n_iter_": n_iter, "solver_": solver}


def classifier(model: Any, X: Any, y: Any, sample_weight: Any = None) -> Attributes:
    decline_if(issparse(y), "y is sparse")
    labels = encode(y, sample_weight, model.class_weight)
    return ridge(model, X, labels.targets, labels.weights) | _classes(labels.binarizer)


def ridge_cv(model: Any, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Attributes:
    rows = Rows.of(X, y, sample_weight)
    _decline_odd_search(model, rows)
    fitted = namesake(RidgeCV, model).fit(*rows[:3], **params)
    if model.cv is None:
        _check_gcv_mode(rows.X, model.gcv_mode)  # for its warning
        rows = rows if hasattr(X, "dtype") else rows._replace(dtype=fitted.coef_.dtype)  # as for any table
    return _chosen(fitted, rows)


def classifier_cv(model: Any, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Attributes:
    decline_if(issparse(y), "y is sparse")
    decline_if(model.cv is None and model.scoring is not None, "scikit-learn scores left-out labels in its own way")
    X, dtype = features(X)
    _decline_odd_search(model, rows := Rows(X, np.asarray(y), sample_weight, dtype))
    fitted = namesake(RidgeClassifierCV, model).fit(X, y, sample_weight, **params)
    return _chosen(fitted, rows) | _classes(fitted._label_binarizer)


def _solver_of(model: Any, is_sparse: bool) -> str:
    """The name that scikit-learn would report. The answer is exact whichever was asked for."""
    solver = model.solver
    decline_early_stop(model.max_iter)
    is_refused = solver not in ("auto", "lbfgs") if model.positive else solver == "lbfgs"
    if is_sparse:
        is_refused |= solver == "svd" or (model.fit_intercept and solver in ("cholesky", "saga"))
    decline_if(is_refused, f"scikit-learn refuses solver={solver!r} here")
    if model.positive:
        return "lbfgs"
    if is_sparse and model.fit_intercept and solver == "sag":
        decline_if(model.max_iter is None and model.tol > 1e-4, "scikit-learn warns of solver='sag' here")
        return "sparse_cg"
    return str(solver) if solver != "auto" else "sparse_cg" if is_sparse else "cholesky"


def _decline_odd_search(model: Any, rows: Rows) -> None:
    alphas = np.asarray(model.alphas)
    decline_if(alphas.ndim != 1 or (model.cv is None and not alphas.all()), "alphas is not a list of positive numbers")
    if model.cv is None:
        _slower.for_leave_one_out(rows)
    else:
        # scikit-learn's own grid search shows these its own objects, and its fits are still accelerated.
        decline_if(callable(model.scoring), "the scorer is the caller's own")
        decline_if(has_own_splitter(model), "the splitter is the caller's own")
        _slower.for_least_squares(rows, "auto")


def _chosen(fitted: Any, rows: Rows) -> Attributes:
    score = fitted.best_score_
    is_from_scorer = fitted.cv is None and fitted.scoring is not None and not np.ndim(score)
    found = rows.linear_model(fitted) | {
        "alpha_": fitted.alpha_,
        "best_score_": score if is_from_scorer else np.float64(score),
    }
    if fitted.cv is not None:
        found["alpha_"] = as_given(fitted.alpha_, fitted.alphas)
    if fitted.store_cv_results:
        found["cv_results_"] = rows.typed(fitted.cv_results_)
    return found


def _classes(binarizer: Any) -> Attributes:
    return {"_label_binarizer": binarizer, "classes_": binarizer.classes_}
