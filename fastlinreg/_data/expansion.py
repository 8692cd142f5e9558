"""Rows seen through a feature map, which is applied a piece at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from .._types import Floats
from . import cutting
from .block import Block
from .inputs import as_block
from .names import positions
from .reader import MappedReader, Reader, map_pieces, reduce_pieces
from .recipe import Function, Polynomial, Recipe, Selection, Step
from .schema import Precision
from .source import Source

T = TypeVar("T")
_ALONE = "It must treat each row alone: fit a transformer first, and pass its transform."


class ExpandedSource(Source):
    def __init__(self, inner: Source, feature_map: Polynomial | Function) -> None:
        self._inner, self._map = inner, feature_map

    def _open(self, *, once: bool = False) -> Reader:
        reader, apply = self._inner._open(once=once), self._map
        d, names = reader.schema.n_features, reader.schema.feature_names
        if isinstance(apply, Polynomial):
            step = Step(apply, apply.width(d), apply.names(d, names))
            return ExpandedReader(reader, step, precision=_of_monomials(apply, reader.schema.precision))
        trial = _tried(apply, reader.head())
        step = Step(apply, trial.schema.n_features, trial.schema.feature_names, trial.is_sparse)
        return ExpandedReader(reader, step, precision=trial.schema.precision)

    def _with_side(self, columns: Mapping[str, Any]) -> tuple[Source, dict[str, Any]]:
        inner, others = self._inner._with_side(columns)
        return ExpandedSource(inner, self._map), others

    def _outline(self) -> tuple[Sequence[str], int | None]:
        return self._inner._outline()

    def _table(self) -> Any:
        return self._inner._table()

    def _with_references(self, has_intercept: bool) -> Source:
        return ExpandedSource(self._inner._with_references(has_intercept), self._map)

    def _open_for(self, recipe: Recipe, *, labelled: bool) -> Reader:
        # Given the Source that it was fitted on, a model must not map the rows twice.
        raw, maps = self._inner, [self._map]
        while isinstance(raw, ExpandedSource):
            maps, raw = [raw._map, *maps], raw._inner
        fitted = [step.apply for step in recipe.steps[: len(maps)]]
        if maps == fitted:
            return raw._open_for(recipe, labelled=labelled)
        if list(map(type, maps)) == list(map(type, fitted)):
            raise ValueError("The model applies its own feature map, and this Source has another. Pass raw rows.")
        reader = self._open(once=True)
        names, wanted = reader.schema.feature_names, recipe.encoded_names()
        if names is None or wanted is None or names == wanted:
            return reader
        step = Step(Selection(tuple(positions("X", names, wanted))), len(wanted), wanted, reader.is_sparse)
        return ExpandedReader(reader, step, allow_missing=not labelled)

    def __repr__(self) -> str:
        how = f"to degree {self._map.degree}" if isinstance(self._map, Polynomial) else "through a function"
        return f"{repr(self._inner)[:-1]}, {how}>"


class ExpandedReader(MappedReader):
    """The inner reader's blocks are sized for its own width, so they are cut again."""

    def __init__(self, inner: Reader, step: Step, *, allow_missing: bool = False, precision: Precision = 0.0) -> None:
        recipe = inner.schema.inputs.then(step)
        schema = inner.schema._replace(
            n_features=step.width, feature_names=step.names, recipe=recipe, precision=precision
        )

        def expand(block: Block) -> Block:
            features = _mapped(block, step.apply, allow_missing=allow_missing)
            if features.schema.n_features != step.width:
                raise ValueError(
                    f"The feature map gave {step.width} columns for some rows and {features.schema.n_features} for "
                    f"others. {_ALONE}"
                )
            return replace(block, schema=schema, x=features.x)

        super().__init__(inner, expand, schema)
        self.is_sparse = step.is_sparse

    def reduce(self, summarise: Callable[[Block], T], merge: Callable[[T, T], T], *, as_dense: bool = False) -> T:
        expand, p = self._transform, self.schema.n_columns

        def of_block(block: Block) -> T:
            count = cutting.for_copies(block.n_rows, p)
            return reduce_pieces(block, count, lambda piece: summarise(expand(piece)), merge)

        return self._inner.reduce(of_block, merge, as_dense=True)

    def map_rows(self, compute: Callable[[Block], Floats], each: Sequence[int] = ()) -> Floats:
        expand, p = self._transform, self.schema.n_columns
        return self._inner.map_rows(
            lambda block: map_pieces(
                block, cutting.for_cache(block.n_rows, p), lambda piece: compute(expand(piece)), each
            ),
            each,
        )

    def blocks(self) -> Iterator[Block]:
        for block in self._inner.blocks():
            count = cutting.for_cache(block.n_rows, self.schema.n_columns)
            yield from map(self._transform, cutting.pieces(block, count))


def _of_monomials(polynomial: Polynomial, precision: Precision) -> Precision:
    """To first order, the relative errors of a product's factors add up."""
    if not isinstance(precision, tuple):
        return precision
    return tuple((polynomial(1 + np.array([precision]), None)[0] - 1).tolist())


def _tried(apply: Function, rows: Block) -> Block:
    """The first rows' features, which must not depend on their neighbours."""
    found, half = _mapped(rows, apply, allow_missing=True), (rows.n_rows + 1) // 2
    whole, alone = found.dense_features(), _mapped(rows.rows(0, half), apply, allow_missing=True).dense_features()
    slack = 1e-4 * abs(np.nan_to_num(whole)).max()  # it may work in float32
    if whole.shape[1] != alone.shape[1] or not np.allclose(whole[:half], alone, 0, slack, equal_nan=True):
        raise ValueError(f"The feature map gave the same rows different features among other rows. {_ALONE}")
    return found


def _mapped(block: Block, apply: Callable[[Any, Any], Any], *, allow_missing: bool) -> Block:
    """The block's features after the map. It sees missing values first, since it may fill them in."""
    X, names = block.features(), block.schema.feature_names
    try:
        found = _as_features(apply(X, names), block.n_rows)
    except (ValueError, FloatingPointError):
        block.unlabelled().check(allow_missing=allow_missing)
        if not isinstance(X, np.ndarray) or not np.isnan(X).any():
            raise
        missing = np.asarray(np.isnan(X).any(axis=1))
        stand_in = np.nan_to_num(X[missing.argmin()])
        found = _as_features(apply(np.where(missing[:, None], stand_in, X), names), block.n_rows)
        blanked = np.where(missing[:, None], np.nan, found.dense_features())
        return replace(found, x=(blanked,))
    features = found.features()
    with np.errstate(over="ignore", invalid="ignore"):
        suspect = not np.isfinite(features.sum())
    if suspect:
        block.unlabelled().check(allow_missing=allow_missing)
        try:
            replace(found, offset=block.offset).check(allow_missing=allow_missing)
        except ValueError as error:
            raise ValueError(f"After the feature map, {error}") from None
    return found


def _as_features(result: Any, n_rows: int) -> Block:
    shape: tuple[int, ...] = getattr(result, "shape", ())
    if len(shape) != 2 or shape[0] != n_rows:
        found = f"shape {shape}" if shape else type(result).__name__
        raise TypeError(f"A feature map must return a 2-D array with a row for each of its {n_rows}, not {found}.")
    return as_block(result).rows(0, n_rows)
