"""How much of a file is read at a time."""

from contextvars import ContextVar
from typing import NamedTuple


class PieceSizes(NamedTuple):
    first_text_bytes: int = 2**18
    text_bytes: int = 12 * 2**20
    typed_values: int = 2**21  # also the most cells in a chunk of text


# Tests set smaller sizes. Get them when a file is opened, since the thread that reads ahead has its own context.
piece_sizes = ContextVar("fastlinreg_piece_sizes", default=PieceSizes())  # noqa: B039
