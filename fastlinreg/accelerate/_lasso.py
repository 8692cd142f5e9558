"""The results of scikit-learn's Lasso and elastic net: estimators and paths."""

from contextlib import nullcontext
from typing import Any

import numpy as np

from .._data.sources import open_data
from .._estimators.elastic_net import ElasticNet, effort_for
from .._estimators.elastic_net_cv import ElasticNetCV, LassoCV
from .._solvers.lasso.entry import fit_lasso_path
from .._solvers.plan import overridden
from .._solvers.problem import AlphaGrid, LassoProblem, RidgeProblem
from . import _slower
from ._inputs import Attributes, Rows, as_given, decline_early_stop, decline_if, draw_seeds, has_own_splitter, namesake

_USUAL_MAX_ITER = 1000
_MIN_FEATURES_TO_COPY = 250


def elastic_net(model: Any, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Attributes:
    decline_if(model.alpha == 0, "scikit-learn warns of alpha=0")
    rows = Rows.of(X, y, sample_weight)
    _slower.for_lasso(rows)
    ours = namesake(ElasticNet, model, max_iter=_max_iter(rows, model.max_iter, model.precompute))
    if model.warm_start and hasattr(model, "coef_"):
        ours.coef_ = model.coef_
    # Left to itself, the plan would spare the copy of X that scikit-learn makes, at the price of a Gram matrix.
    (n, d), is_fresh = rows.X.shape, rows.y.ndim == 1 and not hasattr(ours, "coef_")
    copies = is_fresh and not rows.is_sparse and _MIN_FEATURES_TO_COPY <= d <= n
    with overridden({LassoProblem: ("working_set", "gram")}) if copies else nullcontext():
        ours.fit(*rows[:3])
    draw_seeds(model.random_state, np.size(ours.n_iter_))
    return _solution(ours, rows)


def elastic_net_cv(model: Any, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Attributes:
    rows, has_ratio = Rows.of(X, y, sample_weight), hasattr(model, "l1_ratio")
    decline_if(model.verbose, "verbose asks for scikit-learn's own progress")
    decline_if(not np.all(model.alphas), "scikit-learn warns of alpha=0")
    _slower.for_lasso_path(rows)
    max_iter = _max_iter(rows, model.max_iter, model.precompute)
    if has_own_splitter(model):
        decline_if(rows.is_sparse or rows.y.ndim > 1, "the splitter is the caller's own")
        rows = rows._replace(X=np.asarray(rows.X, rows.dtype), y=np.asarray(rows.y, _float_type(rows.y)))
    fitted = namesake(ElasticNetCV if has_ratio else LassoCV, model, max_iter=max_iter).fit(*rows[:3], **params)
    alphas = np.sort(model.alphas)[::-1] if np.ndim(model.alphas) else fitted.alphas_
    found = _solution(fitted, rows) | {"alphas_": alphas, "alpha_": as_given(fitted.alpha_, alphas.ravel())}
    if has_ratio:
        found["l1_ratio_"] = as_given(fitted.l1_ratio_, model.l1_ratio)
    found["mse_path_"] = np.asarray(fitted.mse_path_, np.result_type(rows.dtype, _float_type(rows.y)))
    draw_seeds(model.random_state, fitted.mse_path_.size + 1)
    return found


def enet_path(
    X: Any,
    y: Any,
    *,
    l1_ratio: float = 0.5,
    eps: float = 1e-3,
    alphas: Any = 100,
    precompute: Any = "auto",
    copy_X: bool = True,
    return_n_iter: bool = False,
    positive: bool = False,
    tol: float = 1e-4,
    max_iter: int = _USUAL_MAX_ITER,
    random_state: Any = None,
    **others: Any,
) -> tuple[Any, ...]:
    ignored = "check_input", "do_screening"
    defaults = {"selection": "cyclic", "verbose": False, "Xy": None, "coef_init": None}
    for name, value in others.items():
        is_default = name in defaults and type(value) is type(defaults[name]) and value == defaults[name]
        decline_if(not (is_default or name in ignored), f"it was given {name}")
    rows = Rows.of(X, y)
    decline_if(rows.y.ndim != 1, "for several targets, scikit-learn's penalty ties them together")
    decline_if(alphas is None or not np.all(alphas), "alphas is None or holds 0")
    _slower.for_lasso_path(rows)
    effort, log = effort_for(tol, _max_iter(rows, max_iter, precompute)), list[tuple[int, float]]()
    reader, unpenalised = open_data(rows.X, rows.y, None), RidgeProblem.checked(0.0, False, positive=positive)
    problem = LassoProblem.checked(unpenalised, 0.0, l1_ratio, None, reader.schema)
    path = fit_lasso_path(reader, problem, effort, AlphaGrid.checked(alphas, eps), log)
    n_iter, gaps = zip(*log, strict=True)
    draw_seeds(random_state, len(log))
    alphas = np.sort(alphas)[::-1] if np.ndim(alphas) else path.alphas
    found = alphas, rows.typed(path.coefs.T), np.array(gaps), list(n_iter)
    return found if return_n_iter else found[:3]


def lasso_path(X: Any, y: Any, **options: Any) -> tuple[Any, ...]:
    return enet_path(X, y, l1_ratio=1.0, **options)


def _max_iter(rows: Rows, max_iter: int, precompute: Any) -> int:
    """Our iterations are not scikit-learn's, so they get a limit of their own."""
    decline_if(max_iter is None, "max_iter is None")
    decline_early_stop(max_iter)
    decline_if(not isinstance(precompute, bool | np.bool_ | str), "precompute is a Gram matrix of the caller's")
    if rows.is_sparse:
        has_long_indices = getattr(rows.X, "indices", np.int32(0)).dtype != np.int32
        decline_if(has_long_indices, "scikit-learn refuses 64-bit sparse indices")
    return max(max_iter, _USUAL_MAX_ITER)


def _solution(fitted: Any, rows: Rows) -> Attributes:
    return rows.linear_model(fitted) | {"dual_gap_": rows.typed(fitted.dual_gap_), "n_iter_": fitted.n_iter_}


def _float_type(values: Any) -> Any:
    return np.float32 if values.dtype == np.float32 else np.float64
