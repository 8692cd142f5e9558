"""Kernel ridge regression. Sets of vectors, such as targets, are stored one to a row."""
