"""Ridge on wide data in dual form (Saunders, Gammerman and Vovk, 1998): w = X'a, where (X X' + alpha I) a = y."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..._base import Floats, Indices
from ..problem import GUARANTEE, ROUNDING, LinearSystem, Solution
from .cholesky import solve_rows, unpivoted_cholesky
from .conditioning import singular_range
from .eigen import Batch, PenaltyScaling, decompose
from .products import row_products, threaded_product

_MAX_CONTRACTION = 1e-5  # past which one step of refinement cannot be enough


class RowFactor(NamedTuple):
    lower: Floats
    order: Indices
    largest: float  # singular values
    smallest: float


def factor_rows(products: Floats, n: int, alpha: float | None = None) -> RowFactor | None:
    """Cholesky of `row_products` plus alpha I, or None if singular. With an alpha, the singular values are rough."""
    penalty, order = None if alpha is None else np.full(n, alpha), np.arange(n)
    if (lower := unpivoted_cholesky(products, penalty, order, n)) is None:
        return None
    largest, smallest = singular_range(lower, roughly=alpha is not None)
    return RowFactor(lower, order, largest, smallest) if smallest**2 > ROUNDING * largest**2 else None


class DualRidge:
    """`features` are in the PenaltyScaling's units. Only solutions that meet the accuracy guarantee are returned."""

    def __init__(self, scaling: PenaltyScaling, features: Floats, Y: Floats) -> None:
        self._scaling, self._features, self._Y = scaling, features, Y.T
        self.products = row_products(features)
        self.unpenalised: RowFactor | None = None  # the factor of X X', once it has proved well conditioned
        self.slightly_penalised: RowFactor | None = None  # one whose alpha is below the least eigenvalue of X X'

    def by_cholesky(self, system: LinearSystem) -> Solution | None:
        batch = Batch(self._scaling, [system])
        if (factor := factor_rows(self.products, len(self._features), batch.alphas.item(0))) is None:
            return None
        if factor.smallest**2 >= 2 * batch.alphas.item(0):
            self.slightly_penalised = factor
        Y = np.ascontiguousarray(self._Y[batch.target_rows])
        dual, _ = solve_rows(factor.lower, factor.order, Y)
        largest = min(factor.largest**2, self.products.diagonal()[: len(self._features)].sum())  # if alpha dwarfs X
        coef, smallest = threaded_product(dual, self._features), factor.smallest**2
        solution = self._finish(batch, "cholesky", dual, coef, largest, np.array(smallest)).get(0)
        if solution is None and ROUNDING * largest <= _MAX_CONTRACTION * smallest:
            solution = self._refined(batch, factor, Y, dual, coef, largest)
        if solution is not None and system.alpha == 0 and ROUNDING * largest <= GUARANTEE * smallest:
            self.unpenalised = factor
        return solution

    def _refined(
        self, batch: Batch, factor: RowFactor, Y: Floats, dual: Floats, coef: Floats, largest: float
    ) -> Solution | None:
        """A step in float64 leaves errors in proportion to the condition number, in place of its square."""
        residuals = Y - threaded_product(coef, self._features.T) - batch.alphas[:, None] * dual
        steps, step_norms = solve_rows(factor.lower, factor.order, residuals)
        dual += steps
        coef += threaded_product(steps, self._features)
        of_dual, of_y, of_coef = (np.linalg.norm(rows, axis=1) for rows in (dual, Y, coef))
        left = 2 * largest / factor.smallest**2 * step_norms
        errors = ROUNDING * (left + largest**0.5 * of_dual + (of_y + largest**0.5 * of_coef) / factor.smallest)
        return batch.accurate_solutions("cholesky+refinement", coef, errors, (batch.alphas * of_dual) ** 2).get(0)

    def by_spectrum(self, systems: Sequence[LinearSystem]) -> dict[int, Solution]:
        batch, (eigenvalues, vectors) = Batch(self._scaling, systems), self.spectrum
        with np.errstate(all="ignore"):
            dual = (self._Y[batch.target_rows] @ vectors / (eigenvalues + batch.alphas[:, None])) @ vectors.T
            coef = threaded_product(dual, self._features)
            return self._finish(batch, "eigen", dual, coef, eigenvalues[-1], eigenvalues[0] + batch.alphas)

    def _finish(
        self, batch: Batch, method: str, dual: Floats, coef: Floats, largest: float, smallest: Floats
    ) -> dict[int, Solution]:
        """A change E in X X' moves w by X'(X X' + alpha I)^-1 E a: by at most |E a| / sqrt(smallest)."""
        errors = ROUNDING * (largest / np.sqrt(smallest) + np.sqrt(largest)) * np.linalg.norm(dual, axis=1)
        errors = np.where(ROUNDING * largest > GUARANTEE * smallest, np.inf, errors)
        rss = ((batch.alphas[:, None] * dual) ** 2).sum(axis=1)
        return batch.accurate_solutions(method, coef, errors, rss)

    @cached_property
    def spectrum(self) -> tuple[Floats, Floats]:
        n = len(self._features)
        return decompose(self.products[:n, :n])
