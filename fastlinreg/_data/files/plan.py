"""Deciding what each column of the files is, and finding the levels of the categorical ones."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from ..._progress import notice
from ..._text import listed
from ..levels import labels_of, like_identifiers, sorted_levels
from ..limits import MAX_LEVELS
from .cells import Kind, kind_of, like_serial_dates
from .file import File
from .reading import Role, gaps, read, without


class Request(NamedTuple):
    targets: tuple[str, ...]
    features: tuple[str, ...] | None
    weight: str | None
    categorical: tuple[str, ...]
    aside: str | None

    @property
    def others(self) -> dict[str, Role]:
        """The columns that are read, and are no features."""
        roles: dict[str, Role] = dict.fromkeys([*self.targets, *filter(None, [self.weight])], "number")
        return roles if self.aside is None else roles | {self.aside: "levels"}


class Plan:
    """`features` has each one's role, and `levels` the values of the categorical ones in the complete rows."""

    def __init__(self, files: Sequence[File], request: Request) -> None:
        first, self._request = next((file for file in files if len(file.sample)), files[0]), request
        self.features: dict[str, Role] = {}
        self.levels: dict[str, set[str]] = {}
        self._left_out: dict[str, list[str]] = defaultdict(list)
        self._undecided: set[str] = set()  # text or blanks so far, which all the rows may show to be something else

        taken = [first.find(name) for name in request.others]
        if len(set(taken)) < len(request.targets) + (request.weight is not None) + (request.aside is not None):
            raise ValueError("The target, the weight and the column of folds or groups must be different columns.")
        declared = {first.find(name) for name in request.categorical}
        if request.features is None:
            candidates = {j: name for j, name in enumerate(first.names) if j not in taken}
        else:
            candidates = {first.find(name): name for name in request.features if name != request.aside}
            if overlap := [name for j, name in candidates.items() if j in taken]:
                raise ValueError(f"{listed(overlap)} cannot be a feature as well as the target or the weight.")
        if stray := [first.names[j] for j in declared if j not in candidates and first.names[j] != request.aside]:
            raise ValueError(f"{listed(stray)} is named as categorical, but is not among the features.")

        if not len(first.sample):
            raise ValueError(f"{first.label} has a header, and no rows below it.")
        for j, name in candidates.items():
            column = first.sample.to_series(j)
            if not name:
                self._left_out["no name"] += [f"column {j + 1}"] * (kind_of(column) != "empty")
            elif j in declared or (column.dtype in (pl.Categorical, pl.Enum)):
                self.features[name] = "levels"
            else:
                first.find(name)  # to refuse a name that is there twice
                self._assign(name, kind_of(column), column, first.label)
        while "levels" in self.features.values() and not self._survey(files):
            pass
        self.levels = {name: self.levels[name] for name, role in self.features.items() if role == "levels"}
        self._explain()

    def _assign(self, name: str, kind: Kind, values: pl.Series, label: str) -> None:
        is_named = self._request.features is not None
        if kind == "number with a unit":
            examples = listed(values.drop_nulls().unique().sort()[:3].to_list())
            raise ValueError(
                f"Column {name!r} of {label} holds numbers with a unit or a mark, such as {examples}. "
                "Make them plain numbers, leave the column out, or name it as categorical."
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
        self._left_out[reason].append(name)

    def _survey(self, files: Sequence[File]) -> bool:
        """One pass. It must be made again if it changes a column's role, since that changes which rows are complete."""
        names = [name for name, role in self.features.items() if role == "levels"]
        counts, roles = {name: Counter[str]() for name in names}, self.features | self._request.others
        self.levels = {name: set() for name in names}
        for piece in read(files, roles, "Finding the levels"):
            complete = without(piece, gaps(piece, roles).values())
            for name in names:
                found = labels_of(piece.frame[name]).counts()
                counts[name] += found
                self.levels[name].update(found if complete is piece else labels_of(complete.frame[name]).counts())
            if crowded := [name for name in names if len(counts[name]) > MAX_LEVELS]:
                if all([self._stays(name, counts[name], files[0].label) for name in crowded]):  # noqa: C419
                    sorted_levels(crowded[0], counts[crowded[0]])  # which refuses
                return False
        return all([self._stays(name, counts[name], files[0].label) for name in names])  # noqa: C419

    def _stays(self, name: str, counts: Counter[str], label: str) -> bool:
        if name not in self._undecided:
            return True
        values = pl.Series(list(counts), dtype=pl.String)
        kind, is_named = kind_of(values), self._request.features is not None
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
        reasons = [f"{listed(names)} ({reason})" for reason, names in self._left_out.items() if names]
        advice = " To use a column, name it among the features." * bool(set(self._left_out) - {"no name"})
        left_out = f"Left out: {'; '.join(reasons)}.{advice}" if reasons else ""
        if not self.features:
            raise ValueError(f"No columns are left to be features. {left_out}".strip())
        if left_out:
            notice(left_out)
        for name, levels in self.levels.items():
            spellings = defaultdict(list)
            for level in sorted(levels):
                spellings[unicodedata.normalize("NFKC", level).casefold().rstrip(".")].append(level)
            if alike := next((group for group in spellings.values() if len(group) > 1), None):
                notice(f"Column {name!r} has separate levels that differ only in spelling: {listed(alike)}.")
