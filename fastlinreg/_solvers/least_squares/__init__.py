"""Ordinary least squares and ridge."""

from .api import ols, ridge, ridge_path  # where release 0.1's pickles look for them
from .entry import RidgeFit, fit_ridge, with_linear_solver
from .tall import TallSolver
