"""Side columns: what a row carries beside its features, targets and weight, such as its fold or its group."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._base import Array
from ..columns.arrays import has_long_integers
from ..columns.dataframes import text_kind
from ..columns.levels import Factorized, factorize, in_use, key_of, level_of
from ..columns.typed import with_own_type

# The side column of computed rows that holds what rounding left out of [X y], as a share of each value.
REMAINDERS = "remainders"
_NO_LEVEL = " "  # which no level is, once it has been stripped


@dataclass(frozen=True, slots=True)
class Side:
    """A value for each row, which means the same in every block, so no pass is needed to agree on codes.

    Numbers and times are held as they are. Other values are places among `texts`, which are distinct.
    """

    values: Array
    texts: Sequence[str] | None = None

    def __getitem__(self, rows: slice | Array) -> "Side":
        return Side(self.values[rows], self.texts)

    def __len__(self) -> int:
        return len(self.values)

    def as_array(self) -> Array:
        """With text as Python's strings."""
        if self.texts is None:
            return self.values
        return np.fromiter(map(self.texts.__getitem__, self.values.tolist()), object, len(self))

    def labels(self) -> Factorized:
        """The values as text, which is the same whether a batch held them as integers, floats or text."""
        if self.texts is not None:
            codes, used = in_use(self.values, len(self.texts))
            return Factorized(codes, [*(self.texts if used is None else map(self.texts.__getitem__, used)), None])
        if self.values.dtype.kind not in "mM":
            return factorize(self.values)
        times, codes = np.unique(self.values, return_inverse=True)  # spelled alike in any unit
        texts = np.datetime_as_string(times, "auto") if times.dtype.kind == "M" else times / np.timedelta64(1, "s")
        return Factorized(codes, [*map(str, texts), None])


def is_key(argument: str) -> bool:
    """Whether its values are handed back, so that they must keep their type."""
    return argument.partition("[")[0] in ("by", "on", "absorb")


def side_of(
    argument: str, column: Any, locate: Callable[[int], str], spell: Callable[[Any], str | None] = level_of
) -> Side:
    """A column of any library. `spell` gives the text of a value that is no number.

    No value may be missing, except among levels to absorb, where that is for `require_levels` to say.
    """
    if argument.partition("[")[0] == "absorb":
        return _levels_with_gaps(column)
    if is_key(argument):
        column, spell = with_own_type(column), key_of
    values = _numbers_or_times(column)
    if values is not None and (values.dtype.kind in "biu" or not (values != values).any()):
        return Side(values)
    found = factorize(column, spell)
    if (missing := np.array([value is None for value in found.values])[found.codes]).any():
        raise ValueError(
            f"{argument} has no {'time' if argument == 'on' else 'label'} at {locate(int(missing.argmax()))}."
        )
    return _from_labels([found])


def _levels_with_gaps(given: Any) -> Side:
    column = with_own_type(given)
    if (values := _numbers_or_times(column)) is not None:
        if not (values.dtype.kind == "f" and np.isnan(values).any() and has_long_integers(values)):
            return Side(values)
        column = given  # a gap has turned integers into floats, and rounded them
    codes, texts = factorize(column)
    # It goes first, where each block's search finds it at once.
    levels: list[str | None] = [_NO_LEVEL, *(text or _NO_LEVEL for text in texts)]
    return _from_labels([Factorized(np.add(codes, 1, dtype=np.intp), levels)])


def _numbers_or_times(column: Any) -> Array | None:
    if text_kind(column) or np.ma.is_masked(column):
        return None
    values = np.asarray(column)
    return values if values.dtype.kind in "biufmM" else None


def require_levels(argument: str, side: Side, offset: int) -> None:
    """A fit needs every row's level. To a prediction, a missing one is merely unseen."""
    if side.texts is None:
        missing = side.values != side.values
    else:
        missing = side.values == (side.texts.index(_NO_LEVEL) if _NO_LEVEL in side.texts else -1)
    if missing.any():
        raise ValueError(
            f"{argument} has no level at row {offset + int(missing.argmax())}. Drop that row or fill it in."
        )


def concatenate_sides(sides: Sequence[Side]) -> Side:
    first = sides[0]
    if all(side.texts is first.texts and side.values.dtype.kind == first.values.dtype.kind for side in sides):
        return Side(np.concatenate([side.values for side in sides]), first.texts)
    return _from_labels([side.labels() for side in sides])


def _from_labels(pieces: Sequence[Factorized]) -> Side:
    places: dict[str, int] = {}
    codes = [
        np.array([-1 if text is None else places.setdefault(text, len(places)) for text in texts], np.intp)[own]
        for own, texts in pieces
    ]
    return Side(np.concatenate(codes), list(places))
