"""How one file writes its numbers: the decimal mark, and each column's unit."""

import unicodedata
from collections.abc import Callable, Mapping, Sequence

import polars as pl

from ..._base import folded, option
from ..._runtime import notice
from .cells import as_numbers, decimal_evidence, is_text, number_text, without_na_values
from .format import Format
from .units import split_units, usual_unit, worded


class Numbers:
    """Both are settled by the first cells that show them, and the rest must agree."""

    def __init__(self, label: str, form: Format) -> None:
        self._label, self._form = label, form
        self.decimal = form.decimal  # None until it is given, shown or has to be assumed
        self.separator = ""
        self.units: dict[int, str] = {}  # "" for plain numbers

    def read(
        self, columns: Mapping[int, pl.Series], names: Sequence[str], locate: Callable[[int], str]
    ) -> dict[int, pl.Series]:
        bare = {j: self._without_unit(j, column, names[j], locate) for j, column in columns.items()}
        if self.decimal is None and (texts := [column for column in bare.values() if column.dtype == pl.String]):
            self.decimal = self._decimal_of(texts)
        mark, na_values = self.decimal or ".", self._form.na_values
        return {
            j: self.without_marks(as_numbers(column, names[j], mark, locate, na_values)) for j, column in bare.items()
        }

    def without_marks(self, column: pl.Series) -> pl.Series:
        """With nulls for `na_values`. A model's marks are written as in the files that it was fitted on."""
        remembered = self._form.remembered
        if remembered and remembered.na_values and remembered.decimal != self.decimal and not is_text(column):
            return without_na_values(column, self._form.na_values, remembered.decimal or self.decimal)
        return without_na_values(column, self._form.na_values, self.decimal)

    def _without_unit(self, j: int, column: pl.Series, name: str, locate: Callable[[int], str]) -> pl.Series:
        if j not in self.units:
            values = number_text(column).drop_nulls() if is_text(column) else column.drop_nulls()
            if len(values := values.filter(values != "0") if is_text(values) else values):
                self.units[j] = usual_unit(values) if is_text(values) else ""
                self._require_fitted_unit(name, self.units[j])
        if not (unit := self.units.get(j)):
            return column
        text = number_text(column)
        numbers, units = split_units(text)
        if (differs := (units != unit) & numbers.str.contains("[1-9]")).any():
            row = int(differs.arg_max() or 0)
            raise ValueError(
                f"Column {name!r} holds {text[row][:40]!r} at {locate(row)}, among numbers marked {unit!r}. "
                "Give them all the same unit."
            )
        return numbers

    def _require_fitted_unit(self, name: str, unit: str) -> None:
        """Another unit than the model's would give wrong predictions, so it is refused before any is made."""
        if not unit or self._form.remembered is None:
            return
        units = self._form.remembered.units
        if name in units or name in self._form.expected:
            fitted = units.get(name, "")
        else:
            fitted = next((units[own] for own in units if folded(own) == folded(name)), "")
        is_money = any(unicodedata.category(letter) == "Sc" for letter in unit)
        if unit != fitted and (fitted or not is_money):
            raise ValueError(
                f"Column {name!r} has {worded(unit)}, and the model was fitted on {worded(fitted)}. "
                "Write them as they were then."
            )

    def _decimal_of(self, texts: list[pl.Series]) -> str | None:
        mark, ambiguous = decimal_evidence(texts, with_units=False)
        if mark is not None or ambiguous.is_empty():
            return mark
        finding = (
            f"{self._label} holds numbers such as {ambiguous[0]!r}, and nothing shows whether that mark is for decimals"
        )
        if remembered := self._form.remembered and self._form.remembered.decimal:
            notice(f"{finding}. The decimal mark is taken to be {remembered!r}, as when the model was fitted.")
            return remembered
        if self.separator == ";" or ambiguous.str.contains(",").any():
            raise ValueError(f"{finding} or thousands. Set {option('decimal', '.')} or {option('decimal', ',')}.")
        if self.separator != ",":
            notice(f"{finding}. It is taken to be; otherwise set {option('decimal', ',')}.")
        return "."
