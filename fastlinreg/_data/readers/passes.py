"""Checks that every pass over a Source gives the same rows and, where that matters, in the same order."""

from collections.abc import Callable
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

from ..._base import warn


class Order(IntEnum):
    """What is known of the order of a Source's rows before they are read. The least certain is the greatest."""

    KEPT = 0  # stored rows, and steps that are documented to keep their order
    CHECKED = 1  # the user's own code or sort decides, so two passes that agree confirm it
    OPEN = 2  # a library leaves it open: two passes may agree, and the user's own evaluation still differ


class Need(NamedTuple):
    """Something that depends on the order of the rows."""

    subject: str
    instead: str = ""  # a way to do without the order
    pairs_parts: bool = False  # whether another order would show as other rows, made of mismatched parts


class Fingerprint(NamedTuple):
    """Of a pass, or a part of one. The checksums are 0 if they were not taken."""

    n_rows: int = 0
    of_rows: int = 0
    of_order: int = 0

    def merged(self, other: "Fingerprint") -> "Fingerprint":
        return Fingerprint(*((a + b) % 2**64 for a, b in zip(self, other, strict=True)))


class NoRowsError(ValueError):
    pass


class Passes:
    """One reader's passes. `remedy` says how to fix the order; `verify` asks for checksums even if none needs it."""

    def __init__(self, find_order: Callable[[], Order], remedy: str, *, verify: bool) -> None:
        self._find_order, self._remedy, self._verify = find_order, remedy, verify
        self._need: Need | None = None
        self._last: Fingerprint | None = None
        self._n_checksums = 0
        self._is_confirmed = self.order_has_changed = False

    def __getstate__(self) -> None:
        """A pass that goes to Dask's workers may hold its reader, and must not take the graph along."""

    @cached_property
    def order(self) -> Order:
        """Finding it may take a query."""
        return self._find_order()

    @property
    def takes_checksums(self) -> bool:
        return self._verify or (self._need is not None and self.order != Order.KEPT)

    def require_order(self, need: Need) -> None:
        self._need = self._need or need
        if self.order_has_changed:
            raise self._disorder()

    def record(self, found: Fingerprint, n_counted: int | None = None) -> None:
        """Compare a whole pass with the one before, or with a count of the rows."""
        last, self._last = self._last or (None if n_counted is None else Fingerprint(n_counted)), found
        self._n_checksums += self.takes_checksums
        if last is None:
            return
        if last.n_rows != found.n_rows:
            raise self._change(f"{found.n_rows} rows after {last.n_rows}")
        if self._n_checksums < 2 or last == found:
            return
        if last.of_rows != found.of_rows:
            raise self._disorder() if self._need and self._need.pairs_parts else self._change("other values")
        self.order_has_changed = True
        if self._need:
            raise self._disorder()

    def confirm_order(self, another_pass: Callable[[], Fingerprint]) -> None:
        """If something needs the order, check that two passes agree on it, and warn if that is no guarantee."""
        if self._need is None or self._is_confirmed or self.order == Order.KEPT:
            return
        self._is_confirmed = True
        if not self._n_checksums:
            self.record(another_pass())
        if self._n_checksums < 2:
            try:
                found = another_pass()
            except NoRowsError:
                return  # rows that come only once have only one order
            if self._last and found[:2] != self._last[:2] and not self._need.pairs_parts:
                warn(self._explained("a second pass, made only to check it, gave other rows"), UserWarning)
                return
            self.record(found)
        if self.order == Order.OPEN:
            warn(self._explained("nothing guarantees that it is the same each time they are computed"), UserWarning)

    def _disorder(self) -> ValueError:
        return ValueError(self._explained("they came in another order on a second pass"))

    def _explained(self, finding: str) -> str:
        assert self._need is not None
        subject, instead, _ = self._need
        return f"{subject} depends on the order of the rows, and {finding}. {self._remedy} {instead}".strip()

    def _change(self, change: str) -> ValueError:
        return ValueError(
            f"The Source's rows changed between passes: it gave {change}. It must give the same rows each time. "
            "Collect or persist a lazy frame whose values vary, as its sums and means may in their last digits. For "
            "rows that can be read only once, fit on flr.moments(...) of them."
        )
