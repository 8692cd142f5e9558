"""Sufficient statistics: the result of the Gram pass."""

from .moments import Moments
from .sums import Sums, has_many_targets, merge_sums, require_weight, sums_for_fit, sums_of
