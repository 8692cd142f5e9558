"""Which columns are categorical, and the levels that they hold."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any, Literal, NamedTuple

from ..._base import listed, option
from ..._runtime import notice
from ..blocks import Categories, FeaturePipeline, Names, is_key
from ..columns.arrays import NotNumericError
from ..columns.dataframes import column_labels, from_table, library_of, stored_index
from ..columns.levels import (
    MISSING_LEVEL,
    find_level,
    level_of,
    like_identifiers,
    mostly_numbers,
    named_levels,
    sorted_levels,
    stray_words,
)
from ..columns.limits import MAX_EXPANDED_FEATURES, MAX_LEVELS
from ..columns.names import pick, positions


@dataclass(frozen=True)
class Coding:
    """What the user asked for."""

    categorical: tuple[str | int, ...] = ()
    # The categorical columns whose first level gets no dummy. Without an intercept, the first must keep all its own.
    reference: Literal["none", "all", "but the first"] = "none"
    side: Mapping[str, str] = field(default_factory=dict)  # the column that an argument such as `groups` names
    index: tuple[str, ...] = ()  # the columns that hold pandas' index
    chosen: Mapping[str | int, str] = field(default_factory=dict)  # the reference levels that the user named
    keeps_gaps: bool = False  # whether a row with a missing value keeps its place, for many fits to skip

    @property
    def names_no_column(self) -> bool:
        return not (self.categorical or self.side or self.chosen)

    @property
    def keys(self) -> set[str]:
        """Those of `by`, `on` and `absorb`, which nobody would expect to be features as well."""
        return {name for argument, name in self.side.items() if is_key(argument)}

    @property
    def left_out(self) -> set[str]:
        """The columns that are not features, since `categorical` does not name them too."""
        return {*self.side.values(), *self.index}.difference(self.categorical)

    def for_table(self, X: Any) -> "Coding":
        """With the table's index, and with names for positions, which would shift as columns are left out."""
        if not ((index := stored_index(X)) or self.side):
            return self
        names = pick("X", column_labels(X), None)[1] if library_of(X) else None
        if names is None:
            from_table("X", X)  # which refuses a LazyFrame
            name = next(iter(self.side.values()))
            raise TypeError(f"X has no column names, so {name!r} cannot name one. Pass a label for each row.")
        positions("X", names, list(self.side.values()))

        def name_of(column: str | int) -> str:
            return column if isinstance(column, str) else names[checked_position(column, len(names))]

        chosen: dict[str | int, str] = {name_of(column): level for column, level in self.chosen.items()}
        return replace(self, categorical=tuple(map(name_of, self.categorical)), index=tuple(index), chosen=chosen)

    def explain(self) -> None:
        """Say which columns would otherwise have been features."""
        advice = "To make it one too, name it in flr.source(..., categorical=)."
        for argument, name in self.side.items():
            if name in self.left_out and name not in self.index and name not in self.keys:
                notice(f"{argument} names the column {name!r}, so it is no feature. {advice}")
        if index := [name for name in self.index if name in self.left_out and name not in self.side.values()]:
            notice(f"Left out: {listed(index)} (pandas' index). To use it, call reset_index() before converting.")

    def pipeline(
        self, names: Names, n_inputs: int, levels: Mapping[int, Iterable[str]], with_gaps: Collection[int] = ()
    ) -> FeaturePipeline:
        """In the columns `with_gaps`, a missing value is one more level, which is sorted last."""
        factors: dict[int, Categories] = {}
        chosen = self._chosen_by_position(names, n_inputs, levels)
        first = min(set(levels) - set(chosen), default=None)
        for j in sorted(levels):
            name = names[j] if names else f"x{j}"
            ordered = sorted_levels(name, named_levels(set(levels[j])))
            if j in with_gaps:
                if MISSING_LEVEL in ordered:
                    raise ValueError(
                        f"Column {name!r} has both gaps and the level {MISSING_LEVEL!r}, which is what gaps are "
                        f"named. Rename it, or set {option('na_values', [MISSING_LEVEL])} to make them one level."
                    )
                ordered += (MISSING_LEVEL,)
            if j in chosen:
                ordered = _with_first(name, chosen[j], ordered)
            has_reference = j in chosen or self.reference == "all" or (self.reference == "but the first" and j != first)
            factors[j] = Categories(ordered, has_reference, j in with_gaps)
        pipeline = FeaturePipeline(n_inputs, names, factors=factors)
        if sum(len(factor.levels) for factor in factors.values()) > MAX_EXPANDED_FEATURES:
            raise ValueError(
                f"The categorical columns have over {MAX_EXPANDED_FEATURES:,} levels in all, which is the limit."
            )
        if not pipeline.n_encoded:
            cause = (
                "each categorical column has only its reference level" if factors else "every column has another use"
            )
            raise ValueError(f"No features are left: {cause}.")
        if repeated := [name for name, count in Counter(pipeline.encoded_names() or ()).items() if count > 1]:
            raise ValueError(f"A dummy would have the name of another column, {listed(repeated)}. Rename that.")
        return pipeline

    def _chosen_by_position(self, names: Names, n_inputs: int, categorical: Collection[int]) -> dict[int, str]:
        chosen = {}
        for column, level in self.chosen.items():
            is_name = isinstance(column, str)
            j = positions("X", names or (), [str(column)])[0] if is_name else checked_position(int(column), n_inputs)
            if j not in categorical:
                raise ValueError(
                    f"Column {column!r} is given a reference level, but holds numbers. To make them levels, "
                    f"name it in {option('categorical')} too."
                )
            chosen[j] = level
        return chosen


def _with_first(column: str, wanted: str, levels: tuple[str, ...]) -> tuple[str, ...]:
    if (first := find_level(wanted, levels)) is None:
        raise ValueError(
            f"Column {column!r} has no level {wanted!r} among the rows that are fitted, so it cannot be the "
            f"reference. Its levels are {listed(levels)}."
        )
    return first, *(level for level in levels if level != first)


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
        columns = {*self.counts, *other.counts}
        counts = {j: self.counts.get(j, Counter()) + other.counts.get(j, Counter()) for j in columns}
        levels = {j: self.levels.get(j, set()) | other.levels.get(j, set()) for j in counts}
        merged = self._replace(counts=counts, guessed=self.guessed | other.guessed, levels=levels)
        if any(len(values) > MAX_LEVELS for values in levels.values()):
            merged.pipeline(Coding())  # to refuse without reading on
        return merged

    def pipeline(self, coding: Coding) -> FeaturePipeline:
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
        return coding.pipeline(self.names, self.n_inputs, {j: self.levels[j] or self.counts[j] for j in self.counts})


def column_list(argument: str, value: Any) -> tuple[Any, ...]:
    """Names or positions. One name may stand alone."""
    if value is None:
        return ()
    columns = tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)
    if not all(isinstance(column, str | Integral) and not isinstance(column, bool) for column in columns):
        raise TypeError(f"{argument} must be a list of columns, not {value!r}.")
    return columns


def reference_levels(value: Any) -> dict[str | int, str]:
    """The argument `reference`, with its levels as text."""
    if value is None:
        return {}
    if not isinstance(value, Mapping):
        raise TypeError(f'reference must map columns to levels, as in {{"arm": "placebo"}}, not {value!r}.')
    return {column: level_of(value[column]) or MISSING_LEVEL for column in column_list("reference", value)}


def checked_position(column: int, n_columns: int) -> int:
    if not 0 <= column < n_columns:
        raise ValueError(f"categorical or reference names column {column}, but X has {n_columns}.")
    return column
