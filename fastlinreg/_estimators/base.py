"""What estimators share: scikit-learn's conventions for input, prediction and tags."""

import re
from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from .._base import Floats, Mask, warn
from .._data.blocks import Block, as_block, epsilon_of, float_block
from .._data.columns.arrays import (
    NotNumericError,
    from_integers,
    has_long_integers,
    is_dask,
    is_sparse,
    without_dictionary,
)
from .._data.columns.dataframes import column_names, open_table, stored_index, stored_types
from .._data.columns.indexes import warn_if_misaligned
from .._data.encoding import Coding
from .._data.moments import Moments
from .._data.readers import ArrayReader, Reader
from .._data.sources import Source, as_source, nonempty, reader_to_fit
from .._models import Fit, predict_linear
from .._selection.folds import CV_KINDS, Folds, with_folds
from .._version import __version__
from .lock import one_at_a_time


class Estimator(BaseEstimator):  # type: ignore[misc]
    def _outputs(self, X: Any) -> Floats:
        if self._takes_as_is(X):
            return self._predict(X)
        check_is_fitted(self)
        X = _without_index(_readable(X, "X"), getattr(self, "feature_names_in_", ()))
        self._match_features(X, reset=False)
        if stored_index(X):  # the model was fitted on it
            X = as_block(X, wanted=column_names(X)).rows(0, len(X)).features()
        try:
            return self._predict(X)
        except NotNumericError as error:
            return self._predict(_converted(X, error))

    def __getstate__(self) -> dict[str, Any]:
        """With the release, by which a later one can migrate it."""
        return {**super().__getstate__(), "_fastlinreg_version": __version__}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        release = state.pop("_fastlinreg_version", "0.1.0")  # which recorded none
        if _numbers(release) > _numbers(__version__):
            warn(
                f"This {type(self).__name__} was pickled by fastlinreg {release}, which is newer than this release, "
                f"{__version__}, and may not work. Upgrade fastlinreg.",
                UserWarning,
            )
        super().__setstate__(state)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _training_rows(self, X: Any, y: Any, sample_weight: Any) -> tuple[Any, Reader]:
        """X as `_match_features` needs it, and the rows."""
        if type(X) is np.ndarray and (rows := float_block(X, y, sample_weight)):
            return X, ArrayReader(rows)
        X, y, open_rows = self._opener(X, y, sample_weight)
        return X, open_rows(as_source(X, y, sample_weight) if is_dask(X) else None)

    def _training_folds(self, X: Any, y: Any, sample_weight: Any, cv: Any) -> tuple[Any, Reader, Folds]:
        """The same, and the folds."""
        if isinstance(cv, str):
            raise TypeError(f"cv must be {CV_KINDS}, not {cv!r}.")
        X, y, open_rows = self._opener(X, y, sample_weight)
        return X, *with_folds(cv, as_source(X, y, sample_weight), open_rows, X, y)

    def _opener(self, X: Any, y: Any, sample_weight: Any) -> tuple[Any, Any, Callable[[Any], Reader]]:
        """X and y, and a function from their Source to a Reader. As in scikit-learn, there are no categoricals."""
        X = _readable(X, "X")
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        if is_dask(X):
            columns = as_block(_stand_in(X)).schema.inputs
            return X, y, lambda rows: rows._open_for(columns, with_y=True)
        if type(X) is not np.ndarray:
            Coding().for_table(X).explain()
        X, y = _without_index(X), _readable(y, "y")
        try:
            rows = as_block(X, y, sample_weight)
        except NotNumericError as error:
            rows = as_block(_converted(X, error), _converted(_without_index(y), error), sample_weight)
            if any(precision := tuple(map(epsilon_of, stored_types(X)))):  # which the conversion has hidden
                rows.schema = rows.schema._replace(precision=precision)
        return X, y, lambda _: reader_to_fit(nonempty(rows), X, y, sample_weight)

    def _takes_as_is(self, X: Any) -> bool:
        """Whether X is an array of floats that would pass every check of scikit-learn's for a fitted model."""
        fitted = vars(self)
        is_plain = type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind == "f" and X.size > 0
        return is_plain and X.shape[1] == fitted.get("n_features_in_") and "feature_names_in_" not in fitted

    def _match_features(self, X: Any, *, reset: bool) -> None:
        if reset and (type(X) is np.ndarray or is_sparse(X)):  # scikit-learn takes longer than a small fit to say so
            self.n_features_in_ = X.shape[1]
            self.__dict__.pop("feature_names_in_", None)
            return
        validate_data(self, _stand_in(X) if is_dask(X) else X, reset=reset, skip_check_array=True)

    @abstractmethod
    def _predict(self, X: Any) -> Floats: ...


