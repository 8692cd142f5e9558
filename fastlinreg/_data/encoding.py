"""Turning a table with categorical columns into features: first a survey of the levels, then their codes."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any, Literal, NamedTuple

import numpy as np

from .._progress import notice
from .._text import listed
from .._types import Floats, Mask
from .block import Block
from .coded import MISSING, Coded
from .columns import NotNumericError, Part, from_array, is_sparse
from .inputs import as_block, as_weights, with_labels
from .levels import (
    UNSEEN,
    Labels,
    labels_of,
    like_identifiers,
    mostly_numbers,
    named_levels,
    sorted_levels,
    stray_words,
)
from .limits import MAX_EXPANDED_FEATURES, MAX_LEVELS
from .names import pick, positions
from .recipe import Factor, Names, Recipe
from .side import Side, side_of
from .tables import library_of, open_table, stored_index, text_kind


@dataclass(frozen=True)
class Coding:
    """What the user asked for."""

    categorical: tuple[str | int, ...] = ()
    # The factors whose first level gets no dummy. Without an intercept, the first factor must keep all of its own.
    reference: Literal["none", "all", "but the first"] = "none"
    side: Mapping[str, str] = field(default_factory=dict)  # the column that an argument such as `groups` names
    index: tuple[str, ...] = ()  # the columns that hold pandas' index

    @property
    def left_out(self) -> set[str]:
        """The columns that are no features, since `categorical` does not name them too."""
        return {*self.side.values(), *self.index}.difference(self.categorical)

    def for_table(self, X: Any) -> "Coding":
        """With the table's index, and with names for positions, which would shift as columns are left out."""
        if not ((index := stored_index(X)) or self.side):
            return self
        names = RawTable(X, leave_out=()).names if library_of(X) else None
        if names is None:
            name = next(iter(self.side.values()))
            raise TypeError(f"X has no column names, so {name!r} cannot name one. Pass a label for each row.")
        positions("X", names, list(self.side.values()))
        categorical = [c if isinstance(c, str) else names[_checked_position(c, len(names))] for c in self.categorical]
        return replace(self, categorical=tuple(categorical), index=tuple(index))

    def explain(self) -> None:
        """Say which columns would otherwise have been features."""
        advice = "To make it one too, name it in flr.source(..., categorical=)."
        for argument, name in self.side.items():
            if name in self.left_out and name not in self.index:
                notice(f"{argument} names the column {name!r}, so it is no feature. {advice}")
        if index := [name for name in self.index if name in self.left_out and name not in self.side.values()]:
            notice(f"Left out: {listed(index)} (pandas' index). To use it, call reset_index() before converting.")

    def recipe(self, names: Names, n_inputs: int, levels: Mapping[int, Iterable[str]]) -> Recipe:
        factors: dict[int, Factor] = {}
        for j in sorted(levels):
            has_reference = self.reference == "all" or (self.reference == "but the first" and bool(factors))
            factors[j] = Factor(
                sorted_levels(names[j] if names else f"x{j}", named_levels(set(levels[j]))), has_reference
            )
        recipe = Recipe(n_inputs, names, factors=factors)
        if sum(len(factor.levels) for factor in factors.values()) > MAX_EXPANDED_FEATURES:
            raise ValueError(
                f"The categorical columns have over {MAX_EXPANDED_FEATURES:,} levels in all, which is the limit."
            )
        if not recipe.n_encoded:
            raise ValueError("No features are left: each categorical column has only its reference level.")
        if repeated := [name for name, count in Counter(recipe.encoded_names() or ()).items() if count > 1]:
            raise ValueError(f"A dummy would have the name of another column, {listed(repeated)}. Rename that.")
        return recipe


