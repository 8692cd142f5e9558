"""Features among which categorical columns are held as codes. To solvers they look like sparse rows."""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from ..._base import Array, Indices, Sparse
from ..columns.arrays import Part
from ..columns.levels import MISSING
from .pipeline import FeaturePipeline


class Coded:
    """`parts` has a 1-D part for each raw column of the pipeline: numbers, or else int32 places among its levels."""

    def __init__(self, parts: Sequence[Part], pipeline: FeaturePipeline) -> None:
        self.parts, self.pipeline = tuple(parts), pipeline

    @property
    def nnz(self) -> int:
        return len(self.parts) * int(self.parts[0].shape[0])

    def __getitem__(self, rows: slice | Indices) -> "Coded":
        return Coded([part[rows] for part in self.parts], self.pipeline)  # type: ignore[index]

    def to_csr(self, beside: Array | None = None) -> Sparse:
        """Canonical CSR, with any further columns on the right. A missing level is NaN in its first dummy."""
        from scipy.sparse import csr_array

        factors, widths = self.pipeline.factors, self.pipeline.widths()
        parts = [*self.parts, *(() if beside is None else beside.T)]
        widths += [1] * (len(parts) - len(widths))
        *starts, width = accumulate(widths, initial=0)
        n, present = parts[0].shape[0], [j for j, count in enumerate(widths) if count]

        values, columns = np.empty((len(present), n)), np.empty((n, len(present)), np.intp)
        columns[:] = [starts[j] for j in present]
        for at, j in enumerate(present):
            if j not in factors:
                values[at] = np.asarray(parts[j])
                continue
            dummies = np.asarray(parts[j]) - factors[j].has_reference
            values[at] = np.where(np.asarray(parts[j]) == MISSING, np.nan, dummies >= 0)
            columns[:, at] += dummies.clip(0)
        matrix = csr_array((values.T.ravel(), columns.ravel(), len(present) * np.arange(n + 1)), shape=(n, width))
        matrix.has_canonical_format = True
        return matrix


def parts_of(x: Any) -> tuple[Any, ...]:
    """Those of a Block's features or targets, whether dense, coded or sparse."""
    return x if isinstance(x, tuple) else x.parts if isinstance(x, Coded) else (x,)


def widths_of(x: Any) -> list[int]:
    """The number of columns that each of those stands for."""
    return x.pipeline.widths() if isinstance(x, Coded) else [math.prod(part.shape[1:]) for part in parts_of(x)]
