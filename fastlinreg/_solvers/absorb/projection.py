"""Projecting the effects out, by iterative refinement: measure on the rows what is left, solve for it, and subtract it.

The levels' values are kept and subtracted in double-double. So all of the error lies in the span of the dummies, at
right angles to the answer, and it reaches the slopes only through its square.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import repeat

import numpy as np

from ..._base import WARNING_TOLERANCE, AccuracyWarning, ConvergenceWarning, Floats, count, listed, warn
from ..._data.blocks import Block, Keys, Side
from ..._data.columns.levels import note_alike_spellings
from ..._data.columns.limits import MAX_LEVELS
from ..._data.moments import Sums, require_weight
from ..._data.readers import ArrayReader, MappedReader, Reader
from ..._data.sources import KeyedRows
from ..._kernels import effects
from ..._models import Effect, Effects, Fit
from ..._runtime import notice
from ..problem import EPS, GUARANTEE, STORED_ERROR, UnrepresentableError, worst_ratio
from .held import HeldLevels
from .levels import Levels
from .streamed import StreamedLevels
from .within import Within, WithinReader, padded_width

_MAX_ROUNDS = 16
_MAX_EXPONENT = 850  # of a value times its weight
_MAX_CONVERGED_ERROR = 1e-8
_STALLED = 0.25  # a round that leaves more of the error has met the rounding, or the limit on steps


def absorb_effects(reader: Reader, keyed: KeyedRows, *, drops_singletons: bool = False) -> "Absorbed":
    """`reader` has the side columns of `keyed`."""
    if len(keyed.by) == 1 and not isinstance(reader, ArrayReader):
        levels: Levels = StreamedLevels(reader, keyed.by[0], drops_singletons=drops_singletons)
    else:
        levels = HeldLevels(reader, keyed.by, drops_singletons=drops_singletons)
    if levels.n_singletons and not levels.raw[0].weight:
        raise ValueError(
            "Every row is alone in some level, or is once the others have gone, so the effects fit them all."
        )
    require_weight(levels.raw[0].weight)
    scaling = levels.raw[0].scaling
    if max(2 * abs(scaling.weight), abs(scaling.columns + scaling.weight).max()) > _MAX_EXPONENT:
        raise UnrepresentableError("The values or weights are too extreme to be summed by level. Rescale them.")
    if levels.n_singletons:
        notice(f"Dropped {count(levels.n_singletons, 'row')} alone in a level, which its effect fits exactly.")
    for name, keys in zip(keyed.labels(), levels.keys, strict=True):
        if keys.dtype == object and len(keys) <= MAX_LEVELS:  # more are identifiers, in which case may matter
            note_alike_spellings(name, keys.tolist())
    return Absorbed(levels, keyed, reader)


class Absorbed:
    """`reader` gives the rows with the effects removed. `feature_errors` are the norms of the rounding in them."""

    def __init__(self, levels: Levels, keyed: KeyedRows, source: Reader) -> None:
        self.levels, self._keyed, self._source, schema = levels, keyed, source, levels.reader.schema
        self.raw, d, p = levels.raw[0], schema.n_features, schema.n_columns
        self._tables = [np.zeros((len(keys), 2, padded_width(p))) for keys in levels.keys]
        of_type = np.append(np.broadcast_to(schema.precision, d), np.zeros(p - d)) / 2
        within, raw_norms = replace(levels.within, tables=self._tables), _norms(self.raw)
        # Twice the usual rounding, so that the test of rank drops no feature that has passed this one.
        sums, errors = self._project(within, floors := np.maximum(2 * STORED_ERROR, of_type) * raw_norms)
        self._explained = (norms := _norms(sums)) <= floors
        self._error, self._norms = min(float(errors.max()), 1), norms * ~self._explained
        of_solver = 4 * errors.clip(max=_MAX_CONVERGED_ERROR) * norms
        self.feature_errors = (np.maximum(STORED_ERROR, of_type) * raw_norms + of_solver)[:d]
        self.reader = WithinReader(levels.reader, replace(within, explained=self._explained))
        self.reader.known_sums = None if self._explained.any() else sums

    def _project(self, within: Within, floors: Floats) -> tuple[Sums, Floats]:
        """Fill the tables. Return the Sums of what is left, and each column's relative error.

        There may be nearly as many levels as rows, so their sums are worked on in place, and let go at once.
        """
        (sums, by_level), solver, d = self.levels.raw, self.levels.solver, self.levels.reader.schema.n_features
        before, n_factors = np.full(len(floors), np.inf), 0
        for number in range(_MAX_ROUNDS + 1):
            is_open = (norms := _norms(sums)) > floors
            scales, goal = np.where(is_open, norms, np.inf), _goal(sums, is_open[:d])
            by_level[:] = [own / scales for own in by_level]
            errors = solver.errors(by_level) if number or solver.is_exact else np.ones(len(floors))
            is_falling = (errors * norms < _STALLED * before) | (solver.n_factors > n_factors)
            if number == _MAX_ROUNDS or not ((errors > goal) & is_falling).any():
                break
            before, n_factors = errors * norms, solver.n_factors
            solver.solve(by_level, goal, floors / scales)
            for table in self._tables:
                effects.add_to_table(table, by_level.pop(0), norms)
            sums, by_level = self.levels.measure(within)
        by_level.clear()
        return sums, errors

    def count_parameters(self, clusters: Sequence[str] = ()) -> int:
        """As in fixest: one constant, and all but one level of each effect that is not nested in the clusters."""
        levels = self.levels
        pairs = zip(levels.weights, levels.are_nested(clusters) if clusters else repeat(False), strict=False)
        return 1 + sum(int(np.count_nonzero(weights)) - 1 for weights, is_nested in pairs if not is_nested)

    def with_leverage(self, key: str) -> Reader:
        """For one effect: `reader` with a side column of each row's leverage on it, its share of its level's weight."""
        (argument,), totals = self._keyed.by, np.where(self.levels.weights[0] > 0, self.levels.weights[0], 1)

        def attach(block: Block) -> Block:
            return replace(block, side={**block.side, key: Side(block.weights() / totals[block.side[argument].values])})

        return MappedReader(self.reader, attach, self.reader.schema)

    def completed(self, fit: Fit, has_intercept: bool) -> Fit:
        """From the fit of `reader`, that of the rows themselves. It warns of what it finds."""
        d, is_vector = fit.coef.shape[-1], fit.coef.ndim == 1
        if explained := np.flatnonzero(self._explained[:d]).tolist():
            shown = listed([fit.feature_names[j] if fit.feature_names else f"x{j}" for j in explained])
            warn(f"The absorbed effects explain {shown} entirely. Such a feature gets a slope of 0.", AccuracyWarning)
        if self._explained[d:].any():
            warn(
                "The absorbed effects explain y entirely, as far as its rounding shows, so its slopes are 0.",
                AccuracyWarning,
            )
        intercept, values = self._values(coef := np.atleast_2d(fit.coef), has_intercept)
        totals = _norms(self.raw, centred=True)[d:]
        r2 = (
            1
            - (1 - np.asarray(fit.r2))
            * np.divide(self._norms[d:], totals, out=np.zeros_like(totals), where=totals > 0) ** 2
        )
        names, found = self._keyed.labels(), []
        for keys, weights, own in zip(self.levels.keys, self.levels.weights, values, strict=True):
            ordered, places = Keys([keys[weights > 0]]).sorted()
            found.append(
                Effect(ordered.as_array(), own[weights > 0][places.argsort(), 0 if is_vector else slice(None)])
            )
        return replace(
            fit,
            intercept=intercept.item() if is_vector else intercept,
            r2=r2.item() if is_vector else r2,
            n_rows=(fit.n_rows or 0) - self.levels.n_singletons,
            n_dropped=fit.n_dropped + self.levels.n_singletons,
            method=f"within+{fit.method}",
            n_passes=fit.n_passes + self._source.n_passes
            if isinstance(self._source, ArrayReader)
            else self._source.n_passes,
            error_estimate=None if fit.error_estimate is None else fit.error_estimate + self._slope_error(fit, coef),
            n_iter=self.levels.solver.n_steps or None,
            converged=fit.converged and self._error <= _MAX_CONVERGED_ERROR,
            _has_intercept=True,  # or the effects hold one
            _effects=Effects(names, tuple(found), self._keyed.are_named),
        )

    def _values(self, coef: Floats, has_intercept: bool) -> tuple[Floats, Sequence[Floats]]:
        """The intercept and each level's effect. Offsets come out before the slopes multiply, to keep the digits."""
        combination, values = np.vstack([-coef.T, np.eye(len(coef))]), []
        intercept = np.zeros(len(coef))
        for table, weights in zip(self._tables, self.levels.weights, strict=True):
            high, low = table[:, :, : len(combination)].swapaxes(0, 1)
            shares = weights / weights.sum()
            offsets = shares @ high
            values.append((high - offsets) @ combination + low @ combination)
            intercept += offsets @ combination + (mean := shares @ values[-1])
            values[-1] -= mean
        self.levels.solver.fix_constants(values)
        if not has_intercept:
            values[0] += intercept
        return intercept * has_intercept, values

    def _slope_error(self, fit: Fit, coef: Floats) -> float:
        """Errors E in X and e in y move the slopes by (X'X)^-1 E'(e - Ew)."""
        d = coef.shape[1]
        sizes = np.hypot.reduce(coef * self._norms[:d], axis=1)
        growth = 1 + worst_ratio(self._norms[d:], sizes) if sizes.all() else 1
        error = (self._error * (fit.cond or 1)) ** 2 * growth
        if self._error > _MAX_CONVERGED_ERROR:
            warn(
                f"The effects were absorbed only to {self._error:.0e} in {self.levels.solver.n_steps:,} steps, so "
                f"they may be off, with the standard errors, and the slopes by {error:.0e} of their size. Levels are "
                "barely connected: look for extreme weights, or absorb fewer effects.",
                ConvergenceWarning,
            )
        elif error > WARNING_TOLERANCE >= (fit.error_estimate or 0):
            cause = "with the effects removed, the features are nearly dependent, or explain almost nothing of y"
            warn(f"The slopes may be wrong by {error:.0e} of their size: {cause}.", AccuracyWarning)
        return error


def _norms(sums: Sums, *, centred: bool = False) -> Floats:
    """In the user's units, where their squares might overflow."""
    squares = sums.squares + (0 if centred else sums.weight * sums.means[:, 0] ** 2)
    return np.asarray(np.ldexp(np.sqrt(squares), sums.scaling.columns + sums.scaling.weight // 2))


def _goal(sums: Sums, features: np.ndarray) -> float:
    """The error to reach. The features' condition number magnifies it in standard errors, and its square in slopes."""
    chosen = np.flatnonzero(features & (sums.squares[: len(features)] > 0))
    norms = np.sqrt(sums.squares[chosen])
    least = np.linalg.eigvalsh(sums.products[np.ix_(chosen, chosen)] / norms / norms[:, None]).min(initial=1)
    return max(GUARANTEE * min(1, 100 * math.sqrt(max(least - 100 * EPS, 0))), 4 * EPS)
