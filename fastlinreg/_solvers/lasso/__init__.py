"""Lasso and elastic net: coordinate descent to find the support, and an exact solve on it."""

from .data import GramData, LassoData, RowData
from .entry import LassoFit, fit_lasso, warn_unless_optimal
from .path import followers, lasso_alphas
