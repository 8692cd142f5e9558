"""Reading a table that has categorical columns."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np

from ..._base import Floats, Mask, listed
from ..blocks import Block, Categories, Coded, FeaturePipeline, Names, Side, as_block, as_weights, block_with_y, side_of
from ..columns.arrays import NotNumericError, Part, from_array, is_sparse, without_dictionary
from ..columns.dataframes import library_of, open_table, stored_index, text_kind
from ..columns.levels import MISSING, MISSING_LEVEL, UNSEEN, Factorized, factorize
from ..columns.names import pick, positions
from .coding import Coding, Survey, checked_position


class RawTable:
    """The columns of a table or an array. `locate` says where a row is, for messages."""

    def __init__(
        self, X: Any, wanted: Names = None, *, leave_out: Collection[str] | None = None, offset: int = 0
    ) -> None:
        if (table := open_table(X)) is None:
            if is_sparse(X):
                raise TypeError("Categorical columns must come in a table or an array, not in a sparse matrix.")
            cells = X if isinstance(X, np.ndarray) else np.array(X, dtype=object)
            if cells.ndim == 0:
                from_array("X", X)  # which says what to pass for a path
            if cells.ndim != 2:
                raise ValueError(f"X must be 2-D, rows by features, but its shape is {cells.shape}.")
            table = list(enumerate(cells.T)), len(cells), from_array
        items, self.n_rows, self._read = table
        left_out = stored_index(X) if leave_out is None else leave_out
        picked, self.names = pick("X", [label for label, _ in items], wanted, left_out)
        self.columns, self._factorized = [items[j][1] for j in picked], dict[int, Factorized]()
        self.locate: Callable[[int], str] = lambda row: f"row {offset + row} of X"

    def _factorize(self, j: int) -> Factorized:
        if j not in self._factorized:
            self._factorized[j] = factorize(self.columns[j])
        return self._factorized[j]

    def survey(self, coding: Coding, weight: Any = None) -> Survey:
        """With reference levels, one that has no weight is left out: as the reference, it would identify nothing."""
        kinds = {j: kind for j, column in enumerate(self.columns) if (kind := text_kind(column))}
        kinds |= {self._position(column): "category" for column in coding.categorical}
        guessed = frozenset(j for j, kind in kinds.items() if kind == "text")
        counts = weighted = {j: self._factorize(j).counts() for j in kinds}
        if kinds and weight is not None and coding.reference != "none":
            has_weight = self._has_weight(weight)
            weighted = {j: self._factorize(j).counts(has_weight) for j in kinds}
        return Survey(self.names, len(self.columns), counts, guessed, {j: set(weighted[j]) for j in kinds})

    def encode(self, pipeline: FeaturePipeline, y: Any, weight: Any, *, allow_missing: bool = False) -> Block:
        if len(self.columns) != pipeline.n_inputs:
            raise ValueError(f"X has {len(self.columns)} columns, but the model was fitted on {pipeline.n_inputs}.")
        parts: list[Part] = []
        for j, column in enumerate(self.columns):
            name = pipeline.input_names[j] if pipeline.input_names else f"x{j}"
            if j in pipeline.factors:
                parts.append(self._codes(j, name, pipeline.factors[j], weight, allow_missing))
            elif j in pipeline.dates and np.asarray(column[:1]).dtype.kind not in "iuf":
                parts.append(_days(name, column))
            else:
                parts.append(self._read("X", column, name))
        x = Coded(parts, pipeline) if pipeline.factors else tuple(parts)
        shape, kept = (self.n_rows, pipeline.n_encoded), pipeline._replace(steps=())
        is_encoded = pipeline.factors or pipeline.dates or pipeline.dialect
        return block_with_y(x, shape, pipeline.encoded_names(), y, weight, kept if is_encoded else None)

    def _has_weight(self, weight: Any) -> Mask:
        return np.asarray(as_weights(weight, self.n_rows)[:] != 0)

    def _codes(self, j: int, name: str, categories: Categories, weight: Any, allow_missing: bool) -> Part:
        found, levels = self._factorize(j), categories.levels
        codes = found.among(levels)
        if categories.has_missing_level:
            codes[codes == MISSING] = levels.index(MISSING_LEVEL)
        if codes.min(initial=0) == UNSEEN and weight is not None and not allow_missing:
            codes[(codes == UNSEEN) & ~self._has_weight(weight)] = 0  # any level will do
        if codes.min(initial=0) == UNSEEN:
            unseen, weighted = int(codes.argmin()), " with a weight above 0" * categories.has_reference
            raise ValueError(
                f"Column {name!r} holds {found.values[found.codes[unseen]]!r} at {self.locate(unseen)}, a level that "
                f"the model has not seen{weighted}. Its levels are {listed(levels)}."
            )
        if not allow_missing and codes.min(initial=0) == MISSING:
            where = self.locate(int(codes.argmin()))
            raise ValueError(f"Column {name!r} has a missing value at {where}. Drop that row or fill it in.")
        return codes

    def _position(self, column: str | int) -> int:
        if isinstance(column, str):
            return positions("X", self.names or (), [column])[0]
        return checked_position(column, len(self.columns))


def read_table(X: Any, y: Any, weight: Any, coding: Coding) -> Block:
    """Rows for a fit, with the levels that they hold."""
    if coding.names_no_column:
        try:
            return as_block(X, y, weight)
        except NotNumericError:
            if library_of(X) is None:
                raise
    raw = RawTable(X, leave_out=coding.left_out)
    if not raw.n_rows:
        raise ValueError("X has no rows.")
    rows = raw.encode(raw.survey(coding, weight).pipeline(coding), y, weight, allow_missing=coding.keeps_gaps)
    rows.side = named_side(X, coding.side)
    return rows


def read_for(
    pipeline: FeaturePipeline,
    X: Any,
    y: Any = None,
    weight: Any = None,
    *,
    allow_missing: bool = False,
    offset: int = 0,
) -> Block:
    """Rows for a model, in its encoding."""
    if not (pipeline.factors or pipeline.dates):
        return as_block(X, y, weight, wanted=pipeline.input_names)
    return RawTable(X, pipeline.input_names, offset=offset).encode(pipeline, y, weight, allow_missing=allow_missing)


def named_side(X: Any, named: Mapping[str, str], offset: int = 0) -> dict[str, Side]:
    """The side columns that some arguments name."""
    tables = {argument: RawTable(X, (name,), offset=offset) for argument, name in named.items()}
    return {argument: side_of(argument, table.columns[0], table.locate) for argument, table in tables.items()}


def _days(name: str, column: Any) -> Floats:
    try:
        times = np.asarray(without_dictionary(column)).astype("datetime64[us]")
    except (TypeError, ValueError):
        raise ValueError(f"Column {name!r} must hold dates, such as 2024-01-31.") from None
    return np.asarray((times - np.datetime64(0, "us")) / np.timedelta64(1, "D"))
