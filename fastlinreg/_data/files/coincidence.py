"""Whether a row equals the sum or the mean of others by more than chance.

A value that is off a sum by d, in a column whose values are a step s apart, would land as near by a chance of about
(2d + s) over the largest value. The columns' chances are multiplied, lowered if the row also towers over those summed,
and raised for the number of rows and sets of columns that might have matched.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..._base import Floats, Indices, Mask

_ROUNDING = 0.01  # the most by which a published total is off, relative to it
_SUPPRESSED = 0.1  # the most by which it is off if it covers rows that are not shown
EDGE = 4  # rows at either end, where totals are put
# The greatest chances at which a match counts.
_AS_A_RULE, _IF_LABELLED, _IF_NO_LARGER, _IF_OF_TWO_ROWS, _IF_A_MEAN = 1e-3, 1e-2, 1e-4, 1e-6, 1e-5
_IF_NEAR, _IF_OF_RUNS, _IF_A_LEVEL = 1e-3, 1e-7, 1e-5
_FEW = 8  # rows, which may add up just because their values are round or repeated
_OF_ONE_RUN = 0.05  # a run that matches more easily is passed over
_DOUBT = 100  # a match that misses its limit by less than this factor is worth a notice


class Candidates(NamedTuple):
    """Some rows of a table, in order, with 0 for a gap, and what is known of the whole."""

    positions: Indices
    values: Floats
    sums_above: Floats
    is_eligible: Mask
    sums: Floats
    n_rows: int
    has_labels: bool

    @property
    def is_at_an_end(self) -> Mask:
        return (self.positions < EDGE) | (self.positions >= self.n_rows - EDGE)


class Match(NamedTuple):
    row: int  # among the candidates
    relation: str
    columns: list[int]
    is_sure: bool = True


class _Run(NamedTuple):
    """Rows that add up to the one after them."""

    start: int
    total: int
    columns: list[int]
    log_chance: float
    shape: tuple[float, ...]  # the same for runs that are multiples of one another


def probes(n_columns: int) -> list[int]:
    """The columns for the searches that would take too long in all of them."""
    return sorted({*range(n_columns)[:2], *range(n_columns)[-2:]})


def find_total(rows: Candidates) -> Match | None:
    """The first sure match, or failing that a doubtful one."""
    doubtful = None
    for match in _matches(rows, np.array([_step(column) for column in rows.values.T])):
        if match.is_sure:
            return match
        doubtful = doubtful or match
    return doubtful


def match_level(rows: Candidates, columns: Sequence[int], sums: Floats, n_rows: int) -> tuple[list[int], bool] | None:
    """The columns in which some rows, with these sums, add up to all the others, and whether that is sure."""
    n_others = rows.n_rows - n_rows
    if n_rows < 2 or n_others < 2 * n_rows:
        return None
    sizes, errors = abs(sums), abs(rows.sums[columns] - 2 * sums)
    at = np.flatnonzero((errors <= _ROUNDING * sizes) & (sizes > 0))
    matched = [columns[j] for j in at.tolist()]
    steps = np.array([_step(rows.values[:, j]) for j in matched])
    # Against one row and not their sum, since the sums of a balanced design agree by construction.
    chance = _joint((2 * errors[at] + steps) / (sizes[at] / n_rows), len(columns)) * n_rows / n_others
    # Class weights match in one column by design, and so do doses of 1, 2 and 3 among only three levels.
    has_many_levels = n_others >= 3 * n_rows
    is_sure = len(at) > 1 and (has_many_levels or bool((errors <= 1e-9 * sizes).all())) and chance < _IF_A_LEVEL
    if is_sure or (has_many_levels and len(at) and chance < _DOUBT * _IF_A_LEVEL):
        return matched, is_sure
    if len(columns) > 1 and n_others >= 10 * n_rows and (errors < _SUPPRESSED * sizes).all():
        return list(columns), False
    return None


def _matches(rows: Candidates, steps: Floats) -> Iterator[Match]:
    tables = [rows, *_without_copy(rows)]
    for table in tables:
        yield from _sum_from_an_end(table, steps)
    yield from _subtotals(rows, steps)
    for table in tables:
        yield from _near_sum(table)
    if rows.has_labels:
        yield from _mean(rows, steps)


def _without_copy(rows: Candidates) -> Iterator[Candidates]:
    """A total that is given at both ends hides itself. The table is tried again with zeros for the second."""
    sizes = abs(rows.values)
    ends = np.flatnonzero(rows.is_at_an_end & (sizes == sizes.max(axis=0)).any(axis=1))
    for first in ends[:-1]:
        for copy in ends[(ends > first) & (rows.positions[ends] - rows.positions[first] > EDGE)]:
            if (rows.values[first] == rows.values[copy]).all():
                values, above = rows.values.copy(), rows.sums_above.copy()
                values[copy] = 0
                above[copy + 1 :] -= rows.values[copy]
                yield rows._replace(values=values, sums_above=above, sums=rows.sums - rows.values[copy])
                return


def _sum_from_an_end(rows: Candidates, steps: Floats) -> Iterator[Match]:
    sums, n_rows, is_at_an_end = rows.sums, rows.n_rows, rows.is_at_an_end
    values, sizes, positions = rows.values, abs(rows.values), rows.positions
    above, below = _before(sizes), _before(sizes[::-1])[:, ::-1]
    others = np.array([np.maximum(above[0], below[0]), above[1] + below[1]])
    found: list[tuple[float, Match]] = []
    for relation, expected, (largest, n_terms), n_summed, sides in (
        ("the sum of the other rows", sums - values, others, np.full(len(values), n_rows - 1), (-1, 1)),
        ("the sum of the rows above it", rows.sums_above, above, positions, (-1,)),
        ("the sum of the rows below it", sums - rows.sums_above - values, below, n_rows - 1 - positions, (1,)),
    ):
        errors = abs(values - expected)
        near = np.flatnonzero((errors <= _ROUNDING * sizes).any(axis=1) & rows.is_eligible)  # few rows are
        error, size, most = errors[near], sizes[near], largest[near]
        # Powers of two are each nearly the sum of those before.
        is_rounded = (error <= _ROUNDING * size) & (2 * most != size)
        is_rounded &= (3 * most < size) | (error <= steps * np.sqrt(n_summed[near])[:, None] / 2)
        is_exact = (error <= 1e-9 * size) & ((2 * most != size) | (error < steps / 2))
        matches = (is_exact | is_rounded) & (size > 0) & (n_terms[near] >= 2) & (most != size)
        for place in np.flatnonzero(matches.any(axis=1)):
            i, at = near[place], np.flatnonzero(matches[place])
            ratios, is_whole = np.minimum(largest[i, at] / sizes[i, at], 1), len(at) == len(sums)
            spreads = np.maximum(sizes[i, at], largest[i, at])
            chances = (2 * errors[i, at] + steps[at]) / spreads
            if n_summed[i] <= _FEW and not (is_whole and n_summed[i] == n_rows - 1):
                terms = values[np.isin(np.sign(positions - positions[i]), sides)][:, at]
                in_group = _chances_in_group(terms, values[i, at], errors[i, at], steps[at], values[:, at])
                least = 0 if is_whole else _AS_A_RULE * len(sums) / len(at)  # if most columns disagree
                chances = np.maximum(chances, in_group.clip(least))
            chance = _joint(chances, len(sums)) * ratios.min() ** 2
            if not is_whole and (errors[i, at] > steps[at] * np.sqrt(n_summed[i]) / 2).all():
                # The largest row of a heavy tail is near the sum in all columns, and so very near it in some.
                j = at[ratios.argmin()]
                in_tail = _chance_in_tail(sizes[i, j], -np.sort(-sizes[sizes[:, j] < sizes[i, j], j]))
                chance = max(chance, in_tail * _SUPPRESSED)
            is_grand = is_at_an_end[i] and n_summed[i] >= max(n_rows - EDGE, n_rows / 2)
            chance *= 1 if is_grand else 3 * n_summed[i]
            if n_terms[i, at].max() < 3:
                limit = _IF_OF_TWO_ROWS * is_whole
            elif not (largest[i, at] < sizes[i, at]).any():
                limit = _IF_NO_LARGER * (is_whole and is_grand)
            else:
                limit = _IF_LABELLED if rows.has_labels and is_whole and is_grand else _AS_A_RULE
            if chance < limit:
                found.append((chance, Match(int(i), relation, at.tolist())))
    if found:
        yield min(found)[1]


def _subtotals(rows: Candidates, steps: Floats) -> Iterator[Match]:
    """Groups that follow one another, each with its total, are evidence together."""
    order = np.arange(len(rows.values))
    for side, at in ("above", order), ("below", order[::-1]):
        runs = _runs(rows.values[at], rows.positions[at], steps)
        if 2 * len({run.total for run in runs}) > len(order):
            continue  # a recurrence, such as Fibonacci's
        # By the row after its last total: a chain's chance, its first run that would be fitted, and its shapes.
        chains: dict[int, tuple[float, _Run | None, frozenset[tuple[float, ...]]]] = {}
        for run in runs:
            # A group of one row, with its total, may lie between two others.
            log_chance, first, shapes = chains.get(run.start) or chains.get(run.start - 2) or (0.0, None, frozenset())
            log_chance += 0 if run.shape in shapes else run.log_chance
            if log_chance < chains.get(run.total + 1, (0.0,))[0]:
                first = first or (run if rows.is_eligible[at[run.total]] else None)
                chains[run.total + 1] = log_chance, first, shapes | {run.shape}
        found = [(log_chance, first) for log_chance, first, _ in chains.values() if first]
        if found:
            log_chance, named = min(found)
            if (chance := math.exp(log_chance) * len(order)) < _DOUBT * _IF_OF_RUNS:
                relation = f"the sum of the {named.total - named.start} rows {side} it"
                yield Match(int(at[named.total]), relation, named.columns, chance < _IF_OF_RUNS)


def _runs(values: Floats, positions: Indices, steps: Floats) -> list[_Run]:
    """In the order of their totals."""
    above = np.cumsum(values, axis=0) - values
    totals, starts = _possible_runs(values, above, steps)
    is_unbroken = abs(positions[totals] - positions[starts]) == totals - starts
    totals, starts = totals[is_unbroken], starts[is_unbroken]
    lengths, sizes = totals - starts, abs(values[totals])
    errors = abs(above[totals] - above[starts] - values[totals])
    matches = _adds_up(errors, sizes, steps, lengths[:, None])
    # A hopeful estimate, to spare most of them the slow one.
    hopes = np.where(matches, (2 * errors + steps) / sizes, 1).prod(axis=1) * lengths
    hopes *= np.where(matches.all(axis=1), 1, len(steps))
    runs = []
    for i in np.flatnonzero(hopes < _OF_ONE_RUN):
        group = values[starts[i] : totals[i] + 1]
        largest = abs(group[:-1]).max(axis=0)
        at = np.flatnonzero(matches[i] & (largest != sizes[i]) & (np.count_nonzero(group[:-1], axis=0) >= 2))
        shares, distinct = np.unique((largest[at] / sizes[i, at]).round(3), return_index=True)
        own = at[distinct]  # proportional columns count once
        chances = _chances_in_group(group[:-1, own], group[-1, own], errors[i, own], steps[own], values[:, own])
        log_chance = float(np.log(chances).sum()) + math.log(math.comb(len(steps), len(at)) * int(lengths[i]))
        if len(at):  # one that is no evidence itself still joins its neighbours
            runs.append(_Run(int(starts[i]), int(totals[i]), at.tolist(), min(log_chance, 0), tuple(shares)))
    return runs


def _chances_in_group(terms: Floats, total: Floats, errors: Floats, steps: Floats, table: Floats) -> Floats:
    """By column. A few ordinary rows can add up far more easily than their columns' steps suggest."""
    # Round numbers, and multiples of one price, lie on a coarser grid of their own.
    steps = steps * np.gcd.reduce(np.rint(np.vstack([terms, total]) / steps).astype(np.int64), axis=0)
    # A column that is nearly a multiple of another adds up whenever that does.
    spreads, shares = abs(total), terms / total
    spreads[1:] *= np.minimum(20 * abs(np.diff(shares, axis=1)).max(axis=0), 1)
    # A value that is common in its column is no surprise, and nor are fractions, whose step is not known.
    repeats = ((table == total).sum(axis=0) - 1) / len(table)
    return np.asarray(np.maximum((2 * errors + steps) / spreads, repeats).clip(1e-4, 1))


