"""The Gram pass: the weight, means and centred sums of products of [X y]."""

from typing import NamedTuple

import numpy as np

from ..._base import Floats, Indices, Mask
from ..._kernels import gram
from ..blocks import Block, Coded, Scaling
from .categorical_sums import summarise_coded


class Sums(NamedTuple):
    """The numbers behind Moments, in the units of `scaling`."""

    n_rows: int | None
    n_weighted: int | None  # the rows of positive weight
    weight: float
    means: Floats  # p x 2: each mean as a double-double
    products: Floats  # p x p
    scaling: Scaling
    depth: int = 0  # the longest chain of merges, along which rounding errors add up
    is_weighted: bool = False  # whether some positive weight is not 1

    def select(self, columns: Indices) -> "Sums":
        products = np.ascontiguousarray(self.products[np.ix_(columns, columns)])
        return self._replace(means=self.means[columns], products=products, scaling=self.scaling.select(columns))

    def gram(self, *, centred: bool) -> Floats:
        return self.products if centred else self.products + self.weight * np.outer(self.means[:, 0], self.means[:, 0])

    def in_units(self, scaling: Scaling) -> "Sums":
        """The same sums under another scaling. In the user's own units they may overflow."""
        if self.scaling.is_identity and scaling.is_identity:
            return self
        of_columns, of_weight = (self.scaling.columns - scaling.columns)[:, None], self.scaling.weight - scaling.weight
        with np.errstate(over="ignore", under="ignore"):
            return self._replace(
                weight=float(np.ldexp(self.weight, of_weight)),
                means=np.ldexp(self.means, of_columns),
                products=np.ldexp(self.products, of_columns + of_columns.T + of_weight),
                scaling=scaling,
            )


def sums_of(block: Block) -> Sums:
    x, scaling = block.x, Scaling.identity(block.schema.n_features, block.schema.n_targets)
    weight, means, products, is_in_range = (
        summarise_coded(block, x) if isinstance(x, Coded) else gram.summarise(block.table())
    )
    n_weighted, is_weighted = block.n_rows, False
    if block.weight is not None:
        n_weighted = int(np.count_nonzero(np.asarray(block.weight) != 0))
        is_weighted = weight != n_weighted or np.count_nonzero(np.asarray(block.weight) == 1) != n_weighted
    if not is_in_range:
        block.check()
        if n_weighted == 0:  # with values so large that shifting them overflowed
            return Sums(block.n_rows, 0, 0.0, np.zeros_like(means), np.zeros_like(products), scaling)
        scaling = block.safe_scaling()
        weight, means, products, _ = gram.summarise(block.rescaled(scaling).table())
        if not np.isfinite(products).all():
            raise ValueError("sample_weight spans too many orders of magnitude. Set the negligible weights to 0.")
    return Sums(block.n_rows, n_weighted, weight, means, products, scaling, 0, is_weighted)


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
    means, products = gram.merge(a.weight, a.means, a.products, b.weight, b.means, b.products)
    depth, is_weighted = max(a.depth, b.depth) + 1, a.is_weighted or b.is_weighted
    return Sums(n_rows, n_weighted, a.weight + b.weight, means, products, a.scaling, depth, is_weighted)


def require_weight(weight: float) -> None:
    if weight == 0:
        raise ValueError("sample_weight is zero for every row. At least one weight must be positive.")


def _all_zero(sums: Sums) -> Mask:
    return np.append((sums.means[:, 0] == 0) & (sums.products.diagonal() == 0), False)
