"""Consecutive rows with all their parts, and what is known of their columns."""

from .block import Block, concatenate
from .categorical import Coded
from .key_index import GroupIndex, KeyIndex
from .keys import Keys, KeyTable, distinct, keys_of
from .partition import check_in_pieces, is_one_block
from .pipeline import Categories, Dialect, FeaturePipeline, Function, Names, Polynomial, Selection, Step
from .precision import epsilon_of
from .scaling import Scaling
from .schema import Precision, Schema
from .side import REMAINDERS, Side, concatenate_sides, is_key, require_levels, side_of
from .spans import Spans, merge_spans, report_rounding, spans_of
from .sparse_rows import SparseMap
from .validate import as_block, as_weights, block_with_y, float_block
