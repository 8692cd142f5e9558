"""Rows held in memory, checked and centred, for solvers that work on them directly."""

import math
from typing import NamedTuple

import numpy as np

from .._data.block import Block
from .._data.pool import for_each
from .._data.scaling import exponents_for, safe_exponents
from .._data.sums import require_weight
from .._types import Floats, Sparse
from .design import EPS, Design, Options

_VALUES_IN_CACHE = 2**16
_FEWEST_COLUMNS = 64


class Centred(NamedTuple):
    design: Design
    rows: Block  # those of positive weight, in the solver's units
    matrix: Floats | Sparse  # [X y] of those rows, shifted
    means: Floats  # what is still to subtract from `matrix`: small beside each column's spread
    roots: Floats  # of the weights


def centre(rows: Block, options: Options) -> Centred:
    exponents = None
    with np.errstate(all="ignore"):
        matrix, weights, shift, remainder, squares = _describe(rows, options)
        sizes = np.sqrt(squares / weights.sum()) + abs(shift)
    unseen = matrix[:, np.flatnonzero(sizes == 0)]  # all zeros, unless their squares underflowed
    if (
        not (weights.min() > 0 and np.isfinite(sizes).all())
        or exponents_for(sizes, weights.max()).any()
        or abs(unseen).sum()
    ):
        rows.check()
        require_weight(weights.max())
        exponents = safe_exponents(rows)
        rows = rows.rescaled(exponents)
        matrix, weights, shift, remainder, squares = _describe(rows, options)

    means = np.column_stack([shift + remainder, (shift - (shift + remainder)) + remainder])
    exponents = exponents if exponents is not None and exponents.any() else None
    design = Design(rows.schema.n_features, float(weights.sum()), means, squares, exponents, options)
    if not options.fit_intercept:
        matrix, remainder = rows.matrix() if shift.any() else matrix, np.zeros_like(remainder)
    return Centred(design, rows, matrix, remainder, np.sqrt(weights))


def _describe(rows: Block, options: Options) -> tuple[Floats | Sparse, Floats, Floats, Floats, Floats]:
    """Return [X y] - shift, the weights, the shift, the means minus the shift, and the centred squares."""
    matrix, weights = rows.matrix(), rows.weights()
    total = weights.sum()
    if not (options.fit_intercept or options.standardize):  # nothing depends on the means
        zeros = np.zeros(matrix.shape[1])
        if isinstance(matrix, np.ndarray):
            return matrix, weights, zeros, zeros, np.einsum("i,ij,ij->j", weights, matrix, matrix)
        return matrix, weights, zeros, zeros, weights @ _with_values(matrix, matrix.data**2)
    if isinstance(matrix, np.ndarray):
        shift, remainder, squares = found = np.empty((3, matrix.shape[1]))
        width = max(_FEWEST_COLUMNS, _VALUES_IN_CACHE // len(weights))

        def centre_some(index: int) -> None:
            columns = slice(index * width, (index + 1) * width)
            with np.errstate(all="ignore"):
                found[:, columns] = _centre_in_place(matrix[:, columns], weights)

        for_each(centre_some, math.ceil(matrix.shape[1] / width))
    else:
        from scipy.sparse import csr_array

        # Shifting fills a column in. One that is half zeros needs none: its mean is within its spread.
        filled = weights @ _with_values(matrix, np.ones(matrix.nnz)) > total / 2
        raw, shift = matrix, np.zeros(matrix.shape[1])
        for _ in range(2 if filled.any() else 0):  # the second round makes a constant column exactly 0
            shift += np.where(filled, weights @ matrix / total, 0)
            matrix = raw - csr_array(np.ones((len(weights), 1))) @ csr_array(shift[None])
        remainder, squares = weights @ matrix / total, weights @ _with_values(matrix, matrix.data**2)
    return matrix, weights, shift, remainder, np.maximum(squares - total * remainder**2, 0)


def _centre_in_place(columns: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """Starting from a row, the mean of a constant column comes out exact."""
    shift, total = columns[weights.argmax()].copy(), weights.sum()
    work = columns - shift  # contiguous, and in the cache
    step = (shift + weights @ work / total) - shift
    work -= step
    columns[...] = work
    return shift + step, weights @ work / total, weights @ np.square(work, out=work)


def _with_values(matrix: Sparse, values: Floats) -> Sparse:
    return type(matrix)((values, matrix.indices, matrix.indptr), matrix.shape)


def reweighted(centred: Centred, weights: Floats, options: Options) -> Centred:
    """The same stored matrix under other weights, such as a fold's."""
    matrix, design, total = centred.matrix, centred.design, float(weights.sum())
    means = weights @ matrix / total
    if isinstance(matrix, np.ndarray):
        squares, step = np.empty(len(means)), max(1, _VALUES_IN_CACHE // len(weights))
        for start in range(0, len(means), step):
            deviations = matrix[:, start : start + step] - means[start : start + step]
            squares[start : start + step] = np.einsum("i,ij,ij->j", weights, deviations, deviations)
        blur = (len(weights) * EPS) ** 2
    else:
        squares, blur = weights @ _with_values(matrix, matrix.data**2) - total * means**2, len(weights) * EPS
    squares[squares <= blur * total * means**2] = 0  # constant in these rows, though not in all

    stored = np.column_stack([design.shift + means, np.zeros(len(means))])
    design = Design(design.d, total, stored, squares, design.exponents, options)
    return centred._replace(design=design, means=means * options.fit_intercept, roots=np.sqrt(weights))
