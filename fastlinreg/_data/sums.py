"""The main pass: the weight, means and centred sums of products of [X y]."""

from typing import NamedTuple

import numpy as np

from .._kernels import gram
from .._types import Floats, Indices, Mask
from .block import Block
from .coded import Coded
from .coded_sums import summarise_coded
from .memory import require_memory
from .reader import Reader
from .scaling import safe_exponents

# Two being merged and their total, a kernel's work space, and a solver's factors.
_MATRICES_AT_ONCE = 6


class Sums(NamedTuple):
    """The numbers behind Moments, in the units that `exponents` sets (see scaling.py)."""

    n_rows: int | None
    n_weighted: int | None  # the rows of positive weight
    weight: float
    means: Floats  # p x 2: each mean as a double-double
    products: Floats  # p x p
    exponents: Indices | None = None
    depth: int = 0  # the longest chain of merges, along which rounding errors add up
    is_weighted: bool = False  # whether some positive weight is not 1

    def select(self, columns: Indices) -> "Sums":
        exponents = None if self.exponents is None else self.exponents[np.append(columns, -1)]
        products = np.ascontiguousarray(self.products[np.ix_(columns, columns)])
        return self._replace(means=self.means[columns], products=products, exponents=exponents)

    def gram(self, *, centred: bool) -> Floats:
        return self.products if centred else self.products + self.weight * np.outer(self.means[:, 0], self.means[:, 0])

    def all_exponents(self) -> Indices:
        return np.zeros(len(self.means) + 1, np.intp) if self.exponents is None else self.exponents

    def in_units(self, exponents: Indices | None) -> "Sums":
        """The same sums in other units; None stands for the user's own, where they may overflow."""
        change = self.all_exponents() - (0 if exponents is None else exponents)
        of_columns, of_weight = change[:-1, None], change[-1]
        with np.errstate(over="ignore", under="ignore"):
            return self._replace(
                weight=float(np.ldexp(self.weight, of_weight)),
                means=np.ldexp(self.means, of_columns),
                products=np.ldexp(self.products, of_columns + of_columns.T + of_weight),
                exponents=exponents if exponents is not None and exponents.any() else None,
            )


def read_sums(reader: Reader) -> Sums:
    p = reader.schema.n_columns
    require_memory(_MATRICES_AT_ONCE * p * p, f"The moments of {p:,} columns", "Use fewer columns.")
    return reader.reduce(summarise, merge)


def summarise(block: Block) -> Sums:
    x = block.x
    weight, means, products, trusted = (
        summarise_coded(block, x) if isinstance(x, Coded) else gram.summarise(block.table())
    )
    n_weighted, is_weighted = block.n_rows, False
    if block.weight is not None:
        n_weighted = int(np.count_nonzero(np.asarray(block.weight) != 0))
        is_weighted = weight != n_weighted or np.count_nonzero(np.asarray(block.weight) == 1) != n_weighted
    if trusted:
        return Sums(block.n_rows, n_weighted, weight, means, products, is_weighted=is_weighted)

    block.check()
    if n_weighted == 0:  # with values so large that shifting them overflowed
        return Sums(block.n_rows, 0, 0.0, np.zeros_like(means), np.zeros_like(products))
    exponents = safe_exponents(block)
    weight, means, products, _ = gram.summarise(block.rescaled(exponents).table())
    if not np.isfinite(products).all():
        raise ValueError("sample_weight spans too many orders of magnitude. Set the negligible weights to 0.")
    return Sums(
        block.n_rows, n_weighted, weight, means, products, exponents if exponents.any() else None, 0, is_weighted
    )


def merge(a: Sums, b: Sums) -> Sums:
    if a.n_rows is None or b.n_rows is None or a.n_weighted is None or b.n_weighted is None:
        raise ValueError("Moments cannot be merged without their row counts. Give from_covariance an n.")
    n_rows, n_weighted = a.n_rows + b.n_rows, a.n_weighted + b.n_weighted
    if a.weight == 0 or b.weight == 0:
        return (a if a.weight else b)._replace(n_rows=n_rows)
    if a.exponents is not None or b.exponents is not None:
        # The larger unit wins, but a column of zeros is at home in any.
        of_a, of_b = a.all_exponents(), b.all_exponents()
        common = np.where(_all_zero(a), of_b, np.where(_all_zero(b), of_a, np.maximum(of_a, of_b)))
        a, b = a.in_units(common), b.in_units(common)
    means, products = gram.merge(a.weight, a.means, a.products, b.weight, b.means, b.products)
    depth, is_weighted = max(a.depth, b.depth) + 1, a.is_weighted or b.is_weighted
    return Sums(n_rows, n_weighted, a.weight + b.weight, means, products, a.exponents, depth, is_weighted)


def require_weight(weight: float) -> None:
    if weight == 0:
        raise ValueError("sample_weight is zero for every row. At least one weight must be positive.")


def _all_zero(sums: Sums) -> Mask:
    return np.append((sums.means[:, 0] == 0) & (sums.products.diagonal() == 0), False)
