"""Passes over the rows that have every value, with an account of all other lines."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import reduce
from operator import or_
from pathlib import Path

import polars as pl

from ..._base import option
from ..blocks import Dialect
from .account import Account
from .dialect import remember, report_units, units_of
from .entries import stamp
from .file import File
from .piece import Piece
from .reading import Role, gaps, read, without


class CompleteRows:
    """In the columns that `may_have_gaps`, a missing value is a level. `known` has a model's levels."""

    def __init__(
        self,
        files: Sequence[File],
        paths: Sequence[Path],
        roles: Mapping[str, Role],
        missing: str,
        may_have_gaps: Collection[str],
        known: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        self.files, self._paths, self.roles, self._missing, self._known = files, paths, roles, missing, known
        self._required = [name for name in roles if name not in may_have_gaps]
        self._numeric = [name for name, role in roles.items() if role == "number"]
        self._stamp, self._has_reported = stamp(paths), False
        self.dialect, self.n_dropped = Dialect(), 0

    def pieces(self, account: Account, *, keep_all: bool = False, blanked: Collection[str] = ()) -> Iterator[Piece]:
        """With `blanked` columns, an incomplete row keeps its place though it counts as dropped, and those are null."""
        self._require_unchanged()
        for piece in read(self.files, self.roles, "Reading", self._known):
            masks = gaps(piece, self._required)
            if masks and self._missing == "error":
                raise self._gap_error(piece, masks)
            complete = piece if keep_all else without(piece, masks.values())
            account.add(piece, len(complete.frame), masks)
            if blanked and masks:
                is_kept = ~reduce(or_, masks.values())
                columns = [pl.when(is_kept).then(piece.frame[name]).alias(name) for name in blanked]
                yield piece._replace(frame=piece.frame.with_columns(columns))
            elif len(complete.frame):
                yield complete
        self._require_unchanged()
        if not account.n_kept:
            raise self._no_rows_error(account)
        if not self._has_reported:
            units = units_of(self.files, self._numeric)
            report_units(units, self.files[0].form.remembered)
            remember(self.dialect, self.files, units)
            account.report()
        self.n_dropped, self._has_reported = account.n_dropped, True

    def _gap_error(self, piece: Piece, masks: Mapping[str, pl.Series]) -> ValueError:
        row, name = min((int(mask.arg_max() or 0), name) for name, mask in masks.items())
        return ValueError(
            f"Column {name!r} has a missing value at {piece.locate(row)}. Fill it in, or set "
            f"{option('missing', 'drop')}."
        )

    def _no_rows_error(self, account: Account) -> ValueError:
        if not account.n_dropped:
            return ValueError("There are no rows.")
        remedy = f"Fill them in, or leave those columns out of {option('features')}."
        if self._known is None and any(self.roles[name] == "levels" for name in account.gaps):
            remedy += f" To make a gap in a categorical column a level of its own, set {option('missing', 'level')}."
        return ValueError(f"Every row has a missing value ({account.where_missing()}). {remedy}")

    def _require_unchanged(self) -> None:
        if stamp(self._paths) != self._stamp:
            raise ValueError("A file changed while it was being read. Fit again once it has been written.")
