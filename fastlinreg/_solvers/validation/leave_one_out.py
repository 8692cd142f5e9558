"""Ridge's leave-one-out residuals in closed form, for many alphas from one decomposition.

Leaving out row i turns its residual r_i into r_i / (1 - h_i), where h_i is its leverage.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import reduce

import numpy as np
from scipy.linalg.lapack import dgejsv

from ..._data.block import Block
from ..._data.memory import require_memory
from ..._data.reader import Reader, without_row
from ..._data.sums import read_sums
from ..._types import Floats, Sparse
from ..centring import centre
from ..design import ROUNDING, Design, Job, Options
from ..mirror import Mirror
from ..report import in_user_units
from ..route import Route
from ..spectral import Metric, decompose
from ..tall import Tall
from .scoring import in_label_units

# Rows are taken in slices, so that a slice's errors for all alphas stay in cache.
_VALUES_IN_A_SLICE = 2**17
# An ordinary decomposition errs relative to the longest column. Past this ratio, that costs too much.
_MAX_SPREAD = 1e3


class LeaveOneOut(ABC):
    design: Design
    route: Route | None = None  # for the final fit, if it would save a pass

    @abstractmethod
    def residuals(self, alphas: Floats) -> Floats:
        """Rows x alphas x targets, in the user's units. Those of rows without weight are not meaningful."""

    @abstractmethod
    def _totals(self, alphas: Floats) -> "_Totals": ...

    def errors(self, alphas: Floats) -> tuple[Floats, Floats]:
        """Each row's weight times its squared residual, averaged over the rows of positive weight.

        Return that for each alpha and target, and for each alpha its standard error over the targets' mean.
        """
        n, means, squares = self._totals(alphas)
        if n < 2:
            raise ValueError("Leave-one-out needs at least 2 rows of positive weight, and has n_samples=1.")
        return np.nan_to_num(means, nan=np.inf, posinf=np.inf), np.sqrt(squares / (n - 1) / n)


def leave_one_out(reader: Reader, options: Options) -> LeaveOneOut:
    if reader.n_rows is not None and reader.n_rows <= reader.schema.n_features + 1:
        return _FromRowSide(reader.collect(), options)
    return _FromFeatureSide(reader, options)


_Totals = tuple[int, Floats, Floats]  # the rows, their mean errors, and the centred squares of the targets' mean


def _summarise(residuals: Floats, weights: Floats) -> _Totals:
    if not weights.all():
        residuals, weights = residuals[weights > 0], weights[weights > 0]
    with np.errstate(invalid="ignore", over="ignore"):
        errors = residuals * residuals * weights[:, None, None]
        means = errors.sum(axis=0) / max(len(errors), 1)
        deviations = errors.mean(axis=2) - means.mean(axis=1)
        return len(errors), means, np.einsum("ij,ij->j", deviations, deviations)


def _merge(a: _Totals, b: _Totals) -> _Totals:
    n = a[0] + b[0]
    with np.errstate(invalid="ignore", over="ignore"):
        share, gap = b[0] / max(n, 1), b[1] - a[1]
        return n, a[1] + share * gap, a[2] + b[2] + share * a[0] * gap.mean(axis=1) ** 2


def _svd(wide: Floats, lengths: Floats) -> tuple[Floats, Floats, Floats]:
    """Return U, the singular values and V, with each column's error relative to its own length."""
    if not wide.size or lengths.max() <= _MAX_SPREAD * lengths.min():
        left, values, right = np.linalg.svd(wide, full_matrices=False)
        return left, values, right.T
    values, right, left, scales, _, info = dgejsv(wide.T, joba=2)
    if info:
        raise ArithmeticError("the singular values did not converge")
    return left, values * (scales[0] / scales[1]), right


