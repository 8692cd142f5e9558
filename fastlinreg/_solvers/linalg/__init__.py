"""Factorisations and their error bounds. None of them chooses a solver."""

from .eigen import PenaltyScaling, decompose, solve_by_spectrum
from .factor import Factor
from .minimum_norm import effect_of_penalty, null_vectors
from .refinement import MAX_STEPS, Regressions
from .reflector import Reflector
from .truncated_svd import solve_in_range, solve_truncated
