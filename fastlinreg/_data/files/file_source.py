"""Files as a Source, and its Reader."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace
from typing import Any

import polars as pl

from ..._base import folded, listed
from ..._runtime import notice
from ..blocks import Block, Dialect, FeaturePipeline, Side, is_key, side_of
from ..columns.arrays import EXACT_INTEGERS
from ..columns.levels import WHOLE_NUMBER
from ..encoding import Coding, RawTable
from ..readers import Passes, Reader, StreamReader
from ..sources import EncodingSource
from .account import Account
from .cells import MICROSECONDS_IN_A_DAY, as_instants, is_text
from .column_types import Plan, Request
from .columnar import Lazy
from .complete_rows import CompleteRows
from .description import description
from .entries import located, stamp
from .file import File, choose_decimals
from .format import Format
from .opening import open_files
from .piece import Piece
from .reading import Role

_REMEDY = "Sort the LazyFrame by a column that has no ties, and keep that column in it. Or collect it first."


class FileSource(EncodingSource):
    def __init__(self, paths: Any, form: Format, request: Request, coding: Coding, y_is_vector: bool) -> None:
        self._lazy = paths if isinstance(paths, pl.LazyFrame) else None
        self._given = list(paths) if isinstance(paths, Iterator) else paths
        self._located = [] if isinstance(paths, pl.LazyFrame) else located(self._given)
        self._paths = [path for path, _ in self._located]
        self._format, self._asked, self._coding, self._y_is_vector = form, request, coding, y_is_vector
        # By the side columns, for unchanged files.
        self._planned: dict[Request, tuple[object, list[File], Plan]] = {}

    @property
    def _request(self) -> Request:
        side = self._coding.side
        by = tuple(name for argument, name in side.items() if is_key(argument) and argument != "on")
        return self._asked._replace(side=tuple(side.values()), by=by, on=side.get("on"))

    def _as_series(self) -> "FileSource":
        series = copy(self)
        if self._lazy is None:
            known = set(self._paths)
            series._located = [file for file in located(self._given, by_number=True) if file.path in known]
            series._paths = [path for path, _ in series._located]
        return series if len(series._paths) == len(self._paths) else self

    def _drops_rows(self) -> bool:
        return self._asked.missing != "error"

    def describe(self) -> str:
        files, plan = self._plan()
        pipeline, rows, account = (
            self._pipeline(files, plan),
            self._planned_rows(files, plan),
            Account(lists_dropped=True),
        )
        for _ in rows.pieces(account):
            pass
        return description(files, self._request, plan, pipeline, account)

    def _open(self, *, once: bool = False) -> Reader:
        files, plan = self._plan()
        rows = self._planned_rows(files, plan)
        pipeline = self._pipeline(files, plan)._replace(dialect=rows.dialect)
        for argument, name in self._coding.side.items():
            if plan.side[name] in plan.set_aside and name not in self._coding.keys:
                notice(f"{argument} names the column {name!r}, so it is no feature unless features names it too.")
        return _FileReader(self, rows, pipeline, plan, with_y=True, once=once)

    def _planned_rows(self, files: list[File], plan: Plan) -> CompleteRows:
        return CompleteRows(files, self._paths, plan.roles, self._asked.missing, plan.may_have_gaps)

    def _pipeline(self, files: list[File], plan: Plan) -> FeaturePipeline:
        names = tuple(plan.features)
        if not all(levels or name in plan.with_gaps for name, levels in plan.levels.items()):
            for _ in self._planned_rows(files, plan).pieces(Account()):
                pass  # to the error for having no complete row
        chosen: dict[str | int, str] = {
            _feature(str(name), names): level for name, level in self._coding.chosen.items()
        }
        coding = replace(self._coding, chosen=chosen)
        levels = {}
        for name, found in plan.levels.items():  # as in RawTable.survey
            has_reference = coding.reference != "none" or name in chosen
            levels[names.index(name)] = (has_reference and plan.weighted_levels[name]) or found
        with_gaps = [names.index(name) for name in plan.with_gaps if name in names]
        dates = tuple(j for j, role in enumerate(plan.features.values()) if role == "date")
        return coding.pipeline(names, len(names), levels, with_gaps)._replace(dates=dates)

    def _open_for(self, pipeline: FeaturePipeline, *, with_y: bool) -> Reader:
        if pipeline.input_names is None:  # a model of unnamed columns takes the file's features in their order
            names = tuple(self._plan()[1].features)
            if len(names) != pipeline.n_inputs:
                raise ValueError(
                    f"The model takes {pipeline.n_inputs} unnamed columns, and the files have {listed(names)}."
                )
            pipeline = pipeline._replace(input_names=names)
        names, factors, remembered = pipeline.input_names or (), pipeline.factors, pipeline.dialect or Dialect()
        na_values = tuple(dict.fromkeys([*self._format.na_values, *remembered.na_values]))
        form = self._format._replace(
            expected=names, na_values=na_values, remembered=remembered, is_for_predicting=not with_y
        )
        if remembered.unnamed_columns and form.header == "auto":
            form = form._replace(header=False)
        roles: dict[str, Role] = {
            name: "levels" if j in factors else "date" if j in pipeline.dates else "number"
            for j, name in enumerate(names)
        }
        roles |= {name: "key" for name in self._coding.side.values() if name not in roles}
        rows = CompleteRows(
            self._files(form),
            self._paths,
            roles | self._request.numbers if with_y else roles,
            self._asked.missing,
            {names[j] for j, factor in factors.items() if factor.has_missing_level},
            {names[j]: factor.levels for j, factor in factors.items()},
        )
        return _FileReader(self, rows, pipeline, None, with_y=with_y, once=True)

    def _outline(self) -> tuple[Sequence[str], int | None]:
        return self._files(self._format)[0].names, None

    def _files(self, form: Format) -> list[File]:
        files: list[File] = open_files(self._located, form) if self._lazy is None else [Lazy(self._lazy, form)]
        choose_decimals(files)
        return files

    def _plan(self) -> tuple[list[File], Plan]:
        request, now = self._request, stamp(self._paths)
        if self._lazy is not None or self._planned.get(request, [None])[0] != now:
            files = self._files(self._format)
            unread = {part for path, keys in self._located if not keys for part in path.parent.parts if "=" in part}
            if len(unread) > 1:
                notice(
                    f"Folders such as {min(unread)!r} are not read as columns. For that, name the folder above them."
                )
            self._planned[request] = now, files, Plan(files, request)
        return self._planned[request][1:]

    def __repr__(self) -> str:
        return f"<Source of {listed([str(path) for path in self._paths], 3) or 'a LazyFrame'}>"


def _feature(name: str, features: Sequence[str]) -> str:
    """The one that `reference` names."""
    if found := [own for own in features if own == name] or [own for own in features if folded(own) == folded(name)]:
        return found[0]
    raise ValueError(f"{name!r} is given a reference level, but is not among the features: {listed(features)}.")


class _FileReader(StreamReader):
    """For a new fit, which has a plan, or for a model."""

    def __init__(
        self,
        source: FileSource,
        rows: CompleteRows,
        pipeline: FeaturePipeline,
        plan: Plan | None,
        *,
        with_y: bool,
        once: bool,
    ) -> None:
        request, names = source._request, pipeline.input_names or ()
        self._rows, files = rows, rows.files
        targets, weight = (list(request.targets), request.weight) if with_y else ([], None)
        side, blanked = source._coding.side, []
        if plan is not None and source._coding.keeps_gaps:  # a level that only such rows hold has no dummy
            blanked = [*targets, *(name for name in plan.levels if name not in plan.side.values())]

        def as_block(piece: Piece) -> Block:
            frame = piece.frame if files[piece.file].has_types or not with_y else _with_integers(piece.frame)
            table = RawTable(frame, names)
            table.locate, self.share_read = piece.locate, piece.share
            if weight is not None and (negative := frame[weight].cast(pl.Float64) < 0).any():
                raise ValueError(
                    f"Column {weight!r} holds a negative weight at {piece.locate(int(negative.arg_max() or 0))}."
                )
            y = None if not targets else frame[targets[0]] if source._y_is_vector else frame[targets]
            block = table.encode(pipeline, y, weight and frame[weight], allow_missing=bool(blanked) or not with_y)
            block.side = {key: _side(key, name, piece, rows, plan) for key, name in side.items()}
            return block

        def blocks() -> Iterator[Block]:
            return map(as_block, rows.pieces(Account(), keep_all=not with_y, blanked=blanked))

        passes = Passes(files[0].order, _REMEDY, verify=source._lazy is not None and not once)
        super().__init__(blocks, passes, with_y=with_y)

    @property
    def n_dropped(self) -> int:  # type: ignore[override]
        return self._rows.n_dropped


def _side(argument: str, name: str, piece: Piece, rows: CompleteRows, plan: Plan | None) -> Side:
    column = piece.frame[name := name if plan is None else plan.side[name]]
    if plan is not None and name in plan.numerals and column.dtype == pl.String:
        column = column.str.replace(f"^{WHOLE_NUMBER.pattern}$", "$1")
    if plan is not None and name in plan.integers and is_key(argument):
        column = column.cast(pl.Int64)
    elif rows.roles[name] == "date" and is_key(argument):  # it is a feature too, in days
        column = (column * MICROSECONDS_IN_A_DAY).round().cast(pl.Int64).cast(pl.Datetime("us"))
    elif argument == "on" and is_text(column):
        column = as_instants(column, name, rows.files[piece.file].numbers.decimal or ".", piece.locate)
    return side_of(argument, column, piece.locate)


def _with_integers(frame: pl.DataFrame) -> pl.DataFrame:
    """Text is parsed as float64, which rounds times in nanoseconds. As integers, they are examined for that."""
    for name, first in frame.row(0, named=True).items():
        if isinstance(first, float) and abs(first) >= EXACT_INTEGERS:
            sizes = frame[name].abs()
            if ((sizes == 0) | sizes.is_between(EXACT_INTEGERS, 2.0**63, closed="left")).all():
                frame = frame.with_columns(frame[name].cast(pl.Int64))
    return frame
