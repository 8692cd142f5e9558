"""Whether a row equals the sum or the mean of others by more than chance.

A value that is off a sum by d, in a column whose values are a step s apart, would land as near by a chance of about
(2d + s) over the largest value. The columns' chances are multiplied, lowered if the row also towers over those summed,
and raised for the number of rows and sets of columns that might have matched.
"""

import math
from typing import NamedTuple

import numpy as np

from ..._base import Floats, Indices, Mask

_ROUNDING = 0.01  # the most by which a published total is off, relative to it
_EDGE = 4  # rows at either end, where totals are put
# The greatest chances at which a match counts.
_AS_A_RULE, _IF_LABELLED, _IF_NO_LARGER, _IF_OF_TWO_ROWS, _IF_A_MEAN = 1e-3, 1e-2, 1e-4, 1e-6, 1e-5


class Candidates(NamedTuple):
    """Some rows of a table, in order, with 0 for a gap."""

    positions: Indices
    values: Floats
    sums_above: Floats


class Match(NamedTuple):
    row: int  # among the candidates
    relation: str
    columns: list[int]


def find_total(rows: Candidates, sums: Floats, n_rows: int, is_eligible: Mask, has_labels: bool) -> Match | None:
    """`sums` are those of the whole table."""
    values, sizes, positions = rows.values, abs(rows.values), rows.positions
    steps = np.array([_step(column) for column in values.T])
    above, below = _before(sizes), _before(sizes[::-1])[:, ::-1]
    others = np.array([np.maximum(above[0], below[0]), above[1] + below[1]])
    is_at_an_end = (positions < _EDGE) | (positions >= n_rows - _EDGE)
    found: list[tuple[float, Match]] = []
    for relation, expected, (largest, n_terms), n_summed in (
        ("the sum of the other rows", sums - values, others, np.full(len(values), n_rows - 1)),
        ("the sum of the rows above it", rows.sums_above, above, positions),
        ("the sum of the rows below it", sums - rows.sums_above - values, below, n_rows - 1 - positions),
    ):
        errors, towers = abs(values - expected), largest < sizes
        # Powers of two are each nearly the sum of those before.
        is_rounded = (errors <= _ROUNDING * sizes) & (2 * largest != sizes)
        is_rounded &= (3 * largest < sizes) | (errors <= steps * np.sqrt(n_summed)[:, None] / 2)
        matches = ((errors <= 1e-9 * sizes) | is_rounded) & (sizes > 0) & (n_terms >= 2) & (largest != sizes)
        for i in np.flatnonzero(matches.any(axis=1) & is_eligible):
            at = np.flatnonzero(matches[i])
            ratios, is_whole = np.minimum(largest[i, at] / sizes[i, at], 1), len(at) == len(sums)
            spreads = np.maximum(sizes[i, at], largest[i, at])
            chance = _joint((2 * errors[i, at] + steps[at]) / spreads, len(sums)) * ratios.min() ** 2
            is_grand = is_at_an_end[i] and n_summed[i] >= max(n_rows - _EDGE, n_rows / 2)
            chance *= 1 if is_grand else 3 * n_summed[i]
            if n_terms[i, at].max() < 3:
                limit = _IF_OF_TWO_ROWS * is_whole
            elif not towers[i, at].any():
                limit = _IF_NO_LARGER * (is_whole and is_grand)
            else:
                limit = _IF_LABELLED if has_labels and is_whole and is_grand else _AS_A_RULE
            if chance < limit:
                found.append((chance, Match(int(i), relation, at.tolist())))
    if found:
        return min(found)[1]
    return _find_mean(rows, sums, n_rows, steps, is_eligible & is_at_an_end) if has_labels and n_rows > 4 else None


def _find_mean(rows: Candidates, sums: Floats, n_rows: int, steps: Floats, is_eligible: Mask) -> Match | None:
    """It must match in every column, since the centre of a designed experiment is the mean of its features."""
    values, spreads = rows.values, rows.values.std(axis=0)
    matches = abs(values - (sums - values) / (n_rows - 1)) <= steps / 2 + 1e-9 * abs(values)
    with np.errstate(divide="ignore", invalid="ignore"):
        chances = np.fmin(steps / (2 * spreads), 1)
    if len(sums) > 1 and _joint(chances, len(sums)) < _IF_A_MEAN:
        for i in np.flatnonzero(matches.all(axis=1) & is_eligible & values.all(axis=1)):
            return Match(int(i), "the mean of the other rows", list(range(len(sums))))
    return None


def _before(sizes: Floats) -> Floats:
    """For each row, the largest of the earlier ones, and the number of those that are not 0."""
    earlier = np.vstack([np.zeros_like(sizes[:1]), sizes[:-1]])
    return np.array([np.maximum.accumulate(earlier), np.cumsum(earlier > 0, axis=0)])


def _step(column: Floats) -> float:
    """The spacing of a grid that the values lie on, or their rounding error if there is none."""
    gaps, largest = np.diff(np.unique(column)), float(abs(column).max())
    if len(gaps) > 1 and (gaps <= 1.05 * gaps.min()).mean() > 0.6:
        return float(gaps.min())
    for scale in 10.0 ** np.arange(7):
        if largest * scale < 1e12 and np.allclose(whole := np.rint(column * scale), column * scale, 1e-14, 0):
            return float(np.gcd.reduce(whole.astype(np.int64)) / scale)
    return 1e-9 * largest


def _joint(chances: Floats, n_columns: int) -> float:
    """Proportional columns have the same chance, and count once."""
    logs = np.unique(np.log(chances.clip(1e-300, 1)).round(6))
    return math.exp(min(float(logs.sum()) + math.log(math.comb(n_columns, len(chances))), 700))
