"""Linear regression that is faster than the normal equations and more accurate than LAPACK.

Start with `ols`, `ridge`, `lasso` and `lasso_cv`, or the scikit-learn estimators such as `Ridge` and `LassoCV`.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

from ._version import __version__ as __version__

__all__ = [
    "LMS",
    "RLS",
    "AccuracyWarning",
    "ConvergenceWarning",
    "CrossValidation",
    "DivergenceError",
    "ElasticNet",
    "ElasticNetCV",
    "Fit",
    "GDOperator",
    "GDRegressor",
    "Inference",
    "Influence",
    "KernelFit",
    "KernelRidge",
    "KernelRidgeCV",
    "LMSRegressor",
    "LMSSensitivity",
    "Lasso",
    "LassoCV",
    "LinearRegression",
    "Moments",
    "Path",
    "RLSRegressor",
    "Ridge",
    "RidgeCV",
    "Sensitivity",
    "Source",
    "gd_operator",
    "gradient_descent",
    "inference",
    "influence",
    "info",
    "kernel_ridge",
    "kernel_ridge_cv",
    "kernels",
    "lagged",
    "lasso",
    "lasso_cv",
    "lasso_path",
    "lms_sensitivity",
    "load",
    "moments",
    "ols",
    "plot",
    "rbf_kernel",
    "ridge",
    "ridge_cv",
    "ridge_path",
    "save",
    "scan",
    "sensitivity",
    "source",
    "threads",
]

# Names load on first use, so a program pays for scikit-learn only if it asks for an estimator.
_HOMES = {
    "_analysis.inference": ("inference",),
    "_analysis.influence": ("Influence", "influence"),
    "_analysis.lms_sensitivity": ("LMSSensitivity", "lms_sensitivity"),
    "_analysis.sensitivity": ("Sensitivity", "sensitivity"),
    "_analysis.summary": ("Inference",),
    "_data.entry": ("moments", "source"),
    "_data.files.source": ("scan",),
    "_data.lags": ("lagged",),
    "_data.moments": ("Moments",),
    "_data.source": ("Source",),
    "_data.threads": ("threads",),
    "_estimators.descent": ("GDRegressor",),
    "_estimators.elastic_net": ("ElasticNet", "Lasso"),
    "_estimators.elastic_net_cv": ("ElasticNetCV", "LassoCV"),
    "_estimators.kernel_ridge": ("KernelRidge", "KernelRidgeCV"),
    "_estimators.least_squares": ("LinearRegression", "Ridge"),
    "_estimators.online": ("LMSRegressor", "RLSRegressor"),
    "_estimators.ridge_cv": ("RidgeCV",),
    "_info": ("info",),
    "_solvers.descent.api": ("GDOperator", "gd_operator", "gradient_descent"),
    "_solvers.kernel.api": ("kernel_ridge", "rbf_kernel"),
    "_solvers.kernel.model": ("KernelFit",),
    "_solvers.kernel.validation": ("kernel_ridge_cv",),
    "_solvers.lasso.api": ("lasso", "lasso_path"),
    "_solvers.least_squares": ("ols", "ridge", "ridge_path"),
    "_solvers.online.lms": ("LMS",),
    "_solvers.online.rls": ("RLS",),
    "_solvers.results": ("CrossValidation", "Fit", "Path"),
    "_solvers.validation.api": ("lasso_cv", "ridge_cv"),
    "_storage": ("load", "save"),
    "_warnings": ("AccuracyWarning", "ConvergenceWarning", "DivergenceError"),
}
_MODULES = ("kernels", "plot")

if TYPE_CHECKING:
    from . import kernels, plot
    from ._analysis.inference import inference
    from ._analysis.influence import Influence, influence
    from ._analysis.lms_sensitivity import LMSSensitivity, lms_sensitivity
    from ._analysis.sensitivity import Sensitivity, sensitivity
    from ._analysis.summary import Inference
    from ._data.entry import moments, source
    from ._data.files.source import scan
    from ._data.lags import lagged
    from ._data.moments import Moments
    from ._data.source import Source
    from ._data.threads import threads
    from ._estimators.descent import GDRegressor
    from ._estimators.elastic_net import ElasticNet, Lasso
    from ._estimators.elastic_net_cv import ElasticNetCV, LassoCV
    from ._estimators.kernel_ridge import KernelRidge, KernelRidgeCV
    from ._estimators.least_squares import LinearRegression, Ridge
    from ._estimators.online import LMSRegressor, RLSRegressor
    from ._estimators.ridge_cv import RidgeCV
    from ._info import info
    from ._solvers.descent.api import GDOperator, gd_operator, gradient_descent
    from ._solvers.kernel.api import kernel_ridge, rbf_kernel
    from ._solvers.kernel.model import KernelFit
    from ._solvers.kernel.validation import kernel_ridge_cv
    from ._solvers.lasso.api import lasso, lasso_path
    from ._solvers.least_squares import ols, ridge, ridge_path
    from ._solvers.online.lms import LMS
    from ._solvers.online.rls import RLS
    from ._solvers.results import CrossValidation, Fit, Path
    from ._solvers.validation.api import lasso_cv, ridge_cv
    from ._storage import load, save
    from ._warnings import AccuracyWarning, ConvergenceWarning, DivergenceError
else:

    def __getattr__(name):
        if name in _MODULES:
            return _import_module(f".{name}", __name__)
        for home, names in _HOMES.items():
            if name in names:
                globals()[name] = getattr(_import_module(f".{home}", __name__), name)
                return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return [*__all__, "__version__"]


del TYPE_CHECKING
