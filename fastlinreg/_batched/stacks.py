"""A stack of problems, as groups of equal length."""

from typing import Any

import numpy as np

from .._base import option
from .._data.blocks import as_block
from .._data.columns.arrays import from_stack, is_dask, is_sparse
from .._data.columns.dataframes import library_of
from .._data.sources import Source
from .._kernels.many import INVALID, MISSING
from .groups import Groups
from .results import ManyProblem, Results

_WITHOUT_BY = "With no by, X must be a stack in memory, of shape (problems, rows, features)"
_REMEDY = "For rows in groups, pass their keys as by."


def fit_stack(X: Any, y: Any, weight: Any, problem: ManyProblem) -> Results:
    if isinstance(X, Source) or library_of(X) or is_sparse(X) or is_dask(X):
        raise ValueError(f"{_WITHOUT_BY}. {_REMEDY}")
    if (X := from_stack("X", X)).ndim != 3 or not X.size:
        raise ValueError(f"{_WITHOUT_BY}, but its shape is {X.shape}. {_REMEDY}")
    if y is None:
        raise ValueError("y is missing. Pass the targets as y.")
    (m, n, d), y = X.shape, from_stack("y", y)
    if y.shape[:2] != (m, n) or y.ndim > 3:
        raise ValueError(f"X's shape is {X.shape}, so y's must be {m, n}, or ({m}, {n}, k), and not {y.shape}.")
    if weight is not None:
        if (weight := from_stack("sample_weight", weight)).shape not in ((), (n,), (m, n)):
            raise ValueError(f"sample_weight's shape must be {m, n}, or {(n,)} for all alike, and not {weight.shape}.")
        weight = np.broadcast_to(weight, (m, n))
    rows = as_block(X.reshape(m * n, d), y.reshape(m * n, *y.shape[2:]), None if weight is None else weight.ravel())
    results = Results(rows.schema, problem, m)
    flaws = Groups(results, rows, None, n * np.arange(m + 1), np.arange(m)).fit()
    if flaws & INVALID or (flaws & MISSING and not problem.skips_gaps):
        for argument, values in ("X", X), ("y", y), ("sample_weight", np.ones(1) if weight is None else weight):
            is_bad = np.isinf(values) if problem.skips_gaps else ~np.isfinite(values)
            if (is_bad := is_bad | (values < 0 if values is weight else False)).any():
                at = tuple(int(index) for index in np.unravel_index(is_bad.argmax(), values.shape))
                advice = f" To skip such rows, set {option('missing', 'drop')}." * bool(np.isnan(values[at]))
                found = "NaN" if advice else values[at]
                raise ValueError(f"{argument} holds {found} in problem {at[0]}, at row {at[1]}.{advice}")
    return results
