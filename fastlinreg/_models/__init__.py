"""What fits return, and predictions from it."""

from .prediction import checked_model, features_of, fitted_and_observed, predict, predict_linear
from .results import CrossValidation, Fit, History, Path
