"""scikit-learn's arguments as ours, where they mean the same, and our results in its types."""

from functools import cache
from inspect import signature
from numbers import Integral
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy.sparse import issparse
from sklearn.utils.validation import check_array, check_random_state

from .._base import Array
from .._data.columns.dataframes import library_of, stored_index

Attributes: TypeAlias = dict[str, Any]
_FLOAT32, _FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
_MIN_ROWS_IN_PLACE = 100_000  # with fewer, a copy is quicker than finding each column
_MIN_MAX_ITER = 100
_MAX_SEED = 2**31 - 1


class Declined(Exception):
    """This call is better left to scikit-learn. The message says why."""


def decline_if(condition: object, reason: str) -> None:
    if condition:
        raise Declined(reason)


class Rows(NamedTuple):
    X: Any
    y: Any
    weights: Any
    dtype: np.dtype[Any]  # in which scikit-learn would compute

    @staticmethod
    def of(X: Any, y: Any, sample_weight: Any = None) -> "Rows":
        X, dtype = features(X)
        return Rows(X, _numbers(y), None if sample_weight is None else _numbers(sample_weight), dtype)

    @property
    def is_sparse(self) -> bool:
        return bool(issparse(self.X))

    @property
    def is_float32(self) -> bool:
        return self.dtype == _FLOAT32

    def typed(self, values: Any) -> Any:
        return np.asarray(values, self.dtype)[()]

    def linear_model(self, fitted: Any) -> Attributes:
        intercept = self.typed(fitted.intercept_) if fitted.fit_intercept else 0.0
        return {"coef_": self.typed(fitted.coef_), "intercept_": intercept, "n_features_in_": fitted.n_features_in_}


def features(X: Any) -> tuple[Any, np.dtype[Any]]:
    """Arrays, and long tables of float64, are read in place. scikit-learn converts tables of mixed types."""
    if type(X) is not np.ndarray and not issparse(X):
        is_table = library_of(X) in ("pandas", "polars") and type(X).__name__ == "DataFrame"
        types = {str(dtype).lower() for dtype in set(X.dtypes)} if is_table else set()
        if types == {"float64"} and len(X) >= _MIN_ROWS_IN_PLACE and not stored_index(X):
            return X, _FLOAT64
        is_plain = types in ({"float64"}, {"float32"})
        X = X.to_numpy() if is_plain else check_array(X, accept_sparse=True, ensure_all_finite=False)
    decline_if(X.ndim != 2 or not all(X.shape), "X is not a matrix with rows and columns")
    decline_if(X.dtype.kind not in "biu" and X.dtype not in (_FLOAT32, _FLOAT64), f"X holds {X.dtype}")
    return X, _FLOAT32 if X.dtype == _FLOAT32 else _FLOAT64


def _numbers(values: Any) -> Array:
    array = np.asarray(values)
    decline_if(array.dtype.kind not in "biuf", "y or sample_weight is not an array of numbers")
    return array


def decline_early_stop(max_iter: int | None) -> None:
    decline_if(max_iter is not None and max_iter < _MIN_MAX_ITER, "max_iter may be meant to stop it early")


def has_own_splitter(model: Any) -> bool:
    """Such a one may look at types or a table's index, so it must be given what scikit-learn would give it."""
    return hasattr(model.cv, "split") and not type(model.cv).__module__.startswith("sklearn.")


def as_given(choice: float, candidates: Any) -> Any:
    """A search returns one of the values that it was given, which may be integers."""
    candidates = np.atleast_1d(candidates)
    return candidates[(candidates == choice).argmax()]


def draw_seeds(random_state: Any, count: int) -> None:
    """scikit-learn draws one for each solve. Without those draws, the script's later random numbers would change."""
    if not isinstance(random_state, Integral):
        check_random_state(random_state).randint(0, _MAX_SEED, count)


def namesake(ours: type, model: Any, **replaced: Any) -> Any:
    """Our estimator with the parameters of theirs. A subclass may keep some out of `get_params`."""
    parameters = {name: getattr(model, name) for name in _parameter_names(ours)}
    if isinstance(cv := parameters.get("cv"), list | tuple | np.ndarray | str):  # which we might take for labels
        from sklearn.model_selection import check_cv  # this module may load in the midst of that one

        parameters["cv"] = check_cv(cv)
    return ours(**parameters | replaced)


@cache
def _parameter_names(ours: type) -> tuple[str, ...]:
    return tuple(signature(ours).parameters)
