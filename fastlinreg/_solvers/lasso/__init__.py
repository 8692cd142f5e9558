"""Lasso and elastic net: coordinate descent to find the support, and an exact solve on it."""
