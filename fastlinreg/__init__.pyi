from . import accelerate as accelerate, kernels as kernels, plot as plot
from ._analysis.inference import inference as inference
from ._analysis.influence import Influence as Influence, influence as influence
from ._analysis.lms_sensitivity import LMSSensitivity as LMSSensitivity, lms_sensitivity as lms_sensitivity
from ._analysis.sensitivity import Sensitivity as Sensitivity, sensitivity as sensitivity
from ._analysis.summary import Inference as Inference
from ._base.warnings import (
    AccuracyWarning as AccuracyWarning,
    ConvergenceWarning as ConvergenceWarning,
    DivergenceError as DivergenceError,
)
from ._batched.api import grouped as grouped, rolling as rolling
from ._data.files.scan import scan as scan
from ._data.moments.moments import Moments as Moments
from ._data.sources.base import Source as Source
from ._data.sources.entry import moments as moments, source as source
from ._data.sources.lags import lagged as lagged
from ._embedded.lstsq import lstsq as lstsq
from ._estimators.classifiers import RidgeClassifier as RidgeClassifier, RidgeClassifierCV as RidgeClassifierCV
from ._estimators.descent import GDRegressor as GDRegressor
from ._estimators.elastic_net import ElasticNet as ElasticNet, Lasso as Lasso
from ._estimators.elastic_net_cv import ElasticNetCV as ElasticNetCV, LassoCV as LassoCV
from ._estimators.kernel_ridge import KernelRidge as KernelRidge, KernelRidgeCV as KernelRidgeCV
from ._estimators.least_squares import LinearRegression as LinearRegression, Ridge as Ridge
from ._estimators.online import LMSRegressor as LMSRegressor, RLSRegressor as RLSRegressor
from ._estimators.ridge_cv import RidgeCV as RidgeCV
from ._models.fits import Fits as Fits
from ._models.results import CrossValidation as CrossValidation, Fit as Fit, Path as Path
from ._runtime.cores import threads as threads
from ._runtime.info import info as info
from ._selection.api import lasso_cv as lasso_cv, ridge_cv as ridge_cv
from ._selection.kernel_ridge import kernel_ridge_cv as kernel_ridge_cv
from ._solvers.descent.api import (
    GDOperator as GDOperator,
    gd_operator as gd_operator,
    gradient_descent as gradient_descent,
)
from ._solvers.kernel_ridge.api import kernel_ridge as kernel_ridge, rbf_kernel as rbf_kernel
from ._solvers.kernel_ridge.model import KernelFit as KernelFit
from ._solvers.lasso.api import lasso as lasso, lasso_path as lasso_path
from ._solvers.least_squares.api import ols as ols, ridge as ridge, ridge_path as ridge_path
from ._solvers.online.least_mean_squares import LMS as LMS
from ._solvers.online.recursive_least_squares import RLS as RLS
from ._storage import load as load, save as save
from ._version import __version__ as __version__
