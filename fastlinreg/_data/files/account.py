"""What became of each line in one pass. The counts are whole, and the list of lines is cut at a limit."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import compress, pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from ..._base import Indices, Mask, count, listed
from ..._runtime import notice
from .piece import BLANK, CONTINUED, HEADER, Origin, Piece

MOST_LISTED = 1_000  # runs of lines, for each reason
DROPPED = "a missing value"
_MOST_IN_A_NOTICE = 5


class Run(NamedTuple):
    """Consecutive lines that were left out for the same reason."""

    file: int
    first: int
    last: int
    origin: Origin
    reason: str
    columns: tuple[str, ...] = ()  # those with a missing value


class Account:
    def __init__(self, *, lists_dropped: bool = False) -> None:
        self.n_kept = self.n_dropped = 0
        self.gaps, self.skipped = Counter[str](), Counter[str]()  # by column, and by reason
        self.runs: dict[str, list[Run]] = {}
        self._lists_dropped = lists_dropped

    def add(self, piece: Piece, n_kept: int, masks: Mapping[str, pl.Series]) -> None:
        self.n_kept += n_kept
        self.n_dropped += len(piece.frame) - n_kept
        self.gaps.update({name: int(mask.sum()) for name, mask in masks.items()})
        for reason, lines in piece.skipped.items():
            if len(lines):
                self.skipped[reason] += len(lines)
                if reason not in (HEADER, CONTINUED):
                    self._list(piece, reason, np.sort(lines))
        if self._lists_dropped and masks and len(self.runs.get(DROPPED, ())) < MOST_LISTED:
            gaps = np.column_stack([mask.to_numpy() for mask in masks.values()])
            rows = np.flatnonzero(gaps.any(axis=1))
            self._list(piece, DROPPED, piece.lines_of(rows), list(masks), gaps[rows])

    def _list(
        self, piece: Piece, reason: str, lines: Indices, names: Sequence[str] = (), gaps: Mask | None = None
    ) -> None:
        runs = self.runs.setdefault(reason, [])
        is_break = np.diff(lines) != 1
        if gaps is not None:
            is_break |= (gaps[1:] != gaps[:-1]).any(axis=1)
        bounds = [0, *(np.flatnonzero(is_break)[: MOST_LISTED + 1] + 1).tolist(), len(lines)]
        for start, stop in list(pairwise(bounds))[: MOST_LISTED - len(runs)]:
            columns = () if gaps is None else tuple(compress(names, gaps[start]))
            runs.append(Run(piece.file, int(lines[start]), int(lines[stop - 1]), piece.origin, reason, columns))

    def where_missing(self) -> str:
        return ", ".join(f"{times:,} in {name!r}" for name, times in self.gaps.most_common(_MOST_IN_A_NOTICE))

    def report(self) -> None:
        """Blank lines hold nothing, so they get no notice."""
        if runs := sorted(run for reason in self.runs.keys() - {BLANK, DROPPED} for run in self.runs[reason]):
            n_lines = sum(self.skipped[reason] for reason in {run.reason for run in runs})
            shown = [f"{run.origin.at(run.first, run.last)} ({run.reason})" for run in runs[:_MOST_IN_A_NOTICE]]
            notice(f"Skipped {count(n_lines, 'line')}: {'; '.join(shown)}{'; and more' * (len(runs) > len(shown))}.")
        if self.n_dropped:
            notice(
                f"Dropped {count(self.n_dropped, 'row')} of {self.n_kept + self.n_dropped:,} for missing values: "
                f"{self.where_missing()}."
            )


def worded(run: Run) -> str:
    fate = f"dropped, for a missing value in {listed(run.columns)}" if run.columns else f"skipped, {run.reason}"
    return f"{run.origin.at(run.first, run.last)}: {fate}"
