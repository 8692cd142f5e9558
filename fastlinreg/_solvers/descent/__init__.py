"""Gradient descent on least squares and ridge."""
