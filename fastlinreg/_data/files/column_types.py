"""Deciding what each column of the files is, and finding the levels of the categorical ones."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Literal, NamedTuple

import polars as pl

from ..._base import listed, option
from ..._runtime import notice
from ..columns.levels import (
    are_numbers,
    factorize,
    like_identifiers,
    note_alike_spellings,
    plain_number,
    respelled,
    sorted_levels,
)
from ..columns.limits import MAX_LEVELS
from .cells import Kind, kind_of, like_serial_dates, number_text
from .file import File
from .reading import Role, gaps, read, without
from .units import common_unit

_WITH_A_YEAR = re.compile(r"(?<!\d)(19|20)\d\d")
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")


class Request(NamedTuple):
    targets: tuple[str, ...]
    features: tuple[str, ...] | None
    weight: str | None
    categorical: tuple[str, ...]
    side: tuple[str, ...] = ()  # the columns that arguments such as `groups` name
    missing: Literal["drop", "error", "level"] = "drop"
    by: tuple[str, ...] = ()  # those among them that hold keys,
    on: str | None = None  # and times

    @property
    def numbers(self) -> dict[str, Role]:
        """The targets and the weight."""
        return dict.fromkeys([*self.targets, *filter(None, [self.weight])], "number")


class Plan:
    """What the columns are.

    `features` has each one's role. `levels` has the values of the categorical ones in the complete
    rows, and `weighted_levels` in those of positive weight. `side` has the name under which each
    side column is read, and `numerals` those in which "2" and "2.0" are one value. The `integers` are
    side columns of text that hold nothing else. In the columns `with_gaps`, a missing value is a level.
    """

    def __init__(self, files: Sequence[File], request: Request) -> None:
        samples = ((file, file.sample()) for file in files)
        first, sample = next((pair for pair in samples if len(pair[1])), (files[0], pl.DataFrame()))
        self.first, self._request = first, request
        self.with_gaps: set[str] = set()
        self.features: dict[str, Role] = {}
        self.levels: dict[str, set[str]] = {}
        self.weighted_levels: dict[str, set[str]] = {}
        self.numerals: set[str] = set()
        self.integers: set[str] = set()
        self.left_out: dict[str, list[str]] = defaultdict(list)
        self._undecided: set[str] = set()  # text or blanks so far, which all the rows may show to be something else

        taken, beside = [first.find(name) for name in request.numbers], {first.find(name) for name in request.side}
        if len(set(taken)) < len(request.targets) + (request.weight is not None) or beside.intersection(taken):
            raise ValueError(
                "The target, the weight and any column of folds, groups or effects must be different columns."
            )
        declared = {first.find(name) for name in request.categorical}
        if request.features is None:
            left_out = {*taken, *((beside | first.index) - declared)}
            candidates = {j: name for j, name in enumerate(first.names) if j not in left_out}
            self.left_out["pandas' index"] = [
                first.names[j] for j in sorted(first.index - declared - beside - {*taken})
            ]
        else:
            candidates = {first.find(name): name for name in request.features}
            candidates |= {j: first.names[j] for j in sorted(beside & declared) if j not in candidates}
            if overlap := [name for j, name in candidates.items() if j in taken]:
                raise ValueError(f"{listed(overlap)} cannot be a feature as well as the target or the weight.")
        if stray := [first.names[j] for j in declared if j not in candidates]:
            raise ValueError(f"{listed(stray)} is named as categorical, but is not among the features.")
        self.side = {name: candidates.get(j := first.find(name), first.names[j]) for name in request.side}

        if not len(sample):
            raise ValueError(f"{first.label} has a header, and no rows below it.")
        for j, name in candidates.items():
            column = sample.to_series(j)
            if not name:
                self.left_out["no name"] += [f"column {j + 1}"] * (kind_of(column) != "empty")
            elif j in declared or (column.dtype in (pl.Categorical, pl.Enum)):
                self.features[name] = "levels"
            else:
                first.find(name)  # to refuse a name that is there twice
                self._assign(name, kind_of(column), column, first.label)
        kinds = {name: kind_of(sample.to_series(first.find(name))) for name in self.side.values()}
        self.set_aside = {
            name
            for name, kind in kinds.items()
            if kind in ("number", "text")
            and request.features is None
            and first.find(name) not in first.index | declared
        }  # these would otherwise have been features
        is_text = not all(file.has_types for file in files)
        by, on = {self.side[name] for name in request.by}, request.on and self.side[request.on]
        self._side_roles: dict[str, Role] = {name: "key" if name in {*by, on} else "levels" for name in kinds}
        self._spelled = [
            name
            for name, kind in kinds.items()
            if kind == "number" and name != on and (is_text or (name in by and first.find(name) >= first.n_stored))
        ]
        while (self._spelled or "levels" in self.features.values()) and not self._survey(files):
            pass
        self._explain()
        self.levels = {name: self.levels[name] for name, role in self.features.items() if role == "levels"}

    @property
    def roles(self) -> dict[str, Role]:
        """Of every column that a fit reads."""
        side = {name: role for name, role in self._side_roles.items() if name not in self.features}
        return self.features | self._request.numbers | side

    @property
    def may_have_gaps(self) -> set[str]:
        """The columns in which a missing value does not cost its row."""
        if self._request.missing != "level":
            return set()
        return {name for name, role in self.features.items() if role == "levels"} - set(self.side.values())

    def _assign(self, name: str, kind: Kind, values: pl.Series, label: str) -> None:
        is_named = self._request.features is not None
        if kind == "number with a unit" and common_unit(number_text(values)):
            kind = "number"
        if kind == "number with a unit":
            examples = listed(values.drop_nulls().unique().sort()[:3].to_list())
            raise ValueError(
                f"Column {name!r} of {label} holds numbers with a unit or a mark that varies, such as {examples}. "
                f"Make them plain numbers, or leave the column out of {option('features')}. If they are levels, "
                f"set {option('categorical', [*self._request.categorical, name])}."
            )
        if kind == "number" and not is_named and like_serial_dates(name, values):
            self._leave_out(name, "dates or times")
        elif kind in ("text", "empty"):
            self.features[name] = "levels"
            self._undecided.add(name)
        elif kind == "number" or is_named:
            self.features[name] = "date" if kind == "date" else "number"
        else:
            self._leave_out(name, "dates or times" if kind == "date" else f"values of type {values.dtype}")

    def _leave_out(self, name: str, reason: str) -> None:
        self.features.pop(name, None)
        self._undecided.discard(name)
        self.left_out[reason].append(name)

    def _survey(self, files: Sequence[File]) -> bool:
        """One pass. It must be made again if it changes a column's role, since that changes which rows are complete."""
        names, roles = [name for name, role in self.features.items() if role == "levels"], self.roles
        surveyed = [*names, *(name for name in self._spelled if name not in self.features)]
        counts, weight = {name: Counter[str]() for name in names}, self._request.weight
        by_file: dict[str, dict[int, set[str]]] = {name: defaultdict(set) for name in surveyed}
        self.weighted_levels = {name: set() for name in names}
        self.with_gaps, may_have_gaps = set(), self.may_have_gaps
        for piece in read(files, roles, "Finding the levels"):
            complete = without(piece, gaps(piece, [name for name in roles if name not in may_have_gaps]).values())
            has_weight = slice(None) if weight is None else (complete.frame[weight].cast(pl.Float64) != 0).to_numpy()
            for name in surveyed:
                factorized = factorize((complete if name in counts else piece).frame[name])
                by_file[name][piece.file].update(found := factorized.counts())
                if name in may_have_gaps and factorized.has_gaps(has_weight):
                    self.with_gaps.add(name)
                if name in counts:
                    counts[name] += found if complete is piece else factorize(piece.frame[name]).counts()
                    self.weighted_levels[name].update(found if weight is None else factorized.counts(has_weight))
            if crowded := [name for name in names if len(counts[name]) > MAX_LEVELS]:
                if all([self._stays(name, counts[name], files[0].label) for name in crowded]):  # noqa: C419
                    sorted_levels(crowded[0], counts[crowded[0]])  # which refuses
                return False
        self.levels = {name: set[str]().union(*found.values()) for name, found in by_file.items()}
        # One export writes 2 and another 2.0. Only a file that has both, or text, shows that they are different codes.
        self.numerals = {
            name
            for name, found in by_file.items()
            if not all(file.has_types for file in files)
            and are_numbers(self.levels[name])
            and not any(map(respelled, found.values()))
        }
        self.integers = {
            name
            for name in {*surveyed} - {*names}
            if all(
                _INTEGER.fullmatch(plain_number(text) if name in self.numerals else text) for text in self.levels[name]
            )
        }
        for levels in self.levels, self.weighted_levels:
            levels |= {name: set(map(plain_number, levels[name])) for name in self.numerals if name in levels}
        return all([self._stays(name, counts[name], files[0].label) for name in names])  # noqa: C419

    def _stays(self, name: str, counts: Counter[str], label: str) -> bool:
        if name not in self._undecided:
            return True
        values = pl.Series(list(counts), dtype=pl.String)
        kind, is_named = kind_of(values, counts.total()), self._request.features is not None
        if kind == "empty" and counts:  # only words such as "None"
            return True
        if kind not in ("text", "empty"):
            self._undecided.discard(name)
            self._assign(name, kind, values, label)
        elif is_named:
            return True
        elif kind == "empty" or like_identifiers(counts):
            self._leave_out(name, "no values" if kind == "empty" else "different text in nearly every row")
        return self.features.get(name) == "levels"

    def _explain(self) -> None:
        reasons = [f"{listed(names)} ({reason})" for reason, names in self.left_out.items() if names]
        advice = f" To use a column, name it in {option('features')}." * any(
            names for reason, names in self.left_out.items() if reason != "no name"
        )
        left_out = f"Left out: {'; '.join(reasons)}.{advice}" if reasons else ""
        if not self.features:
            raise ValueError(f"No columns are left to be features. {left_out}".strip())
        if left_out:
            notice(left_out)
        for name, levels in self.levels.items():
            if name in self._undecided and levels and all(map(_WITH_A_YEAR.search, levels)):
                notice(f"Column {name!r} may hold dates, such as {min(levels)!r}. Each is a level, with its own dummy.")
            note_alike_spellings(name, levels)