def _possible_runs(values: Floats, above: Floats, steps: Floats) -> tuple[Indices, Indices]:
    """Totals and starts. A run starts where the running sum is short of that above its total by the total itself."""
    n, found = len(values), []
    for j in probes(len(steps)):
        order, wanted = np.argsort(above[:, j], kind="stable"), above[:, j] - values[:, j]
        place = np.searchsorted(above[order, j], wanted)
        for starts in order[np.maximum(place - 1, 0)], order[np.minimum(place, n - 1)]:
            lengths = np.maximum(np.arange(n) - starts, 0)
            matches = _adds_up(abs(above[starts, j] - wanted), abs(values[:, j]), steps[j], lengths)
            totals = np.flatnonzero(matches & (lengths >= 2))
            found.append(totals * n + starts[totals])
    pairs = np.unique(np.concatenate(found))
    return pairs // n, pairs % n


def _adds_up(errors: Floats, sizes: Floats, steps: Floats, n_terms: Indices) -> Mask:
    """Exactly, or but for the rounding of the terms."""
    allowed = np.minimum(steps * np.sqrt(n_terms + 1) * 0.6, _ROUNDING * sizes)
    return np.asarray((errors <= allowed + 1e-9 * sizes) & (sizes > 0))


def _near_sum(rows: Candidates) -> Iterator[Match]:
    """The largest row of a heavy tail can be near the sum of the rest too, so the tail must not explain its size."""
    sizes = abs(rows.values)
    is_near = (abs(rows.sums - 2 * rows.values) < _SUPPRESSED * np.maximum(sizes, abs(rows.sums - rows.values))).all(1)
    for i in np.flatnonzero(is_near & rows.is_eligible & rows.is_at_an_end):
        others = -np.sort(-np.delete(sizes, i, axis=0), axis=0)
        if (3 * others[0] < sizes[i]).all():
            chances = [_chance_in_tail(size, column) for size, column in zip(sizes[i], others.T, strict=True)]
            chance = float(np.exp(np.log(chances).mean()))  # large rows are large in every column, so no product
            if chance < _DOUBT * _IF_NEAR:
                is_sure = chance < _IF_NEAR and len(chances) > 1
                yield Match(int(i), "near the sum of the other rows", list(range(len(chances))), is_sure)


