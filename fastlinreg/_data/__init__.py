"""Checked input, Sources of rows, Moments, and the threads that run passes."""
