"""pandas' indexes. Rows go by position, so an index is read only to warn, and a stored one is no feature."""

import re
from typing import Any

from ..._base import warn
from .arrays import is_dask

# What pandas and Dask call an index that has no name, once it is stored as a column.
UNNAMED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")


def index_of(value: Any) -> Any:
    """None unless it is a pandas table or series."""
    return value.index if hasattr(value, "iloc") and not is_dask(value) else None


def warn_if_misaligned(X: Any, **others: Any) -> bool:
    """The same labels in another order are surely meant to be matched. Unrelated labels say nothing."""
    if (ours := index_of(X)) is None:
        return False
    for argument, value in others.items():
        theirs = index_of(value)
        if theirs is None or len(theirs) != len(ours) or theirs.nlevels != ours.nlevels or theirs.equals(ours):
            continue
        if theirs.isin(ours).all() and ours.isin(theirs).all():
            aligned = f"pass {argument}.loc[X.index]" if ours.is_unique else "first give them an index without repeats"
            advice = f"If position is right, pass {argument}.to_numpy(). To match them by the index instead, {aligned}."
            warn_of_misalignment(argument, advice)
            return True
    return False


def warn_of_misalignment(argument: str, advice: str) -> None:
    finding = f"X and {argument} have the same index in different orders, and are not aligned"
    warn(f"{finding}: rows go by position. {advice}", UserWarning)


def recorded_index(pandas_metadata: Any) -> list[str]:
    """The index's columns, from the record that pandas stores with a table. A range is stored as no column."""
    return [name for name in (pandas_metadata or {}).get("index_columns", ()) if isinstance(name, str)]