def _chance_in_tail(size: float, descending: Floats) -> float:
    """That the largest value is this far above the next, if the tail is a power law fitted to the next few."""
    tail = descending[descending > 0]
    tail = tail[: min(max(len(tail) // 2, 4), 15) + 1]
    if len(tail) < 3:
        return 1.0
    # Ties would make the tail look as if it had an end.
    spread = max(float(np.log(tail / tail[-1]).sum()), 0.1 * len(tail))
    return float((1 + math.log(size / tail[0]) / spread) ** (1 - len(tail)))


def _mean(rows: Candidates, steps: Floats) -> Iterator[Match]:
    """It must match in every column, since the centre of a designed experiment is the mean of its features.

    It may be one of several summary rows, such as a standard deviation, so each block at an end is left out in turn.
    """
    values, n_rows = rows.values, rows.n_rows
    spreads = values.std(axis=0)
    # A column that nearly follows another is at its mean whenever that is.
    scores = (values - values.mean(axis=0)) / spreads
    correlations = (scores[:, 1:] * scores[:, :-1]).mean(axis=0)
    spreads[1:] *= np.fmin(5 * np.sqrt(abs(1 - correlations**2)), 1)
    chance = _joint(np.fmin(steps / (2 * spreads), 1), len(steps))
    if n_rows <= EDGE or chance >= _DOUBT * _IF_A_MEAN:
        return
    blocks = [("the other rows", np.array([i])) for i in np.flatnonzero(rows.is_at_an_end)]
    for size in range(2, min(EDGE, n_rows - EDGE) + 1):
        blocks.append(("the rows below", np.flatnonzero(rows.positions < size)))
        blocks.append(("the rows above", np.flatnonzero(rows.positions >= n_rows - size)))
    for which, block in blocks:
        means = (rows.sums - values[block].sum(axis=0)) / (n_rows - len(block))
        for i in block[rows.is_eligible[block] & values[block].all(axis=1)]:
            if (abs(values[i] - means) <= steps / 2 + 1e-9 * abs(values[i])).all():
                is_sure = chance < _IF_A_MEAN and len(steps) > 1
                yield Match(int(i), f"the mean of {which}", list(range(len(steps))), is_sure)


def _before(sizes: Floats) -> Floats:
    """For each row, the largest of the earlier ones, and the number of those that are not 0."""
    earlier = np.vstack([np.zeros_like(sizes[:1]), sizes[:-1]])
    return np.array([np.maximum.accumulate(earlier), np.cumsum(earlier > 0, axis=0)])


def _step(column: Floats) -> float:
    """The spacing of a grid that the values lie on, or their rounding error if there is none."""
    gaps, largest = np.diff(np.unique(column)), float(abs(column).max())
    if len(gaps) > 1 and (gaps <= 1.05 * gaps.min()).mean() > 0.6:
        return float(gaps.min())
    first = float(column[0]) if largest < 1e12 else 0.5
    for scale in 10.0 ** np.arange(7):
        if abs(first * scale - round(first * scale)) > 1e-13 * abs(first * scale):
            continue  # one value is quicker to rule it out
        if largest * scale < 1e12 and np.allclose(whole := np.rint(column * scale), column * scale, 1e-14, 0):
            return float(np.gcd.reduce(whole.astype(np.int64)) / scale)
    return 1e-9 * largest


def _joint(chances: Floats, n_columns: int) -> float:
    """Proportional columns have the same chance, and count once."""
    logs = np.unique(np.log(chances.clip(1e-300, 1)).round(6))
    return math.exp(min(float(logs.sum()) + math.log(math.comb(n_columns, len(chances))), 700))
