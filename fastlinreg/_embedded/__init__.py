"""The solvers as other code calls them: from C, from Numba, and in NumPy's terms."""
