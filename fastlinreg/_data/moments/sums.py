"""The Gram pass: the weight, means and centred sums of products of [X y]."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np

from ..._base import Floats, Indices, Mask
from ..._kernels import gram
from ..._kernels.table import DenseTable, Table
from ..blocks import Block, Coded, Scaling
from .categorical_sums import summarise_coded

_MAX_CODED_TARGETS = 128  # with more, categories are quicker as sparse rows
# As from `gram.summarise`, and then the `target_squares`.
_Summary: TypeAlias = tuple[float, Floats, Floats, bool, Floats | None]


class Sums(NamedTuple):
    """The numbers behind Moments, in the units of `scaling`."""

    n_rows: int | None
    n_weighted: int | None  # the rows of positive weight
    weight: float
    means: Floats  # p x 2: each mean as a double-double
    products: Floats  # p x p, or p x d
    scaling: Scaling
    depth: int = 0  # the longest chain of merges, along which rounding errors add up
    is_weighted: bool = False  # whether some positive weight is not 1
    target_squares: Floats | None = None  # the rest of the diagonal, where the products among targets are left out

    @property
    def squares(self) -> Floats:
        """Each column's centred sum of squares."""
        diagonal = self.products.diagonal()
        return diagonal if self.target_squares is None else np.append(diagonal, self.target_squares)

    def without_target_products(self, d: int) -> "Sums":
        return self._replace(
            products=np.ascontiguousarray(self.products[:, :d]), target_squares=self.squares[d:].copy()
        )

    def select(self, columns: Indices) -> "Sums":
        """Some columns of [X y], the features first."""
        width, squares = self.products.shape[1], self.target_squares
        products = np.ascontiguousarray(self.products[np.ix_(columns, columns[columns < width])])
        own = self._replace(means=self.means[columns], products=products, scaling=self.scaling.select(columns))
        return own if squares is None else own._replace(target_squares=squares[columns[columns >= width] - width])

    def gram(self, *, centred: bool) -> Floats:
        if centred:
            return self.products
        result = np.outer(self.means[:, 0], self.means[: self.products.shape[1], 0])
        result *= self.weight
        result += self.products
        return result

    def in_units(self, scaling: Scaling) -> "Sums":
        """The same sums under another scaling. In the user's own units they may overflow."""
        if self.scaling.is_identity and scaling.is_identity:
            return self
        of_columns, of_weight = (self.scaling.columns - scaling.columns)[:, None], self.scaling.weight - scaling.weight
        width, squares = self.products.shape[1], self.target_squares
        with np.errstate(over="ignore", under="ignore"):
            return self._replace(
                weight=float(np.ldexp(self.weight, of_weight)),
                means=np.ldexp(self.means, of_columns),
                products=np.ldexp(self.products, of_columns + of_columns[:width].T + of_weight),
                target_squares=None if squares is None else np.ldexp(squares, 2 * of_columns[width:, 0] + of_weight),
                scaling=scaling,
            )


def sums_of(block: Block, table: Table | None = None) -> Sums:
    """`table` is the block's, if the caller has it."""
    x = block.x
    summary = summarise_coded(block, x) if type(x) is Coded else gram.summarise(table or block.table())
    weight, means, products, is_in_range = summary
    if is_in_range and block.weight is None:  # the usual case, which a tiny fit notices
        n, scaling = block.n_rows, Scaling.identity(block.schema.n_features, block.schema.n_targets)
        return tuple.__new__(Sums, (n, n, weight, means, products, scaling, 0, False, None))
    return _checked(block, weight, means, products, is_in_range, None, _with_target_products)


def has_many_targets(d: int, k: int, is_sparse: bool) -> bool:
    """Whether the products among the targets would cost more than reading the features again does."""
    return k > 3 if is_sparse else k * k > 50 * (d + 8)


