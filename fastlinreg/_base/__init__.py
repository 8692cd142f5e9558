"""Types, text, warnings and checks of arguments. It holds no numerics."""

from .checks import flag, non_negative, positive, positive_or_auto, whole_number
from .extras import require
from .options import on_command_line, option
from .text import count, folded, in_one_format, listed, no_such_column, printable, width
from .types import Array, Floats, Indices, Mask, Sparse, T
from .warnings import WARNING_TOLERANCE, AccuracyWarning, ConvergenceWarning, DivergenceError, gathered_warnings, warn
