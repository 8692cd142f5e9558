"""The results of scikit-learn's KernelRidge and rbf_kernel."""

import sys
from typing import Any

import numpy as np
from scipy.sparse import issparse

from . import _slower
from ._inputs import Attributes, Rows, decline_if, features, namesake

# These loops are Numba's. They are loaded once the time forgone without them would have paid for that.
_SECONDS_TO_LOAD = 1.5
_SECONDS_PER_ENTRY, _SECONDS_PER_OPERATION = 5e-9, 2e-11
_forgone = 0.0


def kernel_ridge(model: Any, X: Any, y: Any, sample_weight: Any = None) -> Attributes:
    decline_if(
        model.kernel not in ("linear", "poly", "polynomial", "rbf", "laplacian"), "the kernel is not one of ours"
    )
    decline_if(issparse(X), "X is sparse")
    rows = Rows.of(X, y, sample_weight)
    X = np.asarray(rows.X)  # as scikit-learn keeps it
    _slower.for_wide_float32(rows)
    _decline_until_loaded(len(X) ** 2 * (_SECONDS_PER_ENTRY + len(X) / 3 * _SECONDS_PER_OPERATION))
    from .._estimators.kernel_ridge import KernelRidge

    coef = namesake(KernelRidge, model).fit(*rows[:3]).dual_coef_
    given = [part.dtype for part in rows[1:3] if part is not None]
    return {"dual_coef_": coef.astype(np.result_type(rows.dtype, *given)), "X_fit_": X, "n_features_in_": X.shape[1]}


def rbf_kernel(X: Any, Y: Any = None, gamma: Any = None) -> Any:
    decline_if(issparse(X) or issparse(Y), "the rows are sparse")
    decline_if(gamma is not None and (np.ndim(gamma) or not gamma), "gamma is 0 or an array")
    (points, dtype), (others, other_dtype) = features(X), (None, np.float32) if Y is None or Y is X else features(Y)
    _decline_until_loaded(len(points) * len(points if others is None else others) * _SECONDS_PER_ENTRY)
    from .._solvers.kernel_ridge.api import rbf_kernel

    matrix = rbf_kernel(np.asarray(points), None if others is None else np.asarray(others), gamma=gamma)
    return matrix.astype(np.result_type(dtype, other_dtype), copy=False)


def _decline_until_loaded(seconds: float) -> None:
    global _forgone
    if "fastlinreg._kernels.jit.radial" not in sys.modules:
        _forgone += seconds
        decline_if(_forgone < _SECONDS_TO_LOAD, "too little work so far to repay loading the compiled loops")
