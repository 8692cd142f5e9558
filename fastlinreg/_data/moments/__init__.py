"""Sufficient statistics: the result of the Gram pass."""

from .moments import Moments
from .sums import Sums, merge_sums, require_weight, sums_of