class Regressor(MultiOutputMixin, RegressorMixin, Estimator):  # type: ignore[misc]
    def predict(self, X: Any) -> Floats:
        """Predict the targets of new rows.

        Parameters
        ----------
        X : array-like, sparse matrix or table
            The features, n x d.

        Returns
        -------
        numpy.ndarray
            A value, or one for each target, for each row.
        """
        return self._outputs(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Measure the predictions by the coefficient of determination.

        Parameters
        ----------
        X : array-like, sparse matrix or table
            The features, n x d.
        y : array-like
            The true targets.
        sample_weight : array-like, optional
            The weights s. They act as repeats, so 0 drops a row.

        Returns
        -------
        float
            R^2, averaged over the targets.
        """
        if not is_dask(X):
            warn_if_misaligned(X, y=y, sample_weight=sample_weight)
            return _r2(_unmasked(_without_index(y)), self.predict(X), _unmasked(sample_weight))
        check_is_fitted(self)
        self._match_features(X, reset=False)
        reader = self._training_rows(X, y, sample_weight)[1]
        k, predict = reader.schema.n_targets, self._predict

        def beside_targets(block: Block) -> Floats:
            block.check()
            return np.column_stack([predict(block.features()), block.targets(), block.weights()])

        # Each prediction comes with its own target, so the rows' order does not matter.
        table = np.asarray(reader.map_rows(beside_targets, (2 * k + 1,)))
        return _r2(table[:, -1 - k : -1], table[:, : -1 - k], table[:, -1])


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


def _r2(y: Any, predictions: Floats, sample_weight: Any) -> float:
    with one_at_a_time():
        return float(r2_score(y, predictions, sample_weight=sample_weight))


def _unmasked(values: Any) -> Any:
    """In memory, and with NaN for a mask, since scikit-learn would read what is under it, and NaT as a number."""
    values = values.compute() if is_dask(values) else without_dictionary(values)
    if _is_nat(values).any():
        raise ValueError("y or sample_weight holds NaT, which is missing, as NaN is. Drop that row or fill it in.")
    return values.astype(float).filled(np.nan) if np.ma.is_masked(values) else values


def _numbers(release: str) -> list[int]:
    return [int(part) for part in re.findall(r"\d+", release)[:3]]


def _without_index(X: Any, fitted_names: Any = ()) -> Any:
    """An Arrow or Polars table without pandas' index, unless the model was fitted on that."""
    index = [name for name in stored_index(X) if name not in fitted_names]
    return X.select([name for name in column_names(X) if name not in index]) if index else X


def _stand_in(X: Any) -> Any:
    """Something in memory with a Dask collection's columns."""
    return X._meta if hasattr(X, "columns") else np.empty((1, *X.shape[1:]))


def _converted(data: Any, error: NotNumericError) -> Any:
    """Numbers held as categories, durations or text, which scikit-learn accepts. Anything else is `error`."""
    data = without_dictionary(data)
    try:
        with one_at_a_time():
            numbers = check_array(data, accept_sparse=True, dtype=np.float64, ensure_all_finite=False, ensure_2d=False)
    except (TypeError, ValueError):
        raise error from None
    if issparse(numbers) or not has_long_integers(numbers):
        return numbers
    if (numbers == -(2.0**63)).any():  # what NaT has become, though it is also a number
        numbers = np.where(_is_nat(data), np.nan, numbers)
    return from_integers(numbers)


def _is_nat(data: Any) -> Mask:
    """Column by column, since a table's may have no common type. NumPy and pandas spell it alike."""
    if table := open_table(data):
        return np.column_stack([_is_nat(column) for _, column in table[0]])
    if (cells := np.asarray(data)).dtype.kind in "mM":
        return np.asarray(np.isnat(cells))
    return np.asarray(cells.astype(str) == "NaT") if cells.dtype == object else np.zeros(cells.shape, bool)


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
    with one_at_a_time():
        checked = check_array(data, ensure_all_finite=False, ensure_2d=argument == "X", input_name=argument)
    if not isinstance(data, list | tuple | np.ma.MaskedArray):
        return checked
    # That check drops masks, and rounds integers among floats.
    is_lossy = any(map(np.ma.is_masked, data)) or (checked.dtype.kind == "f" and has_long_integers(checked))
    return data if is_lossy else checked
