"""Tables whose columns have types: Parquet, Arrow IPC and Polars' own LazyFrames."""

import glob
import json
import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import polars as pl

from ..columns.indexes import UNNAMED_INDEX, recorded_index
from ..readers import Order
from .entries import Entry
from .file import File
from .format import Format
from .lazy_order import order_of
from .piece import Origin, Piece
from .sizes import piece_sizes

_LAST_NANOSECOND = 2**63 - 1


class Typed(File):
    has_types = True
    _n_rows: int | None = None
    _may_cap_times = True

    def __init__(self, frame: pl.LazyFrame, label: str, form: Format, index: Sequence[str] = ()) -> None:
        super().__init__(Origin(label, "row", " (from 0)"), form)
        self._frame, self._sizes = frame, piece_sizes.get()
        with _explained(label):
            self._set_names(names := frame.collect_schema().names())
        self.index = frozenset(j for j, name in enumerate(names) if name in index or UNNAMED_INDEX.fullmatch(name))
        for j in self.index:
            self.names[j] = self.names[j] or names[j]

    def _first_rows(self, n: int) -> pl.DataFrame:
        with _explained(self.label):
            return self._frame.head(n).collect()

    def shown_decimal(self) -> str | None:
        return super().shown_decimal() if pl.String in self._frame.collect_schema().dtypes() else None

    def _pieces(self, columns: Sequence[int], numeric: Collection[int]) -> Iterator[Piece]:
        done, n_rows = 0, max(1024, self._sizes.typed_values // len(columns))
        with _explained(self.label):
            for frame in batches(self._frame.select(pl.nth(columns)), n_rows):
                rows, done = range(done, done + len(frame)), done + len(frame)
                piece = Piece(frame, rows, self.origin, done / self._n_rows if self._n_rows else 0.0)
                yield self._converted(piece, dict(zip(columns, map(self._checked, frame), strict=True)), numeric)

    def _checked(self, column: pl.Series) -> pl.Series:
        if self._may_cap_times and _is_in_nanoseconds(column.dtype) and column.to_physical().max() == _LAST_NANOSECOND:
            raise ValueError(
                f"Column {column.name!r} holds 2262-04-11, which is how Polars reads any INT96 time of Parquet that "
                "nanoseconds cannot hold. Pass the file's path to flr.scan, under Polars 2 or later. If that day is "
                'meant, cast the column to polars.Datetime("us").'
            )
        return column


class Stored(Typed):
    _may_cap_times = pl.__version__.startswith("1.")  # which cannot read them in microseconds

    def __init__(self, frame: pl.LazyFrame, entry: Entry, form: Format, kind: str, pandas_metadata: Any) -> None:
        super().__init__(frame, entry.label, form, recorded_index(pandas_metadata))
        self.kind, self._entry = kind, entry  # a temporary copy lasts as long as its entry
        with _explained(self.label):
            self._n_rows = frame.select(pl.len()).collect().item()


class Lazy(Typed):
    kind = "a query"

    def __init__(self, frame: pl.LazyFrame, form: Format) -> None:
        super().__init__(frame, "The LazyFrame", form)

    def order(self) -> Order:
        with _explained(self.label):
            return order_of(self._frame)


def open_parquet(entry: Entry, form: Format) -> File:
    scan = partial(pl.scan_parquet, path := entry.path(), glob=False)
    with _explained(entry.label):
        schema, frame = dict(scan().collect_schema()), scan()
        # INT96 times are read in nanoseconds unless asked otherwise, and so end in 2262. Other kinds refuse.
        for name in [name for name, dtype in schema.items() if _is_in_nanoseconds(dtype)]:
            with suppress(pl.exceptions.PolarsError):
                wider = scan(schema=(asked := schema | {name: pl.Datetime("us", schema[name].time_zone)}))  # type: ignore[attr-defined]
                wider.select(pl.nth(list(schema).index(name))).head(1).collect()
                schema, frame = asked, wider
        record = pl.read_parquet_metadata(str(path)).get("pandas", "")
    return Stored(frame, entry, form, "Parquet", _json_object(record))


def open_arrow(entry: Entry, form: Format) -> File:
    """Polars does not show an IPC file's metadata. It is in the footer, whose length comes before the last 6 bytes."""
    with (path := entry.path()).open("rb") as file:
        end = file.seek(max(file.seek(0, os.SEEK_END) - 10, 0))
        file.seek(max(end - min(int.from_bytes(file.read(4), "little"), 2**26), 0))
        _, start, rest = file.read().partition(b'{"index_columns"')
    record = _json_object((start + rest.partition(b"\0")[0]).decode("latin-1"))  # pandas writes it in ASCII
    return Stored(pl.scan_ipc(glob.escape(str(path))), entry, form, "Arrow IPC", record)


def batches(frame: pl.LazyFrame, n_rows: int) -> Iterator[pl.DataFrame]:
    """Polars marks this call as unstable, so it is made nowhere else."""
    yield from frame.collect_batches(chunk_size=n_rows, maintain_order=True)


def _json_object(text: str) -> Any:
    with suppress(ValueError):
        if isinstance(record := json.loads(text), dict):
            return record
    return None


def _is_in_nanoseconds(dtype: Any) -> bool:
    return isinstance(dtype, pl.Datetime) and dtype.time_unit == "ns"


@contextmanager
def _explained(label: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise ValueError(f"{label} cannot be read: {str(error).partition(chr(10))[0]}") from None
