"""An accelerated call, and how it goes back to scikit-learn."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.utils.validation import check_random_state, validate_data

from .._base import gathered_warnings
from .._base.text import printable
from . import _tally
from ._inputs import Attributes, Declined, decline_if

# A subclass that replaces one of these changes what `fit` does.
_HOOKS = ("path", "_set_intercept", "_prepare_data", "_get_kernel", "_get_estimator", "_get_scorer")
_MAX_REASON = 120

_is_in_a_call = ContextVar("fastlinreg_accelerating", default=False)
_DECLINED = object()


def accelerated_fit(owner: type, ours: Callable[..., Attributes], original: Callable[..., Any]) -> Callable[..., Any]:
    is_their_own = getattr(original, "__globals__", {}).get("__name__", "").startswith("sklearn.")

    def attempt(model: Any, X: Any, *arguments: Any, **named: Any) -> Attributes:
        decline_if(not is_their_own, "another library has wrapped fit")
        if type(model) is not owner:
            for hook in _HOOKS:
                inherited = getattr(type(model), hook, None) is getattr(owner, hook, None)
                decline_if(not inherited, f"the subclass has its own {hook}")
        attributes = ours(model, X, *arguments, **named)
        if not get_config()["skip_parameter_validation"]:  # only now, or a call that goes back would pay twice
            model._validate_params()
        if hasattr(X, "columns") or hasattr(X, "column_names"):
            validate_data(model, X, skip_check_array=True)
        else:
            vars(model).pop("feature_names_in_", None)
        return attributes

    def fit(model: Any, /, *arguments: Any, **named: Any) -> Any:
        with _repeatable_folds(model) as rewind:
            found = _try(type(model).__name__, attempt, model, *arguments, **named)
            if found is _DECLINED:
                rewind()
                return _hand_back(original, model, *arguments, **named)
        for name, value in found.items():
            setattr(model, name, value)
        return model

    return fit


def accelerated_function(ours: Callable[..., Any], original: Callable[..., Any]) -> Callable[..., Any]:
    def function(*arguments: Any, **named: Any) -> Any:
        if _is_in_a_call.get() or "X_offset" in named:  # which only scikit-learn's own estimators pass
            return original(*arguments, **named)
        found = _try(original.__name__, ours, *arguments, **named)
        return _hand_back(original, *arguments, **named) if found is _DECLINED else found

    return function


def _try(name: str, ours: Callable[..., Any], /, *arguments: Any, **named: Any) -> Any:
    """Whatever goes wrong, scikit-learn has the last word, so bad input gets its errors."""
    try:
        decline_if(get_config()["array_api_dispatch"], "array API dispatch is on")
        with gathered_warnings() as warnings:
            found = ours(*arguments, **named)
        if warnings:
            raise warnings[0]
    except Exception as error:
        reason = str(error) if isinstance(error, Declined) else f"{type(error).__name__}: {error}"
        _tally.count(name, printable(reason.partition("\n")[0].partition(". ")[0][:_MAX_REASON]))
        return _DECLINED
    _tally.count(name, None)
    return found


def _hand_back(original: Callable[..., Any], /, *arguments: Any, **named: Any) -> Any:
    token = _is_in_a_call.set(True)
    try:
        return original(*arguments, **named)
    finally:
        _is_in_a_call.reset(token)


@contextmanager
def _repeatable_folds(model: Any) -> Iterator[Callable[[], None]]:
    """After the function that this yields, scikit-learn gets the folds that it would have got at first."""
    cv = getattr(model, "cv", None)
    if isinstance(cv, Iterator):
        model.cv = list(cv)
        try:
            yield lambda: None
        finally:
            model.cv = cv
    elif isinstance(seed := getattr(cv, "random_state", 0), np.random.RandomState | None):
        random = check_random_state(seed)
        yield partial(random.set_state, random.get_state(legacy=False))
    else:
        yield lambda: None
