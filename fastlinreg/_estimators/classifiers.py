"""RidgeClassifier and RidgeClassifierCV: ridge on targets of -1 and 1, with one for each class."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.preprocessing import LabelBinarizer
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.validation import check_array, column_or_1d

from .._base import Array, Floats, non_negative
from .._data.blocks.validate import as_weights
from .._data.columns.arrays import is_dask, is_sparse, without_dictionary
from .._data.columns.indexes import warn_if_misaligned
from .._models import predict_linear
from .._solvers.problem import check_alphas
from .._stored import public
from .base import Estimator
from .least_squares import Ridge
from .lock import one_at_a_time
from .ridge_cv import RidgeCV, best_of, require_leave_one_out_for
from .routing import grid_scores, route, router, scorer_for


class Labels(NamedTuple):
    y: Array
    binarizer: Any
    targets: Floats  # a column for each class, or one for two classes
    weights: Floats | None


def encode(y: Any, sample_weight: Any, class_weight: Any) -> Labels:
    if isinstance(class_weight, dict):
        for label, weight in class_weight.items():
            non_negative(f"class_weight[{label!r}]", weight)
    elif not (class_weight is None or (isinstance(class_weight, str) and class_weight == "balanced")):
        raise ValueError(f'class_weight must be None, a dict or "balanced", not {class_weight!r}.')
    if np.ma.is_masked(y):
        raise ValueError("y has masked labels. Leave those rows out.")
    binarizer = LabelBinarizer(pos_label=1, neg_label=-1)
    with one_at_a_time():
        if not (type(y) is np.ndarray and y.ndim == 1 and y.size and y.dtype.kind in "biuU"):
            y = y.toarray() if is_sparse(y) else without_dictionary(y)
            y = check_array(y, dtype=None, ensure_2d=False, input_name="y")
            y = column_or_1d(y, warn=True) if y.shape[1:] == (1,) else y
        if y.dtype.kind == "O" and y.ndim == 1 and None in (labels := y.tolist()):
            raise ValueError(f"y has no label at row {labels.index(None)}.")
        if y.ndim == 1 and y.dtype.kind != "O":
            # The binarizer would sort the labels many times. It warns if over half of what it is shown are distinct.
            classes = np.unique(y)
            binarizer.fit(y if 2 * len(classes) > len(y) else classes.repeat(2))
            targets = (classes[int(len(classes) == 2) :, None] == y).T * (2.0 if len(classes) > 1 else 0.0)
            targets -= 1
        else:
            targets = binarizer.fit_transform(y.astype(int) if y.dtype == bool else y).astype(np.float64)
        if binarizer.y_type_.endswith("multioutput") or binarizer.y_type_.startswith("continuous"):
            raise ValueError(f"Unknown label type: y must hold classes, but it is {binarizer.y_type_}.")
        weights = None if sample_weight is None else np.asarray(as_weights(sample_weight, len(y)), np.float64)
        if class_weight:
            weights = compute_sample_weight(class_weight, y) * (1 if weights is None else weights)
    return Labels(y, binarizer, targets, weights)


class _RidgeClassifier(ClassifierMixin, Estimator):  # type: ignore[misc]
    class_weight: Any
    fit_intercept: bool

    def decision_function(self, X: Any) -> Floats:
        """Score each row for each class.

        Parameters
        ----------
        X : array-like, sparse matrix or table
            The features, n x d.

        Returns
        -------
        numpy.ndarray
            A score for each row and class or, with two classes, only that for the second.
        """
        return _decisions(self._outputs(X))

    def predict(self, X: Any) -> Array:
        """Predict the class with the highest score.

        Parameters
        ----------
        X : array-like, sparse matrix or table
            The features, n x d.

        Returns
        -------
        numpy.ndarray
            Each row's label or, with several labels for each row, 1 for those with a positive score.
        """
        scores = np.asarray(self.decision_function(X))
        return _classes_of(scores, self._label_binarizer, self.classes_)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Measure the predictions by their accuracy.

        Parameters
        ----------
        X : array-like, sparse matrix or table
            The features, n x d.
        y : array-like
            The true labels.
        sample_weight : array-like, optional
            A weight for each row.

        Returns
        -------
        float
            The share of rows whose labels are all right.
        """
        return float(super().score(X, without_dictionary(y), without_dictionary(sample_weight)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _labels(self, X: Any, y: Any, sample_weight: Any) -> Labels:
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        if any(map(is_dask, (X, y, sample_weight))):
            raise TypeError(f"{type(self).__name__} takes data in memory. On Dask, fit Ridge to targets of -1 and 1.")
        warn_if_misaligned(X, y=y, sample_weight=sample_weight)
        return encode(y, sample_weight, self.class_weight)

    def _adopt(self, fitted: Any, labels: Labels) -> Self:
        for earlier in "feature_names_in_", "cv_results_":
            self.__dict__.pop(earlier, None)
        self.__dict__.update({name: value for name, value in vars(fitted).items() if name.endswith("_")})
        self._label_binarizer, self.classes_ = labels.binarizer, labels.binarizer.classes_
        return self

    def _predict(self, X: Any) -> Floats:
        return predict_linear(X, np.asarray(self.coef_), self.intercept_, None)


def _decisions(scores: Floats) -> Floats:
    return scores[:, 0] if scores.shape[1:] == (1,) else scores


def _classes_of(scores: Floats, binarizer: Any, classes: Array) -> Array:
    if binarizer.y_type_.startswith("multilabel"):
        return np.asarray(scores > 0, dtype=np.int64)
    is_one_column = scores.size == len(scores)
    places = (scores.ravel() > 0).astype(np.intp) if is_one_column else scores.argmax(axis=1)
    return np.take(classes, places, mode="clip")


@public
class RidgeClassifier(_RidgeClassifier):
    """Ridge on targets of -1 and 1 for each class, in place of scikit-learn's RidgeClassifier.

    Parameters
    ----------
    alpha : float or array-like
        The penalty, or one for each class's target.
    fit_intercept : bool
        Whether to fit the intercept b, which is never penalised.
    copy_X : bool
        No effect: X is never changed.
    max_iter : int, optional
        No effect.
    tol : float
        No effect: every method runs to full accuracy.
    class_weight : dict or "balanced", optional
        Each class's weight, which multiplies those of its rows.
    solver : str
        No effect: the method is chosen from the data.
    positive : bool
        Allow no negative coefficient.
    random_state : int, optional
        No effect: the solver is deterministic.

    Attributes
    ----------
    classes_ : numpy.ndarray
        The sorted labels.
    coef_, intercept_, n_features_in_, feature_names_in_
        As in scikit-learn, but the numbers are always float64.
    solver_, n_iter_
        As for `Ridge`.

    Examples
    --------
    >>> import fastlinreg as flr
    >>> model = flr.RidgeClassifier().fit([[0], [1], [2], [3]], ["no", "no", "yes", "yes"])
    >>> model.predict([[0.5], [2.5]]).tolist()
    ['no', 'yes']
    """

    def __init__(
        self,
        alpha: ArrayLike = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-4,
        class_weight: Any = None,
        solver: str = "auto",
        positive: bool = False,
        random_state: Any = None,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.max_iter = max_iter
        self.tol = tol
        self.class_weight = class_weight
        self.solver = solver
        self.positive = positive
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array-like, sparse matrix or table
            The features, n x d.
        y : array-like
            A label for each row, or an n x k matrix of 0 and 1.
        sample_weight : array-like, optional
            The weights s. They act as repeats, so 0 drops a row.

        Returns
        -------
        Self
            This estimator, fitted.
        """
        labels = self._labels(X, y, sample_weight)
        names = "alpha", "fit_intercept", "copy_X", "max_iter", "tol", "solver", "positive"
        ridge = Ridge(**{name: getattr(self, name) for name in names})
        return self._adopt(ridge._fit(X, labels.targets, labels.weights, keeps_rows=False), labels)


class _Voter(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A scorer wants an estimator. This one takes scores in place of features."""

    def __init__(self, binarizer: Any) -> None:
        self.binarizer, self.classes_ = binarizer, binarizer.classes_

    def decision_function(self, scores: Floats) -> Floats:
        return _decisions(scores)

    def predict(self, scores: Floats) -> Array:
        return _classes_of(scores, self.binarizer, self.classes_)


@public
class RidgeClassifierCV(_RidgeClassifier):
    """A `RidgeClassifier` with a choice of alpha, in place of scikit-learn's RidgeClassifierCV.

    Without a ``scoring``, leave-one-out goes by the targets' squared error, and folds by accuracy. Folds are a grid
    search.

    Parameters
    ----------
    alphas : array-like
        The penalties to try.
    fit_intercept : bool
        Whether to fit the intercept b, which is never penalised.
    scoring : str or callable, optional
        A scikit-learn scorer.
    cv : int, splitter or iterable, optional
        The folds. None is leave-one-out, in closed form.
    class_weight : dict or "balanced", optional
        Each class's weight, which multiplies those of its rows.
    store_cv_results : bool
        Keep each row's result under leave-one-out in ``cv_results_``.

    Attributes
    ----------
    alpha_, best_score_, cv_results_, classes_
        As in scikit-learn.
    coef_, intercept_, n_features_in_, feature_names_in_
        As in scikit-learn, but the numbers are always float64.

    Examples
    --------
    >>> import numpy as np
    >>> import fastlinreg as flr
    >>> random = np.random.default_rng(0)
    >>> X = random.standard_normal((200, 3))
    >>> y = 2 * X[:, 0] + 0.1 * random.standard_normal(200)
    >>> flr.RidgeClassifierCV().fit(X, y > 0).predict([[1, 0, 0], [-1, 0, 0]])
    array([ True, False])
    """

    def __init__(
        self,
        alphas: ArrayLike = (0.1, 1.0, 10.0),
        *,
        fit_intercept: bool = True,
        scoring: Any = None,
        cv: Any = None,
        class_weight: Any = None,
        store_cv_results: bool = False,
    ) -> None:
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.scoring = scoring
        self.cv = cv
        self.class_weight = class_weight
        self.store_cv_results = store_cv_results

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Choose alpha by cross-validation, and fit with it.

        Parameters
        ----------
        X : array-like, sparse matrix or table
            The features, n x d.
        y : array-like
            A label for each row, or an n x k matrix of 0 and 1.
        sample_weight : array-like, optional
            The weights s. They act as repeats, so 0 drops a row.
        **params : dict
            With metadata routing on, what the splitter and the scorer ask for.

        Returns
        -------
        Self
            This estimator, fitted.
        """
        labels = self._labels(X, y, sample_weight)
        routed, scorer = route(self, labels.weights, params), scorer_for(self.scoring, "accuracy")
        if self.cv is None:
            weighted = routed.for_scorer(labels.weights)

            def score(_: Any, scores: Floats, __: Floats, **___: Any) -> Any:
                with one_at_a_time(wanted=not callable(self.scoring)):
                    return scorer(_Voter(labels.binarizer), scores, labels.y, **weighted)

            options: dict[str, Any] = {"fit_intercept": self.fit_intercept, "store_cv_results": self.store_cv_results}
            search = RidgeCV(self.alphas, scoring=None if self.scoring is None else score, **options)
            return self._adopt(search.fit(X, labels.targets, labels.weights), labels)

        require_leave_one_out_for(self, "store_cv_results")
        alphas, model = check_alphas("alphas", self.alphas), RidgeClassifier(fit_intercept=self.fit_intercept)
        scores = grid_scores(model, alphas, scorer, self.cv, (X, labels.y), labels.weights, params)
        best = best_of(scores)
        self._adopt(model.set_params(alpha=alphas[best]).fit(X, labels.y, labels.weights), labels)
        del self.solver_, self.n_iter_
        self.alpha_, self.best_score_ = alphas[best], scores[best]
        return self

    def get_metadata_routing(self) -> Any:
        """The splitter and the scorer may ask for metadata."""
        return router(self, self.cv, scorer_for(self.scoring, "accuracy"))
