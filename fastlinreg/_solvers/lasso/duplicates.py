"""Features that are the same once divided by their penalties. The Lasso could share their effect in any way.

Rare words are such, once standardised, and often only within a fold's training rows. Every way of sharing fits those
alike, but predicts other rows differently. So the first of them takes it all, whichever solver or path gets there.
"""

from collections.abc import Callable

import numpy as np

from ..._base import Floats, Indices

_TOLERANCE = 1e-13  # of a product of two vectors, relative to their norms


def later_duplicates(
    project: Callable[[Indices, int], Floats], norms: Floats, l1: Floats, *, positive: bool
) -> Indices:
    """Equal features have equal products with any vector. `project` gives those with one of a series."""
    columns = np.flatnonzero((l1 > 0) & (l1 < np.inf))
    for attempt in range(3):
        if len(columns) < 2:
            return columns[:0]
        keys = project(columns, attempt) / l1[columns]
        order = np.argsort(keys := keys if positive else abs(keys))
        columns, keys = columns[order], keys[order]
        is_as_next = np.diff(keys) <= (_TOLERANCE * norms[columns] / l1[columns])[1:]
        if not is_as_next.any():
            return columns[:0]
        is_first, is_last = np.append(True, ~is_as_next), np.append(~is_as_next, True)
        columns, is_first = columns[~(is_first & is_last)], is_first[~(is_first & is_last)]
    return np.setdiff1d(columns, np.minimum.reduceat(columns, np.flatnonzero(is_first)))