class _FromFeatureSide(LeaveOneOut):
    """With X = U S V', a row's leverage is its weight times 1 / sum(s) + sum_k (x'v_k)^2 / (S_k^2 + alpha)."""

    def __init__(self, reader: Reader, options: Options) -> None:
        self._reader, self._options = reader, options
        self.route = route = Tall(reader.schema.n_features, read_sums(reader), reader, options)
        self.design, self._metric = route.design, Metric(route.design)
        factor, columns = route.unpenalised_factor(), self._metric.columns
        # A row that nearly fits itself leaves 1 - h with nothing but the factor's error.
        self._least_trusted = min(1e5 * factor.contraction, 1e-4)
        root = np.zeros((factor.rank, self.design.d))
        root[:, factor.features] = factor.root[: len(factor.features)].T
        left, self._values, right = _svd(root[:, columns] / self._metric.units, self._metric.lengths)
        self._rotation = self._metric.spread(right.T).T
        self._correlations = (factor.root[len(factor.features) :] @ left * self._values).T

    def residuals(self, alphas: Floats) -> Floats:
        compute = self._for(alphas)
        result = self._reader.map_rows(
            lambda block: np.concatenate([compute(part) for part in self._slices(block, alphas)]),
            (len(alphas), self._reader.schema.n_targets),
        )
        result = np.asarray(result)
        if np.isnan(result).any():
            for row in self._sweep(alphas)[1]:
                result[row.offset] = self._refitted(row, alphas)[0]
        return result

    def _totals(self, alphas: Floats) -> _Totals:
        totals, doubtful = self._sweep(alphas)
        if totals[0] + len(doubtful) < 2:
            return totals
        return reduce(_merge, (_summarise(self._refitted(row, alphas), row.weights()) for row in doubtful), totals)

    def _sweep(self, alphas: Floats) -> tuple[_Totals, list[Block]]:
        """The totals of the rows for which the closed form holds its digits, and copies of the others."""
        compute = self._for(alphas)

        def summarise(part: Block) -> tuple[_Totals, list[Block]]:
            found, weights = compute(part), part.weights()
            doubtful = np.flatnonzero(np.isnan(found[:, :, 0].sum(axis=1)) & (weights > 0))
            weights[doubtful] = 0
            return _summarise(found, weights), [part.rows(i, i + 1).copy() for i in doubtful.tolist()]

        def merge(a: tuple[_Totals, list[Block]], b: tuple[_Totals, list[Block]]) -> tuple[_Totals, list[Block]]:
            return _merge(a[0], b[0]), a[1] + b[1]

        return self._reader.reduce(
            lambda block: reduce(merge, map(summarise, self._slices(block, alphas))), merge, as_dense=True
        )

    def _refitted(self, row: Block, alphas: Floats) -> Floats:
        """One row's residuals from fits without it. Leverages sum to the rank, so few rows need this."""
        others, d = without_row(self._reader, row.offset), self.design.d
        route, targets = Tall(d, read_sums(others), others, self._options), np.arange(d, row.schema.n_columns)
        route.design.standardise_like(self.design)
        solutions = route.solve([Job(alpha, targets) for alpha in alphas.tolist()])
        models = in_user_units(route.design, solutions, np.tile(targets, len(alphas)))
        predictions = (row.features() @ models.coef.T + models.intercept).reshape(1, len(alphas), -1)
        return np.asarray(row.labels() - predictions)

    def _slices(self, block: Block, alphas: Floats) -> list[Block]:
        size = max(256, _VALUES_IN_A_SLICE // (self.design.d + len(alphas) * block.schema.n_targets))
        return [block.rows(start, min(start + size, block.n_rows)) for start in range(0, block.n_rows, size)]

    def _for(self, alphas: Floats) -> Callable[[Block], Floats]:
        design, d = self.design, self.design.d
        inverses = 1 / (self._values[:, None] ** 2 + self._metric.penalties(alphas)[0])
        models = (inverses[:, :, None] * self._correlations[:, None, :]).reshape(
            len(inverses), len(alphas) * (len(design.squares) - d)
        )
        remainder = np.zeros(len(design.shift)) if design.remainder is None else design.remainder
        of_intercept = 0 if design.remainder is None else 1 / design.weight
        remainder_matters = (design.weight * remainder[:d] ** 2 > ROUNDING**2 * design.squares[:d]).any()
        exponents = design.exponents

        def compute(block: Block) -> Floats:
            features, labels, weights = block.features(), block.labels(), block.weights()
            if exponents is not None:
                features, labels = features * np.exp2(-exponents[:d]), np.ldexp(labels, -exponents[d:-1])
                weights = np.ldexp(weights, -exponents[-1])
            with np.errstate(all="ignore"):  # rows without weight may hold anything
                if block.is_sparse:
                    rotated = features @ self._rotation - design.shift[:d] @ self._rotation
                else:
                    rotated = (features - design.shift[:d]) @ self._rotation
                if remainder_matters:
                    rotated -= remainder[:d] @ self._rotation
                fitted = (rotated @ models).reshape(block.n_rows, len(alphas), -1)
                rotated *= rotated
                left = 1 - weights[:, None] * (rotated @ inverses + of_intercept)
                left[left < self._least_trusted] = np.nan
                residuals = ((labels - design.shift[d:] - remainder[d:])[:, None, :] - fitted) / left[:, :, None]
            return in_label_units(design, residuals, 1)

        return compute


class _FromRowSide(LeaveOneOut):
    """With few rows, 1 - h_i would cancel. But with A = (X X' + alpha I)^-1, the residual is (A y)_i / A_ii."""

    def __init__(self, rows: Block, options: Options) -> None:
        n, self._weights = rows.n_rows, rows.weights()
        needed = 5 * n * n + (0 if rows.is_sparse else 4 * n * rows.schema.n_columns)
        require_memory(needed, f"Leave-one-out on {n:,} rows of wide data", "Pass cv=5 for k-fold instead.")
        self.design, _, matrix, _, roots = centre(rows, options)
        self._metric, self._roots = Metric(self.design), roots
        columns, units, lengths = self._metric.columns, self._metric.units, self._metric.lengths
        features = matrix[:, : self.design.d] if len(columns) == self.design.d else matrix[:, columns]
        features = features * (1 / units) if (units != 1).any() else features
        features = features if isinstance(features, np.ndarray) else features.tocsr()  # older SciPy cannot index COO
        mirror = Mirror(roots, options.fit_intercept)

        def reduced(part: Floats | Sparse) -> Floats:
            return mirror.reduce((part if isinstance(part, np.ndarray) else part.toarray()) * roots[:, None])

        # X X' would drown the other columns in a few long ones' rounding, so those stay out of it.
        is_long = lengths > _MAX_SPREAD**0.5 * np.sort(lengths)[-len(roots) :].min(initial=np.inf)
        short = features[:, np.flatnonzero(~is_long)] if is_long.any() else features
        self._squares, vectors = decompose(reduced(reduced(short @ short.T).T))
        if is_long.any():
            stack = np.hstack([reduced(features[:, np.flatnonzero(is_long)]), vectors * np.sqrt(self._squares)])
            vectors, values, _ = _svd(stack, np.linalg.norm(stack, axis=0))
            self._squares = values**2
        self._vectors, self._rotated = mirror.restore(vectors), vectors.T @ reduced(matrix[:, self.design.d :])

    def residuals(self, alphas: Floats) -> Floats:
        result = np.zeros((len(self._weights), len(alphas), self._rotated.shape[1]))
        floor = (ROUNDING * self._metric.lengths.min(initial=np.inf)) ** 2 if self._metric.columns.size else 1
        inverses = 1 / (self._squares[:, None] + np.maximum(self._metric.penalties(alphas)[0], floor))
        diagonals = self._vectors**2 @ inverses * self._roots[:, None]
        duals = np.tensordot(self._vectors, inverses[:, :, None] * self._rotated[:, None, :], 1)
        with np.errstate(invalid="ignore"):
            result[self._weights > 0] = duals / diagonals[:, :, None]
        return in_label_units(self.design, result, 1)

    def _totals(self, alphas: Floats) -> _Totals:
        return _summarise(self.residuals(alphas), self._weights)
