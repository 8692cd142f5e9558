"""Whether a random case's answer is right: by the conditions for its optimum, or else by scikit-learn in float64."""

import numpy as np
from numpy.testing import assert_allclose
from scipy.sparse import issparse
from sklearn.base import clone
from sklearn.metrics.pairwise import pairwise_kernels


def check(case, ours, theirs):
    X, Y, weights = case.arrays()
    if case.estimator in ("KernelRidge", "KernelRidgeCV"):
        dual, alpha = ours.dual_coef_.reshape(Y.shape), getattr(ours, "alpha_", None) or ours.alpha
        K = pairwise_kernels(X, metric=ours.kernel)
        misfit = K @ dual + alpha * dual / weights[:, None] - Y
        assert np.linalg.norm(misfit) <= 1e-9 * np.linalg.norm(Y) + 1e-14 * np.linalg.norm(K) * np.linalg.norm(dual)
    elif case.estimator == "LMSRegressor":
        w, b = np.zeros(case.d), 0.0
        for i in range(case.n):
            entries = slice(*X.indptr[i : i + 2]) if case.is_sparse else None
            columns, x = (X.indices[entries], X.data[entries]) if entries else (slice(None), X[i])
            step = 2 * ours.step_size * (Y[i, 0] - b - w[columns] @ x)
            w[columns], b = w[columns] + step * x, b + step
        assert_allclose(ours.coef_, w, atol=1e-9 * abs(w).max())
    else:
        _check_optimum(ours, X, Y, weights)
    if case.estimator == "RidgeCV":
        assert_allclose(ours.best_score_, clone(theirs).fit(X, Y, sample_weight=weights).best_score_, rtol=1e-6)
    elif case.estimator == "KernelRidgeCV":
        assert_allclose(ours.mse_, -theirs.cv_results_["mean_test_score"], rtol=1e-3)
    elif case.estimator in ("LassoCV", "ElasticNetCV"):
        assert_allclose(ours.alphas_, theirs.alphas_, rtol=1e-3)
        tight = clone(theirs).set_params(alphas=ours.alphas_[:60:10], tol=1e-12, max_iter=10**5)
        assert_allclose(ours.mse_path_[:60:10], tight.fit(X, Y[:, 0], sample_weight=weights).mse_path_, rtol=1e-3)
    elif case.estimator == "LinearRegression" and case.d >= case.n and theirs.score(X, Y) > 1 - 1e-9:
        assert np.linalg.norm(ours.coef_) <= np.linalg.norm(theirs.coef_) * (1 + 1e-3)  # both fit exactly


def _check_optimum(model, X, Y, weights):
    coef, alpha = np.atleast_2d(model.coef_).T, getattr(model, "alpha_", getattr(model, "alpha", 0))
    l1, l2 = 0, alpha
    if "Lasso" in type(model).__name__ or "ElasticNet" in type(model).__name__:
        ratio = getattr(model, "l1_ratio", 1)
        l1, l2 = alpha * weights.sum() * ratio, alpha * weights.sum() * (1 - ratio)
    residuals = weights[:, None] * (Y - X @ coef - model.intercept_)
    gradient = X.T @ residuals - l2 * coef
    violation = np.where(coef == 0, abs(gradient) - l1, abs(gradient - l1 * np.sign(coef)))
    norms = np.sqrt(weights @ (X.power(2) if issparse(X) else X * X) + l2)
    sizes = np.linalg.norm(Y, axis=0) + np.linalg.norm(coef * norms[:, None], axis=0)
    assert (violation <= 2e-6 * l1 + 1e-9 * np.outer(norms, sizes)).all()
    assert (abs(residuals.sum(axis=0)) <= 1e-9 * np.sqrt(len(Y)) * sizes).all()