class Survey(NamedTuple):
    """The values in the categorical columns of some rows. Those of `guessed` columns were merely text.

    `levels` has those that get a place in the model.
    """

    names: Names
    n_inputs: int
    counts: dict[int, Counter[str]]
    guessed: frozenset[int]
    levels: dict[int, set[str]]

    def merged(self, other: "Survey") -> "Survey":
        if self.n_inputs != other.n_inputs:
            raise ValueError(f"Some rows have {self.n_inputs} columns, and others {other.n_inputs}.")
        counts = {
            j: self.counts.get(j, Counter()) + other.counts.get(j, Counter()) for j in {*self.counts, *other.counts}
        }
        levels = {j: self.levels.get(j, set()) | other.levels.get(j, set()) for j in counts}
        merged = self._replace(counts=counts, guessed=self.guessed | other.guessed, levels=levels)
        if any(len(values) > MAX_LEVELS for values in levels.values()):
            merged.recipe(Coding())  # to refuse without reading on
        return merged

    def recipe(self, coding: Coding) -> Recipe:
        for j in self.guessed:
            name, advice = self.names[j] if self.names else j, "or name it in flr.source(..., categorical=)"
            if mostly_numbers(self.counts[j]):
                among = f", among them {words}" if (words := stray_words(self.counts[j])) else ""
                raise NotNumericError(
                    f"Column {name!r} of X holds numbers as text{among}. Convert it to numbers, {advice}."
                )
            if like_identifiers(self.counts[j]):
                raise NotNumericError(
                    f"Column {name!r} of X holds different text in nearly every row, like an identifier or a date. "
                    f"Leave it out, {advice}."
                )
        return coding.recipe(self.names, self.n_inputs, {j: self.levels[j] or self.counts[j] for j in self.counts})


class RawTable:
    """The columns of a table or an array. `locate` says where a row is, for messages."""

    def __init__(
        self, X: Any, wanted: Names = None, *, leave_out: Collection[str] | None = None, offset: int = 0
    ) -> None:
        if (table := open_table(X)) is None:
            if is_sparse(X):
                raise TypeError("Categorical columns must come in a table or an array, not in a sparse matrix.")
            cells = X if isinstance(X, np.ndarray) else np.array(X, dtype=object)
            if cells.ndim != 2:
                raise ValueError(f"X must be 2-D, rows by features, but its shape is {cells.shape}.")
            table = list(enumerate(cells.T)), len(cells), from_array
        items, self.n_rows, self._read = table
        left_out = stored_index(X) if leave_out is None else leave_out
        picked, self.names = pick("X", [label for label, _ in items], wanted, left_out)
        self._columns, self._labels = [items[j][1] for j in picked], dict[int, Labels]()
        self.locate: Callable[[int], str] = lambda row: f"row {offset + row} of X"

    def column(self, j: int) -> Any:
        return self._columns[j]

    def labels(self, j: int) -> Labels:
        if j not in self._labels:
            self._labels[j] = labels_of(self._columns[j])
        return self._labels[j]

    def survey(self, coding: Coding, weight: Any = None) -> Survey:
        """With reference levels, one that has no weight is left out: as the reference, it would identify nothing."""
        kinds = {j: kind for j, column in enumerate(self._columns) if (kind := text_kind(column))}
        kinds |= {self._position(column): "category" for column in coding.categorical}
        guessed = frozenset(j for j, kind in kinds.items() if kind == "text")
        counts = weighted = {j: self.labels(j).counts() for j in kinds}
        if kinds and weight is not None and coding.reference != "none":
            has_weight = self._has_weight(weight)
            weighted = {j: self.labels(j).counts(has_weight) for j in kinds}
        return Survey(self.names, len(self._columns), counts, guessed, {j: set(weighted[j]) for j in kinds})

    def encode(self, recipe: Recipe, y: Any, weight: Any, *, allow_missing: bool = False) -> Block:
        if len(self._columns) != recipe.n_inputs:
            raise ValueError(f"X has {len(self._columns)} columns, but the model was fitted on {recipe.n_inputs}.")
        parts: list[Part] = []
        for j, column in enumerate(self._columns):
            name = recipe.input_names[j] if recipe.input_names else f"x{j}"
            if j in recipe.factors:
                parts.append(self._codes(j, name, recipe.factors[j], weight, allow_missing))
            elif j in recipe.dates and np.asarray(column[:1]).dtype.kind not in "iuf":
                parts.append(_days(name, column))
            else:
                parts.append(self._read("X", column, name))
        x = Coded(parts, recipe) if recipe.factors else tuple(parts)
        shape, kept = (self.n_rows, recipe.n_encoded), recipe._replace(steps=())
        return with_labels(
            x, shape, recipe.encoded_names(), y, weight, kept if recipe.factors or recipe.dates else None
        )

    def _has_weight(self, weight: Any) -> Mask:
        return np.asarray(as_weights(weight, self.n_rows)[:] != 0)

    def _codes(self, j: int, name: str, factor: Factor, weight: Any, allow_missing: bool) -> Part:
        labels, levels = self.labels(j), factor.levels
        codes = labels.among(levels)
        if codes.min(initial=0) == UNSEEN and weight is not None and not allow_missing:
            codes[(codes == UNSEEN) & ~self._has_weight(weight)] = 0  # any level will do
        if codes.min(initial=0) == UNSEEN:
            unseen, weighted = int(codes.argmin()), " with a weight above 0" * factor.has_reference
            raise ValueError(
                f"Column {name!r} holds {labels.values[labels.codes[unseen]]!r} at {self.locate(unseen)}, a level that "
                f"the model has not seen{weighted}. Its levels are {listed(levels)}."
            )
        if not allow_missing and codes.min(initial=0) == MISSING:
            raise ValueError(
                f"Column {name!r} has a missing value at {self.locate(int(codes.argmin()))}. "
                "Drop that row or fill it in."
            )
        return codes

    def _position(self, column: str | int) -> int:
        if isinstance(column, str):
            return positions("X", self.names or (), [column])[0]
        return _checked_position(column, len(self._columns))


