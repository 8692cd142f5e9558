"""Rows that can be read again, wherever they are."""

from .base import EncodingSource, Source
from .beside import SideColumns, by_position, length_error, side_columns_of
from .entry import as_source, open_data, open_rows, require_y, source
from .keyed import KeyedRows, Named, effects_of, keyed_rows
from .memory import nonempty, reader_to_fit
