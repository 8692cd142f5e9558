"""What fits return, and predictions from it."""

from .effects import Effect, Effects
from .fits import Fits, Labels
from .prediction import checked_model, features_of, fitted_and_observed, predict, predict_linear
from .results import CrossValidation, Fit, History, Path
