import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import exact_fit
from problems import gaussian
from scipy.sparse import csr_array
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import SGDRegressor
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

import fastlinreg as flr

# The online estimators take no sample weights, so the checks that reorder weighted rows do not arise.
ESTIMATORS = [
    flr.GDRegressor(),
    flr.GDRegressor(momentum=True),
    flr.LMSRegressor(),
    flr.LMSRegressor(epochs=5, shuffle=True, decay=0.1, average=True),
    flr.RLSRegressor(),
]


@parametrize_with_checks(ESTIMATORS)
@pytest.mark.filterwarnings("ignore:Can't check dok sparse matrix")
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS[::2], ids=str)
def test_column_names(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


def test_gd_regressor():
    X, y = gaussian(50, 3)
    model = flr.GDRegressor(alpha=2, history=True).fit(X, y)
    assert_allclose(model.coef_, exact_fit(X, y, alpha=2)[0], atol=1e-7)
    assert len(model.history_.loss) == model.n_iter_ + 1
    with pytest.warns(ConvergenceWarning):
        flr.GDRegressor(max_iter=1).fit(X, y)


@pytest.mark.parametrize("decay", [0, 0.4])
@pytest.mark.parametrize("average", [True, False])
@pytest.mark.parametrize("store", [np.asarray, csr_array])
def test_lms_regressor_is_scikit_learns_sgd(decay, average, store):
    X, y = gaussian(200, 11)
    schedule = {"learning_rate": "invscaling", "eta0": 0.004, "power_t": decay, "average": average}
    theirs = SGDRegressor(penalty=None, shuffle=False, max_iter=3, tol=None, **schedule).fit(X, y)
    ours = flr.LMSRegressor(0.002, epochs=3, decay=decay, average=average).fit(store(X), y)
    assert_allclose(np.append(ours.coef_, ours.intercept_), np.append(theirs.coef_, theirs.intercept_), atol=1e-11)
    assert ours.n_seen_ == 600


def test_shuffled_epochs_with_averaging_approach_least_squares_on_sorted_rows():
    X, y = gaussian(500, 3)
    X, y = (X - X.mean(axis=0))[np.argsort(y)], np.sort(y)
    models = [flr.LMSRegressor(0.005, epochs=60, shuffle=True, average=True, random_state=seed) for seed in (0, 0, 1)]
    first, same, other = (model.fit(X, y).coef_ for model in models)
    assert_allclose(first, exact_fit(X, y)[0], atol=0.02)
    assert first.tolist() == same.tolist() != other.tolist()


@pytest.mark.parametrize("make", [flr.RLSRegressor, lambda: flr.LMSRegressor(decay=0.5, average=True)])
def test_partial_fit_continues_and_survives_a_bad_batch(make):
    X, y = gaussian(60, 3)
    model = make().partial_fit(X[:20], y[:20])
    with pytest.raises(ValueError, match="NaN"):
        model.partial_fit(X[20:], np.where(np.arange(40) == 30, np.nan, y[20:]))
    assert_array_equal(model.partial_fit(X[20:], y[20:]).coef_, make().fit(X, y).coef_)
    with pytest.raises(ValueError, match="cannot change"):
        model.set_params(fit_intercept=False).partial_fit(X, y)


def test_partial_fit_takes_up_a_new_step():
    model = flr.LMSRegressor(0.25, fit_intercept=False).partial_fit([[1]], [8])
    assert model.set_params(step_size=0.125).partial_fit([[1]], [8]).coef_ == [5]