def read_table(X: Any, y: Any, weight: Any, coding: Coding) -> Block:
    """Rows for a fit, with the levels that they hold."""
    if not (coding.categorical or coding.side):
        try:
            return as_block(X, y, weight)
        except NotNumericError:
            if library_of(X) is None:
                raise
    raw = RawTable(X, leave_out=coding.left_out)
    if not raw.n_rows:
        raise ValueError("X has no rows.")
    rows = raw.encode(raw.survey(coding, weight).recipe(coding), y, weight)
    rows.side = named_side(X, coding.side)
    return rows


def read_for(
    recipe: Recipe, X: Any, y: Any = None, weight: Any = None, *, allow_missing: bool = False, offset: int = 0
) -> Block:
    """Rows for a model, in its encoding."""
    if not (recipe.factors or recipe.dates):
        return as_block(X, y, weight, wanted=recipe.input_names)
    return RawTable(X, recipe.input_names, offset=offset).encode(recipe, y, weight, allow_missing=allow_missing)


def named_side(X: Any, named: Mapping[str, str], offset: int = 0) -> dict[str, Side]:
    """The side columns that some arguments name."""
    tables = {argument: RawTable(X, (name,), offset=offset) for argument, name in named.items()}
    return {argument: side_of(argument, table.column(0), table.locate) for argument, table in tables.items()}


def column_list(argument: str, value: Any) -> tuple[Any, ...]:
    """Names or positions. One name may stand alone."""
    if value is None:
        return ()
    columns = tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)
    if not all(isinstance(column, str | Integral) and not isinstance(column, bool) for column in columns):
        raise TypeError(f"{argument} must be a list of columns, not {value!r}.")
    return columns


def _checked_position(column: int, n_columns: int) -> int:
    if not 0 <= column < n_columns:
        raise ValueError(f"categorical names column {column}, but X has {n_columns}.")
    return column


def _days(name: str, column: Any) -> Floats:
    try:
        moments = np.asarray(column).astype("datetime64[us]")
    except (TypeError, ValueError):
        raise ValueError(f"Column {name!r} must hold dates, such as 2024-01-31.") from None
    return np.asarray((moments - np.datetime64(0, "us")) / np.timedelta64(1, "D"))
