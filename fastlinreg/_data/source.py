"""Sources: rows that can be read again."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Any, Self

from .encoding import Coding
from .options import whole_number
from .reader import Reader
from .recipe import Function, Polynomial, Recipe


class Source(ABC):
    """Rows that can be read more than once. `flr.source` and `flr.scan` make one, to pass in place of X and y."""

    __module__ = "fastlinreg"

    @abstractmethod
    def _open(self, *, once: bool = False) -> Reader:
        """Start one fit's reading. The rows may change between fits, but not within one.

        `once` promises a single pass, which spares the check of that.
        """

    def polynomial(self, degree: int) -> "Source":
        """These rows with all the monomials of their features, of degree 1 to `degree`, named like "a^2 b".

        They are made a block at a time. A model fitted on them predicts from raw rows.
        """
        from .expansion import ExpandedSource  # which builds on this file

        return ExpandedSource(self, Polynomial(whole_number("degree", degree)))

    def map(self, phi: Callable[[Any], Any]) -> "Source":
        """These rows with phi(X) as their features, such as a fitted scikit-learn transformer's `transform`.

        phi gets a float64 copy of a block of rows, on several threads at once, and must treat each
        row alone. A model fitted on the result predicts from raw rows, and cannot be saved.
        """
        from .expansion import ExpandedSource

        if not callable(phi):
            raise TypeError(f"phi must be a function, such as a transformer's transform, not {type(phi).__name__}.")
        return ExpandedSource(self, Function(phi))

    @abstractmethod
    def _open_for(self, recipe: Recipe, *, labelled: bool) -> Reader:
        """Start reading the columns that a model takes, in its encoding. Unless `labelled`, no row is left out."""

    @abstractmethod
    def _with_side(self, columns: Mapping[str, Any]) -> tuple["Source", dict[str, Any]]:
        """These rows with those side columns that can be read with them, such as any that is named; and the others."""

    @abstractmethod
    def _outline(self) -> tuple[Sequence[str], int | None]:
        """The names of the raw columns, and the number of rows if that is known without a pass."""

    def _table(self) -> Any:
        """X, if it is in memory."""
        return None

    @abstractmethod
    def _with_references(self, has_intercept: bool) -> "Source":
        """These rows with no more dummies than can be identified."""


class EncodingSource(Source):
    """One that reads raw columns, and encodes the categorical ones."""

    _coding: Coding

    def _with_side(self, columns: Mapping[str, Any]) -> tuple[Source, dict[str, Any]]:
        named = {key: value for key, value in columns.items() if isinstance(value, str)}
        return self._recoded(side=named), {key: value for key, value in columns.items() if key not in named}

    def _with_references(self, has_intercept: bool) -> Source:
        return (
            self
            if self._coding.reference == "all"
            else self._recoded(reference="all" if has_intercept else "but the first")
        )

    def _recoded(self, **changes: Any) -> Self:
        other = copy(self)
        other._coding = replace(self._coding, **changes)
        return other
