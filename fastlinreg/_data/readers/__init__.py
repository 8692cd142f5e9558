"""One fit's passes over its rows."""

from .expanded import ExpandedReader, trial_features
from .passes import Fingerprint, Need, NoRowsError, Order, Passes
from .reader import (
    HEAD_ROWS,
    ArrayReader,
    MappedReader,
    Reader,
    SumsReader,
    fingerprint,
    map_pieces,
    reduce_pieces,
    reduce_rows,
)
from .stream import StreamReader, prefetched
from .without import without_row