def sums_for_fit(block: Block) -> Sums:
    """As `sums_of`, without the products among the targets, which are of no use to a fit."""
    if isinstance(block.x, Coded) and block.schema.n_targets <= _MAX_CODED_TARGETS:
        return sums_of(block).without_target_products(block.schema.n_features)
    return _checked(block, *_without_target_products(block), _without_target_products)


def _with_target_products(block: Block) -> _Summary:
    return *gram.summarise(block.table()), None


def _without_target_products(block: Block) -> _Summary:
    x, (d, k) = replace(block.without_y(), weight=block.weight).table(), block.schema[:2]
    weight, x_means, products, is_in_range = gram.summarise(x)
    if not weight > 0:
        return weight, np.zeros((d + k, 2)), np.zeros((d + k, d)), False, np.zeros(k)
    means, across, squares, has_y_in_range = gram.summarise_targets(x, x_means, weight, DenseTable(block.y, None))
    return weight, np.vstack([x_means, means]), np.vstack([products, across]), is_in_range and has_y_in_range, squares


def _checked(
    block: Block,
    weight: float,
    means: Floats,
    products: Floats,
    is_in_range: bool,
    squares: Floats | None,
    summarise: Callable[[Block], _Summary],
) -> Sums:
    """Values out of range are an error, or else the block is summarised again in other units."""
    scaling = Scaling.identity(block.schema.n_features, block.schema.n_targets)
    n_weighted, is_weighted = block.n_rows, False
    if block.weight is not None:
        n_weighted = int(np.count_nonzero(np.asarray(block.weight) != 0))
        is_weighted = weight != n_weighted or np.count_nonzero(np.asarray(block.weight) == 1) != n_weighted
    if not is_in_range:
        block.check()
        if n_weighted == 0:  # perhaps with values so large that shifting them overflowed
            means, products, weight = np.zeros_like(means), np.zeros_like(products), 0.0
        else:
            scaling = block.safe_scaling()
            weight, means, products, _, squares = summarise(block.rescaled(scaling))
        if not np.isfinite(products).all():
            raise ValueError("sample_weight spans too many orders of magnitude. Set the negligible weights to 0.")
    return Sums(block.n_rows, n_weighted, weight, means, products, scaling, 0, is_weighted, squares)


def merge_sums(a: Sums, b: Sums) -> Sums:
    """By the pairwise update of Chan, Golub and LeVeque (1979)."""
    if a.n_rows is None or b.n_rows is None or a.n_weighted is None or b.n_weighted is None:
        raise ValueError("Moments cannot be merged without their row counts. Give from_covariance an n.")
    n_rows, n_weighted = a.n_rows + b.n_rows, a.n_weighted + b.n_weighted
    if a.weight == 0 or b.weight == 0:
        return (a if a.weight else b)._replace(n_rows=n_rows)
    if not (a.scaling.is_identity and b.scaling.is_identity):
        # The larger unit wins, but a column of zeros suits any.
        of_a, of_b = a.scaling.exponents, b.scaling.exponents
        exponents = np.where(_all_zero(a), of_b, np.where(_all_zero(b), of_a, np.maximum(of_a, of_b)))
        common = Scaling.of(exponents, len(a.scaling.features), len(a.scaling.targets))
        a, b = a.in_units(common), b.in_units(common)
    if a.products.shape != b.products.shape:
        a, b = (sums.without_target_products(len(sums.scaling.features)) for sums in (a, b))
    means, products, gains = gram.merge(a.weight, a.means, a.products, b.weight, b.means, b.products)
    squares = None if gains is None else (a.squares + b.squares)[-len(gains) :] + gains
    depth, is_weighted = max(a.depth, b.depth) + 1, a.is_weighted or b.is_weighted
    return Sums(n_rows, n_weighted, a.weight + b.weight, means, products, a.scaling, depth, is_weighted, squares)


def require_weight(weight: float) -> None:
    if weight == 0:
        raise ValueError("sample_weight is zero for every row. At least one weight must be positive.")


def _all_zero(sums: Sums) -> Mask:
    return np.append((sums.means[:, 0] == 0) & (sums.squares == 0), False)
