"""What a model remembers of how its files were read, and whether new files agree with it."""

from collections.abc import Iterable, Sequence

from ..._base import T
from ..._runtime import notice
from ..blocks import Dialect
from .file import File
from .grid import Grid
from .units import worded


def units_of(files: Sequence[File], names: Iterable[str]) -> dict[str, str]:
    """What was dropped from the numbers of each column that has shown it. The files must agree."""
    units = {}
    for name in names:
        found = {unit: file for file in files if (unit := file.numbers.units.get(file.find(name))) is not None}
        if len(found) > 1:
            said = " and ".join(f"{worded(unit)} in {file.label}" for unit, file in list(found.items())[:2])
            raise ValueError(f"Column {name!r} has {said}. Give them all the same unit.")
        if found:
            (units[name],) = found
    return units


def report_units(units: dict[str, str], remembered: Dialect | None) -> None:
    for name, unit in units.items():
        fitted = remembered.units.get(name, "") if remembered else unit
        if unit:
            notice(f"Column {name!r} has {unit!r} on every number. It is dropped, and the numbers are as written.")
        elif fitted:
            notice(f"Column {name!r} has plain numbers. They are taken to be in {fitted!r}, as the model's were.")


def remember(dialect: Dialect, files: Sequence[File], units: dict[str, str]) -> None:
    """Only what all the files that showed it agree on."""
    dialect.decimal = _only(file.numbers.decimal for file in files)
    dialect.separator = _only(file.separator for file in files)
    dialect.encoding = _only(file.encoding for file in files if not (file.encoding or "").startswith("utf"))
    dialect.na_values = files[0].form.na_values
    dialect.units = {name: unit for name, unit in units.items() if unit}
    dialect.unnamed_columns = _only(file.n_stored for file in files if file.header_line == 0)
    dialect.units_row = _only(file.layout.units_row for file in files if isinstance(file, Grid)) or ()


def _only(values: Iterable[T | None]) -> T | None:
    found = set(filter(None, values))
    return found.pop() if len(found) == 1 else None
