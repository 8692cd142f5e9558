"""Tables whose columns have types: Parquet, Arrow IPC and Polars' own LazyFrames."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import polars as pl

from .file import File, Piece

_VALUES_IN_A_PIECE = 2**21


class Typed(File):
    def __init__(self, frame: pl.LazyFrame, label: str, decimal: str | None, *, is_stored: bool) -> None:
        self._frame, self.label, self.decimal = frame, label, decimal
        with self._explained():
            self._set_names(frame.collect_schema().names())
            self._n_rows = frame.select(pl.len()).collect().item() if is_stored else None

    def _first_rows(self, n: int) -> pl.DataFrame:
        with self._explained():
            return self._frame.head(n).collect()

    def pieces(self, columns: Sequence[int], numeric: Collection[int]) -> Iterator[Piece]:
        done = 0
        with self._explained():
            for frame in batches(self._frame.select(pl.nth(columns)), max(1024, _VALUES_IN_A_PIECE // len(columns))):
                locate, done = partial(self._locate, done), done + len(frame)
                found = self._converted(dict(zip(columns, frame, strict=True)), numeric, locate)
                yield Piece(found, locate, done / self._n_rows if self._n_rows else 0.0)

    def _locate(self, offset: int, row: int) -> str:
        return f"row {offset + row} (from 0) of {self.label}"

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            raise ValueError(f"{self.label} cannot be read: {str(error).partition(chr(10))[0]}") from None


def batches(frame: pl.LazyFrame, n_rows: int) -> Iterator[pl.DataFrame]:
    """Polars marks this call as unstable, so it is made nowhere else."""
    yield from frame.collect_batches(chunk_size=n_rows, maintain_order=True)
