"""What estimators share: scikit-learn's conventions for input, prediction and tags."""

from abc import abstractmethod
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from .._data.columns import NotNumericError, is_dask
from .._data.entry import as_source
from .._data.inputs import as_block
from .._data.moments import Moments
from .._data.reader import ArrayReader, Reader
from .._data.source import Source
from .._solvers.predict import predict_linear
from .._solvers.results import Fit
from .._types import Floats


class Regressor(MultiOutputMixin, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    def predict(self, X: Any) -> Floats:
        """Predict a value, or one for each target, for each row of X."""
        check_is_fitted(self)
        X = _readable(X, "X")
        self._match_features(X, reset=False)
        try:
            return self._predict(X)
        except NotNumericError as error:
            return self._predict(_converted(X, error))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _training_rows(self, X: Any, y: Any, sample_weight: Any) -> tuple[Any, Reader]:
        """X as `_match_features` needs it, and the rows."""
        X = _readable(X, "X")
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        if is_dask(X):
            columns = as_block(_stand_in(X)).schema.inputs  # as in scikit-learn, there are no categoricals
            return X, as_source(X, y, sample_weight)._open_for(columns, labelled=True)
        y = _readable(y, "y")
        try:
            rows = as_block(X, y, sample_weight)
        except NotNumericError as error:
            rows = as_block(_converted(X, error), _converted(y, error), sample_weight)
        if rows.n_rows == 0:
            raise ValueError("X has no rows.")
        return X, ArrayReader(rows)

    def _match_features(self, X: Any, *, reset: bool) -> None:
        validate_data(self, _stand_in(X) if is_dask(X) else X, reset=reset, skip_check_array=True)

    @abstractmethod
    def _predict(self, X: Any) -> Floats: ...


class LinearModel(Regressor):
    fit_intercept: bool
    coef_: Floats
    intercept_: float | Floats

    def _predict(self, X: Any) -> Floats:
        return predict_linear(X, np.asarray(self.coef_), self.intercept_, None)  # users may have set coef_ themselves

    def _set_model(self, fit: Fit, *, flatten: bool = True) -> None:
        """Most of scikit-learn's estimators flatten the coefficients of a single column of targets."""
        self.coef_ = fit.coef[0] if flatten and fit.coef.shape[:-1] == (1,) else fit.coef
        self.intercept_ = np.asarray(fit.intercept)[()] if self.fit_intercept else 0.0


def _stand_in(X: Any) -> Any:
    """Something in memory with a Dask collection's columns."""
    return X._meta if hasattr(X, "columns") else np.empty((1, *X.shape[1:]))


def _converted(data: Any, error: NotNumericError) -> Any:
    """Numbers held as categories, durations or text, which scikit-learn accepts. Anything else is `error`."""
    try:
        return check_array(data, accept_sparse=True, dtype=np.float64, ensure_all_finite=False, ensure_2d=False)
    except (TypeError, ValueError):
        raise error from None


def _readable(data: Any, argument: str) -> Any:
    """Leave tables and numeric arrays to be read in place, which scikit-learn's check would copy or scan.

    Anything else goes through that check, for the conversions and messages that its users know.
    """
    if isinstance(data, Source | Moments):
        raise TypeError("Estimators take arrays and tables. Give a Source or Moments to flr.ols or flr.ridge.")
    if isinstance(data, np.ndarray):
        if data.dtype.kind in "biuf" and data.size and (data.ndim == 2 or argument == "y"):
            return data
    elif issparse(data) or is_dask(data) or hasattr(data, "columns") or argument == "y":
        return data
    return check_array(data, ensure_all_finite=False, ensure_2d=argument == "X", input_name=argument)
