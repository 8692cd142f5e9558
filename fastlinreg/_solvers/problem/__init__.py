"""What all solvers share: the problem, the columns' statistics, and the way back to the user's units."""

from .arguments import AlphaGrid, alpha_per_target, check_alpha, check_alphas, require_row_count, starting_point
from .centring import Centred, centre, reweighted
from .column_stats import MAX_PLAIN_ALPHA, ColumnStats
from .gradient import RowGradient
from .problems import DescentProblem, Effort, KernelProblem, LassoProblem, Problem, RidgeProblem, ValidationProblem
from .shape import Shape
from .solver import LinearSolver, ScaledData, StalledError, Triangle
from .systems import LinearSystem, Solution
from .tolerances import EPS, GUARANTEE, ROUNDING, STORED_ERROR, UnrepresentableError, worst_ratio
from .unscale import Models, as_fit, as_path, in_user_units, stack, warn_if_inaccurate, widened
