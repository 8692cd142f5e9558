"""Linear maps of sparse rows that are measured from a shift."""

import numpy as np

from ..._base import Floats, Sparse
from ..._kernels.table import SparseTable

# Shifting fills a column in. Leaving a shift of so many times its spread in it costs only three bits.
_MAX_SHIFT_RATIO = 8


class SparseMap:
    """x -> (x - shift) matrix + constant. Only a column far from 0 is shifted, and the others' shifts join `offset`."""

    def __init__(self, matrix: Floats, constant: Floats | float, shift: Floats, spreads: Floats) -> None:
        self.matrix = np.ascontiguousarray(matrix)
        self._taken = np.where(abs(shift) > _MAX_SHIFT_RATIO * spreads, shift, 0)
        self.offset: Floats = (shift - self._taken) @ matrix - constant

    def shifted(self, rows: Sparse) -> Sparse:
        """Times `matrix`, less `offset`, these give the result."""
        from scipy.sparse import csr_array

        if not self._taken.any():
            return rows
        return rows - csr_array(np.ones((rows.shape[0], 1))) @ csr_array(self._taken[None])

    def __call__(self, rows: Sparse) -> Floats:
        return SparseTable(self.shifted(rows).tocsr(), None).times(self.matrix, self.offset)
