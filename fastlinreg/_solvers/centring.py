"""Rows held in memory, checked and centred, for solvers that work on them directly."""

from typing import NamedTuple

import numpy as np

from .._data.block import Block
from .._data.scaling import safe_exponents
from .._data.sums import require_weight
from .._types import Floats, Sparse
from .design import Design, Options


class Centred(NamedTuple):
    design: Design
    rows: Block  # those of positive weight, in the solver's units
    matrix: Floats | Sparse  # [X y] of those rows, shifted
    means: Floats  # what is still to subtract from `matrix`: small beside each column's spread
    roots: Floats  # of the weights


def centre(rows: Block, options: Options) -> Centred:
    rows.check()
    weights = rows.weights()
    require_weight(weights.max())
    exponents = safe_exponents(rows)
    if exponents.any() or not weights.all():
        rows = rows.rescaled(exponents)
        weights = rows.weights()
    total = float(weights.sum())

    matrix = raw = rows.matrix()
    # Shifting fills a sparse column in. One that is half zeros needs none: its mean is within its spread.
    filled = weights @ (raw != 0) > total / 2 if rows.is_sparse else True
    shift = np.zeros(raw.shape[1])
    for _ in range(2):  # the second round makes a constant column exactly 0
        shift += np.where(filled, weights @ matrix / total, 0)
        matrix = _shifted(raw, shift)
    remainder = weights @ matrix / total
    squares = np.maximum(weights @ (matrix * matrix) - total * remainder**2, 0)

    means = np.column_stack([shift + remainder, (shift - (shift + remainder)) + remainder])
    design = Design(rows.schema.n_features, total, means, squares, exponents if exponents.any() else None, options)
    if not options.fit_intercept:
        matrix, remainder = raw, np.zeros_like(remainder)
    return Centred(design, rows, matrix, remainder, np.sqrt(weights))


def _shifted(matrix: Floats | Sparse, shift: Floats) -> Floats | Sparse:
    if isinstance(matrix, np.ndarray):
        return matrix - shift
    from scipy.sparse import csr_array

    return matrix - csr_array(np.ones((matrix.shape[0], 1))) @ csr_array(shift[None])
