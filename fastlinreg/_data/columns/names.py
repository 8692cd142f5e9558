"""Matching columns by name."""

from collections import Counter
from collections.abc import Collection, Sequence
from numbers import Integral
from typing import Any

from ..._base import Floats, listed, no_such_column
from .arrays import as_floats


def positions(argument: str, names: Sequence[str], wanted: Sequence[str]) -> list[int]:
    """Where each wanted name is among `names`."""
    found = {name: j for j, name in enumerate(names)}
    if missing := [name for name in dict.fromkeys(wanted) if name not in found]:
        raise no_such_column(argument, missing, names)
    return [found[name] for name in wanted]


def by_feature(argument: str, value: Any, names: tuple[str, ...] | None) -> Floats:
    """Values with a row for each feature. Rows that pandas has labelled are matched by name."""
    values, labels = as_floats(argument, value), index_names(value)
    return values[positions(argument, labels, names)] if names and labels else values


def index_names(value: object) -> tuple[str, ...] | None:
    """A pandas object's row labels, if they are text."""
    index = getattr(value, "index", None)
    return tuple(index) if index is not None and getattr(index, "inferred_type", None) == "string" else None


def pick(
    argument: str, labels: list[Any], wanted: Sequence[str] | None, left_out: Collection[str] = ()
) -> tuple[list[int], tuple[str, ...] | None]:
    """The positions and names of the columns to read: those that are wanted, or else all that are not left out."""
    everything = list(range(len(labels)))
    if all(isinstance(label, Integral) for label in labels) and labels == everything:
        return everything, None  # pandas' labels for columns that nobody has named
    names = tuple(map(str, labels))
    if wanted is None and left_out:
        wanted = [name for name in names if name not in left_out]
    counts = Counter(names if len(set(names)) < len(names) else ())
    if repeated := [name for name, count in counts.items() if count > 1 and name in (wanted or names)]:
        raise ValueError(f"{argument} has more than one column named {listed(repeated)}. Rename or drop them.")
    return (everything, names) if wanted is None else (positions(argument, names, wanted), tuple(wanted))
