"""`flr.scan`."""

import codecs
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

import polars as pl

from ..._base import count, flag, listed
from ..._runtime import notice
from ..blocks import Block, FeaturePipeline, Side, side_of
from ..columns.arrays import EXACT_INTEGERS
from ..columns.levels import WHOLE_NUMBER
from ..encoding import Coding, RawTable, column_list
from ..readers import Passes, Reader, StreamReader
from ..sources import EncodingSource, Source
from .column_types import Plan, Request
from .columnar import Lazy
from .file import File, Piece, choose_decimals
from .opening import Format, expanded, open_file, stamp
from .reading import Role, gaps, read, without

_REMEDY = "Sort the LazyFrame by a column that has no ties, and keep that column in it. Or collect it first."


def scan(
    paths: Any,
    *,
    target: str | Sequence[str] | None = None,
    features: Sequence[str] | None = None,
    weight: str | None = None,
    categorical: Sequence[str] | None = None,
    drop_first: bool = False,
    missing: Literal["drop", "error"] = "drop",
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> Source:
    """Files as a Source, which streams them at each pass: CSV or TSV (also gzipped), Parquet, Arrow IPC or xlsx.

    What is left out or assumed is said in notices, to the logger "fastlinreg".

    Parameters
    ----------
    paths
        A path, a pattern, a list of them, or a Polars LazyFrame. Columns are matched by name.
    target, weight
        The columns of the targets and the sample weights. Predicting needs neither.
    features
        By default every other column, except dates and text that looks like an identifier. A date
        that is named counts in days since 1970.
    categorical, drop_first
        As in `flr.source`.
    missing
        Whether a row with a missing value is dropped and counted, or is an error.
    separator, decimal, encoding
        Of text files. By default they are found from the text.
    """
    if missing not in ("drop", "error"):
        raise ValueError(f'missing must be "drop" or "error", not {missing!r}.')
    if separator is not None and not (
        isinstance(separator, str) and len(separator.encode()) == 1 and separator not in '"\r\n'
    ):
        raise ValueError(f"separator must be one character, such as ',' or ';', not {separator!r}.")
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ',', not {decimal!r}.")
    try:
        "".encode(codecs.lookup(encoding or "utf-8").name)
    except LookupError:
        raise ValueError(
            f"encoding must name a text encoding, such as 'utf-8' or 'cp1252', not {encoding!r}."
        ) from None
    if not isinstance(weight, str | None):
        raise TypeError(f"weight must be a column's name, not {weight!r}.")

    named = None if features is None else _names("features", features)
    request = Request(_names("target", target), named, weight, _names("categorical", categorical))
    coding = Coding(reference="all" if flag("drop_first", drop_first) else "none")
    return FileSource(
        paths, Format(separator, decimal, encoding), request, coding, isinstance(target, str), missing == "drop"
    )


def _names(argument: str, value: Any) -> tuple[str, ...]:
    names = column_list(argument, value)
    if not all(isinstance(name, str) and name.strip() for name in names):
        raise TypeError(f"{argument} must name columns, not {value!r}.")
    if repeated := [name for name, times in Counter(names).items() if times > 1]:
        raise ValueError(f"{argument} names {listed(repeated)} more than once.")
    return names


class FileSource(EncodingSource):
    def __init__(
        self, paths: Any, form: Format, request: Request, coding: Coding, y_is_vector: bool, drops: bool
    ) -> None:
        self._lazy = paths if isinstance(paths, pl.LazyFrame) else None
        self._paths = [] if isinstance(paths, pl.LazyFrame) else expanded(paths)
        self._format, self._asked, self._coding = form, request, coding
        self._y_is_vector, self._drops = y_is_vector, drops
        # By the side columns, for unchanged files.
        self._planned: dict[tuple[str, ...], tuple[object, list[File], Plan]] = {}

    @property
    def _request(self) -> Request:
        return self._asked._replace(side=tuple(self._coding.side.values()))

    def _open(self, *, once: bool = False) -> Reader:
        files, plan = self._plan()
        names = tuple(plan.features)
        if not all(plan.levels.values()):
            for _ in _Rows(self, files, plan.roles).pieces():
                pass  # to the error for having no complete row
        weighted = {} if self._coding.reference == "none" else plan.weighted_levels  # as in RawTable.survey
        levels = {names.index(name): weighted.get(name) or plan.levels[name] for name in plan.levels}
        dates = tuple(j for j, role in enumerate(plan.features.values()) if role == "date")
        pipeline = self._coding.pipeline(names, len(names), levels)._replace(dates=dates)
        for argument, name in self._coding.side.items():
            if plan.side[name] in plan.set_aside:
                notice(f"{argument} names the column {name!r}, so it is no feature unless features names it too.")
        return _FileReader(self, files, pipeline, plan, with_y=True, once=once)

    def _open_for(self, pipeline: FeaturePipeline, *, with_y: bool) -> Reader:
        if pipeline.input_names is None:  # a model of unnamed columns takes the file's features in their order
            names = tuple(self._plan()[1].features)
            if len(names) != pipeline.n_inputs:
                raise ValueError(
                    f"The model takes {pipeline.n_inputs} unnamed columns, and the files have {listed(names)}."
                )
            pipeline = pipeline._replace(input_names=names)
        files = self._files(pipeline.input_names or (), for_predicting=not with_y)
        return _FileReader(self, files, pipeline, None, with_y=with_y, once=True)

    def _outline(self) -> tuple[Sequence[str], int | None]:
        return self._files([*self._asked.targets, *(self._asked.features or ())])[0].names, None

    def _files(self, expected: Sequence[str], *, for_predicting: bool = False) -> list[File]:
        files = [open_file(path, expected, self._format) for path in self._paths]
        if self._lazy is not None:
            files = [Lazy(self._lazy, self._format.decimal)]
        for file in files:
            file.is_for_predicting = for_predicting
        choose_decimals(files)
        return files

    def _plan(self) -> tuple[list[File], Plan]:
        request, now = self._request, stamp(self._paths)
        if self._lazy is not None or self._planned.get(request.side, [None])[0] != now:
            files = self._files([*request.targets, *(request.features or ())])
            if len(folders := {part for path in self._paths for part in path.parent.parts if "=" in part}) > 1:
                notice(f"Folders such as {min(folders)!r} are not read as columns. For that, use polars.scan_parquet.")
            self._planned[request.side] = now, files, Plan(files, request)
        return self._planned[request.side][1:]

    def __repr__(self) -> str:
        return f"<Source of {listed([str(path) for path in self._paths], 3) or 'a LazyFrame'}>"


class _Rows:
    """The complete rows of some columns, and the count of the others."""

    def __init__(
        self,
        source: FileSource,
        files: list[File],
        roles: Mapping[str, Role],
        known: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        self._source, self._files, self._roles, self._known, self._quiet = source, files, roles, known, False
        self._stamp, self.n_dropped = stamp(source._paths), 0

    def pieces(self, *, keep_all: bool = False) -> Iterator[Piece]:
        n_kept, n_dropped, by_column = 0, 0, Counter[str]()
        self._require_unchanged()
        for piece in read(self._files, self._roles, "Reading", self._known):
            masks = gaps(piece, self._roles)
            if masks and not self._source._drops:
                row, name = min((int(mask.arg_max() or 0), name) for name, mask in masks.items())
                raise ValueError(
                    f"Column {name!r} has a missing value at {piece.locate(row)}. Fill it in, or drop the row."
                )
            complete = piece if keep_all else without(piece, masks.values())
            by_column.update({name: int(mask.sum()) for name, mask in masks.items()})
            n_kept, n_dropped = n_kept + len(complete.frame), n_dropped + len(piece.frame) - len(complete.frame)
            if len(complete.frame):
                yield complete
        self._require_unchanged()

        where = ", ".join(f"{times:,} in {name!r}" for name, times in by_column.most_common(5))
        if not n_kept:
            raise ValueError(
                f"Every row has a missing value ({where}). Leave those columns out."
                if n_dropped
                else "There are no rows."
            )
        if n_dropped and not self._quiet:
            notice(f"Dropped {count(n_dropped, 'row')} of {n_kept + n_dropped:,} for missing values: {where}.")
        self.n_dropped, self._quiet = n_dropped, True

    def _require_unchanged(self) -> None:
        if stamp(self._source._paths) != self._stamp:
            raise ValueError("A file changed while it was being read. Fit again once it has been written.")


class _FileReader(StreamReader):
    """For a new fit, which has a plan, or for a model."""

    def __init__(
        self,
        source: FileSource,
        files: list[File],
        pipeline: FeaturePipeline,
        plan: Plan | None,
        *,
        with_y: bool,
        once: bool,
    ) -> None:
        request, names = source._request, pipeline.input_names or ()
        if plan is None:
            roles: dict[str, Role] = {
                name: "levels" if j in pipeline.factors else "date" if j in pipeline.dates else "number"
                for j, name in enumerate(names)
            }
            known = {names[j]: factor.levels for j, factor in pipeline.factors.items()}
            self._rows = rows = _Rows(source, files, roles | request.numbers if with_y else roles, known)
        else:
            self._rows = rows = _Rows(source, files, plan.roles)
        targets, weight = (list(request.targets), request.weight) if with_y else ([], None)

        def as_block(piece: Piece) -> Block:
            frame = piece.frame if files[piece.file].has_types or not with_y else _with_integers(piece.frame)
            table = RawTable(frame, names)
            table.locate = piece.locate
            if weight is not None and (negative := frame[weight].cast(pl.Float64) < 0).any():
                raise ValueError(
                    f"Column {weight!r} holds a negative weight at {piece.locate(int(negative.arg_max() or 0))}."
                )
            y = None if not targets else frame[targets[0]] if source._y_is_vector else frame[targets]
            block = table.encode(pipeline, y, weight and frame[weight], allow_missing=not with_y)
            if plan is not None:
                block.side = {key: _side(key, plan, name, piece) for key, name in source._coding.side.items()}
            return block

        passes = Passes(files[0].order, _REMEDY, verify=source._lazy is not None and not once)
        super().__init__(lambda: map(as_block, rows.pieces(keep_all=not with_y)), passes, with_y=with_y)

    @property
    def n_dropped(self) -> int:  # type: ignore[override]
        return self._rows.n_dropped


def _side(argument: str, plan: Plan, name: str, piece: Piece) -> Side:
    column = piece.frame[plan.side[name]]
    if column.name in plan.numerals and column.dtype == pl.String:
        column = column.str.replace(f"^{WHOLE_NUMBER.pattern}$", "$1")
    return side_of(argument, column, piece.locate)


def _with_integers(frame: pl.DataFrame) -> pl.DataFrame:
    """Text is parsed as float64, which rounds times in nanoseconds. As integers, they are examined for that."""
    for name, first in frame.row(0, named=True).items():
        if isinstance(first, float) and abs(first) >= EXACT_INTEGERS:
            sizes = frame[name].abs()
            if ((sizes == 0) | sizes.is_between(EXACT_INTEGERS, 2.0**63, closed="left")).all():
                frame = frame.with_columns(frame[name].cast(pl.Int64))
    return frame
