"""Categorical columns as codes: first a survey of their levels, then the rows."""

from .coding import Coding, Survey, column_list, reference_levels
from .raw_table import RawTable, named_side, read_for, read_table
