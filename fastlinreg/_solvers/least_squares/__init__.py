"""Ordinary least squares and ridge."""

from .entry import RidgeFit, fit_ridge, linear_solvers
from .tall import TallSolver
