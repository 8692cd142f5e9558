"""What fits return, and predictions from it."""

from .fits import Fits, Labels
from .prediction import checked_model, features_of, fitted_and_observed, predict, predict_linear
from .results import CrossValidation, Fit, History, Path
