"""Factorisations and their error bounds. None of them chooses a solver."""

from .dual_ridge import DualRidge, factor_rows, row_products
from .eigen import PenaltyScaling, decompose, solve_by_spectrum
from .factor import Factor, cholesky, dependence_floor, householder, read_triangle
from .minimum_norm import effect_of_penalty, minimum_norm_solution, null_vectors
from .rank import confirmed, plausible
from .refinement import MAX_STEPS, Regressions, read_residuals, refine
from .reflector import Reflector
from .row_space import RowSpace
from .truncated_svd import solve_in_range, solve_truncated
