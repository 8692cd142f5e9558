"""Turning a table with categorical columns into features: first a survey of the levels, then their codes."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Literal, NamedTuple

import numpy as np

from .._text import listed
from .._types import Floats
from .block import Block
from .coded import MISSING, Coded
from .columns import NotNumericError, Part, from_array, is_sparse
from .inputs import as_block, with_labels
from .levels import Labels, labels_of, like_identifiers, mostly_numbers, sorted_levels, stray_words
from .limits import MAX_EXPANDED_FEATURES, MAX_LEVELS
from .names import pick, positions
from .recipe import Factor, Names, Recipe
from .tables import library_of, open_table, text_kind


@dataclass(frozen=True)
class Coding:
    """What the user asked for."""

    categorical: tuple[str | int, ...] = ()
    # The factors whose first level gets no dummy. Without an intercept, the first factor must keep all of its own.
    reference: Literal["none", "all", "but the first"] = "none"
    aside: str | None = None  # a column that labels folds or groups, and is no feature

    def recipe(self, names: Names, n_inputs: int, levels: Mapping[int, Iterable[str]]) -> Recipe:
        factors: dict[int, Factor] = {}
        for j in sorted(levels):
            has_reference = self.reference == "all" or (self.reference == "but the first" and bool(factors))
            factors[j] = Factor(sorted_levels(names[j] if names else f"x{j}", set(levels[j])), has_reference)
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
    """The values in the categorical columns of some rows. Those of `guessed` columns were merely text."""

    names: Names
    n_inputs: int
    counts: dict[int, Counter[str]]
    guessed: frozenset[int]

    def merged(self, other: "Survey") -> "Survey":
        if self.n_inputs != other.n_inputs:
            raise ValueError(f"Some rows have {self.n_inputs} columns, and others {other.n_inputs}.")
        counts = {
            j: self.counts.get(j, Counter()) + other.counts.get(j, Counter()) for j in {*self.counts, *other.counts}
        }
        merged = self._replace(counts=counts, guessed=self.guessed | other.guessed)
        if any(len(values) > MAX_LEVELS for values in counts.values()):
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
        return coding.recipe(self.names, self.n_inputs, self.counts)


class RawTable:
    """The columns of a table or an array. `locate` says where a row is, for messages."""

    def __init__(self, X: Any, wanted: Names = None, *, aside: str | None = None, offset: int = 0) -> None:
        if (table := open_table(X)) is None:
            if is_sparse(X):
                raise TypeError("Categorical columns must come in a table or an array, not in a sparse matrix.")
            cells = X if isinstance(X, np.ndarray) else np.array(X, dtype=object)
            if cells.ndim != 2:
                raise ValueError(f"X must be 2-D, rows by features, but its shape is {cells.shape}.")
            table = list(enumerate(cells.T)), len(cells), from_array
        items, self.n_rows, self._read = table
        picked, self.names = pick("X", [label for label, _ in items], wanted)
        if aside is not None and wanted is None:
            wanted = tuple(name for name in self.names or () if name != aside)
            picked, self.names = pick("X", [label for label, _ in items], wanted)
        self._columns, self._labels = [items[j][1] for j in picked], dict[int, Labels]()
        self.locate: Callable[[int], str] = lambda row: f"row {offset + row} of X"

    def labels(self, j: int) -> Labels:
        if j not in self._labels:
            self._labels[j] = labels_of(self._columns[j])
        return self._labels[j]

    def survey(self, coding: Coding) -> Survey:
        kinds = {j: kind for j, column in enumerate(self._columns) if (kind := text_kind(column))}
        kinds |= {self._position(column): "category" for column in coding.categorical if column != coding.aside}
        guessed = frozenset(j for j, kind in kinds.items() if kind == "text")
        return Survey(self.names, len(self._columns), {j: self.labels(j).counts() for j in kinds}, guessed)

    def encode(self, recipe: Recipe, y: Any, weight: Any, *, allow_missing: bool = False) -> Block:
        if len(self._columns) != recipe.n_inputs:
            raise ValueError(f"X has {len(self._columns)} columns, but the model was fitted on {recipe.n_inputs}.")
        parts: list[Part] = []
        for j, column in enumerate(self._columns):
            name = recipe.input_names[j] if recipe.input_names else f"x{j}"
            if j in recipe.factors:
                parts.append(self._codes(j, name, recipe.factors[j].levels, allow_missing))
            elif j in recipe.dates and np.asarray(column[:1]).dtype.kind not in "iuf":
                parts.append(_days(name, column))
            else:
                parts.append(self._read("X", column, name))
        x = Coded(parts, recipe) if recipe.factors else tuple(parts)
        shape, kept = (self.n_rows, recipe.n_encoded), recipe._replace(steps=())
        return with_labels(
            x, shape, recipe.encoded_names(), y, weight, kept if recipe.factors or recipe.dates else None
        )

    def _codes(self, j: int, name: str, levels: Sequence[str], allow_missing: bool) -> Part:
        labels = self.labels(j)
        codes, unseen = labels.among(levels)
        if unseen is not None:
            raise ValueError(
                f"Column {name!r} holds {labels.values[labels.codes[unseen]]!r} at {self.locate(unseen)}, a level that "
                f"the model has not seen. Its levels are {listed(levels)}."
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
        if not 0 <= column < len(self._columns):
            raise ValueError(f"categorical names column {column}, but X has {len(self._columns)}.")
        return column


def read_table(X: Any, y: Any, weight: Any, coding: Coding) -> Block:
    """Rows for a fit, with the levels that they hold."""
    if not coding.categorical and coding.aside is None:
        try:
            return as_block(X, y, weight)
        except NotNumericError:
            if library_of(X) is None:
                raise
    raw = RawTable(X, aside=coding.aside)
    if not raw.n_rows:
        raise ValueError("X has no rows.")
    return raw.encode(raw.survey(coding).recipe(coding), y, weight)


def read_for(
    recipe: Recipe, X: Any, y: Any = None, weight: Any = None, *, allow_missing: bool = False, offset: int = 0
) -> Block:
    """Rows for a model, in its encoding."""
    if not (recipe.factors or recipe.dates):
        return as_block(X, y, weight, wanted=recipe.input_names)
    return RawTable(X, recipe.input_names, offset=offset).encode(recipe, y, weight, allow_missing=allow_missing)


def column_labels(X: Any, name: str) -> Labels:
    if library_of(X) is None or RawTable(X).names is None:
        raise TypeError(f"X has no column names, so {name!r} cannot name one. Pass a label for each row.")
    return RawTable(X, (name,)).labels(0)


def column_list(argument: str, value: Any) -> tuple[Any, ...]:
    """Names or positions. One name may stand alone."""
    if value is None:
        return ()
    columns = tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)
    if not all(isinstance(column, str | Integral) and not isinstance(column, bool) for column in columns):
        raise TypeError(f"{argument} must be a list of columns, not {value!r}.")
    return columns


def _days(name: str, column: Any) -> Floats:
    try:
        moments = np.asarray(column).astype("datetime64[us]")
    except (TypeError, ValueError):
        raise ValueError(f"Column {name!r} must hold dates, such as 2024-01-31.") from None
    return np.asarray((moments - np.datetime64(0, "us")) / np.timedelta64(1, "D"))
