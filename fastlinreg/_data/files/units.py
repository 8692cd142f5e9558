"""Numbers that carry a unit or a mark, such as $1,200, 4.5% or 12 kg."""

import polars as pl

# A sign, a unit before, the number, and a unit after. Signs and brackets are no units: they change the value.
_PARTS = (
    r"^(?<sign>[-+\u2212]?)\s?(?<before>[A-Z]{0,3}\p{Sc}|%|\p{L}{1,3}\.?\s)?\s?"
    r"(?<number>[-\u2212]?\.?\d(?:[\d.,'\u2019\s]*\d)?(?:[eE][-+]?\d+)?)"
    r"\s?(?<after>[\p{L}\p{Sc}%‰°][\p{L}\p{Sc}/.²³23]{0,7})?$"
)


def split_units(text: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Each cell's number and its unit, which is "" for a plain number and null for what is no number."""
    sign, before, number, after = text.str.extract_groups(_PARTS).struct.unnest()
    units = before.str.strip_chars().fill_null("") + after.fill_null("")
    return (sign + number).fill_null(text), units.zip_with(number.is_not_null(), number)


def without_any_unit(text: pl.Series) -> pl.Series:
    return split_units(text)[0]


def usual_unit(text: pl.Series) -> str:
    """That of most of the cells, or ""."""
    units = split_units(text.drop_nulls().head(1000))[1].fill_null("")
    return str(units.mode().min() or "")


def common_unit(text: pl.Series) -> str:
    """The unit of a column in which no number has another, or "". Words, such as marks of a gap, are not judged."""
    units = split_units(text.filter(text.str.contains("[1-9]")))[1].unique()
    return str(units[0] or "") if len(units) == 1 else ""


def worded(unit: str) -> str:
    return f"numbers marked {unit!r}" if unit else "plain numbers"


def is_coded(text: pl.Series) -> bool:
    """Whether the letters after some numbers name levels, as in "1Low" and "1.5Mid", and are no units."""
    units = split_units(values := text.unique())[1]
    if units.n_unique() < 2 or not units.fill_null("").str.contains(r"^\p{L}+$").all():
        return False
    is_repeated = 2 * len(values) <= len(text)
    return is_repeated or (units.n_unique() == len(values) and units.str.contains(r"\p{L}{3}").all())
