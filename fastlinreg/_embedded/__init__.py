"""The solvers as other code calls them: from C, from Numba, and in NumPy's terms."""

from .. import _kernels  # which says so if the source has not been compiled
