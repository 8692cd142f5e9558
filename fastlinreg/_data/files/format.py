"""What is known of some files before they are opened."""

from typing import Literal, NamedTuple

from ..blocks import Dialect


class Format(NamedTuple):
    """None leaves a setting to be found from the file."""

    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: int | Literal["auto"] = "auto"  # its line from 1, or False
    na_values: tuple[str, ...] = ()
    expected: tuple[str, ...] = ()  # names that the header should have
    remembered: Dialect | None = None  # from the files that a model was fitted on
    is_for_predicting: bool = False  # every row then counts, and none is suspect
