"""Rows' residuals and leverages under ridge, for many alphas, from the spectrum of X = U S V'.

A row's leverage is its weight times 1 / sum(s) + sum_k (x'v_k)^2 / (S_k^2 + alpha).
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._base import Array, Floats
from .._data.blocks import Block, Coded, SparseMap
from .._runtime import blas_threads, stretches
from .._solvers.problem import EPS, ROUNDING, ColumnStats
from .scoring import in_target_units

# Rows are taken in slices, so that a slice's errors for all alphas stay in cache. But a product of few rows is slow.
_VALUES_PER_SLICE, _MIN_PRODUCT_ROWS = 2**17, 512
_MIN_TARGETS_BY_ALPHA = 32
_MIN_COMPRESSED_RANK, _MIN_COMPRESSED_ALPHAS = 300, 40
_MIN_COARSE_COMPLEMENT = 0.1  # less would magnify float32's rounding


class Spectrum(NamedTuple):
    eigenvalues: Floats  # S^2
    rotation: Floats  # V
    correlations: Floats  # V'X'Y


class RidgeRows:
    """A function from a slice of rows to Y, fitted values, rows x alphas x targets, and 1 - h, rows x alphas.

    Only the differences of the first two are meaningful. 1 - h is NaN below `min_complement`. `is_coarse` lets
    a residual be only as exact as float32 would store it.
    """

    def __init__(
        self,
        stats: ColumnStats,
        spectrum: Spectrum,
        alphas: Floats,
        min_complement: float,
        is_sparse: bool,
        is_coarse: bool,
    ) -> None:
        d, (eigenvalues, rotation, correlations) = stats.d, spectrum
        self._stats, self._rotation, self._min_complement = stats, rotation, min_complement
        self._inverses = inverses = 1 / (eigenvalues[:, None] + alphas)
        self._leverage_factors = _compressed(inverses, eigenvalues)
        self._offset = stats.remainder[:d] @ rotation
        self._has_offset = (stats.weight * stats.remainder[:d] ** 2 > ROUNDING**2 * stats.sum_squares[:d]).any()

        # With many targets, a model for each alpha would crowd the cache, so it is the rows that take each alpha.
        k = correlations.shape[1]
        self._is_by_alpha = k > _MIN_TARGETS_BY_ALPHA and correlations.size * len(alphas) > _VALUES_PER_SLICE
        models = correlations if self._is_by_alpha else inverses[:, :, None] * correlations[:, None, :]
        self._models = np.ascontiguousarray(models.reshape(len(inverses), k if self._is_by_alpha else k * len(alphas)))
        is_coarse = is_coarse and self._is_by_alpha and stats.scaling.is_identity
        self._changes = _Changes(spectrum, alphas) if is_coarse else None
        least = _MIN_PRODUCT_ROWS // len(alphas) * (1 + 3 * is_coarse) if self._is_by_alpha else _MIN_PRODUCT_ROWS // 2
        self._slice_rows = max(least + 1, _VALUES_PER_SLICE // (d + len(alphas) * k))

        self._rotate = self._predict = None
        if is_sparse:
            origin = stats.shift[:d], stats.spreads[:d]
            self._rotate = SparseMap(rotation, -self._offset, *origin)
            if not self._is_by_alpha:
                self._predict = SparseMap(rotation @ self._models, -self._offset @ self._models, *origin)

    def slices(self, block: Block) -> list[Block]:
        if isinstance(block.x, Coded):
            block = block.rows(0, block.n_rows)
            block = replace(block, x=block.features())
        return [block.rows(rows.start, rows.stop) for rows in stretches(block.n_rows, self._slice_rows)]

    def __call__(self, block: Block) -> tuple[Floats, Array, Floats]:
        stats, scaling, d = self._stats, self._stats.scaling, self._stats.d
        features, weights = scaling.scale_features(block.features()), scaling.scale_weights(block.weights())
        with np.errstate(all="ignore"):  # rows without weight may hold anything
            Y = scaling.scale_targets(block.targets()) - stats.shift[d:] - stats.remainder[d:]
            if self._rotate and block.is_sparse:
                rotated, predict = self._rotate(features), self._predict
            else:
                rotated, predict = (features - stats.shift[:d]) @ self._rotation, None
                if self._has_offset:
                    rotated -= self._offset
            if self._is_by_alpha:
                complement = self._complement(np.square(rotated), weights)
                Y, fitted = self._fitted_by_alpha(rotated, Y, complement)
            else:
                fitted = predict(features) if predict else rotated @ self._models
                complement = self._complement(np.square(rotated, out=rotated), weights)
        fitted = fitted.reshape(*complement.shape, -1)
        return in_target_units(stats, Y, 1), in_target_units(stats, fitted, 1), complement

    def _complement(self, squares: Floats, weights: Floats) -> Floats:
        for factor in self._leverage_factors:
            squares = squares @ factor
        squares *= -weights[:, None]
        squares += (1 - weights * (self._stats.has_intercept / self._stats.weight))[:, None]
        if not squares.min() >= self._min_complement:
            squares[squares < self._min_complement] = np.nan
        return squares

    def _fitted_by_alpha(self, rotated: Floats, Y: Floats, complement: Floats) -> tuple[Floats, Array]:
        if self._changes is None or not complement.min() >= _MIN_COARSE_COMPLEMENT:
            return Y, (rotated[:, None, :] * self._inverses.T).reshape(complement.size, -1) @ self._models
        return Y - (rotated * self._inverses[:, self._changes.least]) @ self._models, self._changes(rotated)


class _Changes:
    """How fitted values change from those at the least alpha, in float32, which halves the time.

    A change is no larger than the residual that it leads to, so its rounding is relative to that.
    """

    def __init__(self, spectrum: Spectrum, alphas: Floats) -> None:
        eigenvalues, _, correlations = spectrum
        self.least, values = int(alphas.argmin()), np.sqrt(eigenvalues)
        shrunk = alphas[:, None] / (eigenvalues + alphas[:, None])
        self._factors = (shrunk[self.least] - shrunk) / values
        self._coordinates = (correlations / values[:, None]).astype(np.float32)

    def __call__(self, rotated: Floats) -> Array:
        scaled = np.empty((len(rotated), *self._factors.shape), np.float32)
        np.multiply(rotated[:, None, :], self._factors, out=scaled, casting="same_kind")
        return scaled.reshape(-1, scaled.shape[2]) @ self._coordinates


def _compressed(inverses: Floats, eigenvalues: Floats) -> list[Floats]:
    """Factors whose product is `inverses`. It is a Cauchy matrix, and of low rank (Beckermann and Townsend, 2017)."""
    if len(inverses) < _MIN_COMPRESSED_RANK or inverses.shape[1] < _MIN_COMPRESSED_ALPHAS or not eigenvalues.all():
        return [inverses]
    with blas_threads(1):
        _, values, right = np.linalg.svd(inverses * eigenvalues[:, None], full_matrices=False)
    basis = right[values > 4 * EPS * values[0]]
    return [inverses @ basis.T, basis]
